"""A request to train, in the form that the native module reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lodgepole import _native, _tables
from lodgepole._errors import DataError, ParameterError
from lodgepole._native import Column, Examples
from lodgepole._recovery import Checkpoint, Checkpoints
from lodgepole._types import Callback, Data, EvalSet, EvalSets, Floats, Metric, Objective, Round, Task


@dataclass
class Job:
    """The fields of Rust's `Job`. The caller's functions are wrapped to take and give flat arrays."""

    examples: Examples
    params: dict[str, Any]
    task: Task | None
    eval_sets: Sequence[Examples] = ()
    positive_class: object = None
    threshold: float | None = None
    init: _native.Model | None = None
    callbacks: Sequence[Callback] = ()
    checkpoint: Checkpoints = None

    def __post_init__(self) -> None:
        self.params = dict(self.params)
        if self.checkpoint is not None and not isinstance(self.checkpoint, Checkpoint):
            self.checkpoint = Checkpoint(self.checkpoint)
        self.objective = self.metric = None
        if callable(self.params.get("objective")):
            self.objective = _flat_objective(self.params.pop("objective"))
        given = self.params.get("eval_metric")
        metrics = list(given) if isinstance(given, list | tuple) else [given]
        if functions := [metric for metric in metrics if callable(metric)]:
            if functions != metrics[:1]:
                raise ParameterError("eval_metric takes one function at most, which must come first")
            name = getattr(functions[0], "__name__", "custom").strip("<>")
            self.metric = name, _flat_metric(functions[0])
            self.params["eval_metric"] = metrics[1:] or None
        self.on_round = self._on_round if self.callbacks else None

    def _on_round(self, number: int, expected: int, scores: list[tuple[str, str, float]]) -> bool:
        heard = Round(number, expected, by_rows_and_metric(scores))
        # Every callback hears of the last round, even if an earlier one asks to stop.
        answers = [callback(heard) for callback in self.callbacks]
        return any(answers)


def by_rows_and_metric(scores: Sequence[tuple[str, str, Any]]) -> dict[str, dict[str, Any]]:
    nested: dict[str, dict[str, Any]] = {}
    for rows, metric, value in scores:
        nested.setdefault(rows, {})[metric] = value
    return nested


def squeezed(values: Floats) -> Floats:
    """Rows of one value as a vector, which is how scikit-learn gives them."""
    return values[:, 0] if values.shape[1] == 1 else values


def _flat_objective(objective: Objective) -> Callable[[Floats, Floats], tuple[Floats, Floats]]:
    def derivatives(labels: Floats, margins: Floats) -> tuple[Floats, Floats]:
        gradient, hessian = (np.asarray(each, np.float64) for each in objective(labels, margins))
        if not gradient.shape == hessian.shape == margins.shape:
            raise ParameterError(
                f"objective returned the shapes {gradient.shape} and {hessian.shape}: "
                f"give a gradient and a hessian with the margins' shape, {margins.shape}"
            )
        return gradient.ravel(), hessian.ravel()

    return lambda labels, margins: derivatives(squeezed(labels), squeezed(margins))


def _flat_metric(metric: Metric) -> Callable[[Floats, Floats, Floats | None], float]:
    def value(labels: Floats, predictions: Floats, weights: Floats | None = None) -> float:
        weighted = {} if weights is None else {"sample_weight": weights}
        return float(metric(squeezed(labels), squeezed(predictions), **weighted))

    return value


def examples(
    features: list[Column],
    y: Data,
    sample_weight: Data = None,
    base_margin: Data = None,
    qid: Data = None,
    *,
    fold: Data = None,
    groups: Data = None,
    time: Data = None,
) -> Examples:
    """Features with the other arguments of `fit`."""
    if y is None:
        raise DataError("this requires y to be passed, but the target y is None")
    return Examples(
        features,
        _tables.several(y, "y"),
        _tables.several(base_margin, "base_margin"),
        weights=_tables.single(sample_weight, "sample_weight"),
        query=_tables.single(qid, "qid"),
        fold=_tables.single(fold, "fold"),
        group=_tables.single(groups, "groups"),
        time=_tables.single(time, "time"),
    )


def like(features: list[Column]) -> _tables.Select:
    """Chooses the columns of another table that these features need."""
    names = {column.name for column in features if column.name is not None}
    return _tables.among(names) if names else _tables.every


def listed_sets(given: EvalSets | None) -> list[EvalSet]:
    """One tuple, or a list of them."""
    if given is None:
        return []
    sets = [given] if isinstance(given, tuple) and given and not isinstance(given[0], tuple) else given
    if not all(isinstance(each, tuple) and 2 <= len(each) <= len(EvalSet._fields) for each in sets):
        raise DataError("eval_set must be a tuple (X, y), a lodgepole.EvalSet, or a list of those")
    return [EvalSet(*each) for each in sets]


def eval_sets(given: EvalSets | None, features: list[Column]) -> list[Examples]:
    return [examples(_tables.table(each.X, like(features)), *each[1:]) for each in listed_sets(given)]
