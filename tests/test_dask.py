"""The Dask estimators on real clusters of processes, against a local fit on the same rows."""

import logging
import os
import pickle
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
import scipy.sparse
from distributed import Client, LocalCluster, worker_client
from distributed.utils import get_mp_context
from sklearn.base import clone

import lodgepole as lp
import lodgepole.dask as lpd
import manual
from lodgepole import _workers, cluster
from tables import features, ip, loans, numbers, queries, script

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
EDGES = [0, 0, 7, 250, 250, 251, 480, 600]


@pytest.fixture(scope="module")
def running():
    # Killed workers are forked again with their imports done, and are waited for however busy the machine is.
    settings = {"worker.multiprocessing-method": "forkserver", "deploy.lost-worker-timeout": "1h"}
    size = {"n_workers": 2, "threads_per_worker": 1, "processes": True}
    with dask.config.set({f"distributed.{name}": value for name, value in settings.items()}):
        get_mp_context().set_forkserver_preload(["lodgepole.dask"])
        # It is not the default client, so nothing can rely on there being one.
        with (
            LocalCluster(**size, **LOOPBACK, silence_logs=logging.FATAL) as made,
            Client(made, set_as_default=False) as client,
        ):
            yield client


@pytest.fixture
def client(running):
    """Two workers, on which no test may leave a site."""
    running.wait_for_workers(2, timeout=120)
    yield running
    until(lambda: not any(running.run(lambda dask_worker: len(dask_worker.state.actors), on_error="ignore").values()))


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it hung"
        time.sleep(0.02)


def uneven(frame):
    """Partitions of very different sizes, two of them empty."""
    return dd.from_delayed([dask.delayed(frame[start:end]) for start, end in pairwise(EDGES)], meta=frame[:0])


def ports(client):
    """Where the workers' processes listen."""
    processes = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
    return {each.laddr for process in processes for each in process.net_connections() if each.status == "LISTEN"}


def test_a_frame_gives_the_local_file_and_the_same_progress(client):
    frame = loans()
    frame["grade"] = frame.region.str[0].where(frame.index >= 7)
    frame["flag"] = frame.owner.astype("boolean").where(frame.index > 250)
    spread = uneven(frame).astype({"grade": "category", "children": "category"})
    frame = frame.astype({"grade": "category", "children": "category"})
    assert not spread.grade.cat.known
    theirs, ours, before, during = [], [], ports(client), set()

    def fit(estimator, rows, callbacks):
        scored = rows[rows.children != 0]
        eval_set = scored[list(reversed(scored.columns))], scored.default
        return estimator.fit(features(rows), rows.default, rows.owner + 1, eval_set=eval_set, callbacks=callbacks)

    settings = {"max_rounds": 3, "n_folds": 2}
    model = fit(
        lpd.Classifier(client=client, **settings), spread, [theirs.append, lambda _: during.update(ports(client))]
    )
    local = fit(lp.Classifier(**settings), frame, [ours.append])
    assert model.to_bytes() == local.to_bytes()
    assert theirs == ours != []
    assert model.evals_result_ == local.evals_result_
    assert [address.ip for address in during - before] == ["127.0.0.1"] * 2
    until(lambda: ports(client) == before)


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_arrays_need_not_be_chunked_alike(client, layout):
    X, y = numbers()
    Y, weights = np.c_[y, -y], np.linspace(1, 2, 600)
    chunked = da.from_array(X, (tuple(np.diff(EDGES)), 3)), da.from_array(Y, (90, 1)), da.from_array(weights, 600)
    model = lpd.Regressor(client=client, n_estimators=3).fit(*chunked, layout=layout)
    assert model.to_bytes() == lp.Regressor(n_estimators=3).fit(X, Y, weights).to_bytes()


