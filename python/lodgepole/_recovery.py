"""Checkpoints, and what an engine is told when its workers are lost."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

from lodgepole._types import Path


@dataclass(frozen=True)
class Checkpoint:
    """A checkpoint directory with an interval of its own.

    Parameters
    ----------
    directory : where to keep the work, and to look for the same job's work to go on from
    every : the seconds between checkpoints; unset, 5, or more if they are slow to write
    """

    directory: Path
    every: float | None = None


Checkpoints: TypeAlias = Path | Checkpoint | None


@dataclass(frozen=True)
class Shortage:
    """Why a job cannot go on with the workers that it has left."""

    partitions: list[tuple[str, int]]
    """The partitions that none of them holds, each as the `table` and `order` that `Worker.hold` was given."""
    workers: list[str]
    """Their addresses. There may be none."""
    lost: list[str]
    """The workers that were lost since the last shortage."""
    round: int
    """The rounds that are finished, and will not be repeated."""


class _Terminated(BaseException):
    """Takes SIGTERM through a job, as `KeyboardInterrupt` takes Ctrl-C."""


def _terminate(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    raise _Terminated


@contextmanager
def saving_on_sigterm(checkpoint: Checkpoints) -> Iterator[None]:
    """Lets a job with checkpoints save its rounds before SIGTERM ends the process. A caller's own handler stays."""
    is_ours = (
        threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    )
    if checkpoint is None or not is_ours:
        yield
        return
    try:
        signal.signal(signal.SIGTERM, _terminate)
        yield
    except _Terminated:
        signal.raise_signal(signal.SIGTERM)
        # The first process of a container is spared by a signal that it does not handle.
        raise SystemExit(128 + signal.SIGTERM) from None
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
