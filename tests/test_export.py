"""Every export, run by the program that it is for."""

import json
import runpy
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import cache

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb

import lodgepole as lp
from runtimes import RUNTIMES

NASTY = ["it's", 'say "hi"', "*/ x /*", "</script>", "back\\", "two\nlines", "'''", "??/", "é🌲", "@STEPS@ {0}", "--;"]
NAME = "kind \"*/'\\\n</script>"


def table(rows, seed):
    """Thousands of levels, awkward text, missing values, dates in a zone, and values that float32 would merge."""
    rng = np.random.default_rng(seed)
    shop, kind, size = rng.integers(2500, size=rows), rng.integers(len(NASTY), size=rows), rng.integers(4, size=rows)
    seen = pd.to_datetime(rng.integers(1.6e12, 1.7e12, rows), unit="ms", utc=True).tz_convert("Europe/Paris")
    frame = pd.DataFrame(
        {
            "shop": [f"s{code}" for code in shop],
            NAME: np.array(NASTY, object)[kind],
            "size": pd.Categorical(size * 10),
            "stamp": 1.7e12 + rng.integers(100, size=rows),
            "two words": rng.normal(size=rows),
            "seen": seen,
            "born": pd.to_datetime(rng.integers(-20000, 20000, rows), unit="D"),
        }
    )
    signal = 4 * (shop % 3 == 0) + kind % 2 * (size % 2 + 1) + frame.stamp % 100 / 40 + frame["two words"] / 2
    signal += (seen.hour > 11) * 1.0 + (seen.day_of_week > 4) + (frame.born.dt.month > 6) + (frame.born.dt.day > 15)
    missing = rng.random(frame.shape) < 0.05
    return frame.mask(missing), (signal + 2 * missing[:, 1] + 2 * missing[:, 4]).to_numpy()


TRAIN, SIGNAL = table(6000, 0)
TEST = table(300, 1)[0]
TEST.loc[:9, NAME] = "never seen"
TEST.loc[10:12, "two words"] = [np.inf, -np.inf, 0]
SMALL, FEW = TRAIN[:500], SIGNAL[:500]
MATRIX = pd.DataFrame(np.random.default_rng(2).choice([np.nan, 0, 1, 2, 3, 40], (500, 3)))
MATRIX_SIGNAL = (MATRIX[0] == 2) + 2 * MATRIX[0].isna() + (MATRIX[1] == 0) + MATRIX[2].fillna(9).clip(0, 9) / 3
ODD_MATRIX = pd.concat([MATRIX[:100], MATRIX[:50].replace({40: 77, 3: -1})])


def times(seconds):
    return pd.DataFrame({"at": pd.to_datetime(seconds, unit="s", utc=True).tz_convert("Australia/Lord_Howe")})


def calendar():
    """Every part matters, on both sides of changes of the clocks, in past centuries and in far ones."""
    rng = np.random.default_rng(3)
    frame = times(np.r_[rng.integers(-4e9, 9e9, 1500), 1_712_415_600 + np.arange(-3600, 3600, 600)])
    local = frame["at"].dt
    labels = local.hour + local.minute / 60 + local.day + 3 * local.month + 5 * local.day_of_week
    return lp.Regressor(n_estimators=20, learning_rate=0.5, min_child_samples=1).fit(frame, labels), frame[-300:]


def from_xgboost():
    matrix = xgb.DMatrix(MATRIX.to_numpy(), MATRIX_SIGNAL, feature_types=["c", "q", "q"], enable_categorical=True)
    return lp.load(bytes(xgb.train({"nthread": 1}, matrix, 4).save_raw())), ODD_MATRIX


def from_lightgbm():
    params = {"num_threads": 1, "verbose": -1, "zero_as_missing": True, "min_data_per_group": 5}
    booster = lgb.train(params, lgb.Dataset(MATRIX.to_numpy(), MATRIX_SIGNAL, categorical_feature=[0]), 4)
    return lp.load(booster.model_to_string().encode()), ODD_MATRIX


