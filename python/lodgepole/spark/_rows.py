"""A Spark frame's columns on their way to Python, and what they are when they arrive as Arrow."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
import pyarrow as pa
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame, functions
from pyspark.sql.types import ArrayType, BooleanType, DataType, NumericType
from scipy.sparse import csr_array

from lodgepole._errors import DataError, DataTypeError
from lodgepole._types import Data
from lodgepole.cluster import Worker

TRAINING, VALIDATION = "training", "validation"
_FOR_FOLDS = {"fold", "groups", "time"}

# A row's tag is its partition and its offset there. Up to 2^16 neighbours form a block, which is a partition to the
# launcher. Blocks are the same however many tasks share them, so a fit can go on with fewer.
_TAG, _BLOCK_BITS = "tag", 16


def _column(frame: DataFrame, name: str, param: str) -> Column:
    """The column of exactly this name, even one with dots in it."""
    if name not in frame.columns:
        raise DataError(f"there is no column {name!r}: add it, or set {param} to one of {frame.columns[:20]}")
    return functions.col("`" + name.replace("`", "``") + "`")


def _for_arrow(vectors: Column, kind: DataType, name: str) -> Column:
    """An array stays one, since Spark's own conversion to a vector would make its nulls zeros."""
    if not isinstance(kind, ArrayType):
        return functions.unwrap_udt(vectors)
    if not isinstance(kind.elementType, NumericType):
        raise DataTypeError(f"column {name!r} is an {kind.simpleString()}: give an array of numbers, or plain columns")
    return vectors.cast("array<double>")


@dataclass(frozen=True)
class Selection:
    """The columns that a fit or a prediction reads."""

    features: list[str]
    is_vector: bool
    others: dict[str, str]
    """Column names by the argument of `fit` that they are, or by `VALIDATION` for the one that marks those rows."""

    @classmethod
    def of(
        cls, frame: DataFrame, features: str | Sequence[str], others: dict[str, tuple[str, str]]
    ) -> tuple["Selection", list[Column]]:
        """A selection and its columns in order. Each of `others` is the Param that names a column, and the name."""
        names = [features] if isinstance(features, str) else list(features)
        columns = [_column(frame, name, "featuresCol, a vector column or a list of plain ones,") for name in names]
        kinds = [frame.schema[name].dataType for name in names]
        vectors = [name for name, kind in zip(names, kinds, strict=True) if isinstance(kind, VectorUDT | ArrayType)]
        if not names or (vectors and len(names) > 1):
            raise DataTypeError(f"featuresCol is {names}: give either one vector column, or plain columns only")
        if vectors:
            columns = [_for_arrow(columns[0], kinds[0], names[0])]
        for role, (param, name) in others.items():
            columns.append(_column(frame, name, param))
            if role == "y" and name in names:
                raise DataError(f"the label, {name!r}, is among the features: take it out of featuresCol")
            if role == VALIDATION and not isinstance(frame.schema[name].dataType, BooleanType):
                raise DataTypeError(f"{param}, {name!r}, is not boolean: make it true for the rows to validate on")
        return cls(names, bool(vectors), {role: name for role, (_, name) in others.items()}), columns

    def arguments(self, arrays: Sequence[Data]) -> dict[str, Data]:
        """The keywords of an estimator's `fit` or `predict`, from these columns as Arrow."""
        arrays = [_in_utc(array) for array in arrays]
        count = len(self.features)
        X = _matrix(arrays[0], self.features[0]) if self.is_vector else pa.table(arrays[:count], self.features)
        others = zip(self.others.items(), arrays[count:], strict=True)
        return {"X": X} | {role: pa.table([array], [name]) for (role, name), array in others}

    def hold(self, worker: Worker, batches: Iterable[Data]) -> None:
        """Gives a worker the blocks of a task's share of `tagged` rows."""
        for order, block in _blocks(batches):
            for table, rows in self._divided(block).items():
                # Vectors have no width without a row, so an empty part is cut from the block's first.
                arguments = self.arguments((rows if len(rows) else block[:1]).columns)
                wanted = arguments.keys() - {VALIDATION} - (_FOR_FOLDS if table == VALIDATION else set())
                worker.hold(table, order, **{role: arguments[role][: len(rows)] for role in wanted})

    def _divided(self, block: Data) -> dict[str, Data]:
        if VALIDATION not in self.others:
            return {TRAINING: block}
        marks = block.column(len(self.features) + list(self.others).index(VALIDATION))
        if marks.null_count:
            raise DataError(f"column {self.others[VALIDATION]!r} has nulls: make it true or false for every row")
        marks = marks.to_numpy()
        return {TRAINING: block.filter(~marks), VALIDATION: block.filter(marks)}


