"""Tables of any kind as lists of native columns."""

from collections.abc import Callable, Collection, Mapping, Sequence
from os import PathLike

from lodgepole import _native
from lodgepole._columns import as_array, compressed, from_array, from_polars, from_values, is_cell, is_from
from lodgepole._errors import DataError, DataTypeError
from lodgepole._file import File
from lodgepole._native import Column
from lodgepole._types import Data

Select = Callable[[list[str]], Sequence[int]]
"""Chooses among named columns, by position, before any is converted. One that is left out can cause no error."""


def every(names: list[str]) -> Sequence[int]:
    return range(len(names))


def among(wanted: Collection[str]) -> Select:
    """The wanted columns, or all if one is absent, so that the message can say what the table has."""

    def select(names: list[str]) -> Sequence[int]:
        chosen = [at for at, name in enumerate(names) if name in wanted]
        return chosen if len(chosen) >= len(wanted) else every(names)

    return select


def excluding(patterns: Sequence[str]) -> Select:
    """The columns that no name or pattern matches."""

    def select(names: list[str]) -> Sequence[int]:
        excluded: set[int] = set()
        for pattern in patterns:
            matched = _native.matching(pattern, names)
            if not matched:
                raise DataError(f"exclude {pattern!r} matches no column; the columns begin {names[:20]}")
            excluded.update(matched)
        return [at for at in range(len(names)) if at not in excluded]

    return select


def is_path(data: Data) -> bool:
    return isinstance(data, str | PathLike | File)


def is_sparse(data: Data) -> bool:
    return is_from(data, "scipy.sparse", "spmatrix", "sparray")


def sparse(data: Data, absent: float = 0.0) -> _native.Sparse:
    """A SciPy matrix. One that is compressed, with no entry stored twice, stays where it is."""
    _check_shape(data, data.shape)
    matrix = data if data.format in ("csr", "csc") else data.tocsr()
    by_rows = matrix.format == "csr"
    across = matrix.shape[by_rows]
    if found := compressed(by_rows, across, matrix.indptr, matrix.indices, matrix.data, absent, "the sparse matrix"):
        return found
    # SciPy adds repeated entries up in their own type, so its sums are the ones that `toarray` would give.
    summed = matrix.copy()
    summed.check_format(full_check=True)
    summed.sum_duplicates()
    return sparse(summed, absent)


def _check_shape(data: Data, shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise DataError(
            f"X, of type {type(data).__name__}, has the shape {shape} and not rows and columns. "
            "Reshape your data: for an array, X.reshape(-1, 1) is one column and X.reshape(1, -1) is one row; "
            "give named cells as a dict for one row, or as a DataFrame"
        )
    if shape[1] == 0:
        raise DataError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")


def names_of(index: Data) -> list[str | None]:
    """The names of a pandas frame's columns. The labels 0, 1, 2, ... are no names."""
    labels = index.tolist()
    if all(type(label) is int and label == at for at, label in enumerate(labels)):
        return [None] * len(labels)
    return [str(label) for label in labels]


def _named(names: list[str], values: Sequence[Data], select: Select) -> list[Column]:
    return [from_values(values[at], f"column {names[at]!r}").named(names[at]) for at in select(names)]


def _is_series(data: Data) -> bool:
    return (
        is_from(data, "pandas", "Series", "Index")
        or is_from(data, "pandas.api.extensions", "ExtensionArray")
        or is_from(data, "polars", "Series")
        or is_from(data, "pyarrow", "Array", "ChunkedArray")
    )


def _frame(data: Data, select: Select) -> list[Column] | None:
    """The columns of anything that has columns of its own."""
    if is_from(data, "lodgepole._dataset", "Dataset"):
        return list(data._select(select))
    if is_from(data, "pandas", "DataFrame"):
        # The public way builds a Series for each column, which on a wide frame takes longer than a prediction.
        quick = getattr(data, "_iter_column_arrays", None)
        arrays = list(quick()) if quick else [series for _, series in data.items()]
        names = names_of(data.columns)
        if None in names[:1]:
            return [from_values(array, f"column {at}").named(None) for at, array in enumerate(arrays)]
        return _named([str(name) for name in names], arrays, select)
    if is_from(data, "polars", "DataFrame"):
        chosen = select(data.columns)
        return from_polars(data if len(chosen) == data.width else data[:, chosen])
    # Before mappings, as one of SciPy's formats is a dict.
    if is_sparse(data):
        return sparse(data).columns()
    if isinstance(data, Mapping):
        return _named(
            [str(name) for name in data], [[each] if is_cell(each) else each for each in data.values()], select
        )
    if hasattr(data, "__arrow_c_stream__") and not _is_series(data):
        return _native.from_arrow(data.__arrow_c_stream__(), select)
    if fields := getattr(getattr(data, "dtype", None), "names", None):
        return _named(list(fields), [data[name] for name in fields], select)
    if is_from(data, "polars", "LazyFrame"):
        raise DataTypeError("a LazyFrame has no rows yet: call .collect() first")
    return None


def table(data: Data, select: Select = every) -> list[Column]:
    """The columns of a table in memory."""
    columns = _frame(data, select)
    if columns is not None:
        return columns
    if is_path(data):
        raise DataTypeError(f"X is the path {str(data)!r}: to learn from a file, use lodgepole.train(path, target=...)")
    array = as_array(data)
    _check_shape(data, array.shape)
    return from_array(array)


def several(data: Data, label: str) -> list[Column]:
    """One column or more, as targets and offsets may be. A series lends its name."""
    if data is None:
        return []
    if _is_series(data):
        name = getattr(data, "name", None)
        return [from_values(data, label).named(None if name is None else str(name) or None)]
    columns = _frame(data, every)
    if columns is not None:
        return columns
    array = as_array(data)
    if array.ndim not in (1, 2):
        raise DataError(f"{label} has the shape {array.shape}: give a value, or a row of values, for each row of X")
    return from_array(array, label)


def single(data: Data, label: str) -> Column | None:
    """One column, if there is any."""
    if data is None:
        return None
    columns = several(data, label)
    if len(columns) != 1:
        raise DataError(f"{label} has {len(columns)} columns: give one value for each row of X")
    return columns[0]
