"""Any table goes in, and equal values mean the same whatever holds them."""

import datetime as dt
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csc_array, csr_array

import lodgepole as lp
from tables import features, loans, numbers


def fit(X, y, **params):
    return lp.Regressor(**{"n_estimators": 8} | params).fit(X, y)


def whole_numbers():
    X = np.random.default_rng(0).integers(100, size=(700, 3))
    return X, X @ [1.0, -2.0, 0.5]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "g"])
def test_every_numeric_type(dtype, order):
    X, y = whole_numbers()
    X = X if dtype[0] == "u" else X - 50
    assert fit(X.astype(order + dtype), y).to_bytes() == fit(X.astype(float), y).to_bytes()


def unaligned(X):
    packed = np.zeros(X.shape, [("pad", "u1"), ("cell", "f8")])
    packed["cell"] = X
    return packed["cell"]


@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
        lambda X: X.repeat(2, 0).repeat(3, 1)[::2, ::3],
        unaligned,
        np.ndarray.tolist,
        lambda X: X.astype(object),
        np.ma.masked_array,
        pd.DataFrame,
    ],
)
def test_every_layout(layout):
    X, y = whole_numbers()
    model = fit(X, y)
    assert fit(layout(X), y).to_bytes() == model.to_bytes()
    assert_array_equal(model.predict(layout(X)), model.predict(X))


def with_holes(values, hole, dtype):
    return pd.Series([hole if at % 5 == 0 else value for at, value in enumerate(values)], dtype=dtype)


@pytest.mark.parametrize(
    "holder",
    [
        lambda x: with_holes(x, pd.NA, "Int64"),
        lambda x: with_holes(x, pd.NA, "UInt8"),
        lambda x: with_holes(x, pd.NA, "Float32"),
        lambda x: with_holes(x, pd.NA, "int32[pyarrow]"),
        lambda x: with_holes(map(bool, x), pd.NA, "boolean"),
        lambda x: with_holes(map(bool, x), None, object),
        lambda x: with_holes(x, pd.NA, object),
        lambda x: with_holes(x, pd.NaT, object),
        lambda x: with_holes(x, np.nan, object),
        lambda x: with_holes(map(Decimal, x), None, object),
        lambda x: with_holes(x, np.nan, "Sparse[float]"),
        lambda x: pl.Series(with_holes(x, None, object).tolist()),
        lambda x: pa.array(with_holes(x, None, object).tolist()),
        lambda x: np.ma.masked_array(x, np.arange(len(x)) % 5 == 0),
    ],
)
def test_every_spelling_of_missing(holder):
    x = np.random.default_rng(0).integers(2, size=700).tolist()
    plain = with_holes(x, np.nan, float).to_numpy()
    y = np.nan_to_num(plain, nan=7)
    model = fit({"x": holder(x)}, y, n_estimators=60)
    assert model.to_bytes() == fit({"x": plain}, y, n_estimators=60).to_bytes()
    assert_allclose(model.predict({"x": holder(x)}), y, atol=0.05)


LEVELS = ["b", "d", "f", "é"]


def words():
    codes = np.random.default_rng(0).integers(5, size=700)
    return np.array([*LEVELS, None], object)[codes], np.array([3.0, -2.0, 5.0, 0.0, 9.0])[codes]


@pytest.mark.parametrize(
    "holder",
    [
        list,
        lambda x: pd.Series(x, dtype=object).fillna(np.nan),
        lambda x: pd.Series(x, dtype="string[python]"),
        lambda x: pd.Series(x, dtype="string[pyarrow]"),
        lambda x: pd.Categorical(x, ["unused", *LEVELS[::-1]]),
        lambda x: np.ma.masked_array(x.astype(str), pd.isna(x)),
        lambda x: pl.Series(list(x)),
        lambda x: pl.Series(list(x), dtype=pl.Categorical),
        lambda x: pl.Series(list(x), dtype=pl.Enum(LEVELS[::-1])),
        lambda x: pa.chunked_array([pa.array(x[:9]).dictionary_encode(), pa.array(x[9:]).dictionary_encode()]),
    ],
)
def test_categories_are_matched_by_value(holder):
    x, y = words()
    model = fit({"x": x}, y)
    assert fit({"x": holder(x)}, y).to_bytes() == model.to_bytes()
    assert_array_equal(model.predict({"x": holder(x)}), model.predict({"x": x}))


def test_an_unseen_level_is_missing_and_not_its_neighbour():
    x, y = words()
    unseen, missing, *neighbours = fit({"x": x}, y).predict({"x": ["c", None, "b", "d"]})
    assert unseen == missing
    assert unseen not in neighbours