def tagged(frame: DataFrame, columns: Sequence[Column]) -> DataFrame:
    """These columns and each row's place in the frame, which a shuffle would otherwise lose."""
    numbered = [column.alias(f"column_{at}") for at, column in enumerate(columns)]
    rows = frame.select(*numbered, functions.monotonically_increasing_id().alias(_TAG))
    # Spark keeps one cache for equal plans, so without a difference one fit's end would drop another's rows.
    return rows.where(functions.lit(uuid.uuid4().hex).isNotNull())


def block_starts(rows: DataFrame) -> list[int]:
    """The first tag of each block of `tagged` rows, ascending."""
    return sorted(tag for (tag,) in rows.select(_TAG).where(rows[_TAG] % (1 << _BLOCK_BITS) == 0).collect())


def shared_out(rows: DataFrame, starts: Sequence[int], tasks: int) -> DataFrame:
    """A run of whole blocks for each task, which is near to the share that the launcher will give its worker.

    The shuffle also keeps `union`, `coalesce` and the like out of the barrier stage.
    """

    def task_among(low: int, high: int) -> Column:
        if high - low == 1:
            return functions.lit(low)
        middle = (low + high) // 2
        is_before = rows[_TAG] < starts[middle * len(starts) // tasks]
        return functions.when(is_before, task_among(low, middle)).otherwise(task_among(middle, high))

    return rows.repartitionById(tasks, task_among(0, tasks)).sortWithinPartitions(_TAG)


def _blocks(batches: Iterable[Data]) -> Iterator[tuple[int, Data]]:
    def pieces() -> Iterator[tuple[int, Data]]:
        for batch in batches:
            orders, starts = np.unique(batch[_TAG].to_numpy() >> _BLOCK_BITS, return_index=True)
            for order, (start, end) in zip(orders.tolist(), pairwise([*starts, len(batch)]), strict=True):
                yield order, batch.drop_columns([_TAG]).slice(start, end - start)

    for order, group in groupby(pieces(), key=lambda piece: piece[0]):
        yield order, pa.Table.from_batches([piece for _, piece in group])


def _in_utc(array: Data) -> Data:
    """Spark stamps instants with the session's zone, by default the machine's, which must not reach the model."""
    is_zoned = pa.types.is_timestamp(array.type) and array.type.tz is not None
    return array.cast(pa.timestamp(array.type.unit, "UTC")) if is_zoned else array


def _matrix(vectors: Data, name: str) -> Data:
    """Vectors or arrays as the rows of a matrix, which is sparse if any of them is."""
    vectors = vectors.combine_chunks() if isinstance(vectors, pa.ChunkedArray) else vectors
    is_array = not pa.types.is_struct(vectors.type)
    fields: Sequence[Data] = (None, None, None, vectors) if is_array else vectors.flatten()
    kinds, sizes, indices, values = fields
    if values.null_count:
        raise DataError(f"column {name!r} has a null for a vector: drop such rows, or give them a vector of NaN")
    lengths = values.value_lengths().to_numpy()
    is_dense = np.full(len(vectors), True) if is_array else kinds.to_numpy() == 1
    widths = np.unique(lengths if is_dense.all() else np.where(is_dense, lengths, sizes.fill_null(0).to_numpy()))
    if len(widths) > 1:
        raise DataError(f"column {name!r} has vectors of {widths[0]} and of {widths[-1]} values: give all one size")
    cells = values.flatten().to_numpy(zero_copy_only=False)
    if is_dense.all():
        return cells.reshape(len(vectors), widths[0])
    starts = np.concatenate([[0], np.cumsum(lengths)])
    positions = np.arange(len(cells)) - np.repeat(starts[:-1], lengths)
    positions[np.repeat(~is_dense, lengths)] = indices.flatten().to_numpy()
    return csr_array((cells, positions, starts), shape=(len(vectors), widths[0]))
