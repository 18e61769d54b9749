"""A table that is binned once and trained on many times."""

import copy
import os
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lodgepole import _native, _tables
from lodgepole._errors import DataError
from lodgepole._file import File
from lodgepole._native import Column, Packed
from lodgepole._types import Data, Path

Columns = str | int | Sequence[str | int]


def _listed(columns: Columns) -> list[str | int]:
    given: Any = [columns] if isinstance(columns, str | Integral) else columns
    return [int(column) if isinstance(column, Integral) else str(column) for column in given]


class Dataset:
    """A packed table, as `lodgepole pack` writes it. It gives the same models as its source does.

    `train`, `cv` and the estimators take one wherever they take a table. `data["a"]`, `data[["a", "b"]]`,
    `data.drop("a")` and `data[rows]` choose from it with no copy.

    Parameters
    ----------
    data : a path or a pattern of paths, or any table that `fit` takes
        Files are packed a batch at a time into a temporary file, and other tables into memory.
    keep : columns whose exact numbers are stored, by name, pattern or position
        A column with more values than bins must be kept to be a target or play any other role.
    exclude : names of columns to leave out, or patterns with `*` and `?`
    categorical_features : columns that are kept too, as categories
    max_bin : the most bins for a column of numbers, in every model trained on the dataset; 255 if unset
    memory_limit, n_jobs : as in training
    """

    def __init__(
        self,
        data: Data,
        *,
        keep: Columns = (),
        exclude: str | Sequence[str] = (),
        categorical_features: Columns = (),
        max_bin: int | None = None,
        memory_limit: int | str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        kept, patterns = _listed(keep), [str(pattern) for pattern in _listed(exclude)]
        params = {"max_bin": max_bin, "memory_limit": memory_limit, "n_jobs": n_jobs}
        given = {**params, "categorical_features": _listed(categorical_features) or None}
        if not _tables.is_path(data):
            columns = _tables.table(data, _tables.excluding(patterns))
            if patterns and columns and columns[0].name is None:
                raise DataError("exclude takes names, and this table's columns have none: leave them out of it")
            self._hold(Packed.from_columns(columns, kept, given), None, n_jobs)
        else:
            self._hold(
                Packed.from_path(data, patterns, kept, given), data.path if isinstance(data, File) else data, n_jobs
            )

    def _hold(self, packed: Packed, source: Path | None, n_jobs: int | None) -> None:
        self._packed, self._n_jobs = packed, n_jobs
        self._source = None if source is None else os.path.abspath(source)
        self._columns = packed.columns({"n_jobs": n_jobs})
        # The file's columns and rows that this dataset has, where it does not have them all.
        self._positions: list[int] | None = None
        self._rows: Any = None

    @classmethod
    def open(cls, path: Path, *, n_jobs: int | None = None) -> Self:
        """Checks a packed file and maps it. It must not be rewritten in place while the dataset is in use."""
        dataset = cls.__new__(cls)
        dataset._hold(Packed.open(path), path, n_jobs)
        return dataset

    def save(self, path: Path) -> None:
        """Writes the packed file. A file that is there already is replaced whole or not at all."""
        if self._source is not None and os.path.exists(path) and _native.is_input(path, self._source):
            raise DataError(f"{os.fspath(path)} is this dataset's source, which would be lost: give another path")
        is_whole = self._positions is None and self._rows is None
        (self._packed if is_whole else Packed.from_columns(self._columns, [], {"n_jobs": self._n_jobs})).save(path)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return len(self), len(self._columns)

    @property
    def column_names(self) -> list[str | None]:
        """Each column's name, if it has one."""
        return [column.name for column in self._columns]

    @property
    def max_bin(self) -> int:
        """The limit under which the bins were chosen."""
        return self._packed.max_bin

    def drop(self, columns: Columns) -> Self:
        """The dataset without these columns, such as the target."""
        dropped = set(self._find(columns))
        return self._with_columns([at for at in range(len(self._columns)) if at not in dropped])

    def __getitem__(self, key: Any) -> Self:
        """Columns by name, or rows by a slice, positions or a mask. Binned columns keep the whole table's bins."""
        if isinstance(key, str) or (isinstance(key, list) and key and all(isinstance(name, str) for name in key)):
            return self._with_columns(self._find(key))
        # scikit-learn asks for `data[rows, ...]`.
        key = key[0] if isinstance(key, tuple) and len(key) == 2 and key[1] is Ellipsis else key
        if isinstance(key, tuple | Integral):
            raise TypeError("a Dataset gives columns by name, and rows by a slice, a list of positions or a mask")
        rows = np.arange(len(self), dtype=np.uintp)[key]
        chosen = copy.copy(self)
        chosen._columns = _native.take_rows(self._columns, rows)
        chosen._rows = rows if self._rows is None else self._rows[rows]
        return chosen

    def __contains__(self, name: object) -> bool:
        return name in self.column_names

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        """The values of one column, which scikit-learn needs of a target."""
        found = self._columns[0].cells() if len(self._columns) == 1 else None
        if found is None:
            raise TypeError("a Dataset is an array only if it is one column of text, or of exact or kept numbers")
        cells, is_boolean, levels = np.array(found[0]), *found[1:]
        if levels is not None:
            cells = np.array([*levels, None], object)[np.nan_to_num(cells, nan=-1).astype(int)]
        elif is_boolean and not np.isnan(cells).any():
            cells = cells.astype(bool)
        return np.asarray(cells, dtype)

    def _find(self, columns: Columns) -> list[int]:
        known: dict[str | int | None, int] = {name: at for at, name in enumerate(self.column_names)}
        known.update((at, at) for at in range(len(self._columns)))
        if absent := [column for column in _listed(columns) if column not in known]:
            raise DataError(f"there is no column {absent[0]!r}; the columns begin {self.column_names[:20]}")
        return [known[column] for column in _listed(columns)]

    def _with_columns(self, positions: list[int]) -> Self:
        chosen = copy.copy(self)
        chosen._columns = [self._columns[at] for at in positions]
        chosen._positions = positions if self._positions is None else [self._positions[at] for at in positions]
        return chosen

    def _select(self, select: _tables.Select) -> list[Column]:
        names = [name for name in self.column_names if name is not None]
        return [self._columns[at] for at in select(names)] if names else list(self._columns)

    def __len__(self) -> int:
        return self._packed.rows if self._rows is None else len(self._rows)

    def __repr__(self) -> str:
        return f"Dataset({len(self):,} rows, {len(self._columns):,} columns, max_bin={self.max_bin})"

    def __copy__(self) -> Self:
        same = type(self).__new__(type(self))
        vars(same).update(vars(self))
        return same

    def __getstate__(self) -> tuple[Any, ...]:
        return self._packed.to_bytes(), self._source, self._n_jobs, self._positions, self._rows

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        contents, source, n_jobs, positions, rows = state
        self._hold(Packed(contents), source, n_jobs)
        chosen = self if positions is None else self._with_columns(positions)
        vars(self).update(vars(chosen if rows is None else chosen[rows]))
