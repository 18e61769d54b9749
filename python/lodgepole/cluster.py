"""The launcher: training on rows that an engine has placed in several processes.

Each process that has rows starts a `Worker` and hands it its partitions. Any process then calls `fit` with the
workers' addresses. The engine has only to carry the token to those processes, and their addresses back.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

from lodgepole import _job, _native, _tables, _workers
from lodgepole._estimator import Estimator, native_model
from lodgepole._recovery import Checkpoints, Shortage
from lodgepole._types import Callback, Data, Path
from lodgepole._workers import Cluster

__all__ = ["Cluster", "Held", "Shortage", "Worker", "fit", "new_token"]

_E = TypeVar("_E", bound=Estimator)


def new_token() -> str:
    """A secret for one job's workers and their coordinator."""
    return secrets.token_hex(32)


class Worker:
    """A worker within this process, which serves one job after another on threads of its own until it is closed.

    Parameters
    ----------
    token : the secret, of at least 16 random characters
    host, port : where to listen; port 0 takes a free one
    n_jobs : the most threads for a job; unset, all
    data_dir : the only directory from which a job may read
    checkpoint_root : the only directory within which a job may write checkpoints; unset, the coordinator writes for it
    """

    def __init__(
        self,
        token: str,
        host: str = "127.0.0.1",
        port: int = 0,
        *,
        n_jobs: int | None = None,
        data_dir: Path | None = None,
        checkpoint_root: Path | None = None,
    ) -> None:
        listen = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        self._native = _native.Worker(listen, token, data_dir, checkpoint_root, n_jobs)

    @property
    def address(self) -> str:
        """Where it listens, as `HOST:PORT`."""
        return self._native.address

    def hold(self, table: str, order: int, X: Data, y: Data, sample_weight: Data = None, **roles: Data) -> None:
        """Takes a partition of the named table, with no copy, so do not change it while it is held.

        The table is all workers' partitions by ascending `order`. Two workers may hold the same one. The rest are the
        arguments of an estimator's `fit`, with `base_margin`, `qid`, `fold`, `groups` and `time` as `roles`.
        """
        self._native.hold(table, order, _job.examples(_tables.table(X), y, sample_weight, **roles))

    def forget(self, table: str) -> None:
        """Lets go of a table's partitions."""
        self._native.forget(table)

    def close(self) -> None:
        """Stops listening, and ends any job."""
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


@dataclass(frozen=True)
class Held:
    """A table that workers hold, and how many partitions it has, so that none can go missing unnoticed."""

    table: str
    partitions: int


def fit(
    estimator: _E,
    rows: Held,
    cluster: Cluster,
    *,
    eval_set: Sequence[Held] = (),
    init_model: Estimator | Path | None = None,
    callbacks: Sequence[Callback] = (),
    checkpoint: Checkpoints = None,
) -> _E:
    """Fits an estimator as its own `fit` would on the same rows. No row, and nothing for each row, comes here.

    When lost workers held partitions that no other does, `cluster.on_shortage` is called with a `Shortage`, on another
    thread. It computes those partitions again, gives them to `Worker.hold` on any workers, and returns the addresses of
    those that are new, which may be a whole new set. The fit then goes on from its last finished round.
    """
    params = estimator._settings()
    with _workers.acquired(cluster, params, callbacks, out_of_fold=False) as coordinator:
        assert coordinator is not None, "cluster must be a Cluster"
        tables = [coordinator.find_held(each.table, each.partitions) for each in (rows, *eval_set)]
        init = native_model(init_model)
        job = _job.Job(
            tables[0].examples(), params, estimator._task, init=init, callbacks=callbacks, checkpoint=checkpoint
        )
        fitted, summary = _workers.fit(job, coordinator, tables)
    estimator._adopt(*fitted)
    estimator.cluster_summary_, estimator._has_plain_labels = summary, init_model is None
    return estimator