def test_one_sparse_partition_is_shared_out_and_goes_on_from_a_model(client):
    X = scipy.sparse.random(600, 20, density=0.2, format="csr", random_state=0)
    y = (X @ np.arange(20.0) > 15).astype(np.float32)
    first = lp.Classifier(n_estimators=2).fit(X, y)
    chunked = da.from_array(X, -1, asarray=False)
    model = lpd.Classifier(client=client, n_estimators=2).fit(chunked, da.from_array(y), init_model=first)
    local = lp.Classifier(n_estimators=2).fit(X, y, init_model=first)
    assert model.to_bytes() == local.to_bytes()
    assert len(model.cluster_summary_["workers"]) == 2
    np.testing.assert_array_equal(client.compute(model.predict(chunked)).result(), local.predict(X), strict=True)


def test_queries_may_straddle_partitions_of_unknown_size(client):
    X, y, qid = queries()
    spread = uneven(pd.DataFrame(X)).to_dask_array()
    model = lpd.Ranker(client=client, n_estimators=3).fit(spread, da.from_array(y, 77), qid=da.from_array(qid, 205))
    local = lp.Ranker(n_estimators=3).fit(X, y, qid=qid)
    assert model.to_bytes() == local.to_bytes()
    np.testing.assert_array_equal(client.compute(model.predict(spread)).result(), local.predict(X))


def test_parquet_columns_stay_with_their_labels_through_a_join(client, tmp_path):
    frame = loans()
    uneven(frame).to_parquet(tmp_path, compute_kwargs={"scheduler": "sync"})
    read = dd.read_parquet(tmp_path)
    model = lpd.Regressor(client=client, n_estimators=3).fit(features(read), read.amount)
    assert model.to_bytes() == lp.Regressor(n_estimators=3).fit(features(frame), frame.amount).to_bytes()
    errors = (model.predict(read, base_margin=read.amount) - read.amount).compute(scheduler="sync")
    np.testing.assert_array_equal(errors, model.predict(frame, base_margin=frame.amount) - frame.amount)

    with client.as_current():
        joined = read.merge(dd.from_pandas(pd.DataFrame({"children": range(5)}), 2), broadcast=False)
        model = lpd.Classifier(n_estimators=20).fit(joined[["amount"]], joined.default)
    assert model.score(frame, frame.default) > 0.98


@pytest.mark.parametrize("method", ["p2p", "disk"])
def test_separate_shuffles_are_refused_unless_an_index_pairs_their_rows(client, method):
    frame = loans().assign(key=np.arange(600)[::-1])
    spread, fit = dd.from_pandas(frame, 3), lpd.Regressor(client=client, n_estimators=2).fit
    with client.as_current():
        mixed = spread.shuffle("children", shuffle_method=method)
        with pytest.raises(lp.DataError, match="X and y come from separate shuffles"):
            fit(mixed[["income"]].to_dask_array(), mixed.amount)
        X, y = (
            client.persist(spread.set_index("key", divisions=[0, 300, 599], shuffle_method=method)[columns])
            for columns in (["income"], "amount")
        )
        model = fit(X, y)
    assert model.to_bytes() == lp.Regressor(n_estimators=2).fit(frame[["income"]][::-1], frame.amount[::-1]).to_bytes()


