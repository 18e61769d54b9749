"""Times `lodgepole.dask` beside `lightgbm.dask` and `xgboost.dask`, on one cluster and the same persisted table.

It needs Linux and iproute2, and either root or user namespaces. LightGBM listens on every interface with no
authentication, so the whole run moves to a network namespace that has only loopback.
"""

import argparse
import logging
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from isolation import isolate
from measure import best_time
from workloads import WORKLOADS, Workload, generate, loss

HOST = "127.0.0.1"
TABLES = ("tall", "deep", "wide")

Settings = dict[str, Any]


def lodgepole(workload: Workload, settings: Settings) -> Any:
    import lodgepole.dask as library

    kind = library.Regressor if workload.task == "regression" else library.Classifier
    return kind(**settings, max_leaves=workload.leaves, min_child_samples=1)


def lightgbm(workload: Workload, settings: Settings) -> Any:
    import lightgbm.dask as library

    kind = library.DaskLGBMRegressor if workload.task == "regression" else library.DaskLGBMClassifier
    return kind(**settings, num_leaves=workload.leaves, min_child_samples=1, verbose=-1)


def xgboost(workload: Workload, settings: Settings) -> Any:
    """Its tracker is given an address, so that it looks for none."""
    import xgboost.dask as library
    from xgboost.collective import Config

    kind = library.DaskXGBRegressor if workload.task == "regression" else library.DaskXGBClassifier
    shape = {"max_leaves": workload.leaves, "max_depth": 0, "grow_policy": "lossguide", "tree_method": "hist"}
    return kind(**settings, **shape, coll_cfg=Config(tracker_host_ip=HOST))


LIBRARIES = {"lodgepole": lodgepole, "lightgbm": lightgbm, "xgboost": xgboost}


def spread(client: Client, array: Any, partitions: int) -> da.Array:
    """An array whose partitions go to the workers in equal runs, so that no library is dealt a worse hand."""
    workers = sorted(client.nthreads())
    chunks = []
    for at, piece in enumerate(np.array_split(array, partitions)):
        holder = [workers[at * len(workers) // partitions]]
        # A task's result, and not scattered data, as a table that was read and persisted is.
        future = client.submit(np.copy, piece, workers=holder, pure=False)
        chunks.append(da.from_delayed(future, piece.shape, piece.dtype))
    persisted = da.concatenate(chunks).persist()
    wait(persisted)
    return persisted


def compare(client: Client, name: str, options: argparse.Namespace) -> Iterator[str]:
    """A row for each library."""
    workload = WORKLOADS[name]
    train, test = generate(workload, options.scale)
    X, y, fresh = (spread(client, each, options.partitions) for each in (train.features, train.labels, test.features))
    settings = {"n_estimators": options.rounds or workload.rounds, "learning_rate": 0.1, "max_bin": 255}
    settings |= {"min_child_weight": 1.0, "reg_lambda": 1.0}
    first = None
    for library in options.libraries:
        # An untimed fit has each worker import the library.
        LIBRARIES[library](workload, settings | {"n_estimators": 1}).fit(X, y)
        model = LIBRARIES[library](workload, settings)
        seconds, _ = best_time(partial(model.fit, X, y), options.repeats)
        predict = model.predict if workload.task == "regression" else model.predict_proba
        predicting, predictions = best_time(lambda predict=predict: predict(fresh).compute(), options.repeats)
        first = first or seconds
        cells = [f"{seconds:.2f}", f"{seconds / first:.2f}", f"{predicting:.2f}"]
        yield f"| {name} | {library} | {' | '.join(cells)} | {loss(workload, test.labels, predictions):.4f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=TABLES, help=f"any of {', '.join(TABLES)}")
    parser.add_argument("--libraries", nargs="+", choices=LIBRARIES, default=list(LIBRARIES))
    parser.add_argument("--workers", type=int, default=2, help="processes, each with one thread")
    parser.add_argument("--partitions", type=int, default=8)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the rows")
    parser.add_argument("--rounds", type=int, help="in place of each table's own")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest counts")
    options = parser.parse_args()
    isolate()

    addresses = {"host": HOST, "dashboard_address": f"{HOST}:0", "worker_dashboard_address": f"{HOST}:0"}
    size = {"n_workers": options.workers, "threads_per_worker": 1, "processes": True}
    rows = []
    with LocalCluster(**size, **addresses, silence_logs=logging.ERROR) as cluster, Client(cluster) as client:
        for name in options.tables:
            for row in compare(client, name, options):
                print(row, file=sys.stderr)
                rows.append(row)
    # The other libraries print as they go, so the whole table comes last.
    print("\n| Table | Library | Fit, s | Over the first | Predict, s | Test loss |")
    print("|---|---|--:|--:|--:|--:|", *rows, sep="\n")


if __name__ == "__main__":
    main()
