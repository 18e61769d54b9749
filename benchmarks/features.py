"""Times everything that users call, on a small and a large table, beside the faster of LightGBM and XGBoost."""

import argparse
import re
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib
from cases import GROUPS, Bench, Calls
from measure import best_time

# OpenMP's threads spin for a while after a peer's call, and would slow whoever came next.
REST = 0.05
# A first call that is shorter than this may have spent most of its time on imports.
LONG = 0.25


def seconds(call: Callable[[], Any], budget: float) -> float:
    """The shortest of as many calls as fit in the budget, and of two unless one is long."""
    time.sleep(REST)
    first = best_time(call, 1)[0]
    repeats = min(max(int(budget / first), first < LONG), 200)
    return min(first, best_time(call, repeats)[0]) if repeats else first


def cells(calls: Calls, budget: float) -> str:
    """Our time, the faster peer's, and the ratio."""
    times = {library: seconds(call, budget) for library, call in calls.items()}
    ours, peer = times.pop("lodgepole"), min(times, key=times.__getitem__)
    return f"{ours * 1e3:,.4g} | {times[peer] * 1e3:,.4g} {peer} | {times[peer] / ours:.1f}"


def main() -> None:
    """Prints a row of Markdown for each case."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the cases' names")
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 300_000], help="multiples of 50")
    parser.add_argument("--threads", type=int, default=joblib.cpu_count())
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--budget", type=float, default=0.15, help="the seconds for which a call is repeated")
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    print("| Case |", *(f"{rows:,} rows: ours (ms) | Peer's (ms) | Ratio |" for rows in options.rows))
    print("|---|" + "--:|--:|--:|" * len(options.rows))
    with tempfile.TemporaryDirectory() as root:
        benches = [
            Bench(rows, options.threads, Path(tempfile.mkdtemp(dir=root)), options.seed) for rows in options.rows
        ]
        for group in GROUPS:
            for sizes in zip(*map(group, benches), strict=True):
                if re.search(options.pattern, name := sizes[0][0]):
                    print(f"| {name} |", *(f"{cells(prepare(), options.budget)} |" for _, prepare in sizes), flush=True)


if __name__ == "__main__":
    main()
