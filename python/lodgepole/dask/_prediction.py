"""A local model's methods, mapped lazily over a collection's partitions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lodgepole import _tables
from lodgepole._errors import DataError, DataTypeError
from lodgepole._estimator import Estimator
from lodgepole._types import Data
from lodgepole.dask._partitions import by_rows, check_indexes, is_frame


@dataclass(frozen=True, repr=False)
class Call:
    """A method of a model, with all of its arguments but those that have a value for each row."""

    model: Estimator
    method: Callable[..., NDArray[Any]]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def __call__(self, X: Data, base_margin: Data = None) -> NDArray[Any]:
        offsets = {} if base_margin is None else {"base_margin": base_margin}
        return self.method(self.model, X, *self.args, **offsets, **self.kwargs)


def predicted(call: Call, X: Data, base_margin: Data) -> Data:
    """A collection of the same kind as `X`, and with its partitions."""
    X = by_rows("X", X)
    margins = [] if base_margin is None else [by_rows("base_margin", base_margin)]
    if any(is_frame(each) != is_frame(X) for each in margins):
        raise DataTypeError("X and base_margin must both be Dask arrays, or else both come from one DataFrame")
    return _of_frame(call, X, margins) if is_frame(X) else _of_array(call, X, margins)


def _once(call: Call) -> Any:
    """As a task of its own, the model goes to each worker once, and not with each partition."""
    return dask.delayed(call, traverse=False, pure=True)


def _needed(model: Estimator, X: Data) -> Data:
    """Dask cannot see which columns a task uses, and would read them all.

    It would also divide a whole Parquet file in one way and a column of it in another, and then fail to compare the
    predictions with the labels.
    """
    if not isinstance(X, dd.DataFrame):
        return X
    names = [name for name in _tables.names_of(X.columns) if name is not None]
    chosen = model._selection()(names)
    return X[list(X.columns[list(chosen)])] if len(chosen) < len(names) else X


def _of_frame(call: Call, X: Data, margins: list[Data]) -> Data:
    X = _needed(call.model, X)
    if any(each.npartitions != X.npartitions for each in margins):
        raise DataError("X and base_margin have different partitions: take both from one DataFrame")
    # This finds a missing column or a wrong argument now, and not when the result is computed.
    meta = _frame_part(X._meta, call, *(each._meta for each in margins))
    return dd.map_partitions(_frame_part, X, _once(call), *margins, meta=meta, enforce_metadata=False)


def _frame_part(X: pd.DataFrame, call: Call, base_margin: Data = None) -> Data:
    check_indexes({"X": X, "base_margin": base_margin})
    values = call(X, base_margin)
    if values.ndim > 2:
        return values
    # Left to itself, pandas would give text another type in a partition that has no rows.
    dtype = "str" if values.dtype.kind == "O" and values.ndim == 1 else values.dtype
    if values.ndim == 1:
        return pd.Series(values, X.index, dtype, "prediction")
    is_by_class = call.method.__name__ == "predict_proba"
    return pd.DataFrame(values, X.index, getattr(call.model, "classes_", None) if is_by_class else None, dtype)


def _of_array(call: Call, X: Data, margins: list[Data]) -> Data:
    meta = call(*(np.empty((0, *each.shape[1:])) for each in (X, *margins)))
    further = dict(zip("kl", meta.shape[1:], strict=False))
    # Every input keeps its second axis whole, so each is given as a list of one block.
    inputs = [
        part for each, axes in zip((X, *margins), ("ij", "im"), strict=False) for part in (each, axes[: each.ndim])
    ]
    is_known = not np.isnan(X.shape[0])
    output = "i" + "".join(further)
    return da.blockwise(
        _array_part, output, _once(call), None, *inputs, new_axes=further, meta=meta, align_arrays=is_known
    )


def _array_part(call: Call, *blocks: Data) -> NDArray[Any]:
    return call(*(block[0] if isinstance(block, list) else block for block in blocks))
