"""A fitted model as a Spark ML transformer."""

import copy
import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import pyarrow as pa
from pyspark import TaskContext
from pyspark.ml import Model
from pyspark.ml.functions import array_to_vector
from pyspark.ml.util import DefaultParamsReader, DefaultParamsWriter, MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import Column, DataFrame
from pyspark.sql.pandas.functions import arrow_udf
from pyspark.sql.types import ArrayType, DataType

from lodgepole._errors import DataError, ParameterError
from lodgepole._estimator import Estimator
from lodgepole._functions import load
from lodgepole._types import Data
from lodgepole.spark._params import Predicting
from lodgepole.spark._rows import Selection

_FILE = "model.lpm"


@dataclass(frozen=True)
class Output:
    """A column that a model adds."""

    kind: DataType
    compute: Callable[..., Data]
    """Takes the local model and the keywords of its `predict`, and returns a value or a row of them for each row."""

    def column(self, local: Estimator, selection: Selection, inputs: list[Column]) -> Column:
        # Each output is a function of its own, so that Spark computes only those that a query uses.
        def predict(*arrays: pa.Array) -> pa.Array:
            task = TaskContext.get()
            local.n_jobs = task.cpus() if task else 1
            values = self.compute(local, **selection.arguments(arrays))
            if values.ndim == 1:
                return pa.array(values)
            return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1]).cast(pa.list_(pa.float64()))

        # PySpark's stubs demand the kind of function, and PySpark warns if it is given.
        column: Column = arrow_udf(predict, self.kind)(*inputs)  # type: ignore[call-overload]
        return array_to_vector(column) if isinstance(self.kind, ArrayType) else column


class Fitted(Model, Predicting, MLReadable[Any], MLWritable):
    """The base of the models.

    Parameters
    ----------
    local : a fitted estimator of the same kind, from anywhere
    params : the names of columns; `featuresCol` is by default the model's own columns, if they have names
    """

    _local_type: ClassVar[type[Estimator]]

    local: Any
    """The ordinary estimator, which needs no Spark."""

    def __init__(self, local: Estimator, **params: Any) -> None:
        super().__init__()
        if not isinstance(local, self._local_type) or len(local._model.target_names) > 1:
            wanted = f"lodgepole.{self._local_type.__name__}"
            raise ParameterError(f"{type(self).__name__} takes a fitted {wanted} that has one target")
        self.local = local
        self._setDefault(featuresCol=local._model.input_names or "features")
        self.setParams(**params)

    def _outputs(self) -> dict[str, Output]:
        """By the Param that names each."""
        raise NotImplementedError

    def _transform(self, dataset: DataFrame) -> DataFrame:
        selection, inputs = self._select(dataset, base_margin="baseMarginCol")
        # Rows' out-of-fold predictions, which a local fit keeps, need not travel with every task.
        local = copy.copy(self.local)
        local.oof_predictions_ = None
        added: dict[str, Column] = {}
        for param, output in self._outputs().items():
            if name := self._value(param):
                if name.lower() in map(str.lower, [*dataset.columns, *added]):
                    raise DataError(f"there is already a column {name!r}: drop it, or set {param} to another name")
                added[name] = output.column(local, selection, inputs)
        return dataset.withColumns(added)

    def write(self) -> MLWriter:
        """A writer of the Params and, beside them, an ordinary model file."""
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader[Self]:
        """A reader of what `write` saved."""
        return _Reader(cls)


class _Writer(MLWriter):
    def __init__(self, model: Fitted) -> None:
        super().__init__()
        self._model = model

    def saveImpl(self, path: str) -> None:
        spark: Any = self.sparkSession
        DefaultParamsWriter.saveMetadata(self._model, path, spark)
        file = spark._jvm.org.apache.hadoop.fs.Path(posixpath.join(path, _FILE))
        stream = file.getFileSystem(spark._jsparkSession.sessionState().newHadoopConf()).create(file, False)
        try:
            stream.write(self._model.local.to_bytes())
        finally:
            stream.close()


class _Reader(MLReader[Any]):
    def __init__(self, kind: type[Fitted]) -> None:
        super().__init__()
        self._kind = kind

    def load(self, path: str) -> Fitted:
        metadata = DefaultParamsReader.loadMetadata(path, self.sparkSession)
        [file] = self.sparkSession.read.format("binaryFile").load(posixpath.join(path, _FILE)).collect()
        model = self._kind(load(bytes(file.content)))._resetUid(metadata["uid"])
        DefaultParamsReader.getAndSetParams(model, metadata)
        return model
