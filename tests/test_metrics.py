"""Each metric against scikit-learn's."""

from functools import partial

import numpy as np
import pytest
from sklearn import metrics

import lodgepole as lp
from tables import numbers, queries

WEIGHTS = pytest.mark.parametrize(
    "weights", [None, np.random.default_rng(2).uniform(0.1, 3, 600)], ids=["even", "weighted"]
)


@WEIGHTS
@pytest.mark.parametrize(
    ("name", "reference", "params"),
    [
        ("rmse", metrics.root_mean_squared_error, {}),
        ("mae", metrics.mean_absolute_error, {}),
        ("r2", metrics.r2_score, {}),
        ("pinball", partial(metrics.mean_pinball_loss, alpha=0.8), {"objective": "quantile", "quantiles": 0.8}),
        ("poisson_deviance", metrics.mean_poisson_deviance, {"objective": "poisson"}),
        ("gamma_deviance", metrics.mean_gamma_deviance, {"objective": "gamma"}),
        (
            "tweedie_deviance",
            partial(metrics.mean_tweedie_deviance, power=1.3),
            {"objective": "tweedie", "tweedie_variance_power": 1.3},
        ),
    ],
)
def test_regression(name, reference, params, weights):
    (X, y), (fresh, truth) = numbers(), numbers(seed=1)
    y, truth = np.exp(y / 2), np.exp(truth / 2)
    model = lp.Regressor(n_estimators=10, eval_metric=name, **params).fit(X, y, eval_set=(fresh, truth, weights))
    expected = reference(truth, model.predict(fresh), sample_weight=weights)
    assert model.evaluate(fresh, truth, weights, metrics=name).metrics == {name: pytest.approx(expected)}
    assert model.evals_result_["eval_0"][name][-1] == pytest.approx(expected, rel=1e-4)


@WEIGHTS
@pytest.mark.parametrize("edges", [[0], [-1, 1]], ids=["binary", "multiclass"])
def test_classification(edges, weights):
    (X, y), (fresh, truth) = numbers(), numbers(seed=1)
    model, truth = lp.Classifier(n_estimators=10).fit(X, np.digitize(y, edges)), np.digitize(truth, edges)
    labels, probabilities = model.predict(fresh), model.predict_proba(fresh)
    scores = probabilities[:, 1] if len(edges) == 1 else probabilities
    expected = {
        "log_loss": metrics.log_loss(truth, probabilities, sample_weight=weights),
        "auc": metrics.roc_auc_score(truth, scores, sample_weight=weights, multi_class="ovr"),
        "average_precision": metrics.average_precision_score(truth, scores, sample_weight=weights),
        "accuracy": metrics.accuracy_score(truth, labels, sample_weight=weights),
    }
    evaluation = model.evaluate(fresh, truth, weights)
    assert evaluation.metrics == pytest.approx(expected)
    assert (evaluation.rows, evaluation.confusion) == (600, metrics.confusion_matrix(truth, labels).tolist())
    assert model.score(fresh, truth, weights) == pytest.approx(expected["accuracy"])


def test_ranking():
    (X, y, qid), (fresh, truth, _) = queries(), queries(seed=1)
    model = lp.Ranker(n_estimators=10).fit(X, y, qid=qid)
    grades, scores = truth.reshape(-1, 10), model.predict(fresh).reshape(-1, 10)
    grades, scores = grades[grades.any(axis=1)], scores[grades.any(axis=1)]
    expected = {
        "ndcg": metrics.ndcg_score(2**grades - 1, scores),
        "ndcg@3": metrics.ndcg_score(2**grades - 1, scores, k=3),
        "map": metrics.average_precision_score(grades > 0, scores, average="samples"),
    }
    assert model.evaluate(fresh, truth, qid=qid, metrics=list(expected)).metrics == pytest.approx(expected)


def test_several_targets_with_several_quantiles_have_a_finite_loss():
    X = np.random.default_rng(0).normal(size=(300, 2))
    model = lp.Regressor(objective="quantile", quantiles=[0.2, 0.8], n_estimators=20)
    model.fit(X, X * [1, 10], eval_set=[(X, X * [1, 10])])
    errors = np.repeat(X * [1, 10], 2, axis=1) - model.predict(X).reshape(300, 4)
    quantiles = np.tile([0.2, 0.8], 2)
    (found,) = model.evals_result_["eval_0"].values()
    assert found[-1] == pytest.approx(np.maximum(quantiles * errors, (quantiles - 1) * errors).mean(), rel=1e-4)
