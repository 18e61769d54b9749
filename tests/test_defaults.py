"""The defaults on tables where a careless one gives a bad model with no warning."""

import numpy as np
import pandas as pd
import pytest

import lodgepole as lp


def rmse(predicted, actual):
    return np.sqrt(np.mean((predicted - actual) ** 2))


def smooth(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    return X, (X.a + X.b * X.c + 0.1 * rng.normal(size=rows)).to_numpy()


def test_a_dominant_column_does_not_drown_the_others():
    X, y = smooth(1000)
    X["step"] = np.arange(1000) < 500
    y = y + 1e4 * X.step.to_numpy()
    assert rmse(lp.Regressor(max_rounds=600).fit(X[::2], y[::2]).predict(X[1::2]), y[1::2]) < 0.7


@pytest.mark.parametrize(("levels", "noise"), [(32, 0.1), (33, 0.1), (100, 0.1), (1000, 1.0)])
def test_a_strong_category_is_as_good_on_new_rows_as_on_held_out_ones(levels, noise):
    rng = np.random.default_rng(0)
    level = rng.integers(levels, size=8000)
    X, y = pd.DataFrame({"g": level.astype(str)}), rng.normal(size=levels)[level] + noise * rng.normal(size=8000)
    model = lp.Regressor().fit(X[::2], y[::2])
    error = rmse(model.predict(X[1::2]), y[1::2])
    assert error < 1.2 * noise
    assert error < 1.05 * model.best_score_["validation"]["rmse"]


def test_several_categories_that_add_up_are_learned_to_the_noise():
    rng = np.random.default_rng(0)
    levels = rng.integers(60, size=(6000, 4))
    y = rng.normal(size=(60, 4))[levels, range(4)].sum(axis=1) + 0.1 * rng.normal(size=6000)
    X = pd.DataFrame(levels.astype(str), columns=list("abcd"))
    assert rmse(lp.Regressor().fit(X[::2], y[::2]).predict(X[1::2]), y[1::2]) < 0.14


def test_the_chosen_values_give_the_same_model_again():
    X, y = smooth(400)
    model = lp.Regressor(objective="huber", max_rounds=20).fit(X, y)
    assert model.params_["huber_delta"] == pytest.approx(np.median(abs(y - np.median(y))), rel=0.02)
    assert lp.Regressor(**model.params_).fit(X, y).to_bytes() == model.to_bytes()


def test_rows_of_no_weight_do_not_count_towards_the_tables_size():
    X, y = smooth(1000)
    weighted = lp.Regressor(n_estimators=5).fit(X, y, sample_weight=np.arange(1000) < 30)
    assert weighted.params_ == lp.Regressor(n_estimators=5).fit(X[:30], y[:30]).params_


def test_one_heavy_row_does_not_flatten_the_rest():
    X, y = smooth(1000)
    weights = np.where(np.arange(1000) == 5, 1e6, 1)
    assert rmse(lp.Regressor(n_estimators=100).fit(X, y, sample_weight=weights).predict(X), y) < 0.35


def test_separable_classes_stop_long_before_the_cap():
    X, _ = smooth(500)
    assert max(lp.Classifier().fit(X, X.a > 0).n_rounds_) < 2500


def test_class_weights_do_not_flatter_the_reported_scores():
    X, y = smooth(600)
    model = lp.Classifier(class_weight="balanced", max_rounds=10).fit(X, y > 1.5)
    accuracy = np.mean(model.oof_predictions_.argmax(axis=1) == (y > 1.5))
    assert model.best_score_["validation"]["accuracy"] == pytest.approx(accuracy)


def test_a_continued_model_keeps_its_constraints_and_claims_no_held_out_scores():
    X, y = smooth(300)
    start = lp.Regressor(n_estimators=5, monotone_constraints={"b": 1}).fit(X, y)
    model = lp.Regressor(max_rounds=20).fit(X, y, init_model=start)
    assert (np.diff([model.predict(X.assign(b=b)) for b in np.linspace(-2, 2, 9)], axis=0) >= 0).all()
    assert model.oof_predictions_ is None
    with pytest.raises(ValueError, match="monotone_constraints differs"):
        lp.Regressor(monotone_constraints={"a": 1}).fit(X, y, init_model=start)


def test_what_would_mislead_is_refused():
    X, y = smooth(100)
    with pytest.raises(ValueError, match="largest label"):
        lp.Regressor().fit(X, y * 1e-38)
    with pytest.raises(ValueError, match="evaluation set 0, there are no offsets"):
        lp.Regressor().fit(X, y, base_margin=y / 2, eval_set=(X, y))
    with pytest.raises(ValueError, match="no group can be held out"):
        lp.Regressor().fit(X, y, groups=np.zeros(100))
    with pytest.raises(ValueError, match="only 1 class"):
        lp.train(X.assign(y=y), target="y", threshold=1e9)
    local = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=100, freq="h")})
    model = lp.Regressor(n_estimators=2).fit(local.assign(when=local.when.dt.tz_localize("Asia/Tokyo")), y)
    with pytest.raises(ValueError, match="times with no zone"):
        model.predict(local)
