"""A fit. The driver coordinates it, counts the slots and submits stages again, since Spark does none of that."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from pyspark import SparkContext, StorageLevel, inheritable_thread_target
from pyspark.sql import Column, DataFrame
from pyspark.sql.utils import is_remote

from lodgepole import cluster
from lodgepole._errors import DataError, ParameterError, WorkerError
from lodgepole._estimator import Estimator
from lodgepole._types import Callback
from lodgepole.spark._rows import TRAINING, VALIDATION, Selection, block_starts, shared_out, tagged
from lodgepole.spark._stage import Stage, task_slots

_ATTEMPTS = 3

# Seconds to wait: for a new application's executors, for a lost one's replacement, and when none at all is left.
_START_UP, _REPLACEMENT, _ANY_EXECUTOR = 30, 10, 120


@dataclass(frozen=True)
class Options:
    """What a fit is told besides its rows and the learning parameters."""

    workers: int | None
    layout: str
    checkpoint: str | None
    callbacks: Sequence[Callback]


def fit(local: Estimator, frame: DataFrame, selection: Selection, columns: Sequence[Column], options: Options) -> None:
    """Fits an estimator on the selected columns."""
    if is_remote():
        raise ParameterError("Spark Connect has no driver here to coordinate a fit: use a classic session")
    context = frame.sparkSession.sparkContext
    _check(context, options.workers)
    # A shuffled partition that is computed again can come back in another order, so a second executor keeps each.
    level = StorageLevel.DISK_ONLY if context._jsc.isLocal() else StorageLevel.DISK_ONLY_2
    rows = tagged(frame, columns).persist(level)
    try:
        starts = block_starts(rows)
        if not starts:
            raise DataError("the frame has no rows: give some to learn from")
        tasks = options.workers or max(1, min(len(starts), task_slots(context)))
        with closing(_Crew(rows, starts, selection, tasks)) as crew:
            crew.fit(local, options)
    finally:
        rows.unpersist()


def _slots_within(context: SparkContext, wanted: int, seconds: float) -> int:
    deadline = time.monotonic() + seconds
    while (slots := task_slots(context)) < wanted and time.monotonic() < deadline:
        time.sleep(0.1)
    return slots


def _check(context: SparkContext, workers: int | None) -> None:
    """Refuses what a barrier stage cannot do. Spark would take ten minutes to say that slots are too few."""
    if context.getConf().get("spark.dynamicAllocation.enabled", "false").lower() == "true":
        raise ParameterError("Spark runs no barrier stage while spark.dynamicAllocation.enabled is true: turn it off")
    if workers is None:
        return
    if type(workers) is not int or workers < 1:
        raise ParameterError(f"numWorkers is {workers!r}: give a whole number from 1, or leave it unset")
    starting = 0 if context._jsc.isLocal() else context.startTime / 1000 + _START_UP - time.time()
    if (slots := _slots_within(context, workers, starting)) < workers:
        raise ParameterError(
            f"numWorkers is {workers}, but Spark can run only {slots} tasks at once: "
            "lower it, add executors, or lower spark.task.cpus"
        )


class _Crew:
    """The workers of one stage after another. Spark ends all of a barrier stage's tasks when one fails."""

    def __init__(self, rows: DataFrame, starts: Sequence[int], selection: Selection, tasks: int) -> None:
        self._rows, self._starts, self._selection, self._tasks = rows, starts, selection, tasks
        self._token = cluster.new_token()
        self._stage: Stage | None = None

    def fit(self, local: Estimator, options: Options) -> None:
        blocks = len(self._starts)
        # The launcher calls from a thread of its own, which lacks the caller's job group and scheduler pool.
        restart = inheritable_thread_target(self._rows.sparkSession)(lambda _: self._start())
        eval_set = [cluster.Held(VALIDATION, blocks)] if VALIDATION in self._selection.others else []
        for attempts_left in reversed(range(_ATTEMPTS)):
            addresses, first = self._start(), self._stage
            workers = cluster.Cluster(addresses, token=self._token, layout=options.layout, on_shortage=restart)
            try:
                cluster.fit(
                    local,
                    cluster.Held(TRAINING, blocks),
                    workers,
                    eval_set=eval_set,
                    callbacks=options.callbacks,
                    checkpoint=options.checkpoint,
                )
                return
            except WorkerError:
                # The launcher asks for no new stage if the first fails before it has listed the rows.
                if not (attempts_left and first and first is self._stage and first.ends_within(5)):
                    raise

    def _start(self) -> list[str]:
        """Replaces any stage with a new one, which is smaller if lost executors do not come back."""
        context, failure = self._rows.sparkSession.sparkContext, None
        for _ in range(_ATTEMPTS):
            self.close()
            if self._stage and self._stage.was_cancelled:
                raise WorkerError("the workers' Spark job was cancelled") from self._stage.failure
            slots = _slots_within(context, self._tasks, _REPLACEMENT) or _slots_within(context, 1, _ANY_EXECUTOR)
            if not slots:
                raise WorkerError(f"Spark has had no executor for {_ANY_EXECUTOR} s: see its log for why")
            tasks = min(slots, self._tasks)
            self._stage = Stage(shared_out(self._rows, self._starts, tasks), self._selection, self._token, tasks)
            if addresses := self._stage.addresses():
                return addresses
            failure = self._stage.failure
        raise WorkerError(f"the workers failed to start {_ATTEMPTS} times: {failure or 'executors were lost'}")

    def close(self) -> None:
        if self._stage:
            self._stage.stop()
