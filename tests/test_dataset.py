"""`Dataset` and packed files, against the tables that they were made from."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.model_selection import GridSearchCV

import lodgepole as lp
from tables import features, loans, numbers

FEW = {"n_estimators": 5}


def test_every_source_gives_the_model_of_the_frame(tmp_path):
    frame = loans()
    frame.to_parquet(tmp_path / "all.parquet")
    frame[:250].to_parquet(tmp_path / "part0.parquet")
    frame[250:].to_parquet(tmp_path / "part1.parquet")
    lp.Dataset(frame, keep="amount").save(tmp_path / "saved.lpd")
    lp.Dataset(tmp_path / "all.parquet", keep="amount").save(tmp_path / "streamed.lpd")
    assert (tmp_path / "saved.lpd").read_bytes() == (tmp_path / "streamed.lpd").read_bytes()

    expected = lp.train(frame, "amount", exclude="def*", max_rounds=5).to_bytes()
    opened = lp.Dataset.open(tmp_path / "saved.lpd")
    for data in [opened, tmp_path / "saved.lpd", lp.Dataset(tmp_path / "part*.parquet", keep=["am*"])]:
        assert lp.train(data, "amount", exclude="def*", max_rounds=5).to_bytes() == expected
    fitted = lp.Regressor(max_rounds=5).fit(opened.drop(["amount", "default"]), opened["amount"])
    assert fitted.to_bytes() == expected
    for data in [opened, tmp_path / "saved.lpd"]:
        np.testing.assert_array_equal(fitted.predict(data), fitted.predict(frame))


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array, scipy.sparse.csc_array])
def test_arrays_and_sparse_matrices(form):
    X, y = numbers(3000, 6)
    X[np.abs(X) < [0, 0.5, 1, 2, 3, 9]] = 0
    data = lp.Dataset(form(X), max_bin=31)
    model = lp.Regressor(**FEW).fit(data, y)
    assert (data.shape, data.max_bin, data.column_names) == ((3000, 6), 31, [None] * 6)
    assert model.to_bytes() == lp.Regressor(max_bin=31, **FEW).fit(X, y).to_bytes()
    np.testing.assert_array_equal(model.predict(data), model.predict(X))
    with pytest.raises(lp.DataError, match="--keep"):
        model.predict(lp.Dataset(form(X * 1.1), max_bin=31))


def test_a_search_over_parameters_bins_once():
    X, y = numbers()
    grid = {"learning_rate": [0.01, 0.5]}
    packed, plain = (GridSearchCV(lp.Regressor(**FEW), grid, cv=2).fit(data, y) for data in (lp.Dataset(X), X))
    assert packed.best_estimator_.to_bytes() == plain.best_estimator_.to_bytes()
    assert packed.best_score_ == pytest.approx(plain.best_score_, abs=0.03)
    exact = lp.cv(lp.Dataset(X, keep=range(4)), y, n_folds=2, **FEW)
    np.testing.assert_array_equal(exact.predictions, lp.cv(X, y, n_folds=2, **FEW).predictions)


def test_a_search_takes_its_labels_from_the_dataset():
    frame = loans()
    data, search = lp.Dataset(frame), GridSearchCV(lp.Classifier(**FEW), {"max_leaves": [4, 8]}, cv=2)
    assert "default" in data
    assert np.asarray(data["default"]).tolist() == frame["default"].tolist()
    scores = [search.fit(data.drop("default"), y).best_score_ for y in (data["default"], frame["default"])]
    assert scores[0] == scores[1]
    with pytest.raises(TypeError, match="exact or kept"):
        np.asarray(lp.Dataset(numbers()[0]).drop([1, 2, 3]))


def test_a_frames_numbers_are_packed_as_categories_if_they_are_named():
    X, y = numbers()
    frame = pd.DataFrame({"code": (X[:, 0] * 9).round(), "y": y})
    packed = lp.train(lp.Dataset(frame, keep="y", categorical_features="code"), "y", **FEW)
    plain = lp.train(frame, "y", categorical_features=["code"], **FEW)
    np.testing.assert_array_equal(packed.predict(frame), plain.predict(frame))
    assert not np.array_equal(packed.predict(frame), lp.train(frame, "y", **FEW).predict(frame))


def test_chosen_rows_and_columns_survive_saving_and_pickling(tmp_path):
    frame = loans()
    chosen = lp.Dataset(frame, max_bin=63)[::2].drop("amount")[np.arange(300) > 20]
    expected = lp.train(chosen, "default", **FEW)
    assert (expected.params_["max_bin"], len(chosen)) == (63, 279)
    chosen.save(tmp_path / "chosen.lpd")
    for same in [pickle.loads(pickle.dumps(chosen)), lp.Dataset.open(tmp_path / "chosen.lpd")]:
        assert lp.train(same, "default", **FEW).to_bytes() == expected.to_bytes()
    np.testing.assert_array_equal(expected.predict_proba(chosen), expected.predict_proba(features(frame)[42::2]))


def test_refusals_say_what_to_do(tmp_path):
    frame, source = loans(), tmp_path / "loans.csv"
    frame.to_csv(source, index=False)
    data = lp.Dataset(source)
    with pytest.raises(lp.DataError, match="--keep amount"):
        lp.train(data, "amount")
    with pytest.raises(lp.ParameterError, match="packed with 255"):
        lp.train(data, "default", max_bin=15)
    with pytest.raises(lp.DataError, match='"absent" matches no column'):
        lp.Dataset(frame, keep="absent")
    with pytest.raises(lp.DataError, match="source"):
        data.save(source)
    with pytest.raises(lp.DataError, match="not a packed file"):
        lp.Dataset.open(source)
    with pytest.raises(FileNotFoundError):
        lp.Dataset.open(tmp_path / "absent.lpd")
    with pytest.raises(lp.DataError, match="no column 'absent'"):
        data.drop("absent")
    with pytest.raises(IndexError):
        data[[600]]
