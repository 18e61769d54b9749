"""Spark ML estimators, which train the model that one machine would on the same rows in the same order.

The classes are defined here because Spark saves their module's name with them.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

try:
    from pyspark.ml import Estimator
    from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
    from pyspark.sql import DataFrame
    from pyspark.sql.types import ArrayType, BooleanType, DataType, DoubleType, LongType, StringType

    from lodgepole.spark._model import Fitted, Output
except ImportError as error:
    raise ImportError(f"{error}. lodgepole.spark needs the extra: pip install 'lodgepole[spark]'") from error

from lodgepole import _tasks
from lodgepole._base import DEFAULTS
from lodgepole._types import Callback, Data
from lodgepole.spark import _training
from lodgepole.spark._params import Classifying, Learning, Ranking

__all__ = ["Classifier", "ClassifierModel", "Ranker", "RankerModel", "Regressor", "RegressorModel"]

_M = TypeVar("_M", bound=Fitted)
_VECTOR = ArrayType(DoubleType())


def _margins(local: _tasks.Classifier, **rows: Data) -> Data:
    """A margin for each class, as Spark's evaluators expect even of two."""
    margins = local.decision_function(**rows)
    return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins


def _label_type(classes: list[Any]) -> tuple[DataType, type]:
    """Spark's evaluators take only doubles, so that is what whole numbers become wherever it keeps them exact."""
    if isinstance(classes[0], str):
        return StringType(), object
    if isinstance(classes[0], bool):
        return BooleanType(), bool
    return (DoubleType(), np.float64) if max(map(abs, classes)) <= 2**53 else (LongType(), np.int64)


class ClassifierModel(Fitted, Classifying):
    """Adds each row's margins, probabilities and likeliest label. The vectors are in the order of `local.classes_`."""

    _local_type = _tasks.Classifier

    def _outputs(self) -> dict[str, Output]:
        kind, dtype = _label_type(self.local.classes_.tolist())
        return {
            "rawPredictionCol": Output(_VECTOR, _margins),
            "probabilityCol": Output(_VECTOR, _tasks.Classifier.predict_proba),
            "predictionCol": Output(kind, lambda local, **rows: local.predict(**rows).astype(dtype)),
        }


class RegressorModel(Fitted):
    """Adds each row's prediction, which is a vector for several quantiles."""

    _local_type = _tasks.Regressor

    def _outputs(self) -> dict[str, Output]:
        is_single = np.size(self.local.params_.get("quantiles")) == 1
        return {"predictionCol": Output(DoubleType() if is_single else _VECTOR, _tasks.Regressor.predict)}


class RankerModel(Fitted):
    """Adds each row's score. Within a query, the highest comes first."""

    _local_type = _tasks.Ranker

    def _outputs(self) -> dict[str, Output]:
        return {"predictionCol": Output(DoubleType(), _tasks.Ranker.predict)}


class _Learner(Estimator[_M], Learning, DefaultParamsReadable[Any], DefaultParamsWritable):
    _model_type: type[_M]

    def __init__(self, *, callbacks: Sequence[Callback] = (), **params: Any) -> None:
        """Takes the learning parameters and Spark's Params by name; `explainParams` lists them all.

        `callbacks` are called on the driver after each round. They are not a Param, and are not saved.
        """
        super().__init__()
        self.callbacks = callbacks
        self.setParams(**params)

    def _fit(self, dataset: DataFrame) -> _M:
        selection, columns = self._select(
            dataset,
            y="labelCol",
            sample_weight="weightCol",
            base_margin="baseMarginCol",
            qid="qidCol",
            fold="foldCol",
            groups="groupsCol",
            time="timeCol",
            validation="validationIndicatorCol",
        )
        local = self._model_type._local_type(**{name: self._value(name) for name in DEFAULTS})
        workers, layout, checkpoint = map(self._value, ("numWorkers", "layout", "checkpoint"))
        options = _training.Options(workers, layout, checkpoint, self.callbacks)
        _training.fit(local, dataset, selection, columns, options)
        return self._copyValues(self._model_type(local))


class Classifier(_Learner[ClassifierModel], Classifying):
    """Learns to predict a class. Labels may be numbers, booleans or strings."""

    _model_type = ClassifierModel


class Regressor(_Learner[RegressorModel]):
    """Learns to predict a number, or quantiles of one."""

    _model_type = RegressorModel


class Ranker(_Learner[RankerModel], Ranking):
    """Learns to order the rows of each query."""

    _model_type = RankerModel
