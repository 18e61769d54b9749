"""Every way to ask for a row gives the bits that it gets in a table."""

import datetime as dt
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import lodgepole as lp
from lodgepole._native import Output

ROWS = 600
METHODS = ("predict", "predict_proba", "decision_function", "predict_margin", "apply")


def numbers(columns=20):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 100, (ROWS, columns)).astype(float)
    return X, X @ rng.normal(size=columns)


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(0)
    draws = {name: rng.integers(0, 6, ROWS) for name in "abcdefghijklm"}
    days = pd.Timestamp("2024-03-28") + pd.to_timedelta(draws["g"] * 1234567, "s")
    frame = pd.DataFrame(
        {
            "double": np.where(draws["a"] == 0, np.nan, draws["a"] / 7),
            "single": (draws["b"] / 7).astype(np.float32),
            "integer": draws["c"],
            "flag": draws["d"] > 2,
            "text": np.array([None, *"vwxyz"], object)[draws["e"]],
            "code": pd.Categorical(draws["f"] + 2**60),
            "naive": days.where(draws["g"] > 0),
            "zoned": (pd.Timestamp("2024-03-30", tz="UTC") + pd.to_timedelta(draws["h"] * 7, "h")).tz_convert("CET"),
            "wait": pd.to_timedelta(draws["i"], "ms"),
            "nullable": pd.array([None if draw == 0 else draw for draw in draws["j"]], "Int16"),
            "level": pd.Categorical.from_codes(draws["k"] - 1, list("edcba")),
            "later": draws["l"] / 3,
            "unused": 1.0,
        }
    )
    y = sum(np.sin(2.0 * draw) for draw in draws.values())
    model = lp.Regressor(n_estimators=80, min_child_samples=5).fit(frame, y)
    assert (model.feature_importances_[:-1] > 0).all()
    return model, frame


def is_direct(model, row):
    return model._model.compute_row(Output.Predictions, row, None) is not None


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("target", ["number", "numbers", "class", "classes", "labels"])
def test_a_row_of_an_array_for_every_method(target):
    X, y = numbers()
    two = np.c_[y, X[:, 0] - 50]
    y = {"number": y, "numbers": two, "class": y > 0, "classes": np.array(list("abc"))[X[:, 0].astype(int) % 3]}
    estimator = lp.Regressor if target.startswith("number") else lp.Classifier
    model = estimator(n_estimators=9).fit(X, y.get(target, two > 0))
    for method in [getattr(model, name) for name in METHODS if hasattr(model, name)]:
        for rounds in (None, 0, 4):
            expected = method(np.asfortranarray(X), rounds=rounds)
            for rows in (slice(7, 8), slice(5), slice(0), slice(None)):
                assert_same(method(X[rows], rounds=rounds), expected[rows])
                assert_same(method(X[rows].astype(np.float32), rounds=rounds), expected[rows])


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i8", "u8", "i4", "u1", ">i2", object])
def test_a_row_of_any_type_and_stride(dtype):
    X, y = numbers()
    model = lp.Regressor(n_estimators=9, categorical_features=[3]).fit(X, y + 30 * (X[:, 3] % 2))
    typed = X.astype(dtype)
    for row in (typed[4:5], np.asfortranarray(typed)[4:5], typed[:, ::-1].copy()[4:5, ::-1]):
        assert is_direct(model, row)
        assert_same(model.predict(row), model.predict(X)[4:5])
    hidden = np.ma.masked_array(X[4:5], True)
    assert_same(model.predict(hidden), model.predict(np.full((1, 20), np.nan)))
    assert_same(model.predict(X.astype(">f8")[4:5]), model.predict(X)[4:5])


def test_a_row_of_a_frame_or_a_dict(mixed):
    model, frame = mixed
    expected, records = model.predict(frame), frame.to_dict("records")
    shuffled = frame.iloc[:, ::-1].assign(extra="x")
    for at in range(40):
        scalars = {name: frame[name].iloc[at] for name in frame}
        lists = {name: [cell] for name, cell in records[at].items()}
        for row in (frame[at : at + 1], shuffled.iloc[[at]], records[at], scalars, lists):
            assert is_direct(model, row)
            assert_same(model.predict(row), expected[at : at + 1])
        assert_same(model.predict(records[at], base_margin=[0]), expected[at : at + 1])


