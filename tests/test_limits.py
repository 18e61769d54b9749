"""Past a stated limit, the real command refuses with little memory and little time."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts mappings towards the limit on data")

MIB = 2**20
SAMPLES = Path(__file__).parents[1] / "crates/formats/tests/samples"
TRAIN = "train file --target y --n-estimators 1 --n-jobs 2 -o m.lpm"


def refusal(folder, command, mebibytes=512, seconds=20):
    """The command's message. Past either cap it would die by a signal instead."""
    script = f'ulimit -d {mebibytes * 1024}; ulimit -t {seconds}; exec "$0" -m lodgepole {command}'
    done = subprocess.run(["sh", "-c", script, sys.executable], cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 1, done.stderr
    return done.stderr.splitlines()[-1]


def arrow(table, compression=None):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def zstd_bomb():
    return pa.compress(b"1,2\n" * 4 * MIB, "zstd", asbytes=True) * 1000


def many_rows(rows):
    nulls = pa.Array.from_buffers(pa.null(), rows, [None])
    return pa.table({"x": nulls, "y": nulls})


def overstated():
    """A compressed buffer whose header claims a terabyte."""
    contents, length = arrow(pa.table({"y": np.zeros(54_321)}), "zstd"), (8 * 54_321).to_bytes(8, "little")
    return contents.replace(length + b"\x28\xb5", (2**40).to_bytes(8, "little") + b"\x28\xb5")


TABLES = {
    "columns": (lambda: b"1," * 20 * MIB, "more than 250000 columns"),
    "columns of Arrow": (lambda: arrow(pa.schema([("x", pa.null())] * 250_001).empty_table()), "more than 250000"),
    "index": (lambda: b"1 1:1 4000001:1\n", "past the limit of 4000000"),
    "line": (lambda: b"x,y\n" + b"1" * 65 * MIB, "line 2 is longer than the limit of 64 MiB"),
    "open quote": (lambda: b'x,y\n1,2\n"' + b"3.141592653589793,2\n" * 4 * MIB, "line 3 is longer than the limit"),
    "cell": (lambda: b"x,y\na,1\n" + b"b" * (MIB + 1) + b",2\n", "longer than the limit of 1 MiB"),
    "classes": (lambda: b"x,y\n" + b"".join(b"1,c%d\n" % at for at in range(200_000)), "the limit is 1000"),
    "zstd": (zstd_bomb, "expands past 256 MiB"),
    "rows of Arrow": (lambda: arrow(many_rows(2**31 - 1)), "expands past 256 MiB"),
    "buffer of Arrow": (overstated, "damaged"),
}


@pytest.mark.parametrize("limit", TABLES)
def test_a_table(limit, tmp_path):
    contents, message = TABLES[limit]
    (tmp_path / "file").write_bytes(contents())
    assert message in refusal(tmp_path, TRAIN)


def test_rows_of_parquet(tmp_path):
    pq.write_table(many_rows(2**28 + 1), tmp_path / "file", row_group_size=2**26, max_rows_per_page=2**26)
    assert "expands past 256 MiB" in refusal(tmp_path, TRAIN)


def test_pages_of_parquet(tmp_path):
    table = pa.table({"y": pa.chunked_array([["a" * MIB]] * 257)})
    pq.write_table(table, tmp_path / "file", use_dictionary=False, compression="zstd", write_statistics=False)
    assert "expands past 256 MiB" in refusal(tmp_path, TRAIN)


@pytest.mark.parametrize("names", [["t.csv"], ["xl/sharedStrings.xml", "[Content_Types].xml"]], ids=["zip", "xlsx"])
def test_an_archive(names, tmp_path):
    with zipfile.ZipFile(tmp_path / "file", "w", zipfile.ZIP_DEFLATED) as archive:
        with archive.open(names[0], "w") as member:
            member.writelines([b" " * MIB] * 257)
        for name in names[1:]:
            archive.writestr(name, "")
    assert "expands past 256 MiB" in refusal(tmp_path, TRAIN)


def test_levels(tmp_path):
    rows = np.arange(2**24 + 1, dtype=np.int32)
    levels = pa.DictionaryArray.from_arrays(rows, pa.array(rows + 10**8).cast(pa.string()))
    (tmp_path / "file").write_bytes(arrow(pa.table({"id": levels, "y": pa.array(rows % 2 == 0)})))
    assert "the limit is 16777216" in refusal(tmp_path, TRAIN + " --quiet", mebibytes=4096, seconds=120)


def xgboost(**sizes):
    model = json.loads((SAMPLES / "xgboost.json").read_text())
    model["learner"] |= {"feature_names": [], "feature_types": []}
    model["learner"]["learner_model_param"] |= sizes
    return json.dumps(model).encode()


MODELS = {
    "nesting of JSON": (lambda: b'{"learner":{"gradient_booster":' + b'{"gbtree":' * MIB, "recursion limit"),
    "nesting of UBJSON": (lambda: b"{i\x07learner{i\x01x" + b"[" * 16 * MIB, "no model has"),
    "columns": (lambda: xgboost(num_feature="4000000000"), "4194304"),
    "classes": (lambda: xgboost(num_class="4000000000"), "far more"),
}


@pytest.mark.parametrize("limit", MODELS)
def test_a_model(limit, tmp_path):
    contents, message = MODELS[limit]
    (tmp_path / "file").write_bytes(contents())
    assert message in refusal(tmp_path, "inspect file")
