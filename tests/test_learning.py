"""What a user can count on from the learner."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, r2_score, roc_auc_score

import lodgepole as lp
from tables import numbers, queries

OBJECTIVES = [
    "squared_error",
    "absolute_error",
    "huber",
    "quantile",
    "poisson",
    "gamma",
    "tweedie",
    "log_loss",
    "lambdarank",
]


@pytest.mark.parametrize(("weight", "scale"), [(1e-6, 1), (1, 1e-6), (1, 1e6)])
def test_the_scale_of_weights_and_labels_does_not_matter(weight, scale):
    (X, y), (fresh, truth) = numbers(), numbers(2000, seed=1)
    plain = r2_score(truth, lp.Regressor().fit(X, y).predict(fresh))
    scaled = lp.Regressor().fit(X, y * scale, np.full(len(y), weight))
    assert plain > 0.85
    assert r2_score(truth * scale, scaled.predict(fresh)) == pytest.approx(plain, abs=0.01)


def test_tiny_weights_with_classes():
    (X, y), (fresh, truth) = numbers(), numbers(2000, seed=1)
    plain, tiny = (lp.Classifier().fit(X, y > 0, np.full(len(y), weight)) for weight in (1, 1e-6))
    assert log_loss(truth > 0, tiny.predict_proba(fresh)) < 1.03 * log_loss(truth > 0, plain.predict_proba(fresh))


def test_rare_positives_are_stable_across_seeds():
    def rare(rows, seed):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(rows, 5))
        risk = X[:, 0] + X[:, 1] + rng.normal(size=rows)
        return X, risk > np.quantile(risk, 0.998)

    (X, y), (fresh, truth) = rare(20_000, 0), rare(50_000, 1)
    models = [lp.Classifier(random_state=seed).fit(X, y) for seed in range(3)]
    scores = [roc_auc_score(truth, model.decision_function(fresh)) for model in models]
    assert min(scores) > 0.95
    assert np.ptp(scores) < 0.02


@pytest.mark.parametrize(
    "setting",
    [
        {"subsample": 0.3},
        {"colsample_bytree": 0.5},
        {"colsample_bynode": 0.5},
        {"learning_rate": 0.33},
        {"max_leaves": 3},
        {"max_depth": 2},
        {"max_bin": 5},
        {"min_child_samples": 100},
        {"min_child_weight": 100},
        {"min_split_gain": 20},
        {"reg_lambda": 50},
        {"reg_alpha": 20},
        {"max_delta_step": 0.1},
        {"random_strength": 30},
        {"grow_policy": "symmetric"},
    ],
    ids=str,
)
@pytest.mark.parametrize("rounds", [{"n_estimators": 10}, {"max_rounds": 10}], ids=str)
def test_each_setting_takes_effect_and_can_be_read_back(rounds, setting):
    X, y = numbers()
    plain, model = lp.Regressor(**rounds).fit(X, y), lp.Regressor(**rounds, **setting).fit(X, y)
    assert setting.items() <= model.params_.items()
    assert setting.items() <= plain.params_.items() or not np.array_equal(model.predict(X), plain.predict(X))


@pytest.mark.parametrize("setting", [{"quantiles": [0.1]}, {"huber_delta": 1}, {"class_weight": "balanced"}], ids=str)
def test_a_setting_that_can_have_no_effect_is_refused(setting):
    with pytest.raises(lp.ParameterError, match=next(iter(setting))):
        lp.Regressor(**setting).fit(*numbers())


def test_quantiles_never_cross_and_are_about_right():
    (X, y), (fresh, truth) = numbers(2000), numbers(4000, seed=1)
    quantiles = [0.1, 0.49, 0.5, 0.9]
    predicted = lp.Regressor(objective="quantile", quantiles=quantiles, n_estimators=60).fit(X, y).predict(fresh)
    assert (np.diff(predicted) >= 0).all()
    assert_allclose((truth[:, None] < predicted).mean(axis=0), quantiles, atol=0.07)


def margin_function(objective, **params):
    X, grades, qid = queries(100)
    frame = dict(zip("abcd", X.T, strict=True))
    y = grades > 0 if objective == "log_loss" else grades + (objective == "gamma")
    table, roles = frame | {"y": y}, {}
    if objective == "lambdarank":
        table, roles = table | {"q": qid}, {"query": "q"}
    model = lp.train(table, "y", objective=objective, max_leaves=40, min_child_samples=3, **roles, **params)
    return getattr(model, "decision_function", None) or getattr(model, "predict_margin", model.predict)


SHAPES = [{"n_estimators": 20}, {"n_estimators": 20, "grow_policy": "symmetric"}, {"max_rounds": 15}]


@pytest.mark.parametrize("params", SHAPES, ids=str)
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_monotone_constraints_hold_across_the_whole_model(objective, params):
    margins = margin_function(objective, monotone_constraints={"a": 1, "b": -1}, **params)
    rows, steps = numbers(60, seed=1)[0], np.linspace(-3, 3, 50)
    rises = []
    for column, sign in [(0, 1), (1, -1)]:
        grid = rows.repeat(len(steps), axis=0)
        grid[:, column] = np.tile(steps, len(rows))
        rises.append(sign * np.diff(margins(grid).reshape(len(rows), -1)))
    assert np.min(rises) >= 0
    assert np.max(rises) > 0


@pytest.mark.parametrize("params", SHAPES, ids=str)
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_interaction_constraints_make_the_model_a_sum(objective, params):
    margins = margin_function(objective, interaction_constraints=[["a", "b"], ["c", "d"]], **params)
    one, other = numbers(200, seed=1)[0], numbers(200, seed=2)[0]
    crossed = margins(np.c_[one[:, :2], other[:, 2:]]) + margins(np.c_[other[:, :2], one[:, 2:]])
    assert_allclose(margins(one) + margins(other), crossed, atol=1e-9)
    assert np.ptp(margins(one)) > 0


def test_early_stopping_keeps_the_best_round_everywhere(tmp_path):
    (X, y), held = numbers(300), numbers(300, seed=1)
    settings = {"learning_rate": 0.6, "min_child_samples": 2}
    model = lp.Regressor(n_estimators=500, early_stopping_rounds=10, **settings).fit(X, y, eval_set=held)
    curve = model.evals_result_["eval_0"]["rmse"]
    assert model.best_iteration_ == np.argmin(curve) + 1 == len(curve) - 10
    best = lp.Regressor(n_estimators=model.best_iteration_, **settings).fit(X, y)
    model.save(tmp_path / "m.lpm")
    for each in (model, lp.load(tmp_path / "m.lpm")):
        assert_array_equal(each.predict(X), best.predict(X))
    assert model.evaluate(*held).metrics["rmse"] == pytest.approx(min(curve), rel=1e-5)


@pytest.mark.parametrize("limit", [1e-9, "20ms"])
def test_a_deadline_does_not_shrink_predictions(limit):
    X, y = numbers(5000)
    model = lp.Regressor(time_limit=limit, learning_rate=1e-4).fit(X, y + 1000)
    assert max(model.n_rounds_) < 5000
    assert model.predict(X).mean() == pytest.approx(1000 + y.mean(), abs=0.1)


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_cover_fresh_data(coverage):
    (X, y), (fresh, truth) = numbers(3000), numbers(10_000, seed=1)
    lower, upper = lp.Regressor(max_rounds=80).fit(X, y).predict_interval(fresh, coverage).T
    assert np.mean((lower <= truth) & (truth <= upper)) == pytest.approx(coverage, abs=0.04)


def test_an_offset_carries_exposure():
    X, _ = numbers(4000)
    rng = np.random.default_rng(1)
    rate, exposure = np.where(X[:, 0] > 0, 3.0, 1.0), rng.uniform(0.1, 10, len(X))
    model = lp.Regressor(objective="poisson", n_estimators=60, max_leaves=2)
    model.fit(X, rng.poisson(rate * exposure), base_margin=np.log(exposure))
    assert np.median(np.abs(model.predict(X) / rate - 1)) < 0.05
    assert_allclose(model.predict(X, base_margin=np.log(exposure)), model.predict(X) * exposure)


@pytest.mark.parametrize("labels", [(False, True), (0.0, 1.0), ("no", "yes")])
def test_class_weights_are_row_weights(labels):
    X, y = numbers()
    named = np.array(labels)[(y > 1).astype(int)]
    by_class = lp.Classifier(n_estimators=10, class_weight={labels[1]: 5}).fit(X, named)
    by_row = lp.Classifier(n_estimators=10).fit(X, named, np.where(y > 1, 5, 1))
    assert_allclose(by_class.predict_proba(X), by_row.predict_proba(X))


def test_several_targets():
    X, y = numbers()
    Y = np.c_[y, 100 * X[:, 3]]
    model = lp.Regressor(max_rounds=100).fit(X, Y)
    assert (r2_score(Y, model.predict(X), multioutput="raw_values") > 0.8).all()
    assert model.predict_interval(X).shape == (600, 2, 2)
    labels = lp.Classifier(n_estimators=30).fit(X, Y > 0)
    assert labels.predict(X).dtype == bool
    assert (np.mean(labels.predict(X) == (Y > 0), axis=0) > 0.9).all()
    assert_array_equal(labels.predict_proba(X) > 0.5, labels.predict(X))


def test_a_ranker_orders_fresh_queries():
    (X, y, qid), (fresh, truth, fresh_qid) = queries(), queries(seed=1)
    assert lp.Ranker(max_rounds=60).fit(X, y, qid=qid).score(fresh, truth, qid=fresh_qid) > 0.93
