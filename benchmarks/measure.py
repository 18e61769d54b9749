"""Times one library on one workload. Each library is imported only in the process that measures it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from workloads import Rows, Workload, generate, loss

Settings = dict[str, Any]

# XGBoost cannot limit a leaf's rows, so every library limits its hessian instead.
SHARED_SETTINGS: Settings = {"learning_rate": 0.1, "max_bin": 255, "min_child_weight": 1.0, "reg_lambda": 1.0}


def lodgepole(workload: Workload, rows: Rows, settings: Settings) -> tuple[Any, Settings]:
    """An estimator, and the extra arguments of its `fit`."""
    import lodgepole as lp

    settings = {**settings, "max_leaves": workload.leaves, "min_child_samples": 1}
    if workload.task == "ranking":
        return lp.Ranker(**settings), {"qid": rows.queries}
    return (lp.Regressor if workload.task == "regression" else lp.Classifier)(**settings), {}


def lightgbm(workload: Workload, rows: Rows, settings: Settings) -> tuple[Any, Settings]:
    """The same for LightGBM."""
    import lightgbm as lgb

    settings = {**settings, "num_leaves": workload.leaves, "min_child_samples": 1, "verbose": -1}
    if workload.task == "ranking":
        return lgb.LGBMRanker(**settings), {"group": np.bincount(rows.queries)}
    return (lgb.LGBMRegressor if workload.task == "regression" else lgb.LGBMClassifier)(**settings), {}


def xgboost(workload: Workload, rows: Rows, settings: Settings) -> tuple[Any, Settings]:
    """The same for XGBoost, whose trees are made to grow best first as the others' do."""
    import xgboost as xgb

    settings = {"max_depth": 0, **settings, "max_leaves": workload.leaves, "grow_policy": "lossguide"}
    settings |= {"tree_method": "hist", "enable_categorical": True}
    if workload.task == "ranking":
        return xgb.XGBRanker(**settings), {"qid": rows.queries}
    return (xgb.XGBRegressor if workload.task == "regression" else xgb.XGBClassifier)(**settings), {}


LIBRARIES = {"lodgepole": lodgepole, "lightgbm": lightgbm, "xgboost": xgboost}


@dataclass(frozen=True)
class Measurement:
    """The best times in seconds, and the loss on the test rows."""

    rows: int
    fit: float
    predict: float
    loss: float


def best_time(work: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """The shortest of several runs, and the last one's result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def measure(library: str, workload: Workload, *, scale: float, threads: int, repeats: int) -> Measurement:
    """Fits from the table in memory, so binning is timed too, and predicts the test rows."""
    train, test = generate(workload, scale)
    settings = SHARED_SETTINGS | {"n_estimators": workload.rounds, "n_jobs": threads}
    estimator, extra = LIBRARIES[library](workload, train, settings)
    fit_time, _ = best_time(lambda: estimator.fit(train.features, train.labels, **extra), repeats)
    predict = estimator.predict_proba if workload.task in ("binary", "multiclass") else estimator.predict
    predict_time, predictions = best_time(lambda: predict(test.features), repeats)
    return Measurement(len(train.labels), fit_time, predict_time, loss(workload, test.labels, predictions))
