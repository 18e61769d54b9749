import pickle

import numpy as np
import pytest
from sklearn import exceptions
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

import lodgepole as lp
from tables import features, loans, numbers

# Bins, folds and the least rows in a leaf count rows, so a weight of 2 is not a row given twice.
WAIVED = ("check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data")
# This one runs only where SciPy's array API support is switched on, which is of no use to these estimators.
NOT_APPLICABLE = ("check_array_api_input",)

CHECKS = [
    pytest.param(estimator, check, id=f"{type(estimator).__name__}-{check.func.__name__}")
    for each in (lp.Classifier(max_rounds=100), lp.Regressor(max_rounds=100))
    for estimator, check in estimator_checks_generator(each)
    if check.func.__name__ not in WAIVED + NOT_APPLICABLE
]


@pytest.mark.parametrize(("estimator", "check"), CHECKS)
def test_check_estimator(estimator, check):
    check(estimator)


def test_the_estimators_are_scikit_learns_kind():
    assert is_classifier(lp.Classifier())
    assert is_regressor(lp.Regressor())
    assert lp.NotFittedError is exceptions.NotFittedError
    assert repr(clone(lp.Ranker(max_leaves=7))) == "Ranker(max_leaves=7)"


def test_a_pipeline_passes_weights():
    X, y = numbers()
    weights = np.where(X[:, 0] > 0, 3.0, 1.0)
    pipeline = make_pipeline(StandardScaler(), lp.Regressor(n_estimators=20))
    pipeline.fit(X, y, regressor__sample_weight=weights)
    scaled = StandardScaler().fit_transform(X)
    alone = lp.Regressor(n_estimators=20).fit(scaled, y, weights)
    np.testing.assert_array_equal(pipeline.predict(X), alone.predict(scaled))


def test_a_grid_search_finds_the_better_setting():
    frame = loans()
    search = GridSearchCV(lp.Classifier(), {"n_estimators": [1, 40]}, scoring="neg_log_loss", cv=3, error_score="raise")
    search.fit(features(frame), frame["default"])
    assert search.best_params_ == {"n_estimators": 40}
    assert search.best_estimator_.score(features(frame), frame["default"]) > 0.85


def test_a_class_that_a_training_fold_lacks_counts_as_wrong():
    X, y = numbers()
    labels = np.where(y > 0, "high", "low")
    model = lp.Classifier(n_estimators=10).fit(X, labels)
    labels[:60] = "odd"
    assert model.score(X, labels) == pytest.approx(np.mean(model.predict(X) == labels))
    for unusable in (np.where(y > 2, None, labels), y > 0):
        with pytest.raises(lp.DataError):
            model.score(X, unusable)


def test_many_fits_at_once_equal_fits_in_turn():
    X, y = numbers(3000)
    model = lp.Regressor(n_estimators=30, n_jobs=4)
    np.testing.assert_array_equal(cross_val_score(model, X, y, n_jobs=2), cross_val_score(model, X, y))


def test_pickle_keeps_everything():
    frame = loans()
    model = lp.Classifier(max_rounds=20).fit(features(frame), frame["default"])
    again = pickle.loads(pickle.dumps(model))
    assert (again.to_bytes(), again.get_params()) == (model.to_bytes(), model.get_params())
    np.testing.assert_array_equal(again.oof_predictions_, model.oof_predictions_)
    np.testing.assert_array_equal(again.predict(frame), model.predict(frame))
