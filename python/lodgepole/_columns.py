"""One column of NumPy, pandas or Python values as a native column. Numbers stay where they are."""

import datetime as dt
import sys
from decimal import Decimal
from functools import lru_cache
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lodgepole import _native
from lodgepole._errors import DataTypeError
from lodgepole._native import Column

_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}

# Python objects are visited this many at a time, because Ctrl-C is not heard inside one call to C.
_STEP = 1 << 16


def is_from(value: object, library: str, *classes: str) -> bool:
    """Whether a value has one of a library's types, which it cannot unless someone has imported that library."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, name) for name in classes))


def as_array(values: Any) -> NDArray[Any]:
    """An array of a list or the like, in which numbers beside strings are still numbers."""
    if isinstance(values, np.ndarray):
        return np.asarray(values) if isinstance(values, np.matrix) else values
    array = np.asarray(values)
    return np.asarray(values, dtype=object) if array.dtype.kind in "US" else array


def from_array(array: NDArray[Any], label: str | None = None, zone: str | None = None) -> list[Column]:
    """The columns of an array of one or two dimensions. The label is for messages."""
    kind = array.dtype.kind
    if kind in "OUST":
        if array.ndim == 1:
            return [_from_objects(array, label or "column 0")]
        return [_from_objects(cells, f"column {at}") for at, cells in enumerate(array.T)]
    ticks = 1
    if kind in "mM":
        unit, step = np.datetime_data(array.dtype)
        if step != 1 or unit not in _TICKS_A_SECOND:
            unit = unit if unit in _TICKS_A_SECOND else "ns" if unit in ("ps", "fs", "as") else "s"
            array = array.astype(f"{kind}8[{unit}]")
        ticks = _TICKS_A_SECOND[unit]
    elif kind == "f" and array.itemsize > 8:
        array = array.astype(np.float64)
    elif kind not in "biuf":
        problem = "Complex data not supported" if kind == "c" else f"The type {array.dtype} is not supported"
        raise DataTypeError(f"{problem}: convert {label or 'the array'} to real numbers, text or dates")
    mask = np.ma.getmaskarray(array) if is_from(array, "numpy.ma", "MaskedArray") else None
    return _native.from_array(array, mask, ticks, zone)


def from_values(values: Any, label: str) -> Column:
    """A column from any one-dimensional source."""
    if type(values) is not np.ndarray:
        if isinstance(values, Column):
            return values
        if is_from(values, "pandas", "Series", "Index"):
            return _from_pandas(values.array, label)
        if is_from(values, "pandas.api.extensions", "ExtensionArray"):
            return _from_pandas(values, label)
        if is_from(values, "polars", "Series"):
            return from_polars(values.to_frame(values.name or label))[0]
        if is_from(values, "pyarrow", "Array", "ChunkedArray"):
            return _native.from_arrow(sys.modules["pyarrow"].table({label: values}).__arrow_c_stream__())[0]
        values = as_array(values)
    if values.ndim != 1:
        raise DataTypeError(f"{label} has the shape {values.shape}: give one value for each row")
    return from_array(values, label)[0]


def from_polars(frame: Any) -> list[Column]:
    """The columns of a Polars frame."""
    polars = sys.modules["polars"]
    # Polars exports a column of the null type with a buffer, which Arrow's readers refuse.
    if polars.Null in frame.dtypes:
        frame = frame.cast({polars.Null: polars.Float64})
    return _native.from_arrow(frame.__arrow_c_stream__())


def compressed(
    by_rows: bool, across: int, starts: Any, indices: NDArray[Any], cells: NDArray[Any], fill: float, label: str
) -> _native.Sparse | None:
    """Compressed rows or columns that have `across` cells each, unless their indices must be sorted and summed."""
    width = np.int32 if indices.dtype == np.int32 and len(indices) < 2**31 else np.int64
    starts, indices = np.require(starts, width, ("C", "A")), np.require(indices, width, ("C", "A"))
    return _native.Sparse.compressed(by_rows, across, starts, indices, from_array(cells, label)[0], fill)


def _from_pandas(array: Any, label: str) -> Column:
    pandas = sys.modules["pandas"]
    arrays = pandas.arrays
    if isinstance(array, pandas.Categorical):
        levels = array.categories
        levels = levels.astype(str) if isinstance(levels, pandas.IntervalIndex) else levels
        return from_values(levels, f"the categories of {label}").select(from_values(array.codes, label))
    if isinstance(array, arrays.IntegerArray | arrays.FloatingArray | arrays.BooleanArray):
        return _native.from_array(array.to_numpy(array.dtype.numpy_dtype, na_value=0), array.isna(), 1, None)[0]
    if isinstance(array, arrays.SparseArray) and array.dtype.subtype.kind in "biuf":
        fill = np.nan if pandas.isna(array.fill_value) else float(array.fill_value)
        rows = array.sp_index.indices
        # Whole numbers from 2^53 up may be category codes, and a fill has no exact form.
        coarse = array.dtype.subtype.kind != "f" and abs(fill) >= 2**53
        if not coarse and (sparse := compressed(False, len(array), [0, len(rows)], rows, array.sp_values, fill, label)):
            return sparse.columns()[0]
    if isinstance(array, arrays.ArrowExtensionArray):
        return from_values(array.__arrow_array__(), label)
    if isinstance(array, arrays.PeriodArray):
        array = array.to_timestamp()
    if isinstance(array, arrays.DatetimeArray) and array.tz is not None:
        return from_array(np.asarray(array.tz_convert(None)), label, _zone_name(array.tz, label))[0]
    return from_array(np.asarray(array), label)[0]


def _zone_name(zone: dt.tzinfo, label: str) -> str:
    """A zone as Arrow spells it."""
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    offset = zone.utcoffset(None)
    if offset is None:
        raise DataTypeError(f"{label} has the time zone {zone!r}, which has no name: use a zoneinfo.ZoneInfo")
    hours, minutes = divmod(abs(offset) // dt.timedelta(minutes=1), 60)
    return f"{'-' if offset.days < 0 else '+'}{hours:02}:{minutes:02}" if offset else "UTC"


@lru_cache
def _meaning(cell_type: type) -> str:
    if cell_type.__name__ in ("NoneType", "NAType", "NaTType", "MaskedConstant"):
        return "missing"
    # NumPy's durations and Python's booleans are integers too, so the order matters.
    meanings: dict[str, tuple[type, ...]] = {
        "text": (str,),
        "bytes": (bytes,),
        "boolean": (bool, np.bool_),
        "duration": (dt.timedelta, np.timedelta64),
        "date": (dt.date, np.datetime64),
        "time": (dt.time,),
        "integer": (Integral,),
        "number": (Real, Decimal),
    }
    return next((meaning for meaning, types in meanings.items() if issubclass(cell_type, types)), "other")


def is_cell(value: Any) -> bool:
    """Whether an object is one cell, and not a column of them."""
    return _meaning(value.__class__) != "other"


def simplified(cell: Any) -> Any:
    """A cell of NumPy's or pandas' as a Python number or a column of one row, for predicting a single row."""
    meaning = _meaning(cell.__class__)
    if meaning == "missing":
        return None
    if meaning in ("date", "duration"):
        array, zone = _typed([cell], meaning, "a cell")
        return from_array(array, zone=zone)[0]
    if isinstance(cell, np.generic) and meaning in ("boolean", "integer", "number"):
        return float(cell) if meaning == "number" else int(cell)
    return NotImplemented


def _from_objects(array: NDArray[Any], label: str) -> Column:
    """A column of Python objects, which must all mean the same kind of thing."""
    cells: list[Any] = []
    types: set[type] = set()
    for start in range(0, len(array), _STEP):
        part = array[start : start + _STEP].tolist()
        cells += part
        types.update(map(type, part))
    meanings = {cell_type: _meaning(cell_type) for cell_type in types}
    if "other" in meanings.values():
        row = next(row for row, cell in enumerate(cells) if meanings[type(cell)] == "other")
        raise DataTypeError(
            f"{label} has a {type(cells[row]).__name__} in row {row}: "
            "each cell of the argument must be a string, a number, a boolean, a date or missing"
        )
    if set(meanings.values()) == {"number"}:
        return from_array(np.array(cells, np.float64))[0]
    if "text" in meanings.values():
        return _from_text(cells, meanings, label)

    missing = np.array([_is_missing(cell, meanings) for cell in cells], bool)
    present = [cell for cell, absent in zip(cells, missing.tolist(), strict=True) if not absent]
    found = {meanings[type(cell)] for cell in present}
    if len(found) > 1 and not found <= {"boolean", "integer", "number"}:
        raise _mixed(cells, meanings, label)
    values, zone = _typed(present, found.pop() if len(found) == 1 else "number", label)
    filled = np.zeros(len(cells), values.dtype)
    filled[~missing] = values
    return from_array(np.ma.masked_array(filled, missing), label, zone)[0]


def _is_missing(cell: Any, meanings: dict[type, str]) -> bool:
    return meanings[type(cell)] == "missing" or bool(cell != cell)


def _from_text(cells: list[Any], meanings: dict[type, str], label: str) -> Column:
    positions: dict[Any, int] = {}
    levels: list[str] = []
    codes = np.empty(len(cells), np.int32)
    for start in range(0, len(cells), _STEP):
        part = cells[start : start + _STEP]
        for cell in dict.fromkeys(part):
            if cell in positions:
                continue
            if isinstance(cell, str):
                positions[cell] = len(levels)
                levels.append(cell)
            elif _is_missing(cell, meanings):
                positions[cell] = -1
            else:
                raise _mixed(cells, meanings, label)
        codes[start : start + _STEP] = list(map(positions.__getitem__, part))
    return Column.text(levels).select(from_array(codes)[0])


def _mixed(cells: list[Any], meanings: dict[type, str], label: str) -> DataTypeError:
    firsts: dict[str, str] = {}
    for row, cell in enumerate(cells):
        if not _is_missing(cell, meanings):
            firsts.setdefault(meanings[type(cell)], f"{cell!r} in row {row}")
    return DataTypeError(
        f"{label} mixes kinds of value ({', '.join(firsts.values())}): "
        "convert them all to one kind, with None for those that are missing"
    )


def _typed(cells: list[Any], meaning: str, label: str) -> tuple[NDArray[Any], str | None]:
    """An array of cells that share a meaning, and their time zone."""
    match meaning:
        case "boolean":
            return np.array(cells, bool), None
        case "integer":
            least, most = min(cells), max(cells)
            exact = (
                dtype for dtype in (np.int64, np.uint64) if np.iinfo(dtype).min <= least <= most <= np.iinfo(dtype).max
            )
            return np.array(cells, next(exact, np.float64)), None
        case "duration":
            return np.array([np.timedelta64(getattr(cell, "asm8", cell)) for cell in cells]), None
        case "time":
            midnight = dt.datetime.min
            return np.array([dt.datetime.combine(midnight, cell, None) - midnight for cell in cells], "m8[us]"), None
        case "date":
            zones = {getattr(cell, "tzinfo", None) for cell in cells}
            if None in zones and len(zones) > 1:
                raise DataTypeError(f"{label} has times with a zone and times without: give every time a zone")
            names = {_zone_name(zone, label) for zone in zones if zone is not None}
            return np.array([_in_utc(cell) for cell in cells]), names.pop() if len(names) == 1 else None
        case "bytes":
            raise DataTypeError(f"{label} holds bytes: decode them to text")
    return np.array(cells, np.float64), None


def _in_utc(cell: Any) -> np.datetime64:
    # A pandas Timestamp keeps its nanoseconds in `asm8`.
    cell = getattr(cell, "asm8", cell)
    if getattr(cell, "tzinfo", None) is not None:
        cell = cell.astimezone(dt.UTC).replace(tzinfo=None)
    return np.datetime64(cell)
