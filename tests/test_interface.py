"""`train`, `cv`, `load`, the parameters, and the caller's own functions."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, mean_absolute_error, root_mean_squared_error

import lodgepole as lp
from tables import features, loans, numbers, queries

ROOT = Path(__file__).parent.parent


def test_generated_files_match_the_parameters_in_rust():
    for path, text in runpy.run_path(ROOT / "scripts/generate_parameters.py")["generated"]().items():
        assert path.read_text() == text, "run scripts/generate_parameters.py"


@pytest.mark.parametrize(
    ("params", "advice"),
    [({"objective": "binary"}, "use log_loss"), ({"max_depth": -1}, "unset"), ({"verbose": -1}, "leave it out")],
)
def test_another_librarys_setting_is_answered_with_advice(params, advice):
    with pytest.raises(lp.ParameterError, match=advice):
        lp.Classifier(**params).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize(("theirs", "ours"), [("num_leaves", "max_leaves"), ("max_dept", "max_depth")])
def test_a_wrong_name_is_answered_with_ours(theirs, ours):
    calls = [
        lp.Classifier,
        lp.Ranker().set_params,
        lambda **p: lp.cv(*numbers(), **p),
        lambda **p: lp.train("x", "y", **p),
    ]
    for call in calls:
        with pytest.raises(lp.ParameterError, match=f"use {ours}"):
            call(**{theirs: 3})


@pytest.mark.parametrize("value", [0, 2.5, True, "many", [3], object(), 2**80])
def test_a_wrong_value_names_its_parameter(value):
    with pytest.raises(lp.ParameterError, match="max_leaves must be an integer from 2"):
        lp.Regressor(max_leaves=value).fit(*numbers())


def test_numpy_values_are_parameters_too():
    given = {"n_estimators": np.int32(3), "subsample": np.float32(0.5), "monotone_constraints": np.array([1, 0, 0, 0])}
    plain = {name: value.tolist() for name, value in given.items()}
    assert lp.Regressor(**given).fit(*numbers()).to_bytes() == lp.Regressor(**plain).fit(*numbers()).to_bytes()


@pytest.mark.parametrize(
    ("estimator", "roles"),
    [
        (lp.Regressor, {"target": "amount", "exclude": "default"}),
        (lp.Classifier, {"target": "default", "exclude": "am*"}),
        (lp.Ranker, {"target": "children", "exclude": ["amount", "default"], "query": "query"}),
    ],
)
def test_train_and_load_give_the_estimator_that_fits(estimator, roles, tmp_path):
    frame = loans().assign(query=np.arange(600) // 10)
    model = lp.train(frame, max_rounds=10, **roles)
    model.save(tmp_path / "m.lpm")
    for each in (model, lp.load(tmp_path / "m.lpm"), lp.load(model.to_bytes())):
        assert type(each) is estimator
        assert not {"amount", "default"} & set(each.feature_names_in_)
        assert_array_equal(each.predict(frame), model.predict(frame))


@pytest.mark.parametrize("params", [{"max_rounds": 10}, {"n_estimators": 5, "objective": "huber"}], ids=str)
def test_a_loaded_estimator_can_be_fitted_again(params):
    X, y = numbers()
    model = lp.Regressor(**params).fit(X, y)
    again = lp.load(model.to_bytes()).fit(X, y)
    assert again.params_ == model.params_
    assert again.score(X, y) == pytest.approx(model.score(X, y), abs=0.03)


def test_roles_by_name_equal_roles_as_arguments(tmp_path):
    frame = loans().assign(w=np.arange(600) % 3 + 1, o=np.linspace(0, 1, 600), f=np.arange(600) % 4)
    frame.to_csv(tmp_path / "held.csv", index=False)
    roles = {"weight": "w", "offset": "o", "fold": "f", "exclude": "default", "eval_set": tmp_path / "held.csv"}
    named = lp.train(frame, "amount", max_rounds=10, **roles)
    X, y = features(loans()), frame["amount"]
    held = lp.EvalSet(X, y, frame["w"], base_margin=frame["o"])
    apart = lp.Regressor(max_rounds=10).fit(X, y, frame["w"], base_margin=frame["o"], fold=frame["f"], eval_set=held)
    assert_array_equal(named.predict(frame), apart.predict(X, base_margin=frame["o"]))
    assert named.evals_result_ == apart.evals_result_
    assert named.evaluate(frame) == apart.evaluate(X, y, base_margin=frame["o"])
    with pytest.raises(lp.DataError, match='"o"'):
        named.predict(X)


def test_a_target_can_be_made_binary():
    frame = loans()
    above = lp.train(frame, "amount", exclude="default", threshold=1, n_estimators=20)
    positive = lp.train(frame, "default", exclude="amount", positive_class="no", n_estimators=20)
    assert positive.classes_.tolist() == ["yes", "no"]
    assert_allclose(above.predict_proba(frame), positive.predict_proba(frame)[:, ::-1], atol=0.05)
    assert above.score(frame, frame["amount"]) == pytest.approx(np.mean(above.predict(frame) == (frame["amount"] > 1)))


def test_mistakes_in_train_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.csv"):
        lp.train(tmp_path / "absent.csv", "y")
    with pytest.raises(lp.DataError, match=r'"amout".*"amount"'):
        lp.train(loans(), "amout")
    with pytest.raises(lp.DataError, match="'id_\\*' matches no column"):
        lp.train(loans(), "amount", exclude="id_*")
    with pytest.raises(lp.ParameterError, match="task must be"):
        lp.train(loans(), "amount", task="guessing")


def test_what_a_fitted_estimator_says():
    X, y = numbers()
    model = lp.Classifier(n_folds=3, max_rounds=30, grow_policy="best_first").fit(X, y > 0)
    assert len(model.n_rounds_) == 4  # one for each fold, and one for every row
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert (model.feature_importances_.argmax(), model.feature_importances_.argmin()) == (0, 3)
    held_out = log_loss(y > 0, model.oof_predictions_)
    assert log_loss(y > 0, model.predict_proba(X)) < held_out < 0.6
    assert model.best_score_["validation"]["log_loss"] == pytest.approx(held_out, rel=1e-4)
    assert_allclose(1 / (1 + np.exp(-model.decision_function(X))), model.predict_proba(X)[:, 1])
    with pytest.raises(lp.NotFittedError):
        lp.Classifier().predict(X)


def test_cv_trains_on_the_other_folds_alone():
    X, y = numbers()
    fold = np.arange(600) % 3
    found = lp.cv(X, y, fold=fold, n_estimators=10)
    assert_array_equal(found.fold_of_row, fold)
    for at in range(3):
        expected = lp.Regressor(n_estimators=10).fit(X[fold != at], y[fold != at]).predict(X[fold == at])
        assert_array_equal(found.predictions[fold == at], expected)
        assert found.scores["rmse"][at] == pytest.approx(root_mean_squared_error(y[fold == at], expected))
    assert found.mean["rmse"] == pytest.approx(found.scores["rmse"].mean())


def test_cv_keeps_groups_and_queries_whole_and_looks_forward():
    X, y, qid = queries()
    for role in ({"groups": qid}, {"qid": qid}):
        assert (np.ptp(lp.cv(X, y, n_estimators=2, **role).fold_of_row.reshape(-1, 10), axis=1) == 0).all()
    forward = lp.cv(X, y > 0, time=np.arange(600), n_estimators=2)
    assert forward.classes.tolist() == [False, True]
    assert forward.fold_of_row[0] == -1
    assert (np.diff(forward.fold_of_row) >= 0).all()
    assert_array_equal(np.isnan(forward.predictions[:, 0]), forward.fold_of_row == -1)


def test_continuing_is_as_good_as_one_longer_run(tmp_path):
    X, y = numbers()
    first = lp.Regressor(n_estimators=5).fit(X, y)
    first.save(tmp_path / "m.lpm")
    for start in (first, tmp_path / "m.lpm"):
        model = lp.Regressor(n_estimators=7).fit(X, y, init_model=start)
        assert model.n_rounds_ == [12]
        np.testing.assert_allclose(model.predict(X), lp.Regressor(n_estimators=12).fit(X, y).predict(X), atol=1e-9)


def test_a_callback_hears_each_round_and_can_stop():
    X, y = numbers()
    heard = []
    model = lp.Regressor(n_estimators=50)
    model.fit(X, y, eval_set=[(X, y)], callbacks=[lambda each: each.number == 4, heard.append])
    assert [(each.number, each.expected) for each in heard] == [(number, 50) for number in (1, 2, 3, 4)]
    assert [each.scores["eval_0"]["rmse"] for each in heard] == model.evals_result_["eval_0"]["rmse"]
    assert model.n_rounds_ == [4]


def test_a_callable_objective_learns_as_the_built_in_one_does():
    X, y = numbers()
    settings = {"n_estimators": 40, "learning_rate": 0.3, "max_leaves": 4}
    own = lp.Regressor(objective=lambda y, margin: (margin - y, np.ones_like(y)), **settings).fit(X, y)
    assert own.score(X, y) == pytest.approx(lp.Regressor(**settings).fit(X, y).score(X, y), abs=0.01)
    assert_array_equal(lp.load(own.to_bytes()).predict(X), own.predict(X))
    with pytest.raises(lp.ParameterError, match="shape"):
        lp.Regressor(objective=lambda y, margin: (y[1:], y[1:])).fit(X, y)


@pytest.mark.parametrize("weights", [None, np.arange(600) % 3])
def test_a_callable_metric_is_recorded(weights):
    X, y = numbers()
    model = lp.Regressor(n_estimators=5, eval_metric=[mean_absolute_error, "mae"]).fit(X, y, eval_set=(X, y, weights))
    assert_allclose(*(model.evals_result_["eval_0"][name] for name in ("mean_absolute_error", "mae")), rtol=1e-5)


def test_the_callers_exceptions_come_back_unchanged():
    error = KeyError("mine")

    def fail(*_):
        raise error

    for params, arguments in [({"objective": fail}, {}), ({"eval_metric": fail}, {}), ({}, {"callbacks": [fail]})]:
        with pytest.raises(KeyError) as caught:
            lp.Regressor(**params).fit(*numbers(), **arguments)
        assert caught.value is error
