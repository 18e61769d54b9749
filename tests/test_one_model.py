"""The same rows, parameters and seed give the same file."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lodgepole as lp
from tables import features, loans, numbers, python

SETTINGS = [{"max_rounds": 15}, {"n_estimators": 15, "subsample": 0.7, "colsample_bynode": 0.6}]


@pytest.mark.parametrize("params", SETTINGS)
@pytest.mark.parametrize(("estimator", "target"), [(lp.Regressor, "amount"), (lp.Classifier, "default")])
def test_from_every_library(estimator, target, params):
    frame = loans()
    X, y = features(frame), frame[target]
    chunked = pa.concat_tables([pa.table(X).slice(0, 77), pa.table(X).slice(77)])
    sources = [
        (X, y),
        (X.convert_dtypes(), y.astype("category") if target == "default" else y),
        (X.astype(object), y.astype(object)),
        ({name: X[name].to_numpy() for name in X}, {target: y.to_numpy()}),
        (pl.from_pandas(X), pl.from_pandas(y)),
        (chunked, pa.table(y.to_frame())),
        (chunked.to_reader(), y),
    ]
    files = {estimator(**params).fit(*source).to_bytes() for source in sources}
    assert files == {lp.train(frame[[*X, target]], target, **params).to_bytes()}


@pytest.mark.parametrize("params", SETTINGS)
def test_on_any_number_of_threads(params):
    frame = loans(20_000)
    models = [lp.train(frame, "default", exclude="amount", n_jobs=n_jobs, **params) for n_jobs in (1, 2, 3, 8)]
    assert len({model.to_bytes() for model in models}) == 1
    assert len({model.predict_proba(frame).tobytes() for model in models}) == 1


def back_ends(monkeypatch):
    """Those that this CPU has, which the message for a wrong name lists."""
    monkeypatch.setenv("LODGEPOLE_BACKEND", "abacus")
    with pytest.raises(lp.ParameterError, match="portable") as error:
        lp.Regressor().fit(*numbers())
    return [name for name in ("avx512", "avx2", "portable") if name in str(error.value)]


@pytest.mark.parametrize("params", SETTINGS)
def test_on_every_back_end(params, monkeypatch):
    frame, results = loans(3000), set()
    for name in back_ends(monkeypatch):
        monkeypatch.setenv("LODGEPOLE_BACKEND", name)
        model = lp.train(frame, "default", exclude="amount", **params)
        results.add((model.to_bytes(), model.predict_proba(frame).tobytes()))
    assert len(results) == 1


@pytest.mark.parametrize("params", SETTINGS)
@pytest.mark.parametrize(("target", "other"), [("amount", "default"), ("default", "amount")])
@pytest.mark.parametrize("write", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet])
def test_from_a_frame_a_file_and_the_command_line(write, target, other, params, tmp_path):
    frame, data, model = loans(), tmp_path / f"loans.{write.__name__[3:]}", tmp_path / "loans.lpm"
    write(frame, data, index=False)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in params.items()]
    python("-m", "lodgepole", "train", data, "--target", target, "--exclude", other, "-o", model, *flags)
    assert lp.train(frame, target, exclude=other, **params).to_bytes() == model.read_bytes()
    assert lp.train(data, target, exclude=other, **params).to_bytes() == model.read_bytes()
    assert (lp.load(model).predict(data) == lp.load(model).predict(frame)).all()
