"""The estimators."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lodgepole import _native
from lodgepole._base import ClassifierMixin, RegressorMixin
from lodgepole._errors import DataError
from lodgepole._estimator import Estimator
from lodgepole._native import Output
from lodgepole._types import Data, Floats


def labels_like(classes: list[Any], y: Data) -> NDArray[Any]:
    """A model's booleans, integers or strings in the type that the labels had, if that can hold them all."""
    dtype = getattr(y, "dtype", None)
    dtype = getattr(getattr(dtype, "categories", None), "dtype", dtype)
    dtype = getattr(dtype, "numpy_dtype", dtype)
    if isinstance(classes[0], str):
        labels = np.array(classes, object)
        is_alike = isinstance(y, np.ndarray) and y.dtype.kind in "UT"
    else:
        labels = np.array(classes)
        is_alike = isinstance(dtype, np.dtype) and dtype.kind in "biuf"
    typed = labels.astype(dtype) if is_alike else labels
    # A model that was continued keeps its classes, even those that these labels lack.
    return typed if typed.tolist() == classes else labels


class Classifier(ClassifierMixin, Estimator):
    """Predicts a class, or several yes-or-no labels at once. `__init__` lists the parameters."""

    _task = "classification"

    def _adopt(
        self, model: _native.Model, out_of_fold: Floats | None, scores: list[tuple[str, str, float]], y: Data = None
    ) -> None:
        super()._adopt(model, out_of_fold, scores)
        self._classes = [labels_like(classes, y) for classes in model.classes()]

    @property
    def classes_(self) -> NDArray[Any]:
        """What the columns of `predict_proba` stand for: the labels or, with several targets, their positions."""
        targets = len(self._model.target_names)
        return self._classes[0] if targets == 1 else np.arange(targets)

    def predict(self, X: Data, *, base_margin: Data = None, rounds: int | None = None) -> NDArray[Any]:
        """Each row's most likely label, or one for each target."""
        positions = self._compute(Output.Labels, X, base_margin, rounds)
        if positions.ndim == 1:
            return self._classes[0].take(positions)
        return np.stack([classes[each] for classes, each in zip(self._classes, positions.T, strict=True)], axis=1)

    def predict_proba(self, X: Data, *, base_margin: Data = None, rounds: int | None = None) -> Floats:
        """A column for each class. With several targets, a column for each one's second label."""
        return self._compute(Output.Predictions, X, base_margin, rounds)

    def decision_function(self, X: Data, *, base_margin: Data = None, rounds: int | None = None) -> Floats:
        """The margins: the log odds of the second of two classes, or else a column for each class or target."""
        return self._compute(Output.Margins, X, base_margin, rounds)

    def score(self, X: Data, y: Data, sample_weight: Data = None, *, base_margin: Data = None) -> float:
        """The accuracy. After `fit`, a label that training never saw counts as wrong, as a search's folds need."""
        try:
            return self.evaluate(X, y, sample_weight, metrics="accuracy", base_margin=base_margin).metrics["accuracy"]
        except DataError:
            labels = np.asarray(y, object)
            if not (self._has_plain_labels and labels.ndim == 1 and len(self._classes) == 1):
                raise
            given, known = set(labels.tolist()), set(self.classes_.tolist())
            if given <= known or not given & known or len(set(map(type, given))) > 1 or any(x != x for x in given):
                raise
        return float(np.average(self.predict(X, base_margin=base_margin) == labels, weights=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class Regressor(RegressorMixin, Estimator):
    """Predicts a number, several numbers, or several quantiles of one. `__init__` lists the parameters."""

    _task = "regression"

    def predict(self, X: Data, *, base_margin: Data = None, rounds: int | None = None) -> Floats:
        """A value for each row, or a column for each target or quantile."""
        return self._compute(Output.Predictions, X, base_margin, rounds)

    def predict_margin(self, X: Data, *, base_margin: Data = None, rounds: int | None = None) -> Floats:
        """The predictions before the objective's link, which is the scale of `base_margin`."""
        return self._compute(Output.Margins, X, base_margin, rounds)

    def predict_interval(self, X: Data, coverage: float = 0.9, *, base_margin: Data = None) -> Floats:
        """Bounds that hold this share of new rows' labels, judging by the errors on held-out rows.

        The shape is (rows, 2), or (rows, targets, 2) with several targets: the lower bound, then the upper.
        """
        bounds = self._model.interval(self._request(X, base_margin), coverage)
        return bounds if bounds.shape[1] == 2 else bounds.reshape(len(bounds), bounds.shape[1] // 2, 2)

    def score(self, X: Data, y: Data, sample_weight: Data = None, *, base_margin: Data = None) -> float:
        """The coefficient of determination, R squared."""
        return self.evaluate(X, y, sample_weight, metrics="r2", base_margin=base_margin).metrics["r2"]


class Ranker(Estimator):
    """Orders the rows of each query: `fit(X, y, qid=...)`. `__init__` lists the parameters."""

    _task = "ranking"

    def predict(self, X: Data, *, base_margin: Data = None, rounds: int | None = None) -> Floats:
        """A score for each row. Within a query, the highest comes first."""
        return self._compute(Output.Predictions, X, base_margin, rounds)

    def score(
        self, X: Data, y: Data, sample_weight: Data = None, *, qid: Data = None, base_margin: Data = None
    ) -> float:
        """The mean NDCG of the queries."""
        if qid is None:
            raise DataError("a ranking is scored within queries: give each row's query as qid")
        evaluation = self.evaluate(X, y, sample_weight, metrics="ndcg", base_margin=base_margin, qid=qid)
        return next(iter(evaluation.metrics.values()))


ESTIMATORS: dict[str, type[Classifier | Regressor | Ranker]] = {
    estimator._task: estimator for estimator in (Classifier, Regressor, Ranker)
}
