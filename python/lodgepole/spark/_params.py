"""The Spark ML Params of the estimators and their models."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from pyspark.ml.param import Param, Params
from pyspark.ml.param.shared import (
    HasFeaturesCol,
    HasLabelCol,
    HasPredictionCol,
    HasProbabilityCol,
    HasRawPredictionCol,
    HasValidationIndicatorCol,
    HasWeightCol,
)
from pyspark.sql import Column, DataFrame

from lodgepole import _native
from lodgepole._base import DEFAULTS
from lodgepole._errors import ParameterError
from lodgepole.spark._rows import Selection


def _plain(value: Any) -> Any:
    """A value without NumPy's types and paths, which Spark could not save as JSON."""
    if isinstance(value, Mapping):
        return {_key(_plain(key)): _plain(each) for key, each in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return [_plain(each) for each in value] if isinstance(value, Iterable) and not isinstance(value, str) else value


def _key(key: Any) -> Any:
    """JSON would spell the label 1.0 as the text "1.0", and a model spells it "1"."""
    return int(key) if isinstance(key, float) and key.is_integer() else key


def _param(name: str, doc: str) -> Param[Any]:
    return Param(Params._dummy(), name, doc, _plain)


class Predicting(HasFeaturesCol, HasPredictionCol):
    """What both an estimator and its model are told."""

    featuresCol = _param("featuresCol", "A vector or array column, or a list of plain columns.")
    baseMarginCol = _param("baseMarginCol", "A column that is added to the margins, in training and prediction.")

    def setParams(self, **params: Any) -> Self:
        """Sets Params by name."""
        for name in params:
            if not self.hasParam(name):
                self._refuse(name)
        return self._set(**params)

    def _refuse(self, name: str) -> None:
        own = ", ".join(param.name for param in self.params if param.name not in DEFAULTS)
        try:
            _native.check_names([name])
        except ParameterError as error:
            raise ParameterError(f"{error}. For Spark, {type(self).__name__} also takes {own}") from None
        raise ParameterError(f"{type(self).__name__} does not learn, so it takes no {name}: it takes {own}")

    def _value(self, name: str) -> Any:
        return self.getOrDefault(name) if self.hasParam(name) and self.isDefined(name) else None

    def _select(self, frame: DataFrame, **params: str) -> tuple[Selection, list[Column]]:
        """The features, and the column of each role whose Param is set."""
        others = {role: (param, self._value(param)) for role, param in params.items() if self._value(param)}
        return Selection.of(frame, self._value("featuresCol") or [], others)


class Classifying(HasProbabilityCol, HasRawPredictionCol):
    """A classifier's further outputs."""


class Ranking(Params):
    """A ranker's further input."""

    qidCol = _param("qidCol", "Each row's query. A query's rows must be contiguous.")

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(qidCol="qid")


class Learning(Predicting, HasLabelCol, HasWeightCol, HasValidationIndicatorCol):
    """What only an estimator is told. Every learning parameter is added below."""

    foldCol = _param("foldCol", "A column in which each distinct value is a fold.")
    groupsCol = _param("groupsCol", "A column whose equal values stay in the same fold.")
    timeCol = _param("timeCol", "A column by which validation rows are later than those trained on.")
    numWorkers = _param("numWorkers", "The tasks that train. It never changes the model. Unset, up to every slot.")
    layout = _param("layout", "How workers divide the table: auto, rows, columns, or a grid such as 4x2.")
    checkpoint = _param("checkpoint", "A directory on the driver in which to keep the work, and to go on from.")

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(layout="auto", **DEFAULTS)


for _name, _, _, _accepted, _description in _native.parameter_specs():
    setattr(Learning, _name, _param(_name, f"{_description} It takes {_accepted}."))
