"""Dask collections as futures, each of which has the same rows of every argument of `fit`."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations, pairwise
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, Future, futures_of

from lodgepole._errors import DataError, DataTypeError
from lodgepole._types import Data
from lodgepole.dask._lineage import lineage

Arguments = Mapping[str, Data]
"""`X`, `y` and the other arguments of `fit` that have a value for each row, by name."""


@dataclass(frozen=True, repr=False)
class Partition:
    """Dask cannot see the size of this, as it could a dict's, and so does not try to spill what training holds."""

    arguments: Arguments


def is_frame(data: Data) -> bool:
    return isinstance(data, dd.DataFrame | dd.Series | dd.Index)


def by_rows(name: str, data: Data) -> Data:
    """A collection that is divided by rows alone."""
    if is_frame(data):
        return data
    if not isinstance(data, da.Array):
        raise DataTypeError(
            f"{name} is a {type(data).__name__}, not a Dask DataFrame, Series or array: "
            "convert it, in eval_set too, with dask.dataframe.from_pandas or dask.array.from_array"
        )
    if data.ndim not in ((2,) if name == "X" else (1, 2)):
        raise DataError(
            f"{name} has the shape {data.shape}: give X rows and columns, and the rest a value for each row"
        )
    return data.rechunk({1: -1}) if data.ndim == 2 else data


def check_indexes(arguments: Arguments) -> None:
    """Rows are paired by position, and an index is the only sign that two collections are in different orders."""
    indexes = {name: data.index for name, data in arguments.items() if isinstance(data, pd.DataFrame | pd.Series)}
    for (first, ours), (second, theirs) in pairwise(indexes.items()):
        if not ours.equals(theirs):
            raise DataError(
                f"{first} and {second} have different indexes, so their rows may not correspond: take both from one "
                f"DataFrame, persisted whole if at all, or give {second}.to_dask_array() to pair them by position"
            )


def partitions(client: Client, table: str, arguments: Arguments) -> list[Future]:
    """Starts to compute a `Partition` for each of those of `X` that has rows, in their order."""
    pieces = _persisted(client, {name: by_rows(name, data) for name, data in arguments.items()})
    lengths = client.gather({name: client.map(_length, futures, pure=False) for name, futures in pieces.items()})
    edges = {name: [0, *accumulate(each)] for name, each in lengths.items()}
    rows = edges["X"][-1]
    for name, (*_, count) in edges.items():
        if count != rows:
            raise DataError(f"in the {table}, {name} has {count} rows but X has {rows}: give one for each row")
    if rows == 0:
        raise DataError(f"the {table} has no rows: every partition of X is empty")
    recipes = [
        {name: list(_slices(pieces[name], edges[name], start, end)) for name in pieces}
        for start, end in pairwise(edges["X"])
        if start < end
    ]
    apart = _shuffled_apart(client, pieces)
    return list(client.map(_assemble, recipes, apart=apart, key="lodgepole-partition", pure=False))


def _shuffled_apart(client: Client, pieces: Mapping[str, list[Future]]) -> list[list[str]]:
    """The pairs of arguments of which each came through a shuffle that the other did not."""
    shuffles = {name: lineage(client, futures).shuffles for name, futures in pieces.items()}
    return [[a, b] for (a, ours), (b, theirs) in combinations(shuffles.items(), 2) if ours - theirs and theirs - ours]


def _persisted(client: Client, collections: Arguments) -> dict[str, list[Future]]:
    """Each collection's partitions.

    Frames are optimised together. Apart, `X` and `y` would each get a shuffle of their own, and so an order too.
    """
    persisted: dict[str, Data] = {}
    for of_frames in (True, False):
        names = [name for name, data in collections.items() if is_frame(data) == of_frames]
        if names:
            persisted |= dict(zip(names, client.persist([collections[name] for name in names]), strict=True))
    return {name: sorted(futures_of(persisted[name]), key=lambda future: future.key[1:]) for name in collections}


def _length(piece: Data) -> int:
    return int(piece.shape[0])


def _slices(pieces: Sequence[Future], edges: Sequence[int], start: int, end: int) -> Iterator[list[Any]]:
    """The pieces that have these rows of a collection, each with the range of its own rows."""
    while start < end:
        at = bisect_right(edges, start) - 1
        stop = min(end, edges[at + 1])
        yield [pieces[at], start - edges[at], stop - edges[at]]
        start = stop


def _assemble(recipe: Mapping[str, list[list[Any]]], apart: Sequence[Sequence[str]]) -> Partition:
    arguments = {name: _joined([_cut(*each) for each in slices]) for name, slices in recipe.items()}
    check_indexes(arguments)
    for first, second in apart:
        if not (_has_row_keys(arguments[first]) and _has_row_keys(arguments[second])):
            raise DataError(
                f"{first} and {second} come from separate shuffles or joins, so their rows may be in different orders: "
                "persist the whole DataFrame, and then take both from it"
            )
    return Partition(arguments)


def _has_row_keys(data: Data) -> bool:
    """Whether its index tells rows apart. The one that a join gives only counts them, and has no name."""
    return isinstance(data, pd.DataFrame | pd.Series) and any(data.index.names) and data.index.is_unique


def _cut(piece: Data, start: int, end: int) -> Data:
    rows: Data = getattr(piece, "iloc", piece)
    return piece if end - start == _length(piece) else rows[start:end]


def _joined(pieces: list[Data]) -> Data:
    first, *rest = pieces
    if not rest:
        return first
    if isinstance(first, pd.Index):
        return first.append(rest)
    if isinstance(first, pd.DataFrame | pd.Series):
        return pd.concat(pieces)
    # The plain function would drop masks, and so take missing cells for values.
    return (np.ma if any(map(np.ma.isMaskedArray, pieces)) else np).concatenate(pieces)