def test_predictions_are_lazy_and_those_of_the_local_model(client):
    frame = loans().set_axis(np.arange(600)[::-1] * 2)
    frame["size"] = pd.cut(frame.amount, 3, labels=["low", "mid", "high"]).astype(str)
    spread, X = uneven(frame), ["income", "region", "opened"]
    model = lpd.Classifier(client=client, n_estimators=3).fit(spread[X], spread["size"])
    local = model.to_local()
    labels, chances, leaves, margins = client.gather(
        client.compute(
            [
                model.predict(spread),
                model.predict_proba(spread),
                model.apply(spread, rounds=2),
                model.decision_function(spread),
            ]
        )
    )
    pd.testing.assert_series_equal(labels, pd.Series(local.predict(frame), frame.index, name="prediction"))
    pd.testing.assert_frame_equal(chances, pd.DataFrame(local.predict_proba(frame), frame.index, local.classes_))
    np.testing.assert_array_equal(leaves, local.apply(frame, rounds=2))
    np.testing.assert_array_equal(margins, local.decision_function(frame))
    np.testing.assert_array_equal(client.compute(model.contributions(spread)).result(), local.contributions(frame))
    np.testing.assert_array_equal(model.predict(frame), local.predict(frame))

    unread = model.predict(spread.map_partitions(lambda _: 1 / 0, meta=spread._meta))
    with pytest.raises(ZeroDivisionError):
        unread.compute(scheduler="sync")
    with pytest.raises(lp.DataError, match="region"):
        model.predict(spread.drop(columns="region"))
    with pytest.raises(lp.DataTypeError, match="needs its rows in this process"):
        model.score(spread, spread["size"])


def test_offsets_are_taken_lazily_too(client):
    X, y = numbers()
    offsets = np.linspace(0, 3, 600)
    chunked, margin = da.from_array(X, 250), da.from_array(offsets, 170)
    model = lpd.Regressor(client=client, max_rounds=3, n_folds=2).fit(chunked, da.from_array(y), base_margin=margin)
    expected = model.predict_interval(X, 0.5, base_margin=offsets)
    lazy = model.predict_interval(chunked, 0.5, base_margin=margin)
    assert lazy.shape == expected.shape
    np.testing.assert_array_equal(lazy.compute(scheduler="sync"), expected)
    spread = uneven(pd.DataFrame(np.c_[X, offsets]))
    lazy = model.predict(spread[[0, 1, 2, 3]], base_margin=spread[4])
    np.testing.assert_array_equal(lazy.compute(scheduler="sync"), model.predict(X, base_margin=offsets))


def test_the_result_is_an_ordinary_model(client, tmp_path):
    X, y = numbers()
    model = clone(lpd.Regressor(client=client, max_leaves=5)).set_params(n_estimators=2)
    assert model.get_params() == lp.Regressor(max_leaves=5, n_estimators=2).get_params() | {"client": client}
    model.fit(da.from_array(X, 200), da.from_array(y, 200), checkpoint=tmp_path / "work").save(tmp_path / "m.lpm")
    assert type(model.to_local()) is lp.Regressor
    assert b"dask" not in pickle.dumps(model.to_local())
    resumed = lp.Regressor(max_leaves=5, n_estimators=2).fit(
        X, y, checkpoint=tmp_path / "work", callbacks=[pytest.fail]
    )
    for same in (lp.load(tmp_path / "m.lpm"), pickle.loads(pickle.dumps(model)), model.to_local(), resumed):
        np.testing.assert_array_equal(same.predict(X), model.predict(X))
    with pytest.raises(lp.ParameterError, match="max_leaves"):
        lpd.Regressor(num_leaves=3)


def test_a_task_can_coordinate_for_a_client_that_reaches_no_worker(client):
    def fit(X, y):
        with worker_client() as near:
            return lpd.Regressor(client=near, n_estimators=2).fit(da.from_array(X, 200), da.from_array(y, 200))

    assert client.submit(fit, *numbers()).result().to_bytes() == lp.Regressor(n_estimators=2).fit(*numbers()).to_bytes()


