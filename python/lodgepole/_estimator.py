"""What classifiers, regressors and rankers have in common."""

import os
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from lodgepole import _job, _native, _tables, _workers
from lodgepole._base import DEFAULTS, NotFittedError
from lodgepole._errors import DataError
from lodgepole._explaining import Explaining
from lodgepole._exporting import Exporting
from lodgepole._native import Column, Output
from lodgepole._parameters import Parameters
from lodgepole._recovery import Checkpoints
from lodgepole._types import Callback, Data, EvalSets, Evaluation, Floats, Path, Task


class Estimator(Explaining, Exporting, Parameters):
    """The base of `Classifier`, `Regressor` and `Ranker`."""

    _task: ClassVar[Task]

    # Whether the classes are known to be the labels themselves, and not made by a threshold or a positive class.
    _has_plain_labels = False

    oof_predictions_: Floats | None
    """Each training row's value or class probabilities, from the boosters that did not train on it. It is NaN for a
    row that was never held out, and None if none was. The model file does not keep it."""

    best_score_: dict[str, dict[str, float]]
    """The metrics of those predictions, or else of the model on the last evaluation set."""

    cluster_summary_: dict[str, Any] | None
    """The layout, times and traffic of the workers that trained it, if any did."""

    def set_params(self, **params: Any) -> Self:
        """Changes some settings."""
        _native.check_names([name for name in params if name not in self.get_params(deep=False)])
        return super().set_params(**params)

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        eval_set: EvalSets | None = None,
        base_margin: Data = None,
        qid: Data = None,
        fold: Data = None,
        groups: Data = None,
        time: Data = None,
        init_model: "Estimator | Path | None" = None,
        callbacks: Sequence[Callback] = (),
        checkpoint: Checkpoints = None,
        workers: _workers.Workers = None,
        token_file: Path | None = None,
        layout: str | None = None,
    ) -> Self:
        """Trains a model.

        Parameters
        ----------
        X : an array, a list of rows, a dict of columns, or a pandas, Polars or Arrow table
            Strings, categories, booleans, dates and nulls are taken as they are.
        y : one column, or several of numbers or of yes-or-no labels
        sample_weight : how much each row counts
        eval_set : `(X, y)`, an `EvalSet`, or a list of those
            Rows to score after each round. Where nothing is held out, the last set decides when to stop.
        base_margin : added to the margins, such as the logarithm of an exposure
            Give it to `predict` too.
        qid : for ranking, each row's query
            A query's rows must be contiguous.
        fold : each distinct value is a fold
        groups : rows with the same value stay in the same fold
        time : validation is on rows that are later than those trained on
        init_model : a fitted estimator or a model file to continue from
        callbacks : functions that are given a `Round` after each round, and return true to stop
        checkpoint : a directory, or a `Checkpoint`, that keeps the work so that the same call goes on from it
        workers : the addresses of running workers, a number of local ones to start, or a `lodgepole.cluster.Cluster`
            They are sent the rows, and give the model that this process would.
        token_file, layout : the file that holds their secret, and how to divide the table among them
        """
        features = _tables.table(X)
        job = _job.Job(
            _job.examples(features, y, sample_weight, base_margin, qid, fold=fold, groups=groups, time=time),
            self._settings(),
            self._task,
            _job.eval_sets(eval_set, features),
            init=native_model(init_model),
            callbacks=callbacks,
            checkpoint=checkpoint,
        )
        with _workers.acquired(workers, job.params, callbacks, token_file=token_file, layout=layout) as coordinator:
            fitted, summary = _workers.fit(job, coordinator)
        self._adopt(*fitted, y)
        self.cluster_summary_ = summary
        self._has_plain_labels = init_model is None
        return self

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in DEFAULTS}

    def _adopt(
        self, model: _native.Model, out_of_fold: Floats | None, scores: list[tuple[str, str, float]], y: Data = None
    ) -> None:
        """Becomes the estimator of a trained model."""
        self._fitted, self.cluster_summary_ = model, None
        self.oof_predictions_ = None if out_of_fold is None else _job.squeezed(out_of_fold)
        self.best_score_ = _job.by_rows_and_metric(scores)

    @property
    def _model(self) -> _native.Model:
        try:
            return self._fitted
        except AttributeError:
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit first") from None

    def _selection(self, also: Sequence[str] = ()) -> _tables.Select:
        """Chooses the named columns that the model needs."""
        model = self._model
        names = model.input_names
        offset = [] if model.offset_column is None else [model.offset_column]
        return _tables.every if names is None else _tables.among({*names, *offset, *also})

    def _table(self, X: Data, also: Sequence[str] = ()) -> list[Column]:
        """The columns of a table or file that the model needs."""
        model = self._model
        if _tables.is_path(X):
            return _native.read(X, {"n_jobs": self.n_jobs}, also, model=model)
        names, select = model.input_names, self._selection(also)
        columns = _tables.sparse(X, model.absent_entry).columns() if _tables.is_sparse(X) else _tables.table(X, select)
        if len(columns) != model.inputs and (names is None or not columns or columns[0].name is None):
            raise DataError(
                f"X has {len(columns)} features, but {type(self).__name__} is expecting {model.inputs} features as "
                "input: without names on both sides, give the training columns in their order"
            )
        return columns

    def _request(self, X: Data, base_margin: Data, rounds: int | None = None) -> _native.Request:
        whole = _native.WholeTable.of(_tables.sparse(X) if _tables.is_sparse(X) else X, self._model.inputs)
        offsets = _tables.several(base_margin, "base_margin")
        return _native.Request(whole or self._table(X), offsets, self.n_jobs, rounds)

    def _compute(self, output: Output, X: Data, base_margin: Data, rounds: int | None) -> NDArray[Any]:
        """A vector with a result for each row, or a row of them for each."""
        model = self._model
        found = model.compute_row(output, X, rounds) if base_margin is None else None
        return model.compute(output, self._request(X, base_margin, rounds)) if found is None else found

    def apply(self, X: Data, *, rounds: int | None = None) -> NDArray[np.uint32]:
        """The leaf that each row reaches, as a position among its tree's nodes, with a column for each tree.

        The trees are in order of booster, then round, then margin. `rounds` keeps each booster's first rounds.
        """
        return self._compute(Output.Leaves, X, None, rounds)

    def _examples(
        self, X: Data, y: Data, sample_weight: Data, base_margin: Data, qid: Data, *, needs_labels: bool = True
    ) -> _native.Examples:
        """Rows to score. Without `y`, the labels are the columns of `X` that have the targets' names."""
        if y is not None:
            return _job.examples(self._table(X), y, sample_weight, base_margin, qid)
        names = [name for name in self._model.target_names if name is not None]
        features = self._table(X, names)
        by_name = {column.name: column for column in features}
        y = {name: by_name[name] for name in names if name in by_name}
        if (not y or len(y) < len(names)) and (needs_labels or y or sample_weight is not None or qid is not None):
            reason = f"X lacks the target's column, {names}" if names else "the model's target has no name"
            raise DataError(f"{reason}: give the labels as y")
        return _job.examples(features, y, sample_weight, base_margin, qid)

    def evaluate(
        self,
        X: Data,
        y: Data = None,
        sample_weight: Data = None,
        *,
        metrics: str | Sequence[str] = (),
        base_margin: Data = None,
        qid: Data = None,
    ) -> Evaluation:
        """The named metrics on these rows, or those that fit the task. Without `y`, `X` holds the target by name."""
        examples = self._examples(X, y, sample_weight, base_margin, qid)
        metrics = [metrics] if isinstance(metrics, str) else metrics
        rows, values, confusion = self._model.evaluate(examples, metrics, self.n_jobs)
        return Evaluation(rows, dict(values), confusion)

    def save(self, path: Path) -> None:
        """Writes the model file. A file that is there already is replaced whole or not at all."""
        self._model.save(path)

    def to_bytes(self) -> bytes:
        """The contents of the model file, which `load` takes too."""
        return self._model.to_bytes()

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the model takes."""
        return self._model.inputs

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names of those columns. There is no such attribute if they had none."""
        names = self._model.input_names
        if names is None:
            raise AttributeError("there is no feature_names_in_, because the training columns had no names")
        return np.array(names, object)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the splits' gain, with that of the features derived from it."""
        return np.array(self._model.importance())

    @property
    def params_(self) -> dict[str, Any]:
        """The learning parameters that were used, whether set or chosen."""
        return self._model.parameters()

    @property
    def n_rounds_(self) -> list[int]:
        """The rounds that each booster kept."""
        return self._model.rounds()

    @property
    def best_iteration_(self) -> int:
        """The mean of `n_rounds_`. It is a count, and so a guide to `n_estimators` for a single booster."""
        return round(sum(self.n_rounds_) / len(self.n_rounds_))

    @property
    def evals_result_(self) -> dict[str, dict[str, list[float]]]:
        """Each metric after each round, by the rows scored and then by name.

        It is the mean over the boosters, in which one that has stopped keeps its last value.
        """
        curves: dict[tuple[str, str], list[list[float]]] = {}
        for _, _, rows, metric, values in self._model.curves():
            if values:
                curves.setdefault((rows, metric), []).append(values)

        def mean(each: list[list[float]]) -> Any:
            longest = max(map(len, each))
            return np.mean([values + values[-1:] * (longest - len(values)) for values in each], axis=0).tolist()

        return _job.by_rows_and_metric([(*key, mean(each)) for key, each in curves.items()])

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        tags.target_tags.multi_output = self._task != "ranking"
        return tags


def native_model(source: Estimator | Path | None) -> _native.Model | None:
    """The model of an estimator or a file."""
    if source is None:
        return None
    return source._model if isinstance(source, Estimator) else _native.Model.load(os.fspath(source))
