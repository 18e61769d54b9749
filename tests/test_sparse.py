"""A sparse table gives the model and the predictions of its dense form."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import lodgepole as lp

PARAMS = {"n_estimators": 12, "min_child_samples": 5}


def example(dtype=np.float64, rows=700):
    rng = np.random.default_rng(0)
    X = (rng.random((rows, 9)) * 100 * (rng.random((rows, 9)) < np.linspace(0.9, 0, 9))).astype(dtype)
    y = X[:, :5].astype(float) @ [1, -2, 3, -1, 2] + rng.normal(size=rows)
    if X.dtype.kind == "f":
        X[::17, 1] = np.nan
    return X, y


def assert_like_dense(sparse, dense, y):
    model = lp.Regressor(**PARAMS).fit(dense, y, eval_set=(dense, y))
    assert lp.Regressor(**PARAMS).fit(sparse, y, eval_set=(sparse, y)).to_bytes() == model.to_bytes()
    np.testing.assert_array_equal(model.predict(sparse), model.predict(dense))
    return model


@pytest.mark.parametrize(
    "form", ["csr_matrix", "csc_matrix", "csr_array", "csc_array", "coo_array", "lil_matrix", "dok_array"]
)
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.uint8, bool])
def test_every_format_and_type(form, dtype):
    X, y = example(dtype)
    model = assert_like_dense(getattr(sp, form)(X), X, y)
    for rows in (0, 1, 5, 13):
        np.testing.assert_array_equal(model.predict(getattr(sp, form)(X[:rows])), model.predict(X[:rows]))


@pytest.mark.parametrize("form", [sp.csr_array, sp.csc_array])
@pytest.mark.parametrize("width", [np.int32, np.int64])
@pytest.mark.parametrize("repeats", [False, True])
def test_unsorted_and_repeated_indices_and_stored_zeros(form, width, repeats):
    rng = np.random.default_rng(1)
    indices = np.concatenate([rng.choice(300, 100, replace=repeats) for _ in range(300)]).astype(width)
    cells = rng.choice([0, 0.1, 0.7, 3], len(indices)).astype(np.float32)
    matrix = form((cells, indices.copy(), np.arange(0, 30_001, 100, dtype=width)), shape=(300, 300))
    dense = matrix.toarray()
    assert_like_dense(matrix, dense, dense[:, :9].sum(axis=1))
    np.testing.assert_array_equal(matrix.indices, indices)


@pytest.mark.parametrize("fill", [0.0, np.nan, 7.0])
def test_pandas_columns_with_any_fill(fill):
    X, y = example()
    dense = pd.DataFrame(np.where(X == 0, fill, X)).add_prefix("c").assign(flag=X[:, 3] > 0, count=X[:, 4].astype(int))
    types = {name: pd.SparseDtype(t, fill) if t.kind == "f" else pd.SparseDtype(t) for name, t in dense.dtypes.items()}
    assert_like_dense(dense.astype(types), dense, y)


def test_cross_validation_and_the_defaults():
    X, y = example(rows=300)
    expected = lp.cv(X, y, **PARAMS).predictions
    np.testing.assert_array_equal(lp.cv(sp.csr_array(X), y, **PARAMS).predictions, expected)
    assert lp.Classifier().fit(sp.csr_array(X), y > 0).to_bytes() == lp.Classifier().fit(X, y > 0).to_bytes()


def test_categories_in_a_sparse_matrix():
    X, y = example(np.int32)
    X[:, :2] %= 12
    model = lp.Regressor(categorical_features=[0, 1], **PARAMS).fit(X, y + 50 * (X[:, 0] % 3))
    for form in (sp.csr_array, sp.csc_array):
        np.testing.assert_array_equal(model.predict(form(X)), model.predict(X))
        np.testing.assert_array_equal(model.predict(form(X[:1])), model.predict(X[:1]))


def test_a_damaged_or_misshapen_matrix_is_an_error():
    X, y = example()
    model = lp.Regressor(**PARAMS).fit(X, y)
    with pytest.raises(lp.DataError, match="X has 8 features"):
        model.predict(sp.csr_array(X[:, :8]))
    with pytest.raises(lp.DataError, match="Reshape"):
        model.predict(sp.coo_array(X[0]))
    damaged = sp.csr_array(X)
    damaged.indices[damaged.indptr[3]] = 9
    with pytest.raises(lp.DataError, match=r"row 3 .* not below 9"):
        model.predict(damaged)


def test_arrays_that_came_over_a_network_need_not_be_aligned():
    X, y = example(np.float64)
    matrix = sp.csr_array(X)
    for name in ("data", "indices", "indptr"):
        array = getattr(matrix, name)
        setattr(matrix, name, np.frombuffer(b" " + array.tobytes(), array.dtype, offset=1))
    assert not matrix.indices.flags.aligned
    assert_like_dense(matrix, X, y)


def test_empty_columns_count_towards_the_limit_on_memory():
    with pytest.raises(lp.ParameterError, match=r"needs \d+ MB"):
        lp.Regressor(memory_limit="60MB", **PARAMS).fit(sp.eye_array(4, 100_000), np.arange(4.0))
