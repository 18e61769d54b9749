"""Imported models against the libraries that made them."""

import json
import pickle
from pathlib import Path

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from scipy import sparse

import lodgepole as lp

ROWS = 600
RNG = np.random.default_rng(0)
X = RNG.normal(size=(ROWS, 4))
X[:, 1] = RNG.choice([-1.0, 0.0, 0.0, 2.0], ROWS)
SIGNAL = X[:, 0] + (X[:, 1] == 0) + X[:, 2] * X[:, 3]
X[RNG.random(ROWS) < 0.2, 2] = np.nan
BINARY, THREE, POSITIVE = (SIGNAL > 0.5).astype(int), np.digitize(SIGNAL, [0, 1]), np.exp(SIGNAL / 3)
FRAME = pd.DataFrame(
    {
        "a b": X[:, 0],
        "town": pd.Categorical(RNG.choice(list("qwerty"), ROWS), categories=list("ytrewq")),
        "shop": pd.Categorical(RNG.choice([30, -3, 7, 1], ROWS)),
    }
)
FRAME.loc[::9, "town"] = None
EFFECT = FRAME["a b"] + 2 * FRAME.town.isin(["q", "t"]) + 3 * FRAME.town.isna() + (FRAME.shop == 7)
CODES = np.c_[X[:, 0], FRAME.town.cat.codes.replace(-1, np.nan), FRAME.shop.cat.codes]
ODD_CODES = np.array([[0.1, code, code] for code in (np.nan, -1, -0.5, 0, 0.9, 1.5, 2, 3, 4, 5, 6, 99, 1e12)])


def xgboost(data, labels, **params):
    matrix = xgb.DMatrix(data, labels, enable_categorical=True, feature_types=params.pop("types", None))
    return xgb.train({"nthread": 1, "max_depth": 4, **params}, matrix, 5)


def lightgbm(data, labels, categories="auto", **params):
    group = [ROWS] if params.get("objective") == "lambdarank" else None
    dataset = lgb.Dataset(data, labels, categorical_feature=categories, group=group)
    return lgb.train({"num_threads": 1, "verbose": -1, "min_data_per_group": 5, **params}, dataset, 5)


def imported(booster, form="ubj"):
    is_xgboost = isinstance(booster, xgb.Booster)
    return lp.load(bytes(booster.save_raw(form)) if is_xgboost else booster.model_to_string().encode())


def assert_predicts(model, data, expected):
    found = model.predict_proba(data) if isinstance(model, lp.Classifier) else model.predict(data)
    found = found[:, 1] if found.ndim > expected.ndim else found
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


def around(values):
    """Rows in which each column takes these values and their neighbours in 32 and 64 bits, or is missing or tiny."""
    values = np.asarray(values, float)
    singles = [np.nextafter(values.astype("f4"), np.float32(end)).astype(float) for end in (-np.inf, np.inf)]
    exact = np.concatenate([values, *singles, *[(single + values.astype("f4")) / 2 for single in singles]])
    cells = np.concatenate([exact, np.nextafter(exact, -np.inf), np.nextafter(exact, np.inf), [np.nan, 0] * 50])
    return np.vstack([X, np.random.default_rng(1).choice(cells, (4000, X.shape[1]))])


