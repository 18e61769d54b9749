"""The Spark estimators on a real cluster of two executor processes, which all these tests share."""

import re
import socket
from contextlib import closing, suppress

import numpy as np
import pandas as pd
import psutil
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import BinaryClassificationEvaluator, MulticlassClassificationEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder
from pyspark.sql import functions

import lodgepole as lp
import manual
from local_spark import LOOPBACK, local_cluster, wait_until
from lodgepole import _native
from lodgepole.spark import Classifier, Ranker, Regressor, RegressorModel, _training
from lodgepole.spark._desk import Desk, Ticket

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")

QUICK_JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
PLAIN = ["x", "n", "a.b `c`", "flag", "at", "day"]


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    settings = {
        "spark.driver.extraJavaOptions": QUICK_JAVA,
        "spark.executor.extraJavaOptions": QUICK_JAVA,
        "spark.locality.wait": "0",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.unionOutputPartitioning": "false",
        "spark.sql.session.timeZone": "Asia/Kolkata",
    }
    with local_cluster(tmp_path_factory.mktemp("spark"), 2, 1024, settings) as session:
        yield session


@pytest.fixture(scope="module")
def table():
    rng, rows = np.random.default_rng(0), 1500
    x, city = rng.normal(size=rows), rng.choice(["Oslo", "Lima", "Zürich"], rows).astype(object)
    at = pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(rng.integers(0, 10**7, rows), "s")
    amount = x + (city == "Lima") + (at.hour < 8) + rng.normal(size=rows) / 2
    city[::17], city[-40:] = None, "only at the end"
    return pd.DataFrame(
        {
            "x": np.where(rng.random(rows) < 0.1, np.nan, x),
            "n": pd.Series(rng.integers(0, 9, rows), dtype="Int64").mask(rng.random(rows) < 0.1),
            "a.b `c`": city,
            "flag": rng.random(rows) < 0.5,
            "at": at,
            "day": at.date,
            "amount": amount,
            "grade": np.array(["low", "mid", "top"])[np.digitize(amount, [0, 1])],
            "label": (amount > 0.5).astype(float),
            "weight": rng.uniform(0.5, 2, rows),
            "qid": np.arange(rows) // 13,
            "row": np.arange(rows),
        }
    )


@pytest.fixture(scope="module")
def frame(spark, table):
    """The same rows in uneven and empty partitions, under a `union`, which a barrier stage would refuse."""
    whole = spark.createDataFrame(table).coalesce(1).cache()
    united = whole.where("row < 100").union(whole.where("row % 2 = 2")).union(whole.where("row >= 100"))
    assert united.rdd.getNumPartitions() == 3
    return united


def as_array(column):
    return np.array([value.toArray() if hasattr(value, "toArray") else value for value in column])


def outputs(frame, *names):
    return [as_array(column) for column in zip(*frame.select(*names).collect(), strict=True)]


def listening():
    """Where this process and those that it started accept connections."""
    hosts = set()
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            hosts.update(each.laddr.ip for each in process.net_connections() if each.status == "LISTEN")
    return {host.removeprefix("::ffff:") for host in hosts}


def test_plain_columns_give_the_local_file_and_predictions(frame, table):
    hosts, settings = set(), {"featuresCol": PLAIN, "labelCol": "grade", "weightCol": "weight", "max_rounds": 5}
    model = Classifier(callbacks=[lambda _: hosts.update(listening())], **settings).fit(frame)
    assert hosts == {LOOPBACK}
    local = lp.Classifier(max_rounds=5).fit(table[PLAIN], table["grade"], table["weight"])
    assert model.local.to_bytes() == local.to_bytes()
    assert len(model.local.cluster_summary_["workers"]) == 2

    scored = model.transform(frame)
    assert scored.columns == [*frame.columns, "rawPrediction", "probability", "prediction"]
    margins, probabilities, labels = outputs(scored, "rawPrediction", "probability", "prediction")
    np.testing.assert_array_equal(margins, local.decision_function(table))
    np.testing.assert_array_equal(probabilities, local.predict_proba(table))
    np.testing.assert_array_equal(labels, local.predict(table))


def test_validation_rows_offsets_and_quantiles(frame, table):
    settings = {"objective": "quantile", "quantiles": [0.1, 0.9], "n_estimators": 5}
    marked = frame.withColumn("held", frame.row >= 1200)
    model = Regressor(featuresCol=PLAIN, labelCol="amount", validationIndicatorCol="held", **settings).fit(marked)
    early, late = table[:1200], table[1200:]
    local = lp.Regressor(**settings).fit(early[PLAIN], early["amount"], eval_set=(late[PLAIN], late["amount"]))
    assert model.local.to_bytes() == local.to_bytes()
    np.testing.assert_array_equal(*outputs(model.transform(frame), "prediction"), local.predict(table))

    local = lp.Regressor(n_estimators=5).fit(table[PLAIN], table["amount"], base_margin=table["weight"])
    scored = RegressorModel(local, baseMarginCol="weight").transform(frame)
    np.testing.assert_array_equal(*outputs(scored, "prediction"), local.predict(table, base_margin=table["weight"]))