def test_bad_input_is_named(client):
    frame = loans()
    spread, fit = uneven(frame), lpd.Regressor(client=client, n_estimators=1).fit
    X, y = features(spread), spread.amount
    broken = X.map_partitions(lambda _: 1 / 0, meta=X._meta)
    complex_cells = da.ones((600, 2), chunks=200, dtype=complex)
    for arguments, kind, message in [
        ((X, frame.amount), lp.DataTypeError, "y is a Series, not a Dask"),
        ((X, da.ones(599)), lp.DataError, "y has 599 rows but X has 600"),
        ((X, uneven(frame[::-1]).amount), lp.DataError, "X and y have different indexes"),
        ((X[y > 99], y[y > 99]), lp.DataError, "the training set has no rows"),
        ((X, uneven(frame.where(frame.index.to_series() != 555, axis=0)).amount), lp.DataError, "row 555"),
        ((complex_cells, y), lp.DataTypeError, "in a partition of the training set, Complex"),
        ((broken, y), ZeroDivisionError, "division"),
    ]:
        with pytest.raises(kind, match=message):
            fit(*arguments)
    for eval_set, message in [(X, "must be a tuple"), ((X, da.ones(5)), "in the evaluation set 0, y has 5 rows")]:
        with pytest.raises(lp.DataError, match=message):
            fit(X, y, eval_set=eval_set)
    with pytest.raises(lp.ParameterError, match="no Dask client"):
        lpd.Regressor().fit(X, y)


def kill(client, victims=1):
    """Kills the workers that have the most results, so that some are lost however Dask dealt them."""
    pids, keys = client.run(os.getpid), client.has_what()
    for worker in sorted(pids, key=lambda worker: -len(keys[worker]))[:victims]:
        os.kill(pids[worker], signal.SIGKILL)


def killing(client, victims=1):
    """Workers wait for the callbacks, so this strikes before the fourth round has ended."""
    return lambda heard: heard.number == 3 and kill(client, victims)


@pytest.fixture
def resumptions(caplog):
    """The finished rounds from which training went on."""
    caplog.set_level(logging.INFO, "lodgepole")
    return lambda: {int(number) for number in re.findall(r"going on from round (\d+) with", caplog.text)}


@pytest.fixture
def launches(monkeypatch):
    """Each `Cluster` that the launcher is given."""
    given, fit = [], cluster.fit
    monkeypatch.setattr(cluster, "fit", lambda *args, **kwargs: given.append(args[2]) or fit(*args, **kwargs))
    return given


@pytest.mark.parametrize("victims", [1, 2])
def test_a_killed_workers_partitions_are_computed_again(client, victims, launches, resumptions):
    frame, heard = loans(), []
    spread = uneven(frame)
    model = lpd.Classifier(client=client, n_estimators=6, subsample=0.8)
    local = clone(model.to_local()).fit(features(frame), frame.default, eval_set=(frame, frame.default))
    callbacks = [killing(client, victims), heard.append]
    model.fit(features(spread), spread.default, eval_set=(spread, spread.default), callbacks=callbacks)
    assert model.to_bytes() == local.to_bytes()
    assert [each.number for each in heard] == [1, 2, 3, 4, 5, 6]
    assert resumptions() == {3}
    assert [each.on_shortage is not None for each in launches] == [True]


@pytest.mark.parametrize("source", ["scattered", "shuffled"])
def test_rows_that_would_not_come_back_alike_are_copied(client, source, launches, resumptions):
    frame = loans()
    with client.as_current():
        if source == "scattered":
            pieces = zip((frame[:300], frame[300:]), client.nthreads(), strict=True)
            spread = dd.from_delayed([client.scatter(piece, workers=[at]) for piece, at in pieces], meta=frame[:0])
        else:
            spread = client.persist(uneven(frame).shuffle("children", shuffle_method="p2p"))
        frame = client.compute(spread).result()
    model = lpd.Regressor(client=client, n_estimators=6, subsample=0.8)
    model.fit(features(spread), spread.amount, callbacks=[killing(client)])
    assert model.to_bytes() == clone(model.to_local()).fit(features(frame), frame.amount).to_bytes()
    assert resumptions() == {3}
    assert [each.on_shortage for each in launches] == [None]