@pytest.mark.parametrize(
    ("labels", "params"),
    [
        (SIGNAL, {}),
        (SIGNAL, {"grow_policy": "lossguide", "max_leaves": 9}),
        (SIGNAL, {"tree_method": "exact", "gamma": 3}),
        (SIGNAL, {"booster": "dart", "rate_drop": 0.5}),
        (SIGNAL, {"objective": "reg:absoluteerror"}),
        (SIGNAL, {"objective": "reg:pseudohubererror"}),
        (SIGNAL, {"objective": "reg:quantileerror", "quantile_alpha": [0.49, 0.5, 0.51]}),
        (np.c_[SIGNAL, POSITIVE], {}),
        (np.c_[SIGNAL, POSITIVE], {"multi_strategy": "multi_output_tree"}),
        *[(POSITIVE, {"objective": name}) for name in ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox")],
        *[(BINARY, {"objective": name}) for name in ("binary:logistic", "binary:logitraw", "reg:logistic")],
        (BINARY * 0, {"objective": "binary:logistic"}),
        (np.c_[BINARY, THREE == 1], {"objective": "binary:logistic"}),
        (BINARY, {"objective": "multi:softprob", "num_class": 2}),
        (THREE, {"objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2, "subsample": 0.7}),
        (THREE, {"objective": "rank:ndcg"}),
    ],
)
def test_xgboost_predicts_as_it_did(labels, params):
    booster = xgboost(X, labels, **params)
    model = imported(booster)
    assert imported(booster, "json").to_bytes() == model.to_bytes()
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    rows = around(trees.get("gbtree", trees)["model"]["trees"][0]["split_conditions"])
    expected = booster.predict(xgb.DMatrix(rows))
    assert_predicts(model, rows, expected)
    if isinstance(model, lp.Regressor) and expected.ndim == 1:
        assert model.score(rows, expected) == pytest.approx(1)


@pytest.mark.parametrize(
    ("labels", "params"),
    [
        *[(SIGNAL, {"objective": name}) for name in ("l2", "l1", "huber", "quantile", "fair")],
        *[(POSITIVE, {"objective": name}) for name in ("poisson", "gamma", "tweedie", "mape")],
        (SIGNAL, {"zero_as_missing": True}),
        (SIGNAL, {"use_missing": False}),
        (SIGNAL, {"boosting": "dart"}),
        (SIGNAL, {"min_gain_to_split": 1e9}),
        (BINARY, {"objective": "binary", "sigmoid": 2.5}),
        (BINARY, {"objective": "cross_entropy"}),
        (BINARY, {"objective": "multiclass", "num_class": 2}),
        (THREE, {"objective": "multiclass", "num_class": 3, "boosting": "rf", "subsample": 0.6, "subsample_freq": 1}),
        (THREE, {"objective": "lambdarank"}),
    ],
)
def test_lightgbm_predicts_as_it_did(labels, params):
    booster = lightgbm(X, labels, **params)
    rows = around([0.5, *booster.trees_to_dataframe().threshold.dropna()])
    if params.get("zero_as_missing"):
        rows[np.abs(rows) < 1e-34] = 0
    assert_predicts(imported(booster), rows, booster.predict(rows))


@pytest.mark.parametrize("train", [xgboost, lightgbm])
def test_named_categories_match_by_value_and_arrays_by_code(train, tmp_path):
    booster = train(FRAME, EFFECT)
    predict = booster.predict if train is lightgbm else lambda rows: booster.inplace_predict(rows)
    imported(booster).save(tmp_path / "m.lpm")
    FRAME.to_csv(tmp_path / "rows.csv", index=False)
    for model in (imported(booster), lp.load(tmp_path / "m.lpm"), pickle.loads(pickle.dumps(imported(booster)))):
        plain = FRAME.astype({"town": object, "shop": int})[["shop", "town", "a b"]]
        for rows in (FRAME, plain, tmp_path / "rows.csv"):
            assert_predicts(model, rows, predict(FRAME))
        for rows in (CODES, ODD_CODES):
            assert_predicts(model, rows, predict(rows))
        for at in range(len(ODD_CODES)):
            assert_predicts(model, ODD_CODES[at : at + 1], predict(ODD_CODES[at : at + 1]))
        for at in range(10):
            assert_predicts(model, FRAME[at : at + 1], predict(FRAME[at : at + 1]))


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix])
def test_absent_entries_are_missing_to_xgboost_and_zero_to_lightgbm(layout):
    rows = layout(X)
    rows.data[::7] = 0
    booster = xgboost(rows, SIGNAL)
    model, expected = lp.load(imported(booster).to_bytes()), booster.predict(xgb.DMatrix(rows))
    assert not np.allclose(model.predict(rows.toarray()), expected, atol=0.1)
    assert_predicts(model, rows, expected)
    assert_predicts(model, rows[:1], expected[:1])
    assert_predicts(model, model.transform(rows), expected)
    assert model.evaluate(rows, expected, metrics="rmse").metrics["rmse"] < 1e-5
    np.testing.assert_allclose(model.contributions(rows).sum(axis=1), expected, atol=1e-5)
    booster = lightgbm(rows, SIGNAL)
    assert_predicts(imported(booster), rows, booster.predict(rows))


@pytest.mark.parametrize(
    ("labels", "params"),
    [
        (SIGNAL, {"num_parallel_tree": 3, "subsample": 0.6}),
        (BINARY, {"objective": "multi:softprob", "num_class": 2}),
    ],
)
def test_a_limit_on_rounds_counts_the_makers(labels, params):
    booster = xgboost(X, labels, **params)
    model, expected = imported(booster), booster.inplace_predict(X, iteration_range=(0, 2))
    found = model.predict(X, rounds=2) if labels is SIGNAL else model.predict_proba(X, rounds=2)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)
    margins = found if labels is SIGNAL else model.decision_function(X, rounds=2)
    np.testing.assert_allclose(model.contributions(X, rounds=2).sum(axis=1), margins)


def test_a_random_forest_is_one_round():
    booster = lightgbm(X, SIGNAL, boosting="rf", bagging_fraction=0.6, bagging_freq=1)
    np.testing.assert_allclose(imported(booster).predict(X, rounds=1), booster.predict(X))


