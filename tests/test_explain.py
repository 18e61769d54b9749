"""SHAP values, importance and dependence, against other libraries and against their definitions."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost as xgb
from sklearn import inspection

import lodgepole as lp
from tables import features, loans, numbers, queries, quick_script

LOANS = loans()
X, Y = numbers()
MIXED = features(LOANS).drop(columns="opened").astype({"region": "category"}).rename(columns={"owner": "own home"})
GRADES = np.digitize(LOANS.amount, [0, 1.5])


def lightgbm(table, labels, **params):
    booster = lgb.train(
        {"num_threads": 1, "verbose": -1, "min_data_in_leaf": 2, **params}, lgb.Dataset(table, labels), 8
    )
    return booster, lp.load(booster.model_to_string().encode())


@pytest.mark.parametrize(
    ("labels", "params"),
    [
        (LOANS.amount, {"num_leaves": 200}),
        (LOANS.amount, {"zero_as_missing": True}),
        (GRADES > 0, {"objective": "binary"}),
        (GRADES, {"objective": "multiclass", "num_class": 3}),
        (GRADES, {"objective": "poisson"}),
    ],
)
def test_contributions_are_lightgbm_s(labels, params):
    booster, model = lightgbm(MIXED, labels, **params)
    expected = booster.predict(MIXED, pred_contrib=True)
    np.testing.assert_allclose(model.contributions(MIXED).reshape(expected.shape), expected, atol=1e-12)
    np.testing.assert_array_equal(model.importance("splits").values, booster.feature_importance("split"))


@pytest.mark.parametrize(
    ("table", "labels", "params"),
    [
        (MIXED, LOANS.amount, {"max_depth": 9}),
        (MIXED, GRADES > 0, {"objective": "binary:logistic"}),
        (MIXED, GRADES, {"objective": "multi:softprob", "num_class": 3}),
        (scipy.sparse.csr_matrix(X * (X > 0)), Y, {}),
    ],
)
def test_contributions_are_xgboost_s(table, labels, params):
    matrix = xgb.DMatrix(table, labels, enable_categorical=True)
    booster = xgb.train({"nthread": 1, **params}, matrix, 8)
    found = lp.load(bytes(booster.save_raw())).contributions(table)
    np.testing.assert_allclose(found, booster.predict(matrix, pred_contribs=True), atol=1e-5)


@pytest.mark.parametrize(
    ("model", "y", "margins"),
    [
        (lp.Classifier(n_folds=2, max_rounds=30), LOANS.default, ()),
        (lp.Classifier(n_estimators=9), GRADES, (3,)),
        (lp.Regressor(n_estimators=9, grow_policy="symmetric"), np.c_[LOANS.amount, GRADES], (2,)),
        (lp.Regressor(n_estimators=9, objective="tweedie"), GRADES, ()),
        (lp.Regressor(n_estimators=9, objective="quantile", quantiles=[0.1, 0.9]), LOANS.amount, (2,)),
    ],
)
def test_contributions_add_up_to_the_margin(model, y, margins):
    table, offsets = features(LOANS).assign(shop=[f"shop {row % 70}" for row in range(600)]), Y / 10
    model.fit(table, y, base_margin=offsets)
    values = model.contributions(table[table.columns[::-1]], base_margin=offsets)
    assert values.shape == (600, *margins, 7)
    margin = getattr(model, "decision_function", None) or model.predict_margin
    np.testing.assert_allclose(values.sum(axis=-1), margin(table, base_margin=offsets), atol=1e-12)
    np.testing.assert_array_equal(model.contributions(table[:1], base_margin=offsets[:1]), values[:1])
    assert model.contributions(table[:0]).shape == (0, *margins, 7)
    assert not model.contributions(table, rounds=0)[..., :-1].any()


def test_signed_importance_follows_the_slopes():
    found = lp.Regressor(n_estimators=20).fit(X, 2 * X[:, 0] - X[:, 1]).importance()
    assert list(found.ranked())[:2] == ["x0", "x1"]
    assert found.raises[:2] == pytest.approx([0.8, 0], abs=0.05)
    assert found.lowers[:2] == pytest.approx([0, 0.2], abs=0.05)


@pytest.mark.parametrize(("metric", "scoring"), [(None, "neg_root_mean_squared_error"), ("r2", "r2")])
def test_permutation_importance_is_scikit_learn_s(metric, scoring):
    model = lp.Regressor(n_estimators=20).fit(X, Y)
    found = model.permutation_importance(X, Y, metric=metric, n_repeats=20)
    expected = inspection.permutation_importance(model, X, Y, scoring=scoring, n_repeats=20, random_state=0)
    assert found.repeats.shape == (20, 4)
    np.testing.assert_allclose(found.values, expected.importances_mean, rtol=0.08, atol=0.003)


def test_a_ranker_is_explained():
    table, grades, qid = queries()
    model = lp.Ranker(n_estimators=10).fit(table, grades, qid=qid)
    np.testing.assert_allclose(model.contributions(table).sum(axis=1), model.predict(table), atol=1e-12)
    found = model.permutation_importance(table, grades, qid=qid)
    assert (found.measure, found.values.argmax()) == ("harm to ndcg@10 when shuffled", 0)


@pytest.mark.parametrize("column", ["income", "region", "opened"])
def test_dependence_is_the_mean_prediction_with_one_column_replaced(column):
    table = features(LOANS)
    model = lp.Classifier(n_estimators=10).fit(table, GRADES)
    found = model.partial_dependence(column, table, points=4)
    expected = [model.predict_proba(table.assign(**{column: value})).mean(axis=0) for value in found.values]
    assert found.means.shape == (4, 3)
    np.testing.assert_allclose(found.means, expected, atol=1e-12)


def test_dependence_needs_no_rows_where_effects_add():
    model = lp.Classifier(n_estimators=30, max_leaves=2).fit(X, Y > 0)
    found = model.partial_dependence(0, margins=True)
    expected = [model.decision_function(np.c_[np.full(600, value), X[:, 1:]]).mean() for value in found.values]
    np.testing.assert_allclose(found.means, expected, atol=1e-12)
    np.testing.assert_allclose(model.partial_dependence(0).means[:, 1], 1 / (1 + np.exp(-found.means)))


def test_an_imported_model_s_columns_are_found_by_its_own_rules():
    codes = MIXED.assign(region=MIXED.region.cat.codes)
    dataset = lgb.Dataset(codes, LOANS.amount, categorical_feature=["region"])
    booster = lgb.train({"num_threads": 1, "verbose": -1}, dataset, 20)
    model, backwards = lp.load(booster.model_to_string().encode()), codes[codes.columns[::-1]]
    expected = [booster.predict(codes.assign(**{"own home": value})).mean() for value in (False, True)]
    np.testing.assert_allclose(model.partial_dependence("own_home", backwards).means, expected)
    assert list(model.permutation_importance(backwards, LOANS.amount).ranked())[-1] == "children"


def test_xgboost_s_absent_entries_stay_missing_when_columns_are_disturbed():
    sparse, gappy = scipy.sparse.csr_matrix(X * (X > 0)), np.where(X > 0, X, np.nan)
    model = lp.load(bytes(xgb.train({"nthread": 1}, xgb.DMatrix(sparse, -Y), 8).save_raw()))
    means = [model.partial_dependence(0, table, rows=200).means for table in (sparse, gappy)]
    np.testing.assert_array_equal(*means)
    np.testing.assert_array_equal(*[model.permutation_importance(table, -Y).values for table in (sparse, gappy)])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda model: model.partial_dependence("x9", X), lp.ParameterError, 'no column named "x9"'),
        (lambda model: model.partial_dependence(4), lp.ParameterError, "no column 4"),
        (lambda model: model.partial_dependence(0, X, points=1), lp.ParameterError, "points must be at least 2"),
        (lambda model: model.partial_dependence(0, X[:0]), lp.DataError, "no rows"),
        (lambda model: model.contributions(X, rounds=-1), lp.ParameterError, "rounds is -1"),
        (lambda model: model.contributions(X[:, :2]), lp.DataError, "expecting 4 features"),
        (lambda model: model.importance("weight"), lp.ParameterError, "'gain' or 'splits'"),
        (lambda model: model.permutation_importance(X), lp.DataError, "give the labels as y"),
        (lambda model: model.permutation_importance(X, Y, n_repeats=0), lp.ParameterError, "repeats must be"),
        (lambda model: model.permutation_importance(X, Y, metric="auc"), lp.ParameterError, "for classification"),
        (lambda model: model.report("unwritten.html", y=Y), lp.DataError, "give those as X"),
        (lambda model: model.report("no/such/folder.html"), FileNotFoundError, "no/such/folder.html"),
        (lambda model: lp.Regressor().contributions(pd.DataFrame(X)), lp.NotFittedError, "not fitted"),
    ],
)
def test_mistakes_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call(lp.Regressor(n_estimators=2).fit(X, Y))


def test_ctrl_c_stops_contributions():
    code = """
        import os, signal, threading, numpy as np, lodgepole as lp
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).normal(size=(2_000_000, 2))
        model = lp.Regressor(n_estimators=2000, min_child_samples=1).fit(X[:100], X[:100, 0])
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            while True:
                model.contributions(X)
        except KeyboardInterrupt:
            print("interrupted", model.contributions(X[:3]).shape)
    """
    assert quick_script(code) == "interrupted (3, 3)"
