"""One barrier stage, each of whose tasks is a worker with some of the rows."""

import uuid
from collections.abc import Iterator
from functools import partial

from pyspark import BarrierTaskContext, InheritableThread, SparkContext
from pyspark.sql import DataFrame

from lodgepole import _errors
from lodgepole._types import Data
from lodgepole.cluster import Worker
from lodgepole.spark._desk import Desk, Ticket
from lodgepole.spark._rows import Selection


def task_slots(context: SparkContext) -> int:
    """How many tasks the executors could run at once. PySpark has no call for it."""
    scala = context._jsc.sc()
    return int(scala.maxNumConcurrentTasks(scala.resourceProfileManager().defaultResourceProfile()))


def _serve(selection: Selection, token: str, ticket: Ticket, batches: Iterator[Data]) -> Iterator[Data]:
    """A task."""
    task = BarrierTaskContext.get()
    host = task.getTaskInfos()[task.partitionId()].address.rpartition(":")[0].strip("[]")
    with Worker(token, host, n_jobs=task.cpus()) as worker:
        report = {"address": worker.address}
        try:
            selection.hold(worker, batches)
        except _errors.LodgepoleError as error:
            report = {"error": type(error).__name__, "message": str(error)[:4000]}
        ticket.report_and_wait(task.partitionId(), report)
    return iter(())


class Stage:
    """Runs on a thread of its own until it fails or is stopped. `rows` has a partition for each task."""

    def __init__(self, rows: DataFrame, selection: Selection, token: str, tasks: int) -> None:
        self._context = context = rows.sparkSession.sparkContext
        self._tasks, self._tag = tasks, f"lodgepole-{uuid.uuid4().hex}"
        self.failure: Exception | None = None
        host = context.getConf().get("spark.driver.host", "")
        self._desk = Desk(host, context.getConf().get("spark.driver.bindAddress", host))
        serve = partial(_serve, selection, token, self._desk.ticket)

        def run() -> None:
            try:
                context.addJobTag(self._tag)
                rows.mapInArrow(serve, "nothing int", barrier=True).collect()
            except Exception as error:
                self.failure = error

        # It takes the caller's job group and scheduler pool.
        self._thread = InheritableThread(run, session=rows.sparkSession, daemon=True)
        self._thread.start()

    def addresses(self) -> list[str] | None:
        """Waits until every worker has its rows. Gives None if the stage has failed, or has lost the slots to start."""
        while not self.ends_within(0.05) and self._has_slots:
            reports = [report for _, report in sorted(self._desk.reports.copy().items())]
            for report in reports:
                if "error" in report:
                    raise getattr(_errors, report["error"])(report["message"])
            if len(reports) == self._tasks:
                return [report["address"] for report in reports]
        return None

    def ends_within(self, seconds: float) -> bool:
        self._thread.join(seconds)
        return not self._thread.is_alive()

    @property
    def _has_slots(self) -> bool:
        return task_slots(self._context) >= self._tasks

    @property
    def was_cancelled(self) -> bool:
        """Whether someone else cancelled it. Spark's message names the tag by which `stop` does."""
        return "SPARK_JOB_CANCELLED" in str(self.failure) and self._tag not in str(self.failure)

    def stop(self) -> None:
        """Lets the tasks end, and cancels those that do not. A job that is not yet submitted misses that."""
        self._desk.close()
        while not self.ends_within(1):
            self._context.cancelJobsWithTag(self._tag)
            # Nothing cancels a job in its ten minutes' wait for slots. If it gets them, it finds no desk and ends.
            if not self._has_slots:
                return
