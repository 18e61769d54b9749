"""The generated tables, the settings that every library gets for each, and how predictions are scored."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import metrics

QUERY_SIZE = 50
CLASSES = 8
LEVELS = (4, 12, 40, 150, 600, 2000)


@dataclass(frozen=True)
class Workload:
    """A table's shape and the size of the model to fit to it."""

    task: Literal["binary", "multiclass", "regression", "ranking"]
    rows: int
    columns: int
    rounds: int
    leaves: int
    categorical: bool = False


WORKLOADS = {
    "tall": Workload("binary", rows=1_000_000, columns=28, rounds=100, leaves=31),
    "deep": Workload("regression", rows=1_000_000, columns=28, rounds=50, leaves=255),
    "wide": Workload("binary", rows=100_000, columns=500, rounds=40, leaves=31),
    "small": Workload("binary", rows=10_000, columns=28, rounds=100, leaves=31),
    "categorical": Workload("binary", rows=500_000, columns=16, rounds=100, leaves=31, categorical=True),
    "multiclass": Workload("multiclass", rows=200_000, columns=40, rounds=30, leaves=31),
    "ranking": Workload("ranking", rows=300_000, columns=60, rounds=60, leaves=31),
}


@dataclass(frozen=True)
class Rows:
    """Features, labels, and each row's query, which only ranking uses."""

    features: NDArray[np.float32] | pd.DataFrame
    labels: NDArray[Any]
    queries: NDArray[np.int64]


def signal(numbers: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.float64]:
    """A sum of waves and of products with a step, over random columns, with a variance of 1."""
    total = np.zeros(len(numbers))
    for term in range(12):
        first, second, third = (numbers[:, column] for column in rng.integers(numbers.shape[1], size=3))
        total += (np.sin(rng.uniform(0.5, 2) * first) + second * (third > rng.normal())) / (1 + term / 4)
    return (total - total.mean()) / total.std()


def generate(workload: Workload, scale: float) -> tuple[Rows, Rows]:
    """The training rows and a quarter as many test rows, both in whole queries."""
    rng = np.random.default_rng(0)
    training = max(8, round(workload.rows * scale / QUERY_SIZE)) * QUERY_SIZE
    rows = training + training // QUERY_SIZE // 4 * QUERY_SIZE
    numbers = rng.standard_normal((rows, workload.columns), dtype=np.float32)
    margin = signal(numbers, rng)

    features: NDArray[np.float32] | pd.DataFrame = numbers
    if workload.categorical:
        features = pd.DataFrame(numbers).add_prefix("number_")
        for levels in LEVELS:
            codes = (levels * rng.random(rows) ** 2).astype(int)
            margin += rng.normal(0, 0.4, levels)[codes]
            names = [f"level_{code}" for code in range(levels)]
            features[f"category_{levels}"] = pd.Categorical.from_codes(codes, names)

    noisy = margin + rng.logistic(0, 0.4, rows)
    match workload.task:
        case "binary":
            labels = (noisy > 0).astype(int)
        case "multiclass":
            labels = np.argmax([signal(numbers, rng) + rng.gumbel(0, 0.4, rows) for _ in range(CLASSES)], axis=0)
        case "regression":
            labels = noisy
        case "ranking":
            labels = np.digitize(noisy, [0, 0.8, 1.5, 2.2])

    queries = np.arange(rows) // QUERY_SIZE
    train, test = (Rows(features[part], labels[part], queries[part]) for part in np.s_[:training, training:])
    return train, test


def loss(workload: Workload, labels: NDArray[Any], predictions: NDArray[Any]) -> float:
    """Log loss, RMSE, or 1 - NDCG@10, so that lower is always better."""
    if workload.task == "regression":
        return float(metrics.root_mean_squared_error(labels, predictions))
    if workload.task == "ranking":
        gains = 2.0 ** labels.reshape(-1, QUERY_SIZE) - 1
        return 1 - float(metrics.ndcg_score(gains, predictions.reshape(-1, QUERY_SIZE), k=10))
    return float(metrics.log_loss(labels, predictions, labels=range(predictions.shape[1])))
