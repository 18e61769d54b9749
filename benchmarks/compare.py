"""Times Lodgepole beside LightGBM and XGBoost on generated tables, and prints a Markdown table."""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import joblib
from measure import LIBRARIES, measure
from workloads import WORKLOADS


def parse_arguments() -> argparse.Namespace:
    """The command line, checked."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)} (default: all)")
    parser.add_argument("--libraries", nargs="+", choices=LIBRARIES, default=list(LIBRARIES))
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies each table's rows (default: 1)")
    parser.add_argument("--threads", type=int, default=joblib.cpu_count(), help="for every library (default: all)")
    parser.add_argument("--repeats", type=int, default=3, help="runs of which the fastest counts (default: 3)")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.workloads if name not in WORKLOADS]:
        parser.error(f"there is no workload {unknown[0]!r}: choose from {', '.join(WORKLOADS)}")
    if min(arguments.scale, arguments.threads, arguments.repeats) <= 0:
        parser.error("--scale, --threads and --repeats must be positive")
    return arguments


def main() -> None:
    """Prints a row for each workload and library as it is measured."""
    arguments = parse_arguments()
    options = {"scale": arguments.scale, "threads": arguments.threads, "repeats": arguments.repeats}
    print("| Workload | Rows | Library | Fit (s) | Predict (s) | Test loss |")
    print("|---|--:|---|--:|--:|--:|")
    for name in arguments.workloads or WORKLOADS:
        for library in arguments.libraries:
            # In a fresh process, no library inherits another's threads or heap.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                result = process.submit(measure, library, WORKLOADS[name], **options).result()
            figures = f"{result.fit:.3f} | {result.predict:.4f} | {result.loss:.4f}"
            print(f"| {name} | {result.rows:,} | {library} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