def with_offsets():
    frame = SMALL.assign(exposure=np.linspace(-1, 1, len(SMALL)))
    model = lp.train(frame.assign(y=FEW.clip(0)), "y", offset="exposure", objective="poisson", n_estimators=5)
    return model, frame[:100]


def lopsided():
    """One tree that is a chain deeper than SQLite can nest."""
    inner = np.arange(1200)
    fields = {
        "num_leaves": [len(inner) + 1],
        "split_feature": inner * 0,
        "threshold": inner + 0.5,
        "decision_type": inner * 0 + 8,
        "left_child": ~inner,
        "right_child": [*inner[1:], ~len(inner)],
        "leaf_value": [*inner, len(inner)],
    }
    head = "tree\nnum_tree_per_iteration=1\nmax_feature_idx=0\nobjective=regression\nfeature_names=a\nTree=0\n"
    body = "".join(f"{name}={' '.join(map(str, values))}\n" for name, values in fields.items())
    return lp.load(f"{head}{body}end of trees".encode()), pd.DataFrame({"a": [0, 7, 1100, 5000, np.nan]})


CASES = {
    "default": lambda: (lp.Classifier(max_rounds=12).fit(TRAIN, np.median(SIGNAL) < SIGNAL), TEST),
    "classes": lambda: (lp.Classifier(max_rounds=2).fit(SMALL, np.array(NASTY)[FEW.astype(int) % len(NASTY)]), TEST),
    "sets": lambda: (lp.Regressor(n_estimators=25, min_child_samples=2).fit(TRAIN, SIGNAL), TEST),
    "labels": lambda: (lp.Classifier(n_estimators=5).fit(SMALL, np.c_[FEW > 5, FEW > 8].astype(int)), TEST),
    "quantiles": lambda: (
        lp.Regressor(objective="quantile", quantiles=[0.48, 0.5, 0.52], n_estimators=8).fit(SMALL, FEW),
        TEST,
    ),
    "matrix": lambda: (lp.Regressor(objective="gamma", max_rounds=3).fit(MATRIX, MATRIX_SIGNAL + 1), ODD_MATRIX),
    "constant": lambda: (lp.Regressor().fit(MATRIX, np.ones(len(MATRIX))), ODD_MATRIX),
    "calendar": calendar,
    "offsets": with_offsets,
    "xgboost": from_xgboost,
    "lightgbm": from_lightgbm,
    "lopsided": lopsided,
}
REFUSED = {("quantiles", "lightgbm"): "sorts each row's quantiles", ("offsets", "lightgbm"): "exposure"}


@cache
def trained(case):
    return CASES[case]()


@pytest.mark.parametrize(
    ("case", "runtime"), [(case, runtime) for case in CASES for runtime in RUNTIMES if (case, runtime) not in REFUSED]
)
def test_an_export_predicts_as_the_model_does(case, runtime, tmp_path):
    (model, frame), (extension, run) = trained(case), RUNTIMES[runtime]
    model.export(tmp_path / f"m.{extension}")
    numbers, labels = run(tmp_path / f"m.{extension}", frame, model)
    expected = getattr(model, "predict_proba", model.predict)(frame)
    np.testing.assert_allclose(np.reshape(np.asarray(numbers, float), expected.shape), expected, rtol=1e-10, atol=1e-12)
    if labels is not None:
        assert np.ravel(labels).tolist() == model.predict(frame).ravel().tolist()


def test_the_models_use_what_the_exports_must_reproduce(tmp_path):
    def described(case):
        trained(case)[0].export(tmp_path / "m.json")
        assert "</" not in (tmp_path / "m.json").read_text(encoding="utf-8")
        document = json.loads((tmp_path / "m.json").read_bytes())
        nodes = [node for booster in document["boosters"] for tree in booster["trees"] for node in tree]
        return document, [node for node in nodes if "feature" in node]

    document, splits = described("default")
    used = {document["features"][split["feature"]] for split in splits}
    assert len(document["columns"][0]["levels"]) > 2000
    assert {"shop_mean", "stamp", "seen_hour", "seen_weekday", "born_month", "born_day"} <= used
    assert any(len(derived["columns"]) == 2 for derived in document["derived"])
    assert {split["missing"] for split in described("sets")[1] if "one_of" in split} == {"left", "right"}
    assert any("zero_is_missing" in split for split in described("lightgbm")[1])


