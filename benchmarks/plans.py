"""Times the planner's choice beside four forced plans, on your own tables, and fails if any two models differ."""

import argparse
import os
from functools import partial
from pathlib import Path

import pyarrow.parquet
from measure import best_time

import lodgepole as lp

FORCED = ["dense", "exceptions", "no_cocoding", "most_cocoding"]


def main() -> None:
    """Prints a row of Markdown for each table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path, help="Parquet files")
    parser.add_argument("--target", default="target")
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=5, help="the fastest counts")
    options = parser.parse_args()

    print("| Table | Planned (s) |", " | ".join(FORCED), "| Over the fastest | Planning |")
    print("|---|" + "--:|" * (len(FORCED) + 3))
    for path in options.tables:
        table = pyarrow.parquet.read_table(path)
        job = {"target": options.target, "n_estimators": options.rounds}
        times, models = dict.fromkeys(["planned", *FORCED], float("inf")), set()
        # The plans take turns, so that a slow spell falls on all alike.
        for plan in list(times) * options.repeats:
            os.environ["LODGEPOLE_PLAN"] = plan
            seconds, model = best_time(partial(lp.train, table, **job), 1)
            times[plan] = min(times[plan], seconds)
            models.add(model.to_bytes())
        if len(models) > 1:
            raise SystemExit(f"the plans gave different models of {path}")
        del os.environ["LODGEPOLE_PLAN"]
        planning = min(lp.plan(table, **job).details["planning_seconds"] for _ in range(3))
        ratio = times["planned"] / min(times[plan] for plan in FORCED)
        cells = [path.stem, *(f"{seconds:.3f}" for seconds in times.values()), f"{ratio:.2f}"]
        print("|", " | ".join(cells), f"| {planning / times['planned']:.1%} |", flush=True)


if __name__ == "__main__":
    main()