def test_queries_may_straddle_partitions_but_not_scatter(frame, table):
    ranker = Ranker(featuresCol=PLAIN, n_estimators=5)
    local = lp.Ranker(n_estimators=5).fit(table[PLAIN], table["label"], qid=table["qid"])
    model = ranker.fit(frame)
    assert model.local.to_bytes() == local.to_bytes()
    np.testing.assert_array_equal(*outputs(model.transform(frame), "prediction"), local.predict(table))
    with pytest.raises(lp.DataError, match="sort the rows by query"):
        ranker.fit(frame.withColumn("qid", frame.qid % 100))


def test_a_pipeline_with_dense_and_sparse_vectors_saves_and_loads(spark, tmp_path):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(400, 6)) * (rng.random((400, 6)) < np.linspace(0, 2, 400)[:, None])
    table = pd.DataFrame(X, columns=list("abcdef")).assign(label=(X[:, 0] > X[:, 1]) * 1.0)
    frame = spark.createDataFrame(table)
    settings = {"n_estimators": np.int64(5), "class_weight": {1.0: 2}, "monotone_constraints": {0: 1}}
    assembler = VectorAssembler(inputCols=list("abcdef"), outputCol="features")
    Pipeline(stages=[assembler, Classifier(probabilityCol="p", **settings)]).save(str(tmp_path / "pipeline"))
    Pipeline.load(str(tmp_path / "pipeline")).fit(frame).save(str(tmp_path / "fitted"))

    local = lp.Classifier(**settings).fit(X, table["label"])
    [file] = tmp_path.glob("fitted/stages/*/model.lpm")
    assert file.read_bytes() == local.to_bytes()
    rows = PipelineModel.load(str(tmp_path / "fitted")).transform(frame).select("features", "p").collect()
    assert {type(row.features).__name__ for row in rows} == {"DenseVector", "SparseVector"}
    np.testing.assert_array_equal(as_array(row.p for row in rows), local.predict_proba(X))


def test_cross_validator_finds_the_better_setting(frame, table):
    classifier = Classifier(featuresCol=PLAIN, n_estimators=5, numWorkers=1)
    grid = ParamGridBuilder().addGrid(classifier.min_split_gain, [1e9, 0.0]).build()
    search = CrossValidator(
        estimator=classifier,
        estimatorParamMaps=grid,
        evaluator=BinaryClassificationEvaluator(),
        numFolds=2,
        parallelism=2,
        seed=0,
    ).fit(frame)
    assert search.avgMetrics[0] == 0.5
    assert search.avgMetrics[1] > 0.8
    local = lp.Classifier(n_estimators=5).fit(table[PLAIN], table["label"])
    assert search.bestModel.local.to_bytes() == local.to_bytes()
    accuracy = MulticlassClassificationEvaluator(metricName="accuracy").evaluate(search.transform(frame))
    assert accuracy == pytest.approx(local.score(table, table["label"]))


def test_the_manuals_code_runs(spark, tmp_path, monkeypatch):
    names = manual.run(manual.ROOT / "docs/spark.md", tmp_path, monkeypatch, spark=spark)
    assert names["scored"].where("prediction = default").count() > 1500


def test_too_few_slots_are_refused_before_any_job(spark, frame):
    unreadable = frame.withColumn("x", functions.raise_error(functions.lit("a job ran")).cast("double"))
    with pytest.raises(lp.ParameterError, match="numWorkers is 3, but Spark can run only 2 tasks at once"):
        Classifier(featuresCol=PLAIN, numWorkers=3).fit(unreadable)


def test_faults_in_the_rows_are_named(spark, frame):
    with pytest.raises(lp.DataError, match="no column 'features': add it, or set featuresCol"):
        Classifier().fit(frame)
    with pytest.raises(lp.DataError, match="the label, 'label', is among the features"):
        Classifier(featuresCol=["x", "label"]).fit(frame)
    with pytest.raises(lp.DataError, match="no rows"):
        Classifier(featuresCol=PLAIN).fit(frame.limit(0))
    ragged = frame.withColumn("features", functions.array_repeat("x", (frame.row % 2 + 1).cast("int")))
    with pytest.raises(lp.DataError, match="'features' has vectors of 1 and of 2 values"):
        Classifier().fit(ragged)
    assert spark.sparkContext.statusTracker().getActiveJobsIds() == []


