"""The plain values that go in and come out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Path: TypeAlias = str | PathLike[str]
Task: TypeAlias = Literal["classification", "regression", "ranking"]

Data: TypeAlias = Any
"""An array, list, dict of columns, or a pandas, Polars or Arrow value. To name their types would import them."""

Objective: TypeAlias = Callable[[Floats, Floats], tuple[ArrayLike, ArrayLike]]
"""Takes labels and margins, and returns each margin's gradient and hessian, before weights."""

Metric: TypeAlias = Callable[..., float]
"""Takes labels and predictions, and `sample_weight=` if rows have weights. Lower is better."""


class EvalSet(NamedTuple):
    """Rows to score after each round. A plain `(X, y)` will do where there is nothing more."""

    X: Data
    y: Data
    sample_weight: Data = None
    base_margin: Data = None
    qid: Data = None


EvalSets: TypeAlias = tuple[Data, ...] | Sequence[tuple[Data, ...]]


@dataclass(frozen=True)
class Round:
    """What a callback hears after each round."""

    number: int
    """The rounds so far, from 1."""
    expected: int
    """An estimate of the rounds in all."""
    scores: dict[str, dict[str, float]]
    """Each metric's value, by the rows scored (`validation`, `eval_0`, ...) and then by name."""


Callback: TypeAlias = Callable[[Round], bool | None]
"""Returns true to end training and keep what is finished."""


@dataclass(frozen=True)
class Evaluation:
    """How well a model predicts some rows."""

    rows: int
    metrics: dict[str, float]
    confusion: list[list[int]] | None
    """For classes, the count of rows by true class and then by predicted class."""


@dataclass(frozen=True, repr=False)
class Plan:
    """What training would do. It shows as a page for a person to read."""

    page: str
    details: dict[str, Any]
    """What `lodgepole plan --json` prints."""

    def __repr__(self) -> str:
        return self.page


@dataclass(frozen=True)
class CrossValidation:
    """How well models predict rows that they were not trained on."""

    folds: list[Evaluation]
    predictions: Floats
    """Each row's value or class probabilities, or NaN if it was never held out."""
    fold_of_row: NDArray[np.int64]
    """The fold in which each row was held out, or -1."""
    classes: NDArray[Any] | None
    """The labels, in the order of the probabilities."""

    @property
    def scores(self) -> dict[str, Floats]:
        """Each metric's value in each fold, or NaN in a fold where it is not defined."""
        names = dict.fromkeys(name for fold in self.folds for name in fold.metrics)
        return {name: np.array([fold.metrics.get(name, np.nan) for fold in self.folds]) for name in names}

    @property
    def mean(self) -> dict[str, float]:
        """Each metric's mean over the folds."""
        return {name: float(values.mean()) for name, values in self.scores.items()}

    @property
    def std(self) -> dict[str, float]:
        """Each metric's standard deviation over the folds."""
        return {name: float(values.std()) for name, values in self.scores.items()}