def test_integer_categories_at_fit_and_an_array_at_predict():
    codes = np.random.default_rng(0).choice([30, 10, 20, 70], size=700)
    frame = pd.DataFrame({"code": pd.Categorical(codes, [70, 20, 10, 30])})
    model = fit(frame, codes % 20, n_estimators=60)
    assert_array_equal(model.predict(codes[:, None]), model.predict(frame))
    assert_allclose(model.predict(frame), codes % 20, atol=0.1)
    assert model.predict([[11]]) == model.predict([[np.nan]])


@pytest.mark.parametrize("holder", [np.asarray, np.ndarray.tolist, pd.Categorical, pl.Series])
def test_codes_too_large_for_a_float_stay_apart(holder):
    codes = 2**60 + np.arange(600) % 3
    model = fit({"id": holder(codes)}, codes % 3, n_estimators=60, categorical_features=["id"])
    assert_allclose(model.predict({"id": holder(codes)}), codes % 3, atol=0.05)


@pytest.mark.parametrize("holder", [csr_array, csc_array])
def test_large_codes_stay_apart_in_a_sparse_matrix(holder):
    X = np.stack([np.arange(600) % 2, 2**60 + np.arange(600) % 3], axis=1)
    models = [fit(each, X[:, 1] % 3, n_estimators=60, categorical_features=[1]) for each in (X, holder(X))]
    assert models[0].to_bytes() == models[1].to_bytes()
    assert_allclose(models[1].predict(holder(X)), X[:, 1] % 3, atol=0.05)


@pytest.mark.parametrize("zone", [None, "Europe/Paris", "UTC"])
def test_instants_agree_to_the_bit(zone):
    ticks = np.random.default_rng(0).integers(-(10**15), 10**15, size=700)
    series = pd.Series(ticks.view("M8[us]")).mask(ticks % 9 == 0)
    series = series.dt.tz_localize("UTC").dt.tz_convert(ZoneInfo(zone)) if zone else series
    y = series.dt.hour.fillna(30).to_numpy() + ticks / 1e14
    python = [None if pd.isna(cell) else cell.to_pydatetime() for cell in series]
    holders = [series, series.dt.as_unit("ns"), series.astype(object), python, pa.array(series), pl.Series(series)]
    assert len({fit({"when": each}, y).to_bytes() for each in holders}) == 1


def test_dates_and_durations():
    days = np.random.default_rng(0).integers(-300, 300, size=700)
    for values in (days.astype("M8[D]"), days.astype("m8[h]")):
        holders = [values, values.tolist(), pd.Series(values), pa.array(values.tolist()), pl.Series(values.tolist())]
        assert len({fit({"x": each}, days % 7).to_bytes() for each in holders}) == 1


def test_columns_are_matched_by_name():
    frame = loans()
    X, y = features(frame), frame["amount"]
    shuffled = X[X.columns[::-1]].assign(extra=[[row] for row in range(len(X))])
    model = fit(X, y)
    assert list(model.feature_names_in_) == list(X)
    for other in (shuffled, pa.table(shuffled), pl.from_pandas(shuffled)):
        assert_array_equal(model.predict(other), model.predict(X))
    curves = [lp.Regressor(n_estimators=5).fit(X, y, eval_set=(each, y)).evals_result_ for each in (X, shuffled)]
    assert curves[0] == curves[1]
    with pytest.raises(lp.DataError, match='"region"'):
        model.predict(X.drop(columns="region"))
    with pytest.raises(lp.DataError, match='"region"'):
        model.fit(X, y, eval_set=(X.drop(columns="region"), y))


def test_names_become_text_but_default_ones_are_none():
    X, y = numbers()
    assert not hasattr(fit(pd.DataFrame(X), y), "feature_names_in_")
    assert list(fit(pd.DataFrame(X, columns=[3, "b", 1.5, 0]), y).feature_names_in_) == ["3", "b", "1.5", "0"]
    with pytest.raises(lp.DataError, match='two columns are named "1"'):
        fit(pd.DataFrame(X, columns=[1, "1", "a", "b"]), y)


@pytest.mark.parametrize("empty", [pl.Series([None] * 600), pa.nulls(600), [None] * 600])
def test_a_column_with_no_values(empty):
    X, y = numbers()
    assert fit({"x": X[:, 0], "empty": empty}, y).feature_importances_.tolist() == [1, 0]


