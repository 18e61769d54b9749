"""One worker of `cluster.py`. It answers once it has its rows in memory, and again once it has trained."""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

PORT = 7467

Predict = Callable[[NDArray[Any]], NDArray[Any]]

# Trains, and returns the layout and a way to predict, unless another member has the model.
Fit = Callable[[], tuple[str, Predict | None]]


@dataclass
class Member:
    """The job, and this worker's rows."""

    rank: int
    hosts: list[str]
    token: str
    folder: str
    rounds: int
    leaves: int
    layout: str

    def load(self, part: str, rank: int = 0, parts: int = 1) -> list[NDArray[Any]]:
        """The features and labels of one share of the training or test rows."""
        arrays = (np.load(f"{self.folder}/{part}-{what}.npy", mmap_mode="r") for what in ("features", "labels"))
        return [np.array(np.array_split(array, parts)[rank]) for array in arrays]

    @property
    def addresses(self) -> list[str]:
        return [f"{host}:{PORT + rank}" for rank, host in enumerate(self.hosts)]

    @property
    def settings(self) -> dict[str, Any]:
        """Those that all three libraries spell alike."""
        return {"learning_rate": 0.1, "max_bin": 255, "min_child_weight": 1.0, "reg_lambda": 1.0, "n_jobs": 1}


def lodgepole(member: Member, X: NDArray[Any], y: NDArray[Any]) -> Fit:
    """The first member coordinates too."""
    from lodgepole import Classifier, cluster

    worker = cluster.Worker(member.token, member.hosts[member.rank], PORT + member.rank, n_jobs=1)
    worker.hold("rows", member.rank, X, y)

    def fit() -> tuple[str, Predict | None]:
        if worker.address != member.addresses[0]:
            return "", None
        model = Classifier(n_estimators=member.rounds, max_leaves=member.leaves, min_child_samples=1, **member.settings)
        workers = cluster.Cluster(member.addresses, token=member.token, layout=member.layout)
        cluster.fit(model, cluster.Held("rows", len(member.hosts)), workers)
        layout = (model.cluster_summary_ or {})["layout"]
        name = f"{layout['row_groups']}x{layout['column_groups']}" + ", mirrored" * layout["mirror"]
        return name, lambda rows: model.predict_proba(rows)[:, 1]

    return fit


def lightgbm(member: Member, X: NDArray[Any], y: NDArray[Any]) -> Fit:
    """Its data-parallel learner, which is the one that its Dask interface uses."""
    import lightgbm as lgb

    params = member.settings | {"objective": "binary", "num_leaves": member.leaves, "min_child_samples": 1}
    params |= {"tree_learner": "data", "num_machines": len(member.hosts), "machines": ",".join(member.addresses)}
    params |= {"local_listen_port": PORT + member.rank, "pre_partition": True, "verbose": -1}

    def fit() -> tuple[str, Predict | None]:
        booster = lgb.train(params, lgb.Dataset(X, y), member.rounds, keep_training_booster=True)
        return "rows", lambda rows: np.asarray(booster.predict(rows))

    return fit


def xgboost(member: Member, X: NDArray[Any], y: NDArray[Any]) -> Fit:
    """The first member runs the tracker, at an address that is given so that it looks for none."""
    import xgboost as xgb
    from xgboost.tracker import RabitTracker

    params = member.settings | {"objective": "binary:logistic", "tree_method": "hist", "grow_policy": "lossguide"}
    params |= {"max_leaves": member.leaves, "max_depth": 0}
    trackers = [RabitTracker(len(member.hosts), member.hosts[0], PORT, sortby="task")] if member.rank == 0 else []
    for tracker in trackers:
        tracker.start()

    def fit() -> tuple[str, Predict | None]:
        place: Any = {"dmlc_tracker_uri": member.hosts[0], "dmlc_tracker_port": PORT, "dmlc_task_id": str(member.rank)}
        with xgb.collective.CommunicatorContext(**place):
            booster = xgb.train(params, xgb.QuantileDMatrix(X, y, max_bin=255, nthread=1), member.rounds)
        for tracker in trackers:
            tracker.wait_for()
        return "rows", booster.inplace_predict

    return fit


LIBRARIES = {"lodgepole": lodgepole, "lightgbm": lightgbm, "xgboost": xgboost}


def answer(message: object) -> None:
    """Replies, apart from whatever a library prints, and waits for the next line."""
    print("\n>", json.dumps(message), flush=True)
    sys.stdin.readline()


def main(library: str, rank: str) -> None:
    member = Member(int(rank), **json.loads(input()))
    fit = LIBRARIES[library](member, *member.load("train", member.rank, len(member.hosts)))
    answer("ready")
    start = time.perf_counter()
    layout, predict = fit()
    result = {"seconds": time.perf_counter() - start, "layout": layout}
    if member.rank == 0 and predict is not None:
        X, y = member.load("test")
        chances = predict(X)
        result["loss"] = -float(np.log(np.where(y == 1, chances, 1 - chances)).mean())
    answer(result)


if __name__ == "__main__":
    main(*sys.argv[1:])