def test_a_frozen_worker_is_used_again_when_it_wakes(client, monkeypatch, resumptions):
    X, y = numbers()
    worker, pid = client.run(os.getpid).popitem()
    rows = da.from_delayed(client.submit(np.copy, X, workers=[worker]), X.shape, X.dtype)

    def impatient(addresses, on_shortage, **settings):
        def waking(shortage):
            os.kill(pid, signal.SIGCONT)
            return on_shortage(shortage)

        return _workers.Cluster(addresses, on_shortage=waking, silence=2, **settings)

    def freeze():
        # A process's other threads run on until one of them has taken the signal.
        os.kill(pid, signal.SIGSTOP)
        until(lambda: psutil.Process(pid).status() == psutil.STATUS_STOPPED)

    monkeypatch.setattr(cluster, "Cluster", impatient)
    callbacks = [lambda heard: heard.number == 3 and freeze()]
    try:
        model = lpd.Regressor(client=client, n_estimators=6).fit(rows, da.from_array(y), callbacks=callbacks)
    finally:
        os.kill(pid, signal.SIGCONT)
    assert model.to_bytes() == lp.Regressor(n_estimators=6).fit(X, y).to_bytes()
    assert 3 in resumptions()


def test_an_adaptive_cluster_is_told_to_close_no_worker_during_a_fit(client):
    def closable():
        return len(client.sync(client.scheduler.workers_to_close, n=2))

    during, rows = [], (da.from_array(each, 300) for each in numbers())
    lpd.Regressor(client=client, n_estimators=1).fit(*rows, callbacks=[lambda _: during.append(closable())])
    assert during == [0]
    until(lambda: closable() == 2)


def test_rows_that_come_back_changed_are_refused(client):
    X = da.ones((600, 2), chunks=100).map_blocks(lambda block: np.random.default_rng().random(block.shape))
    with pytest.raises(lp.LodgepoleError, match="not those that training began with"):
        lpd.Regressor(client=client, n_estimators=6).fit(X, X[:, 0], callbacks=[killing(client)])


def test_a_cluster_that_stays_empty_ends_the_fit_and_its_rounds_are_kept(client, tmp_path, monkeypatch):
    monkeypatch.setattr("lodgepole.dask._placement.PATIENCE", 0)
    (X, y), heard = numbers(), []
    model, rows = lpd.Regressor(client=client, n_estimators=6), (da.from_array(X, 100), da.from_array(y, 100))
    with pytest.raises(lp.WorkerError, match="workers have been gone"):
        model.fit(*rows, checkpoint=tmp_path, callbacks=[killing(client, 2)])
    model.fit(*rows, checkpoint=tmp_path, callbacks=[heard.append])
    assert [each.number for each in heard] == [4, 5, 6]
    assert model.to_bytes() == lp.Regressor(n_estimators=6).fit(X, y).to_bytes()


def test_a_worker_may_die_just_before_training(client, monkeypatch, caplog):
    @contextmanager
    def acquired(*args, **kwargs):
        monkeypatch.undo()
        with _workers.acquired(*args, **kwargs) as coordinator:
            kill(client)
            yield coordinator

    monkeypatch.setattr(_workers, "acquired", acquired)
    X, y = numbers()
    model = lpd.Regressor(client=client, n_estimators=2).fit(da.from_array(X, 100), da.from_array(y, 100))
    assert model.to_bytes() == lp.Regressor(n_estimators=2).fit(X, y).to_bytes()
    assert "starting the fit again" in caplog.text


def test_a_worker_may_die_while_it_is_given_rows(client):
    def doom():
        cluster.Worker.address = property(lambda _: os.kill(os.getpid(), signal.SIGKILL))

    (X, y), victim = numbers(), min(client.nthreads())
    client.run(doom, workers=[victim])
    model = lpd.Regressor(client=client, n_estimators=2).fit(da.from_array(X, 100), da.from_array(y, 100))
    assert victim not in client.nthreads()
    assert model.to_bytes() == lp.Regressor(n_estimators=2).fit(X, y).to_bytes()


