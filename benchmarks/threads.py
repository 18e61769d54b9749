"""Times fits that ask for more threads than there are cores, beside one that has the cores to itself."""

import argparse
import multiprocessing
import time
from typing import Any

import joblib
from measure import SHARED_SETTINGS, lodgepole
from workloads import WORKLOADS, generate


def fit_time(name: str, threads: int, start: Any) -> float:
    """The mean time of as many fits as begin within three seconds."""
    workload = WORKLOADS[name]
    rows, _ = generate(workload, 1.0)
    settings = SHARED_SETTINGS | {"n_estimators": workload.rounds, "n_jobs": threads}
    estimator, extra = lodgepole(workload, rows, settings)
    start.wait()
    began, fits = time.perf_counter(), 0
    while time.perf_counter() - began < 3:
        estimator.fit(rows.features, rows.labels, **extra)
        fits += 1
    return (time.perf_counter() - began) / fits


def main() -> None:
    """Prints a Markdown table. Two fits at once are charged half of the time that each takes."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["tall", "deep", "wide", "small"])
    parser.add_argument("--repeats", type=int, default=2, help="runs of which the fastest counts")
    options, cores, spawn = parser.parse_args(), joblib.cpu_count(), multiprocessing.get_context("spawn")
    print(f"| Workload | {cores} threads (s) | {8 * cores} threads | Two fits at once |\n|---|--:|--:|--:|")
    with spawn.Manager() as manager, spawn.Pool(2) as pool:

        def seconds(name: str, threads: int, fits: int) -> float:
            return max(pool.starmap(fit_time, [(name, threads, manager.Barrier(fits))] * fits, 1)) / fits

        for name in options.workloads:
            runs = [
                [seconds(name, *case) for case in ((cores, 1), (8 * cores, 1), (cores, 2))]
                for _ in range(options.repeats)
            ]
            alone, *crowded = map(min, zip(*runs, strict=True))
            print(f"| `{name}` | {alone:.2f} |", *(f"{each / alone - 1:+.0%} |" for each in crowded), flush=True)


if __name__ == "__main__":
    main()
