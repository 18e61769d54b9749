"""The estimators' methods that say why a model predicts what it does."""

import os
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from lodgepole import _job, _native, _tables
from lodgepole._columns import is_from
from lodgepole._errors import DataError, ParameterError
from lodgepole._file import File
from lodgepole._types import Data, Floats, Path

if TYPE_CHECKING:
    from lodgepole._estimator import Estimator


@dataclass(frozen=True)
class Importance:
    """How much each column matters, in the model's order of columns."""

    measure: str
    """What the values are, in words."""
    columns: list[str]
    values: Floats
    raises: Floats | None = None
    """For gain, the part by which a greater number, or some of a category's levels, raises the margin. With several
    margins there is a row for each."""
    lowers: Floats | None = None
    """For gain, the rest."""
    repeats: Floats | None = None
    """For permutation, a row for each shuffle. `values` is their mean."""

    def ranked(self) -> dict[str, float]:
        """The values by column, the greatest first."""
        return {self.columns[at]: float(self.values[at]) for at in np.argsort(-self.values, kind="stable")}


@dataclass(frozen=True)
class Dependence:
    """What a model predicts on average for each value of one column."""

    column: str
    values: NDArray[Any]
    """Ascending numbers, ascending times in UTC, or the commonest levels."""
    means: Floats
    """A row for each value, shaped like one of `predict_proba`, or of `predict` if there are no classes."""


def whole(name: str, number: object) -> int:
    """An argument that counts something."""
    if isinstance(number, bool) or not isinstance(number, Integral) or not 0 <= int(number) < 2**63:
        raise ParameterError(f"{name} must be a whole number of at least 0, not {number!r}")
    return int(number)


def explainer(model: "Estimator") -> _native.Explainer:
    return _native.Explainer(model._model, model.n_jobs)


# mypy objects to a `self` that is a subclass, which is the plain way to say what a mixin is mixed into.
# mypy: disable-error-code="misc"
class Explaining:
    """A part of `Estimator`."""

    def contributions(self: "Estimator", X: Data, *, base_margin: Data = None, rounds: int | None = None) -> Floats:
        """Exact SHAP values: one for each of the model's columns, then the base value. They add up to the margin.

        The shape is (rows, columns + 1), or (rows, margins, columns + 1) with several classes, targets or quantiles.
        `rounds` limits each booster to its first rounds.
        """
        values = explainer(self).contributions(self._request(X, base_margin, rounds))
        width = self.n_features_in_ + 1
        margins = values.shape[1] // width
        return values if margins == 1 else values.reshape(len(values), margins, width)

    def importance(self: "Estimator", kind: Literal["gain", "splits"] = "gain") -> Importance:
        """Each column's share of the gain, with its direction, or the number of splits that test it."""
        native = explainer(self)
        if kind == "splits":
            return Importance("splits", native.column_names(), np.array(native.split_counts()))
        if kind != "gain":
            raise ParameterError(f"kind must be 'gain' or 'splits', not {kind!r}; or call permutation_importance(X, y)")
        signed = np.array(native.signed_importance())
        raises, lowers = np.moveaxis(signed[0] if len(signed) == 1 else signed, -1, 0)
        return Importance("share of gain", native.column_names(), self.feature_importances_, raises, lowers)

    def permutation_importance(
        self: "Estimator",
        X: Data,
        y: Data = None,
        sample_weight: Data = None,
        *,
        metric: str | None = None,
        n_repeats: int = 5,
        random_state: int = 0,
        base_margin: Data = None,
        qid: Data = None,
    ) -> Importance:
        """How much worse a metric gets when each column is shuffled. It is the objective's own unless one is named.

        Without `y`, `X` holds the target by name.
        """
        native, examples = explainer(self), self._examples(X, y, sample_weight, base_margin, qid)
        shuffles = whole("n_repeats", n_repeats), whole("random_state", random_state)
        metric, losses = native.permutation(examples, metric, *shuffles)
        repeats = np.array(losses).T
        return Importance(
            f"harm to {metric} when shuffled", native.column_names(), repeats.mean(axis=0), repeats=repeats
        )

    def partial_dependence(
        self: "Estimator",
        column: str | int,
        X: Data = None,
        *,
        points: int = 40,
        rows: int = 2000,
        margins: bool = False,
        base_margin: Data = None,
    ) -> Dependence:
        """The mean prediction, or margin, of up to `rows` of `X` as one column takes up to `points` of its values.

        Without `X`, the trees' own record of the training rows stands in for it.
        """
        native = explainer(self)
        _need_rows(X, base_margin=base_margin)
        position = native.find_column(column) if isinstance(column, str) else whole("column", column)
        request = None if X is None else self._request(X, base_margin)
        settings = whole("points", points), whole("rows", rows), bool(margins)
        kind, cells, means = native.dependence(request, position, *settings)
        values = np.array(cells, object if kind == "level" else float)
        if kind == "instant":
            values = (values * 1e6).round().astype("datetime64[us]")
        return Dependence(native.column_names()[position], values, _job.squeezed(means))

    def report(
        self: "Estimator",
        path: Path,
        X: Data = None,
        y: Data = None,
        sample_weight: Data = None,
        *,
        title: str | None = None,
        base_margin: Data = None,
        qid: Data = None,
    ) -> None:
        """Writes one self-contained HTML page about the model.

        With `X` it explains those rows, and with `y`, or the target's column in `X`, it scores them too.
        """
        native = explainer(self)
        _need_rows(X, y=y, sample_weight=sample_weight, base_margin=base_margin, qid=qid)
        source = X._source if is_from(X, "lodgepole._dataset", "Dataset") else X
        if _tables.is_path(source) and _native.is_input(path, source.path if isinstance(source, File) else source):
            raise ParameterError(f"{os.fspath(path)} is the table, which the report would replace: give another path")
        examples = None if X is None else self._examples(X, y, sample_weight, base_margin, qid, needs_labels=False)
        native.report(path, examples, title)

    def _repr_html_(self: "Estimator") -> str | None:
        """A short report for notebooks. Before `fit` it is scikit-learn's diagram, if there is one."""
        if self.__sklearn_is_fitted__():
            return explainer(self).notebook()
        diagram = getattr(super(), "_repr_html_", None)
        return diagram() if diagram else None

    def _repr_mimebundle_(self: "Estimator", **_: object) -> dict[str, str]:
        # Notebooks ask for this first, and scikit-learn's would answer with its diagram.
        html = self._repr_html_()
        return {"text/plain": repr(self)} | ({} if html is None else {"text/html": html})


def _need_rows(X: Data, **others: Data) -> None:
    given = [name for name, value in others.items() if value is not None]
    if X is None and given:
        raise DataError(f"{given[0]} was given without the rows that it belongs to: give those as X")