def test_the_clients_memory_is_bounded_and_its_death_frees_the_workers(client):
    before = ports(client)
    grown = script(f"""
        import os, re, dask.array as da, distributed, lodgepole.dask
        client = distributed.Client({client.scheduler.address!r})

        def peak_after(rows):
            X = da.random.default_rng(0).random((rows, 4), chunks=(rows // 8, 4))
            model = lodgepole.dask.Regressor(n_estimators=1, max_leaves=4).fit(X, X[:, 0], eval_set=(X, X[:, 1]))
            assert 0.4 < model.predict(X).mean().compute() < 0.6
            return int(re.search(r"VmHWM:\\s*(\\d+) kB", open("/proc/self/status").read())[1]) * 1024

        small = peak_after(1000)
        print(peak_after(4_000_000) - small, flush=True)
        lodgepole.dask.Regressor().fit(da.eye(99), da.arange(99), callbacks=[lambda _: os._exit(0)])
    """)
    # The table has 128 MB, and this is one byte a row.
    assert int(grown) < 4_000_000
    until(lambda: ports(client) == before)


def fit_across_namespaces(folder, *namespaces):
    """Runs in the first namespace, with the scheduler. Each of the others gets a worker."""
    with ExitStack() as started:
        scheduler = started.enter_context(LocalCluster(n_workers=0, processes=True, **LOOPBACK | {"host": "10.0.0.1"}))
        client, hosts = started.enter_context(Client(scheduler)), ["10.0.0.2", "10.0.0.3"]
        for namespace, host in zip(namespaces, hosts, strict=True):
            command = ["ip", "netns", "exec", namespace, sys.executable, "-m", "distributed.cli.dask_worker"]
            command += [scheduler.scheduler_address, "--host", host, "--nthreads", "1", "--no-nanny", "--no-dashboard"]
            command += ["--dashboard-address", "127.0.0.1:0", "--local-directory", folder]
            started.callback(started.enter_context(subprocess.Popen(command)).kill)
        client.wait_for_workers(2, timeout=120)
        frame = loans()
        spread = uneven(frame)
        model = lpd.Classifier(n_estimators=3).fit(features(spread), spread.default)
    assert model.to_bytes() == lp.Classifier(n_estimators=3).fit(features(frame), frame.default).to_bytes()
    assert sorted(worker["address"].split(":")[0] for worker in model.cluster_summary_["workers"]) == hosts


@pytest.mark.namespaces
def test_workers_in_separate_namespaces_use_the_addresses_that_dask_does(tmp_path):
    hub, *spokes = names = [f"lodgepole-{os.getpid()}-dask-{number}" for number in range(3)]
    with ExitStack() as made:
        for name in names:
            ip(f"netns add {name}")
            made.callback(ip, f"netns delete {name}")
        ip(f"-n {hub} link add wire type bridge")
        for number, name in enumerate(spokes):
            ip(f"-n {name} link add wire type veth peer name port{number} netns {hub}")
            ip(f"-n {hub} link set port{number} master wire up")
        for number, name in enumerate(names, 1):
            for words in (f"address add 10.0.0.{number}/24 dev wire", "link set wire up", "link set lo up"):
                ip(f"-n {name} {words}")
        code = "import sys, test_dask; test_dask.fit_across_namespaces(*sys.argv[1:])"
        command = ["ip", "netns", "exec", hub, sys.executable, "-c", code, tmp_path, *spokes]
        subprocess.run(command, cwd=Path(__file__).parent, check=True, timeout=300)


def test_the_manuals_code_runs(client, tmp_path, monkeypatch):
    monkeypatch.setattr("distributed.Client", lambda: client)
    names = manual.run(manual.ROOT / "docs/dask.md", tmp_path, monkeypatch)
    names["model"].save("from-a-task.lpm")
    assert (tmp_path / "from-a-task.lpm").read_bytes() == (tmp_path / "loans.lpm").read_bytes()