def open_ports():
    return {each.laddr.port for each in psutil.net_connections("tcp") if each.status == psutil.CONN_LISTEN}


def test_a_cancelled_job_is_not_submitted_again_and_its_checkpoint_goes_on(spark, frame, table, tmp_path, monkeypatch):
    ports, start = set(), _training._Crew._start

    def noting_ports(crew):
        addresses = start(crew)
        ports.update(int(address.rpartition(":")[2]) for address in addresses)
        return addresses

    def cancel(heard):
        if heard.number == 2:
            spark.sparkContext.cancelAllJobs()
            # A task's process outlives it by seconds, in which it could finish the fit.
            wait_until(lambda: ports.isdisjoint(open_ports()))

    monkeypatch.setattr(_training._Crew, "_start", noting_ports)
    rounds = []
    settings = {"featuresCol": PLAIN, "n_estimators": 6, "checkpoint": tmp_path}
    with pytest.raises(lp.WorkerError, match="Spark job was cancelled"):
        Regressor(callbacks=[cancel], **settings).fit(frame)
    model = Regressor(callbacks=[lambda heard: rounds.append(heard.number)], **settings).fit(frame)
    assert rounds[0] > 2
    assert model.local.to_bytes() == lp.Regressor(n_estimators=6).fit(table[PLAIN], table["label"]).to_bytes()


def an_executor():
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if "--executor-id" in process.cmdline():
                return process
    raise AssertionError("there is no executor")


def end(process, how):
    """Returns once its children are gone too, since a task outlives its executor by a moment."""
    family = [process, *process.children(recursive=True)]
    how()
    wait_until(lambda: not any(map(is_alive, family)))


def kill_a_task(spark):
    executor = an_executor()
    for task in [task for daemon in executor.children() for task in daemon.children()]:
        with suppress(psutil.NoSuchProcess):
            end(task, task.kill)


def kill_an_executor(spark):
    executor = an_executor()
    end(executor, executor.kill)


def take_an_executor_for_good(spark):
    executor = an_executor()
    words = executor.cmdline()
    end(executor, lambda: spark._jsc.sc().killExecutor(words[words.index("--executor-id") + 1]))


# The last of these leaves the cluster with one executor.
@pytest.mark.parametrize(
    ("fault", "patience", "workers"),
    [(kill_a_task, 300, 2), (kill_an_executor, 300, 2), (take_an_executor_for_good, 0, 1)],
)
def test_a_loss_costs_no_finished_round(spark, fault, patience, workers, tmp_path, caplog, monkeypatch):
    caplog.set_level("INFO", "lodgepole")
    monkeypatch.setattr(_training, "_REPLACEMENT", patience)
    # Three blocks, which the frame cannot compute a second time.
    x = np.random.default_rng(2).normal(size=140_000)
    table, file, rounds = pd.DataFrame({"x": x, "label": np.sin(x)}), tmp_path / "rows.parquet", []
    table.to_parquet(file)

    def strike(heard):
        rounds.append(heard.number)
        if rounds == [1, 2, 3]:
            file.unlink()
            fault(spark)

    settings = {"n_estimators": 8, "subsample": 0.5}
    frame = spark.read.schema("x double, label double").parquet(str(file))
    model = Regressor(featuresCol=["x"], callbacks=[strike], **settings).fit(frame)
    assert model.local.to_bytes() == lp.Regressor(**settings).fit(table[["x"]], table["label"]).to_bytes()
    assert rounds == list(range(1, 9))
    assert re.findall(r"going on from round (\d+) with (\d+)", caplog.text) == [("3", str(workers))]


def test_the_params_are_the_learners_own():
    regressor = Regressor(max_leaves=7)
    for name, _, default, _, description in _native.parameter_specs():
        assert regressor.getOrDefault(name) == (7 if name == "max_leaves" else default)
        assert description in regressor.explainParam(name)
    with pytest.raises(lp.ParameterError, match="max_leaves"):
        Regressor(num_leaves=7)
    with pytest.raises(lp.ParameterError, match=r"also takes .*labelCol"):
        Regressor(label_col="y")


def test_the_driver_believes_only_its_own_tasks():
    with closing(Desk(LOOPBACK, LOOPBACK)) as desk, socket.create_connection((LOOPBACK, desk.ticket.port)):
        Ticket(LOOPBACK, desk.ticket.port, "another stage's key").report_and_wait(0, {"address": "elsewhere:1"})
        assert desk.reports == {}
