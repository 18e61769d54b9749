"""What the scheduler's graph says about how some results were made."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, cast

from distributed import Client, Future


@dataclass(frozen=True)
class Lineage:
    has_every_task: bool
    """Scattered data has no task to run again."""
    shuffles: frozenset[Any]
    """The keys of the shuffles whose order of rows Dask does not promise."""

    @property
    def is_repeatable(self) -> bool:
        """Whether Dask would give the same rows in the same order again, as far as its graph shows."""
        return self.has_every_task and not self.shuffles


def lineage(client: Client, futures: Iterable[Future]) -> Lineage:
    """The scheduler must have heard of the futures already."""
    return cast(Lineage, client.run_on_scheduler(_trace, [future.key for future in futures]))


def _trace(keys: list[Any], dask_scheduler: Any) -> Lineage:
    waiting = [dask_scheduler.tasks[key] for key in keys]
    seen = set(waiting)
    while waiting:
        unseen = waiting.pop().dependencies - seen
        waiting += unseen
        seen |= unseen
    has_every_task = not any(task.run_spec is None or task.has_lost_dependencies for task in seen)
    return Lineage(has_every_task, frozenset(task.key for task in seen if _is_shuffle(task)))


def _is_shuffle(task: Any) -> bool:
    """Rechunking an array takes the same kind of barrier, but keeps the order."""
    is_rechunk = type(getattr(task.run_spec, "spec", None)).__name__ == "ArrayRechunkSpec"
    return task.prefix.name in ("shuffle-barrier", "zpartd") and not is_rechunk
