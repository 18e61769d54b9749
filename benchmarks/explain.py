"""Times SHAP values beside LightGBM's and XGBoost's, on their own models, as a Markdown table."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import xgboost as xgb
from measure import LIBRARIES, best_time
from workloads import WORKLOADS, Rows, Workload, generate

import lodgepole as lp

PEERS = ["lightgbm", "xgboost"]
TRAINING_ROWS = 50_000


def peer(library: str, workload: Workload, train: Rows, threads: int) -> tuple[Any, Callable[[Any], Any]]:
    """A trained booster, and a function that gives its SHAP values for a table."""
    settings = {"n_estimators": workload.rounds, "learning_rate": 0.1, "min_child_weight": 1.0, "n_jobs": threads}
    estimator, extra = LIBRARIES[library](workload, train, settings)
    estimator.fit(train.features, train.labels, **extra)
    if library == "lightgbm":
        return estimator.booster_, lambda X: estimator.booster_.predict(X, pred_contrib=True, num_threads=threads)
    booster = estimator.get_booster()
    return booster, lambda X: booster.predict(xgb.DMatrix(X, enable_categorical=True), pred_contribs=True)


def measure(name: str, library: str, options: argparse.Namespace) -> list[str]:
    """One line of the table. Both libraries explain the same rows with the same trees."""
    workload = WORKLOADS[name]
    train, test = generate(workload, min(1, TRAINING_ROWS / workload.rows))
    booster, explain = peer(library, workload, train, options.threads)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.txt" if library == "lightgbm" else "model.json")
        booster.save_model(path)
        model = lp.load(path).set_params(n_jobs=options.threads)
    X = test.features[: options.rows]
    theirs, expected = best_time(lambda: explain(X), options.repeats)
    ours, found = best_time(lambda: model.contributions(X), options.repeats)
    difference = np.abs(found.ravel() - expected.ravel()).max()
    times = [f"{seconds * 1e6 / len(X):.1f}" for seconds in (theirs, ours)]
    return [name, library, f"{len(X):,}", *times, f"{theirs / ours:.1f}", f"{difference:.0e}"]


def main() -> None:
    """Measures each workload with each peer."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"some of {', '.join(WORKLOADS)}")
    parser.add_argument("--libraries", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--rows", type=int, default=2000, help="how many to explain")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if unknown := [name for name in options.workloads if name not in WORKLOADS]:
        parser.error(f"there is no workload named {unknown[0]!r}")
    print("| Workload | Model of | Rows | Theirs (µs a row) | Ours (µs a row) | Ratio | Largest difference |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name in options.workloads or WORKLOADS:
        for library in options.libraries:
            print("|", " | ".join(measure(name, library, options)), "|", flush=True)


if __name__ == "__main__":
    main()
