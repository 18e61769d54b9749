"""Keeping a job's partitions with Lodgepole workers, while Dask's workers come and go."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from distributed import Client, Future

from lodgepole import cluster
from lodgepole._errors import WorkerError
from lodgepole.dask._lineage import lineage
from lodgepole.dask._site import Anchor, Settings, Site, hold

ATTEMPTS = 5
"""How often workers may die while they are given rows. Rows that exhaust memory would otherwise kill them for ever."""

PATIENCE = cluster.Cluster.patience
"""The seconds for which a running job waits on a cluster that cannot run its tasks."""

_NEWS_SECONDS = 3.0

Tag = tuple[str, int]
"""A partition's table, and its place in that table's order."""

Shares = dict[str, list[Tag]]


class Placement:
    """A site on each Dask worker, which holds the partitions that Dask computed there.

    A worker is known here by Dask's address for it. Every wait is a poll, since a task that is pinned to a dead or
    paused worker would wait for ever.
    """

    def __init__(self, client: Client, tables: Mapping[str, Sequence[Future]], settings: Settings) -> None:
        self._client, self._settings = client, settings
        self._partitions = {(name, at): each for name, table in tables.items() for at, each in enumerate(table)}
        self._sites: dict[str, Future] = {}
        self._addresses: dict[str, str] = {}
        self._lost: set[str] = set()
        self.held = [cluster.Held(name, len(table)) for name, table in tables.items()]
        self.has_recomputed = False

    def start(self) -> list[str]:
        """Places every partition, and returns the sites' addresses. Like any computation, it waits for workers."""
        self._client.register_plugin(Anchor())
        return self._place(list(self._partitions))

    def replace(self, shortage: cluster.Shortage) -> list[str]:
        """Places the partitions that lost workers had, once Dask has computed them again."""
        self.has_recomputed = True
        for worker in [worker for worker, address in self._addresses.items() if address not in shortage.workers]:
            # One that was only frozen gets a new site if it is needed again, since the old one wakes in its old role.
            self._lost.add(worker)
            del self._addresses[worker]
            self._sites.pop(worker).release()
        return self._place(shortage.partitions)

    def can_recompute(self) -> bool:
        return lineage(self._client, self._partitions.values()).is_repeatable

    def forgo_recomputing(self) -> None:
        """Tells Dask that only the sites need the partitions now."""
        _release(self._partitions.values())

    def has_lost_a_site(self) -> bool:
        """Whether a worker has died. Dask hears of that a little later than the launcher does."""
        deadline = time.monotonic() + _NEWS_SECONDS
        while all(site.status == "finished" for site in self._sites.values()):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.01)
        return True

    def _place(self, tags: Sequence[Tag]) -> list[str]:
        for _ in range(ATTEMPTS):
            if addresses := self._hold(self._shares(tags)):
                self._addresses |= addresses
                return list(addresses.values())
        raise WorkerError(
            f"Dask lost a worker each of the {ATTEMPTS} times that the partitions were placed: "
            "see whether the workers' logs say that they ran out of memory"
        )

    def _polls(self, needed: Collection[str] = ()) -> Iterator[dict[str, bool]]:
        """Whether each worker is running tasks, ever less often, for as long as the needed ones or any are."""
        began = running_at = time.monotonic()
        while True:
            workers = self._client.scheduler_info(n_workers=-1)["workers"]
            running = {worker: state["status"] == "running" for worker, state in workers.items()}
            yield running
            now = time.monotonic()
            if any(running.values()) and all(map(running.get, needed)):
                running_at = now
            elif self.has_recomputed and now - running_at > PATIENCE:
                raise WorkerError(f"for {PATIENCE:g} s, Dask's workers have been gone or paused for want of memory")
            time.sleep(min(0.005 + (now - began) / 10, 0.5))

    def _shares(self, tags: Sequence[Tag]) -> Shares:
        """What to give each worker, once Dask has computed it. New workers take part even with no rows."""
        futures, polls = [self._partitions[tag] for tag in tags], self._polls()
        while True:
            running = next(polls)
            if _are_finished(futures):
                holders = self._client.who_has(futures)
                if all(holders.get(future.key) for future in futures):
                    break
        self._sites = {worker: site for worker, site in self._sites.items() if site.status != "error"}
        self._addresses = {worker: address for worker, address in self._addresses.items() if worker in self._sites}
        known = self._addresses.keys() | self._lost
        shares: Shares = {worker: [] for worker in running if running[worker] and worker not in known}
        for tag, future in zip(tags, futures, strict=True):
            shares.setdefault(min(holders[future.key], key=self._lost.__contains__), []).append(tag)
        return shares

    def _hold(self, shares: Shares) -> dict[str, str] | None:
        """The address of each worker's site once it has its share, unless one of them dies first."""
        tasks = {worker: self._submit(worker, tags) for worker, tags in shares.items()}
        are_done = False
        try:
            for running in self._polls(tasks):
                if not tasks.keys() <= running.keys():
                    break
                # The workers are listed after the tasks are done, so that a death is not taken for a task's error.
                if are_done:
                    return dict(self._client.gather(tasks))
                are_done = all(task.done() for task in tasks.values())
            return None
        finally:
            _release(tasks.values())

    def _submit(self, worker: str, tags: Sequence[Tag]) -> Future:
        pinned: dict[str, Any] = {"workers": [worker], "pure": False, "priority": 100}
        if worker not in self._sites:
            self._sites[worker] = self._client.submit(Site, self._settings, key=Site.new_key(), actor=True, **pinned)
        partitions = [(*tag, self._partitions[tag]) for tag in tags]
        return self._client.submit(hold, self._sites[worker], partitions, **pinned)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        _release([*self._sites.values(), *self._partitions.values()])


def _release(futures: Iterable[Future]) -> None:
    """A traceback would keep these alive, and with them the workers' ports and rows."""
    for future in futures:
        future.release()


def _are_finished(futures: Iterable[Future]) -> bool:
    """Raises the error of any that failed."""
    unfinished = [future for future in futures if future.status != "finished"]
    for future in unfinished:
        if future.status in ("error", "cancelled"):
            future.result()
    return not unfinished