@pytest.mark.parametrize("case", ["default", "xgboost"])
def test_lightgbm_explains_an_export_and_it_comes_back(case, tmp_path):
    model, frame = trained(case)
    model.export(tmp_path / "m", format="lightgbm")
    booster, features = lgb.Booster(model_file=tmp_path / "m"), model.transform(frame)
    assert len(booster.dump_model()["feature_names"]) == len(model.get_feature_names_out()) == features.shape[1]
    margins = booster.predict(features, raw_score=True, num_threads=1)
    np.testing.assert_allclose(booster.predict(features, pred_contrib=True, num_threads=1).sum(axis=1), margins)
    again = lp.load(tmp_path / "m")
    np.testing.assert_allclose(getattr(again, "decision_function", again.predict)(features), margins)


def test_lightgbm_reads_pandas_categories_by_name(tmp_path):
    frame = SMALL[[NAME, "size", "two words"]].astype({NAME: "category"})
    model = lp.Regressor(n_estimators=5).fit(frame, FEW)
    model.export(tmp_path / "m.txt")
    np.testing.assert_allclose(lgb.Booster(model_file=tmp_path / "m.txt").predict(frame), model.predict(frame))


def test_what_a_format_cannot_hold_is_named_and_nothing_is_written(tmp_path):
    def fitted(columns):
        return lp.Regressor(n_estimators=1, min_child_samples=1).fit(columns, [0, 1] * 50)

    refusals = [
        *[(trained(case)[0], "lightgbm", named) for (case, _), named in REFUSED.items()],
        (fitted({"a": [1e-40, 2e-40] * 50}), "lightgbm", "within 1e-35"),
        (fitted({"a": [0, 1] * 50, "A": [0, 1] * 50}), "sql", "ignores case"),
        (fitted({"a": ["x\0y", "z"] * 50}), "c", "NUL"),
    ]
    (tmp_path / "old").write_text("kept")
    for model, form, named in refusals:
        with pytest.raises(lp.ModelFileError, match=named):
            model.export(tmp_path / "old", form)
    with pytest.raises(lp.ParameterError, match="onnx, txt, json"):
        trained("constant")[0].export(tmp_path / "m.bin")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("old", "kept")]


def test_the_command_line_writes_the_same_and_spares_its_input(tmp_path):
    def export(*arguments):
        command = [sys.executable, "-m", "lodgepole", "export", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)

    trained("xgboost")[0].export(tmp_path / "m.txt")
    lp.load(tmp_path / "m.txt").export(tmp_path / "expected.sql")
    assert export("m.txt", "-o", "-", "--format", "sql").stdout == (tmp_path / "expected.sql").read_bytes()
    assert export("m.txt", "-o", "m.SQL").returncode == 0
    assert (tmp_path / "m.SQL").read_bytes() == (tmp_path / "expected.sql").read_bytes()
    assert b"this is an input" in export("m.txt", "-o", "m.txt").stderr
    assert export("m.txt", "-o", "m.bin").returncode == 2


@pytest.mark.parametrize("form", ["sql", "py"])
def test_booleans_may_be_the_words_that_a_csv_file_has(form, tmp_path):
    model = lp.Regressor(n_estimators=3).fit({"flag": [True, False, None] * 30}, [9, 0, 4] * 30)
    path, words = tmp_path / f"model.{form}", ["true", "False", "NA", "?", "#n/a"]
    model.export(path)
    if form == "py":
        found = [runpy.run_path(path)["predict"]([word]) for word in words]
    else:
        rows = " UNION ALL ".join(f"SELECT '{word}' AS flag" for word in words)
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute(f"CREATE TABLE input AS {rows}")
            found = [row[-1] for row in database.execute(path.read_text())]
    np.testing.assert_allclose(found, model.predict({"flag": [True, False, None, None, None]}))
