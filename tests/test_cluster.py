"""Training on workers: local processes, and the launcher that engines use."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import lodgepole as lp
from lodgepole import cluster


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=600), "z": rng.random(600), "c": rng.choice(["a", "b", "c", None], 600)})
    return X, pd.Series(np.where(X.x + (X.c == "a") + rng.normal(size=600) > 0, "yes", "no"), name="y")


@pytest.fixture
def pair(tmp_path):
    token = cluster.new_token()
    with (
        cluster.Worker(token, n_jobs=1, data_dir=tmp_path) as first,
        cluster.Worker(token, n_jobs=1, data_dir=tmp_path) as second,
    ):
        yield (first, second), cluster.Cluster([first.address, second.address], token=token)


def test_local_workers_give_the_same_estimator(table):
    local = lp.Classifier(max_rounds=3, n_folds=2).fit(*table)
    remote = lp.Classifier(max_rounds=3, n_folds=2).fit(*table, workers=2, layout="rows")
    assert remote.to_bytes() == local.to_bytes()
    assert remote.best_score_ == local.best_score_
    np.testing.assert_array_equal(remote.oof_predictions_, local.oof_predictions_)
    assert [worker["rows"] for worker in remote.cluster_summary_["workers"]] == [300, 300]
    assert local.cluster_summary_ is None


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_a_sparse_matrix_stays_sparse_on_the_way(pair, layout):
    X = scipy.sparse.random(5000, 200, density=0.01, format="csr", random_state=0)
    y = X @ np.arange(200.0)
    remote = lp.Regressor(n_estimators=3).fit(X, y, workers=pair[1], layout=layout)
    assert remote.to_bytes() == lp.Regressor(n_estimators=3).fit(X, y).to_bytes()
    assert remote.cluster_summary_["coordinator"]["bytes_sent"] < 300_000


def test_the_launcher_trains_on_partitions_where_they_are(table, pair):
    (X, y), (workers, named) = table, pair
    for order, (start, end) in enumerate([(0, 50), (50, 50), (50, 420), (420, 600)]):
        workers[order % 2].hold("rows", order, X[start:end], y[start:end], X.z[start:end])
    workers[1].hold("scored", 0, X[:100], y[:100])
    theirs, ours = [], []

    def until_third(heard):
        return [lambda round: heard.append(round) or len(heard) == 3]

    remote = cluster.fit(
        lp.Classifier(n_estimators=50),
        cluster.Held("rows", 4),
        named,
        eval_set=[cluster.Held("scored", 1)],
        callbacks=until_third(theirs),
    )
    local = lp.Classifier(n_estimators=50).fit(X, y, X.z, eval_set=(X[:100], y[:100]), callbacks=until_third(ours))
    assert remote.to_bytes() == local.to_bytes()
    assert theirs == ours
    assert list(remote.predict(X)) == list(local.predict(X))

    workers[0].forget("rows")
    with pytest.raises(lp.DataError, match="hold 2 partitions"):
        cluster.fit(lp.Classifier(), cluster.Held("rows", 4), named)


def test_train_reads_files_here_or_on_the_workers(table, pair, tmp_path):
    frame = table[0].assign(y=table[1])
    frame.to_parquet(tmp_path / "t.parquet")
    (tmp_path / "token").write_text(pair[1].token)
    job = {"target": "y", "weight": "z", "n_estimators": 3, "eval_set": frame[:99]}
    named = {"workers": pair[1].workers, "token_file": tmp_path / "token"}
    expected = lp.train(frame, **job).to_bytes()
    assert lp.train(tmp_path / "t.parquet", **job, **named).to_bytes() == expected
    remote = lp.train("t.parquet", **job, **named, data_on_workers=True)
    assert remote.to_bytes() == expected
    assert all(worker["cells_read"] > 0 for worker in remote.cluster_summary_["workers"])


def test_a_column_may_be_all_null_on_one_workers_disk(tmp_path):
    whole = pd.DataFrame({"x": [None] * 60 + ["a", "b"] * 30, "y": [0.0] * 60 + [1.0, 5.0] * 30})
    for disk, rows in enumerate([whole[:60].astype({"x": object}).assign(x=None), whole[60:]]):
        (tmp_path / f"{disk}/parts").mkdir(parents=True)
        rows.to_parquet(tmp_path / f"{disk}/parts/{disk}.parquet", index=False)
    token, job = cluster.new_token(), {"target": "y", "n_estimators": 3}
    with (
        cluster.Worker(token, n_jobs=1, data_dir=tmp_path / "0") as one,
        cluster.Worker(token, n_jobs=1, data_dir=tmp_path / "1") as two,
    ):
        named = cluster.Cluster([one.address, two.address], token=token)
        remote = lp.train("parts", **job, workers=named, data_on_workers=True)
    assert remote.to_bytes() == lp.train(whole, **job).to_bytes()


def test_failures_have_their_own_kinds_and_leave_the_workers_free(table, pair):
    (X, y), named = table, pair[1]
    with pytest.raises(lp.DataError, match="row 555"):
        lp.Regressor().fit(X, X.x.where(X.index != 555), workers=named, layout="rows")
    with pytest.raises(ZeroDivisionError):
        lp.Classifier().fit(X, y, workers=named, callbacks=[lambda round: 1 / 0])
    with pytest.raises(lp.ParameterError, match="cannot be sent"):
        lp.Regressor(objective=lambda y, margin: (margin - y, np.ones_like(y))).fit(X, X.x, workers=named)
    with pytest.raises(lp.ParameterError, match="without workers"):
        lp.Classifier().fit(X, y, layout="rows")
    with pytest.raises(lp.WorkerError, match="another secret"):
        lp.Classifier().fit(X, y, workers=cluster.Cluster(named.workers, token=cluster.new_token()))
    assert named.token not in repr(named)
    assert lp.Classifier(n_estimators=1).fit(X, y, workers=named).n_rounds_ == [1]
