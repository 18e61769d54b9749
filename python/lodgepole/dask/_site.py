"""A Lodgepole worker that lives in a Dask worker's process."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4
from weakref import finalize

from distributed import SchedulerPlugin, get_worker

from lodgepole import cluster
from lodgepole._errors import DataError
from lodgepole.dask._partitions import Partition

_SITE = "lodgepole-site"


@dataclass(frozen=True)
class Settings:
    """Dask logs the arguments of a task that fails, so the token is kept out of this one's `repr`."""

    token: str = field(repr=False)
    n_jobs: int | None


class Site:
    """A Lodgepole worker as a Dask actor. It trains on threads of its own, so Dask's stay free to recompute.

    Dask neither spills nor moves an actor. It drops it when the client lets go or dies, which closes the port and
    frees the rows.
    """

    def __init__(self, settings: Settings) -> None:
        engine = get_worker()
        host = "127.0.0.1" if engine.address.startswith("inproc://") else engine.ip
        threads = engine.state.nthreads if settings.n_jobs is None else None
        self.worker = cluster.Worker(settings.token, host, n_jobs=threads)
        finalize(self, self.worker.close)

    @staticmethod
    def new_key() -> str:
        return f"{_SITE}-{uuid4().hex}"


class Anchor(SchedulerPlugin):  # type: ignore[misc]
    """Keeps an adaptive cluster from closing the workers that have sites. They run no task, and so look idle."""

    name = "lodgepole"
    idempotent = True

    def valid_workers_downscaling(self, scheduler: Any, workers: list[Any]) -> list[Any]:
        return [worker for worker in workers if all(actor.prefix.name != _SITE for actor in worker.actors)]


def hold(actor: Any, partitions: Sequence[tuple[str, int, Partition]]) -> str:
    """Gives partitions to the site in this process, and returns its address."""
    site: Any = get_worker().state.actors[actor.key]
    for table, order, partition in partitions:
        try:
            site.worker.hold(table, order, **partition.arguments)
        except DataError as error:
            raise type(error)(f"in a partition of the {table}, {error}") from None
    return str(site.worker.address)
