"""Files from other libraries' writers give the model of the frame that they were written from."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.datasets import dump_svmlight_file

import lodgepole as lp

ROWS = 200


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    x = random.normal(size=ROWS).round(2)
    return pd.DataFrame(
        {
            "x": np.where(random.random(ROWS) < 0.1, np.nan, x),
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 9000, ROWS), "h"),
            "paid": random.random(ROWS) < 0.5,
            "y": (x + random.normal(size=ROWS)).round(3),
            "town": np.repeat(["Oslo, N", "São Paulo"], ROWS // 2),
        }
    )


def trained(data, target="y", **options):
    return lp.train(data, target, n_estimators=4, n_jobs=1, **options)


def arrow_stream(frame, path):
    table = pa.Table.from_pandas(frame)
    with pa.ipc.new_stream(str(path), table.schema) as writer:
        writer.write_table(table, max_chunksize=70)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.csv.gz", lambda frame, path: frame.to_csv(path)),
        ("t.zip", lambda frame, path: frame.to_csv(path)),
        ("t.zst", lambda frame, path: path.write_bytes(pa.compress(frame.to_csv().encode(), "zstd", asbytes=True))),
        ("t.feather", lambda frame, path: frame.to_feather(path)),
        ("t.arrow", lambda frame, path: pl.from_pandas(frame).write_ipc(path, compression="zstd")),
        ("t.arrows", arrow_stream),
        ("t.xlsx", lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1)),
        ("by_pandas", lambda frame, path: frame.to_parquet(path, partition_cols=["town"])),
        ("by_polars", lambda frame, path: pl.from_pandas(frame).write_parquet(path, partition_by="town")),
    ],
)
def test_a_file_gives_the_model_of_its_frame(frame, tmp_path, name, write):
    write(frame, tmp_path / name)
    assert trained(tmp_path / name).to_bytes() == trained(frame).to_bytes()


def test_a_file_carries_its_reading_options(frame, tmp_path):
    path = tmp_path / "t.txt"
    frame.to_csv(path, sep="~", decimal=",", na_rep="-200", encoding="cp1252", date_format="%d/%m/%Y %H:%M")
    file = lp.File(path, delimiter="~", decimal=",", missing=-200, encoding="windows-1252", day_first=True, header=True)
    model = trained(file, eval_set=file)
    assert model.to_bytes() == trained(frame, eval_set=frame).to_bytes()
    assert trained(lp.Dataset(file, keep="y")).to_bytes() == trained(frame).to_bytes()
    assert (model.predict(file) == model.predict(frame)).all()
    with pytest.raises(lp.DataError, match=r"--encoding.*lodgepole\.File"):
        trained(path)
    with pytest.raises(lp.ParameterError, match="delimiter"):
        trained(lp.File(path, delimiter="::"))


@pytest.mark.parametrize("first", [0, 1])
def test_libsvm_predicts_as_its_matrix_does(tmp_path, first):
    random = np.random.default_rng(1)
    X = random.integers(0, 9, (ROWS, 6)) * (random.random((ROWS, 6)) < 0.4)
    y = X[:, 1] + X[:, 2] + random.integers(0, 3, ROWS)
    few = X[:9] * [0, 1, 1, 1, 0, 0]
    dump_svmlight_file(X, y, str(tmp_path / "all"), zero_based=first == 0)
    dump_svmlight_file(few, y[:9], str(tmp_path / "few"), zero_based=first == 0)
    plain = lp.Regressor(n_estimators=4).fit(X, y)
    assert (trained(tmp_path / "all", "label", task="regression").predict(tmp_path / "few") == plain.predict(few)).all()
    assert (plain.predict(lp.File(tmp_path / "few", first_index=first)) == plain.predict(few)).all()
    assert trained(tmp_path / "all", "label", task="regression", eval_set=tmp_path / "few").best_score_["eval_0"]


def test_notes_are_warnings_and_rows_with_no_label_need_a_flag(frame, tmp_path):
    with pytest.warns(lp.DataWarning, match='"id" looks like an id'):
        trained(frame.assign(id=range(ROWS)))
    gaps = frame.assign(y=frame.y.where(frame.index % 10 != 3))
    with pytest.raises(lp.DataError, match=r"row 3 and 19 more.*drop_missing_target"):
        trained(gaps)
    gaps.to_parquet(tmp_path / "gaps")
    for data in (gaps, tmp_path / "gaps"):
        assert trained(data, drop_missing_target=True).to_bytes() == trained(gaps.dropna(subset="y")).to_bytes()


def test_labels_are_not_a_targets_name(frame):
    with pytest.raises(lp.ParameterError, match=r"fit\(X, y\)"):
        lp.train(frame, target=frame["y"])