@pytest.mark.parametrize(("base", "count"), [(1.7e9, 60), (1.7e12, 100), (20180131, 3)])
def test_large_values_can_all_be_split(base, count):
    steps = np.arange(count * 25) % count
    X = (base + steps)[:, None]
    model = fit(X, steps % 2, n_estimators=20, learning_rate=0.5, max_leaves=128)
    assert_allclose(model.predict(X), steps % 2, atol=0.05)


def test_infinities_are_ordered_like_any_number():
    X, y = np.tile([-np.inf, -1e308, 0, 1e308, np.inf, np.nan], 100)[:, None], np.tile([0, 1, 2, 3, 4, -3], 100)
    assert_allclose(fit(X, y, n_estimators=20, learning_rate=0.5).predict(X), y, atol=0.01)


@pytest.mark.parametrize(
    ("labels", "dtype"),
    [(["no", "yes"], "U3"), (["no", "yes"], object), ([False, True], bool), ([-3, 8], "i1"), ([2, 7], "f4")],
)
@pytest.mark.parametrize("holder", [np.asarray, pd.Series, pd.Categorical])
def test_labels_come_back_as_they_went_in(labels, dtype, holder):
    X, _ = numbers()
    y = np.array(labels, dtype)[(X[:, 0] > 0).astype(int)]
    model = lp.Classifier(n_estimators=20).fit(X, holder(y))
    assert model.classes_.tolist() == labels
    assert model.predict(X).dtype == np.asarray(holder(y)).dtype
    assert np.mean(model.predict(X) == y) > 0.98


@pytest.mark.parametrize(("labels", "dtype"), [(["a", "b", "longer"], "U1"), ([1, 2, 300], "i1")])
def test_continuing_on_labels_of_a_narrower_type_keeps_every_class(labels, dtype):
    X, _ = numbers()
    rows = np.arange(len(X))
    first = lp.Classifier(n_estimators=2).fit(X, np.array(labels)[rows % 3])
    model = lp.Classifier(n_estimators=2).fit(X, np.array(labels[:2], dtype)[rows % 2], init_model=first)
    assert model.classes_.tolist() == labels


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("estimator", [lp.Classifier, lp.Regressor])
def test_a_bad_label_names_its_row(estimator, bad):
    X, y = numbers()
    y = (y > 0).astype(float)
    y[[17, 40]] = bad
    with pytest.raises(lp.DataError, match=r"row 17\b"):
        estimator().fit(X, y)


def test_bad_weights_and_lengths():
    X, y = numbers()
    with pytest.raises(lp.DataError, match=r"row 23\b"):
        lp.Regressor().fit(X, y, np.where(np.arange(600) >= 23, -1, 1))
    with pytest.raises(lp.DataError, match="weight"):
        lp.Regressor().fit(X, y, np.zeros(600))
    with pytest.raises(lp.DataError, match="no rows"):
        lp.Regressor().fit(X[:0], y[:0])
    for role in ("y", "sample_weight", "base_margin", "fold", "groups", "time"):
        with pytest.raises(lp.DataError, match="599"):
            lp.Regressor().fit(X, **{"y": y, role: np.arange(599) % 5})


@pytest.mark.parametrize(("objective", "bad"), [("gamma", 0), ("poisson", -1), ("tweedie", -1)])
def test_labels_outside_the_objectives_range(objective, bad):
    X, y = numbers()
    y = np.exp(y)
    y[31] = bad
    with pytest.raises(lp.DataError, match=r"row 31\b"):
        lp.Regressor(objective=objective).fit(X, y)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ({"x": [1.5, "?", 2]}, r"column 'x' mixes.*'\?' in row 1"),
        ({"x": [1, 2, {}]}, "column 'x' has a dict in row 2"),
        ({"x": [b"a", b"b", b"c"]}, "column 'x' holds bytes"),
        ({"x": [dt.datetime(2020, 1, 1, tzinfo=zone) for zone in (None, dt.UTC, None)]}, "column 'x' has times"),
        (pl.DataFrame({"x": [[1], [2], [3]]}), 'column "x"'),
        (pl.DataFrame({"x": [1, 2, 3]}).lazy(), "collect"),
        ("loans.csv", "lodgepole.train"),
    ],
)
def test_what_cannot_be_used_is_named(X, message):
    with pytest.raises(TypeError, match=message):
        fit(X, [1, 2, 3])


def test_no_rows_to_predict():
    X, y = numbers()
    model = lp.Classifier(n_estimators=3).fit(X, y > 0)
    assert (model.predict(X[:0]).shape, model.predict_proba(X[:0]).shape) == ((0,), (0, 2))
