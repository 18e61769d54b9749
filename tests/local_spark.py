"""A real Spark cluster on this machine, which listens on loopback alone and serves no web page."""

import os
import signal
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pyspark
from pyspark.sql import SparkSession

from lodgepole.spark._stage import task_slots

LOOPBACK = "127.0.0.1"


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def private(owner, name):
    """A Java object's field whose name, as Scala spells it, ends so."""
    [field] = [each for each in owner.getClass().getDeclaredFields() if each.getName().endswith(name)]
    field.setAccessible(True)
    return field.get(owner)


def stop_web_pages(session):
    """No setting keeps the master and the workers from starting theirs, which they do at SPARK_LOCAL_IP."""
    companion = getattr(session._jvm, "org.apache.spark.deploy.LocalSparkCluster$")
    cluster = getattr(companion, "MODULE$").get().get()
    for role in ("master", "worker"):
        environments = private(cluster, f"{role}RpcEnvs")
        for at in range(environments.size()):
            for endpoint in private(private(environments.apply(at), "dispatcher"), "endpointRefs").keySet():
                if endpoint.getClass().getSimpleName() == role.title():
                    private(endpoint, "webUi").stop()


@contextmanager
def local_cluster(home, executors, megabytes, settings):
    """A session with single-core executors, once they are all up. Its files go in the empty directory `home`."""
    settings = settings | {
        "spark.driver.host": LOOPBACK,
        "spark.driver.bindAddress": LOOPBACK,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.master.rest.enabled": "false",
        # An executor would otherwise copy no block to one that joined within the last minute.
        "spark.storage.cachedPeersTtl": "0",
        "spark.executor.memory": f"{megabytes}m",
        "spark.sql.warehouse.dir": str(home / "warehouse"),
    }
    # The executors' files go under Spark's home, which would otherwise be the installed package.
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__file__).with_name(name))
    variables = {"SPARK_HOME": str(home), "PYSPARK_PYTHON": sys.executable}
    variables |= {"SPARK_LOCAL_IP": LOOPBACK, "SPARK_LOCAL_HOSTNAME": LOOPBACK}
    builder = SparkSession.builder.master(f"local-cluster[{executors},1,{megabytes}]").config(map=settings)
    # A context takes over Ctrl-C, and does not give it back.
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        with patch.dict(os.environ, variables), builder.getOrCreate() as session:
            wait_until(lambda: task_slots(session.sparkContext) == executors)
            stop_web_pages(session)
            yield session
    finally:
        signal.signal(signal.SIGINT, on_interrupt)
