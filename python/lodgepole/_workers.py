"""Naming the workers that a job runs on, and holding them while it does."""

import json
import os
import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, TypeAlias

from lodgepole import _native
from lodgepole._errors import ParameterError
from lodgepole._job import Job
from lodgepole._recovery import Shortage, saving_on_sigterm
from lodgepole._types import Callback, Floats, Path

Fitted: TypeAlias = tuple[_native.Model, Floats | None, list[tuple[str, str, float]]]


@dataclass(frozen=True)
class Cluster:
    """Workers, and how to use them. None of this changes the model.

    Parameters
    ----------
    workers : addresses as `HOST:PORT`, or a number of local processes to start
    token, token_file : the secret of workers at addresses, or a file that holds it
    layout : `auto`, `rows`, `columns`, or a grid such as `4x2`
    mirror : whether workers also hold each other's columns, which saves exchanges; unset, `auto` decides
    silence : the seconds for which a participant may be silent before it counts as lost
    retries : how often in a row a job may start again without finishing a round; 0 turns recovery off
    patience : the seconds to wait for a worker that the job cannot do without
    spares : addresses of workers that only stand in for lost ones, and need not be running yet
    joiners : addresses of workers that need not be running yet, and join the job when they are
    on_shortage : an engine's answer to a `Shortage`, as `lodgepole.cluster.fit` describes
    """

    workers: int | str | Sequence[str]
    _: KW_ONLY
    token: str | None = field(default=None, repr=False)
    token_file: Path | None = None
    layout: str = "auto"
    mirror: bool | None = None
    silence: float = 15.0
    retries: int = 5
    patience: float = 30.0
    spares: Sequence[str] = ()
    joiners: Sequence[str] = ()
    on_shortage: Callable[[Shortage], Iterable[str] | None] | None = None

    @property
    def _recovery(self) -> dict[str, Any]:
        ask = self.on_shortage
        return {
            "retries": self.retries,
            "patience": self.patience,
            "spares": self.spares,
            "joiners": self.joiners,
            "engine": ask and (lambda *fields: list(ask(Shortage(*fields)) or ())),
            "rescue": os.path.join(tempfile.gettempdir(), f"lodgepole-checkpoint-{secrets.token_hex(8)}"),
        }

    @property
    def _words(self) -> list[str]:
        if isinstance(self.workers, Iterable) and not isinstance(self.workers, str):
            return [str(word) for word in self.workers]
        return str(self.workers).split(",")


Workers: TypeAlias = int | str | Sequence[str] | Cluster | None


def described(workers: Workers, **settings: Any) -> Cluster | None:
    """The cluster, if there are workers. `settings` are its fields, or None where they were not given."""
    given = {name: value for name, value in settings.items() if value is not None}
    if workers is not None:
        return replace(workers if isinstance(workers, Cluster) else Cluster(workers), **given)
    if given:
        raise ParameterError(f"{' and '.join(given)} has no effect without workers: give workers too")
    return None


@contextmanager
def acquired(
    workers: Workers,
    params: dict[str, Any],
    callbacks: Sequence[Callback],
    out_of_fold: bool = True,
    **settings: Any,
) -> Iterator[_native.Coordinator | None]:
    """A coordinator, if there are workers."""
    cluster = described(workers, **settings)
    if cluster is None:
        yield None
        return
    threads = {"n_jobs": params.get("n_jobs")}
    with closing(_native.Coordinator(threads, cluster, bool(callbacks), out_of_fold)) as coordinator:
        yield coordinator


def fit(
    job: Job, coordinator: _native.Coordinator | None, remote: Sequence[_native.Remote] = ()
) -> tuple[Fitted, dict[str, Any] | None]:
    """Trains here or on workers. The first of any `remote` tables is the one to learn from."""
    with saving_on_sigterm(job.checkpoint):
        if coordinator is None:
            return _native.fit(job), None
        fitted, summary = coordinator.fit(job, remote)
    return fitted, json.loads(summary)