def test_rows_reach_the_same_leaves():
    first, second = xgboost(FRAME, EFFECT), lightgbm(FRAME, EFFECT)
    leaves = first.predict(xgb.DMatrix(FRAME, enable_categorical=True), pred_leaf=True)
    for booster, expected in ((first, leaves), (second, second.predict(FRAME, pred_leaf=True))):
        for ours, theirs in zip(imported(booster).apply(FRAME).T, expected.T, strict=True):
            assert len(set(zip(ours, theirs, strict=True))) == len(set(ours)) == len(set(theirs))


def test_categories_without_names_take_codes_alone():
    first, second = xgboost(CODES, EFFECT, types=["q", "c", "c"]), lightgbm(CODES, EFFECT, [1, 2])
    rows = np.vstack([CODES, ODD_CODES])
    for booster, expected in ((first, first.inplace_predict(rows)), (second, second.predict(rows))):
        assert_predicts(imported(booster), rows, expected)
        for frame in (FRAME, FRAME.assign(town=CODES[:, 1])):
            with pytest.raises(lp.DataError, match="give the codes"):
                imported(booster).predict(frame)
        with pytest.raises(lp.ParameterError, match="imported with category codes"):
            lp.Regressor(n_estimators=1).fit(CODES, EFFECT, init_model=imported(booster))


def test_lightgbm_finds_the_columns_of_ordered_and_unused_categories():
    frame = FRAME.assign(town=FRAME.town.cat.as_ordered(), same=pd.Categorical(["k"] * ROWS))
    booster = lightgbm(frame, EFFECT)
    assert_predicts(imported(booster), frame, booster.predict(frame))


def test_category_names_outside_ascii_are_right_or_refused():
    frame = FRAME.assign(town=FRAME.town.cat.rename_categories({"y": "é"}))
    booster = xgboost(frame, EFFECT)
    if json.loads(booster.save_raw("json"))["version"] >= [3, 4]:
        assert_predicts(imported(booster), frame, booster.inplace_predict(frame))
    else:
        with pytest.raises(lp.DataError, match="give the codes"):
            imported(booster).predict(frame)


def test_early_stopping_follows_the_interface_that_saved_the_model(tmp_path):
    wrapper = xgb.XGBClassifier(n_jobs=1, learning_rate=1, early_stopping_rounds=3)
    wrapper.fit(X[:300], THREE[:300], eval_set=[(X[300:], THREE[300:])], verbose=False)
    wrapper.save_model(tmp_path / "m.json")
    assert_predicts(lp.load(tmp_path / "m.json"), X, wrapper.predict_proba(X))
    assert_predicts(imported(wrapper.get_booster()), X, wrapper.get_booster().inplace_predict(X))


def test_older_xgboost_files_have_booleans_and_nan():
    booster = xgboost(CODES, EFFECT, types=["q", "c", "c"])
    document = json.loads(booster.save_raw("json"))
    learner = document["learner"]
    learner["learner_model_param"]["base_score"] = learner["learner_model_param"]["base_score"].strip("[]")
    learner["attributes"]["scikit_learn"] = '{"missing": NaN}'
    for tree in learner["gradient_booster"]["model"]["trees"]:
        tree["default_left"] = [bool(flag) for flag in tree["default_left"]]
        for node in tree["categories_nodes"]:
            tree["split_conditions"][node] = float("nan")
    assert_predicts(lp.load(json.dumps(document, indent=1).encode()), CODES, booster.inplace_predict(CODES))


@pytest.mark.parametrize(
    ("train", "params", "named"),
    [
        (xgboost, {"booster": "gblinear", "verbosity": 0}, "gblinear"),
        (xgboost, {"objective": "binary:hinge"}, "binary:hinge"),
        (lightgbm, {"linear_tree": True}, "linear_tree"),
        (lightgbm, {"reg_sqrt": True}, "reg_sqrt"),
        (lightgbm, {"objective": "multiclassova", "num_class": 2}, "multiclassova"),
        (lightgbm, {"objective": "cross_entropy_lambda"}, "cross_entropy_lambda"),
    ],
)
def test_what_cannot_be_reproduced_is_refused_by_name(train, params, named):
    with pytest.raises(lp.ModelFileError, match=named):
        imported(train(X, BINARY, **params))


def test_the_second_version_of_the_model_file_still_opens():
    samples = Path(__file__).parents[1] / "crates/formats/tests/samples"
    stored, fresh = lp.load(samples / "version-2.lpm"), lp.load(samples / "xgboost.json")
    rows = np.random.default_rng(0).integers(0, 3, (50, fresh.n_features_in_))
    np.testing.assert_array_equal(stored.contributions(rows), fresh.contributions(rows))
    assert stored.contributions(rows).std(axis=0).any()
