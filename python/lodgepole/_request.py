"""A job that is described by one table and the names of its columns."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lodgepole import _native, _tables
from lodgepole._columns import is_from
from lodgepole._errors import DataWarning, ParameterError
from lodgepole._estimator import Estimator, native_model
from lodgepole._job import Job
from lodgepole._native import Column, Examples
from lodgepole._recovery import Checkpoints
from lodgepole._types import Callback, Data, Path, Task


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names]


@dataclass
class Request:
    """The arguments of `train` that decide the model."""

    data: Data
    target: str | Sequence[str]
    params: dict[str, Any]
    weight: str | None = None
    offset: str | None = None
    query: str | None = None
    fold: str | None = None
    group: str | None = None
    time: str | None = None
    exclude: str | Sequence[str] = ()
    positive_class: str | int | bool | None = None
    threshold: float | None = None
    drop_missing_target: bool = False
    eval_set: Data = None
    task: Task | None = None
    init_model: Estimator | Path | None = None

    def __post_init__(self) -> None:
        _native.check_names(list(self.params))
        if not isinstance(self.target, str | list | tuple) and not is_from(self.target, "pandas", "Index"):
            raise ParameterError(
                f"target takes a column's name, not {type(self.target).__name__}: "
                "to give the labels themselves, use an estimator's fit(X, y)"
            )
        self._targets, self._init = _listed(self.target), native_model(self.init_model)
        self._roles = (self.weight, self.offset, self.query, self.fold, self.group, self.time)
        for_reading = ("n_jobs", "categorical_features", "max_bin", "memory_limit")
        self._reading = {name: self.params.get(name) for name in for_reading}
        needed = self._targets if self.drop_missing_target else []
        self._opening = (self._reading, self._targets, self._roles, _listed(self.exclude), self._init, needed)

    def read(self) -> list[Column]:
        """The table's columns, from a file or from memory."""
        if _tables.is_path(self.data):
            return _native.open_for_training(self.data, *self._opening)
        return _tables.table(self.data, _tables.excluding(_listed(self.exclude)))

    def find(self, coordinator: _native.Coordinator | None) -> _native.Remote:
        """Has the workers open the table."""
        if coordinator is None or not _tables.is_path(self.data):
            raise ParameterError("data_on_workers needs workers, and a path in their data directory as the data")
        return coordinator.find_files(self.data, *self._opening)

    def job(self, columns: list[Column], callbacks: Sequence[Callback] = (), checkpoint: Checkpoints = None) -> Job:
        """The job on the table's columns. Those that look out of place get a warning."""
        examples, given = Examples.from_table(columns, self._targets, *self._roles), self.eval_set
        sources = [] if given is None else given if isinstance(given, list | tuple) else [given]
        sets = [self._scored(source, columns, examples).labelled(self.drop_missing_target) for source in sources]
        examples = examples.labelled(self.drop_missing_target)
        for note in examples.notes():
            warnings.warn(note, DataWarning, stacklevel=3)
        labels = (self.positive_class, self.threshold)
        return Job(examples, self.params, self.task, sets, *labels, self._init, callbacks, checkpoint)

    def _scored(self, source: Data, columns: list[Column], examples: Examples) -> Examples:
        if _tables.is_path(source):
            required = self._targets + [name for name in self._roles if name is not None]
            other = _native.read(source, self._reading, required, like=examples)
        else:
            used = {column.name for column in columns}
            other = _tables.table(source, lambda names: [at for at, name in enumerate(names) if name in used])
        weight = self.weight if any(column.name == self.weight for column in other) else None
        return Examples.from_table(other, self._targets, weight, self.offset, self.query, None, None, None)
