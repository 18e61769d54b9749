"""Times `lodgepole.spark` beside `xgboost.spark`, on one cluster and the same cached frame.

It needs Java 17, Linux and iproute2, and either root or user namespaces. XGBoost's workers listen on every interface
with no authentication, so the whole run moves to a network namespace that has only loopback.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from isolation import isolate
from measure import best_time
from pyarrow import parquet
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.functions import vector_to_array
from pyspark.sql import DataFrame, SparkSession
from workloads import WORKLOADS, Rows, Workload, generate, loss

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from local_spark import LOOPBACK, local_cluster

TABLES = ("tall", "wide", "small")

Settings = dict[str, Any]


def lodgepole(workload: Workload, settings: Settings, workers: int) -> Any:
    from lodgepole.spark import Classifier

    return Classifier(**settings, max_leaves=workload.leaves, min_child_samples=1, numWorkers=workers)


def xgboost(workload: Workload, settings: Settings, workers: int) -> Any:
    """Its tracker is given an address, so that it looks for none."""
    from xgboost.collective import Config
    from xgboost.spark import SparkXGBClassifier

    shape = {"max_leaves": workload.leaves, "max_depth": 0, "grow_policy": "lossguide", "tree_method": "hist"}
    return SparkXGBClassifier(**settings, **shape, num_workers=workers, coll_cfg=Config(tracker_host_ip=LOOPBACK))


LIBRARIES = {"lodgepole": lodgepole, "xgboost": xgboost}


def cached(spark: SparkSession, rows: Rows, folder: Path, partitions: int) -> DataFrame:
    """A frame with a vector column, the only kind that XGBoost takes on a CPU, in the executors' memory."""
    names = [f"x{at}" for at in range(rows.features.shape[1])]
    folder.mkdir()
    for at, piece in enumerate(np.array_split(np.arange(len(rows.labels)), partitions)):
        table = pa.table([*rows.features[piece].T, rows.labels[piece].astype(float)], [*names, "label"])
        parquet.write_table(table, folder / f"{at:04}.parquet")
    assembler = VectorAssembler(inputCols=names, outputCol="features")
    frame = assembler.transform(spark.read.parquet(str(folder))).select("features", "label").cache()
    frame.count()
    return frame


def score(model: Any, frame: DataFrame) -> None:
    """Computes every column that the model adds, and writes them nowhere."""
    model.transform(frame).drop("features").write.format("noop").mode("overwrite").save()


def compare(spark: SparkSession, name: str, home: Path, options: argparse.Namespace) -> Iterator[str]:
    """A row for each library."""
    workload = WORKLOADS[name]
    train, test = (
        cached(spark, rows, home / f"{name}-{at}", options.partitions)
        for at, rows in enumerate(generate(workload, options.scale))
    )
    settings = {"n_estimators": workload.rounds, "learning_rate": 0.1, "max_bin": 255}
    settings |= {"min_child_weight": 1.0, "reg_lambda": 1.0}
    for library in options.libraries:
        # An untimed fit has Java compile its loops, and each executor import the library.
        score(LIBRARIES[library](workload, settings | {"n_estimators": 1}, options.workers).fit(test), test)
        estimator = LIBRARIES[library](workload, settings, options.workers)
        fitting, model = best_time(partial(estimator.fit, train), options.repeats)
        scoring, _ = best_time(partial(score, model, test), options.repeats)
        labels, probabilities = model.transform(test).select("label", vector_to_array("probability")).toArrow().columns
        error = loss(workload, labels.to_numpy().astype(int), np.stack(probabilities.to_numpy()))
        print(f"{library} is done with {name}: {fitting:.2f} s, {scoring:.2f} s", file=sys.stderr, flush=True)
        yield f"| {name} | {library} | {fitting:.2f} | {scoring:.2f} | {error:.4f} |"
    spark.catalog.clearCache()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=TABLES, help=f"any of {', '.join(TABLES)}")
    parser.add_argument("--libraries", nargs="+", choices=LIBRARIES, default=list(LIBRARIES))
    parser.add_argument("--workers", type=int, default=2, help="executors, each with one core")
    parser.add_argument("--partitions", type=int, default=8)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the rows")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest counts")
    options = parser.parse_args()
    isolate()

    # Spark would otherwise put small files together in one partition.
    settings = {"spark.sql.files.openCostInBytes": "128m"}
    with tempfile.TemporaryDirectory() as home, local_cluster(Path(home), options.workers, 3072, settings) as spark:
        rows = [row for name in options.tables for row in compare(spark, name, Path(home), options)]
    # XGBoost prints as it goes, so the table comes last.
    print("\n| Table | Library | Fit, s | Transform, s | Test loss |", "|---|---|--:|--:|--:|", *rows, sep="\n")


if __name__ == "__main__":
    main()