def test_a_frame_that_changes_between_calls():
    X, y = numbers(4)
    frame = pd.DataFrame(X, columns=list("abcd"))
    model, row = lp.Regressor(n_estimators=9).fit(frame, y), frame[:1].copy()
    assert_same(model.predict(row), model.predict(X[:1]))
    row.columns = row.columns[::-1]
    assert_same(model.predict(row), model.predict(X[:1, ::-1]))
    row["a"] = 99.0
    row.insert(0, "first", 5.0)
    assert_same(model.predict(row), model.predict(row[list("abcd")].to_numpy()))
    assert_same(model.predict(pd.DataFrame(X[:1])), model.predict(X[:1]))


def test_a_wrong_row_gets_the_error_of_a_table(mixed):
    model, frame = mixed
    good = frame.to_dict("records")[0]
    for row, words in [
        ({name: cell for name, cell in good.items() if name != "unused"}, "unused"),
        (frame[:1].drop(columns="unused"), "unused"),
        (pd.concat([frame[:1], frame[:1]["double"]], axis=1), "two columns"),
        (good | {"double": "many"}, "many"),
        (good | {"zoned": dt.datetime(2024, 1, 1)}, "no zone"),
        (good | {"unused": np.ones(2)}, "same length"),
        (good | {"text": b"x"}, "bytes"),
        (np.zeros((1, 3)), "X has 3 features"),
    ]:
        with pytest.raises(lp.DataError, match=words):
            model.predict(row)


def test_a_row_needs_the_offset_column():
    X, y = numbers(2)
    table = {"a": X[:, 0], "log": X[:, 1], "y": y}
    model = lp.train(table, target="y", offset="log", n_estimators=5)
    assert_same(model.predict({"a": X[0, 0], "log": X[0, 1]}), model.predict(table)[:1])
    with pytest.raises(lp.DataError, match="log"):
        model.predict({"a": 1.0})


def test_many_threads_share_a_model(mixed):
    X, y = numbers()
    large = lp.Regressor(n_estimators=2100, max_leaves=3).fit(X, y)
    for model, table, rows in [(large, X, X[:, None]), (*mixed, mixed[1].to_dict("records"))]:
        with ThreadPoolExecutor(8) as pool:
            found = np.concatenate(list(pool.map(pickle.loads(pickle.dumps(model)).predict, rows)))
        assert_same(found, model.predict(table))


def test_rounds_and_leaves():
    X, y = numbers()
    long, short = (lp.Regressor(n_estimators=rounds, learning_rate=0.2).fit(X, y) for rounds in (9, 4))
    assert_same(long.predict(X, rounds=4), short.predict(X))
    assert_same(long.predict(X, rounds=99), long.predict(X))
    assert_same(long.apply(X, rounds=4), long.apply(X)[:, :4])
    first = pd.Series(long.predict(X, rounds=1))
    assert (first.groupby(long.apply(X, rounds=1)[:, 0]).nunique() == 1).all()
    assert len(np.unique(long.apply(X)[:, 0])) == first.nunique()
    for rows in (X, X[:1]):
        with pytest.raises(lp.ParameterError, match="rounds"):
            long.predict(rows, rounds=-1)


@pytest.mark.parametrize("labels", [[False, True], [-1, 2**60 + 1], ["=no", "yes"]])
def test_the_command_writes_parquet_with_the_types_that_it_read(tmp_path, labels):
    X, y = numbers(2)
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = lp.Classifier(n_estimators=5).fit(frame, np.array(labels)[(y > np.median(y)).astype(int)])
    kept = pd.DataFrame(
        {
            "hash": np.arange(ROWS, dtype=np.uint64) + np.uint64(2**63 - 9),
            "id": np.arange(ROWS) - 2**60,
            "share": np.where(X[:, 0] > 50, np.nan, X[:, 0] / 7),
            "name": ["=x", None] * (ROWS // 2),
            "when": pd.date_range("1969-12-31", periods=ROWS, freq="987654321us", tz="Asia/Tokyo", unit="us"),
        }
    )
    model.save(tmp_path / "m.lpm")
    frame.join(kept).to_parquet(tmp_path / "in.parquet")
    command = [sys.executable, "-m", "lodgepole", "predict", "m.lpm", "in.parquet", *(f"--keep={x}" for x in kept)]
    for name in ("out.parquet", "out.csv"):
        subprocess.run([*command, "-o", name], cwd=tmp_path, check=True)
    found = pd.read_parquet(tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(found[list(kept)], kept)
    assert found["prediction"].tolist() == model.predict(frame).tolist()
    assert_same(found.iloc[:, -2:].to_numpy(), model.predict_proba(frame))
    text = pd.read_csv(tmp_path / "out.csv")
    assert text[["hash", "id"]].equals(kept[["hash", "id"]])
    assert (pd.to_datetime(text["when"], format="ISO8601") == kept["when"]).all()
