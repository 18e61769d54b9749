"""The local estimators, with a `fit` and predictions that take Dask collections."""

import inspect
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import wraps
from typing import Any, Self

from dask.base import is_dask_collection
from distributed import Client, get_client

from lodgepole import _job, _tasks
from lodgepole._errors import DataTypeError, ParameterError
from lodgepole._estimator import Estimator
from lodgepole._native import Column
from lodgepole._recovery import Checkpoints
from lodgepole._types import Callback, Data, EvalSets, Path
from lodgepole.dask import _training
from lodgepole.dask._partitions import Arguments
from lodgepole.dask._prediction import Call, predicted


def _lazy(method: Callable[..., Any]) -> Callable[..., Any]:
    """The same method, which answers a Dask collection with another."""

    @wraps(method)
    def lazy(self: "OnDask", X: Data, *args: Any, **kwargs: Any) -> Any:
        if not is_dask_collection(X):
            return method(self, X, *args, **kwargs)
        base_margin = kwargs.pop("base_margin", None)
        # Dask already runs a task on each of its threads.
        model = self.to_local().set_params(n_jobs=self.n_jobs or 1)
        return predicted(Call(model, method, args, kwargs), X, base_margin)

    return lazy


def _given(X: Data, y: Data, **others: Data) -> Arguments:
    return {"X": X, "y": y} | {name: data for name, data in others.items() if data is not None}


class OnDask(Estimator):
    """The base of the three estimators."""

    def __init__(self, *, client: Client | None = None, **params: Any) -> None:
        """Takes the local estimator's parameters, and a client. Without one, `fit` uses Dask's current client."""
        super().__init__(**params)
        self.client = client

    # scikit-learn finds an estimator's parameters in this signature, and so does `help`.
    __init__.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [*inspect.signature(Estimator.__init__).parameters.values(), inspect.signature(__init__).parameters["client"]]
    )

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings, by name."""
        return self._settings() | {"client": self.client}

    def fit(  # type: ignore[override]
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
        init_model: Estimator | Path | None = None,
        callbacks: Sequence[Callback] = (),
        checkpoint: Checkpoints = None,
        layout: str = "auto",
        copies: bool | None = None,
    ) -> Self:
        """Trains the model that a local `fit` would on the same rows in the same order. No row comes here.

        The arguments are the local estimator's, with a Dask DataFrame, Series or array for each that has rows.

        Parameters
        ----------
        copies : whether workers keep copies of each other's rows, so that Dask need not recompute a lost one's
            Unset, they do if the rows were scattered or shuffled, since those would not come back as they were.
        """
        rows = _given(
            X, y, sample_weight=sample_weight, base_margin=base_margin, qid=qid, fold=fold, groups=groups, time=time
        )
        sets = {"training set": rows}
        for at, each in enumerate(_job.listed_sets(eval_set)):
            sets[f"evaluation set {at}"] = _given(**each._asdict())
        arguments = {"init_model": init_model, "callbacks": callbacks, "checkpoint": checkpoint}
        _training.fit(self, self._blocking_client(), sets, layout, copies, **arguments)
        self._match_labels(y._meta)
        return self

    def _blocking_client(self) -> Client:
        try:
            client = self.client or get_client()
        except ValueError:
            raise ParameterError("there is no Dask client: start a distributed.Client, or give one as client") from None
        if not isinstance(client, Client) or client.asynchronous:
            raise ParameterError(f"client must be a distributed.Client that is not asynchronous, not {client!r}")
        return client

    def _match_labels(self, y: Data) -> None:
        """Takes note of the labels' type, which the workers' model does not keep."""

    def to_local(self) -> Estimator:
        """The same estimator as a `lodgepole.Classifier`, `Regressor` or `Ranker`, whose pickle needs no Dask."""
        local = _tasks.ESTIMATORS[self._task]()
        vars(local).update({name: value for name, value in vars(self).items() if name != "client"})
        return local

    def _table(self, X: Data, also: Sequence[str] = ()) -> list[Column]:
        if is_dask_collection(X):
            raise DataTypeError(
                "this method needs its rows in this process, and X is a Dask collection: compute a sample of it, "
                "compare the lazy predictions with the labels, or give it to fit as eval_set"
            )
        return super()._table(X, also)

    def __getstate__(self) -> dict[str, Any]:
        """A client cannot be pickled."""
        return vars(self) | {"client": None}

    def __sklearn_clone__(self) -> Self:
        """Nor can it be copied, so a clone shares it."""
        return type(self)(client=self.client, **deepcopy(self._settings()))

    apply = _lazy(Estimator.apply)
    contributions = _lazy(Estimator.contributions)


class Classifier(OnDask, _tasks.Classifier):
    """`lodgepole.Classifier` for Dask collections."""

    def _match_labels(self, y: Data) -> None:
        self._classes = [_tasks.labels_like(classes, y) for classes in self._model.classes()]

    predict = _lazy(_tasks.Classifier.predict)
    predict_proba = _lazy(_tasks.Classifier.predict_proba)
    decision_function = _lazy(_tasks.Classifier.decision_function)


class Regressor(OnDask, _tasks.Regressor):
    """`lodgepole.Regressor` for Dask collections."""

    predict = _lazy(_tasks.Regressor.predict)
    predict_margin = _lazy(_tasks.Regressor.predict_margin)
    predict_interval = _lazy(_tasks.Regressor.predict_interval)


class Ranker(OnDask, _tasks.Ranker):
    """`lodgepole.Ranker` for Dask collections. A query may straddle partitions."""

    predict = _lazy(_tasks.Ranker.predict)
