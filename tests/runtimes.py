"""Each export's real runtime, as a function from a file and a frame to predictions, and labels if it gives them."""

import ctypes
import json
import runpy
import sqlite3
import subprocess

import duckdb
import lightgbm
import numpy as np
import onnx
import onnxruntime
import pandas as pd

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]


def is_text(column):
    return column.dtype.kind == "O"


def numbers(column):
    """A column as doubles, with dates as seconds since 1970."""
    if column.dtype.kind != "M":
        return column.to_numpy(float)
    return ((pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(seconds=1)).to_numpy(float)


def texts(column, missing):
    return np.array([missing if pd.isna(cell) else str(cell) for cell in column], object)


def run_onnx(path, frame, model):
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    if [port.name for port in session.get_inputs()] == ["input"]:
        feed = {"input": frame.to_numpy(float)}
    else:
        columns = [texts(column, "(none)") if is_text(column) else numbers(column) for _, column in frame.items()]
        feed = {port.name: column for port, column in zip(session.get_inputs(), columns, strict=True)}
    found = dict(zip([port.name for port in session.get_outputs()], session.run(None, feed), strict=True))
    return found.get("probabilities", found["prediction"]), found["prediction"] if "probabilities" in found else None


def run_lightgbm(path, frame, model):
    found = lightgbm.Booster(model_file=path).predict(model.transform(frame), num_threads=1)
    return np.c_[1 - found, found] if hasattr(model, "classes_") and found.ndim == 1 else found, None


def run_c(path, frame, model):
    subprocess.run(["gcc", *STRICT, "-shared", "-fPIC", path, "-o", path.with_suffix(".so"), "-lm"], check=True)
    library = ctypes.CDLL(path.with_suffix(".so"))
    library.lodgepole_level.restype = ctypes.c_double
    names = (ctypes.c_char_p * frame.shape[1]).in_dll(library, "lodgepole_columns")
    assert [name.decode() for name in names] == [f"x{name}" if type(name) is int else name for name in frame]

    def cells(at, column):
        if not is_text(column):
            return numbers(column)
        return [library.lodgepole_level(at, text if text is None else text.encode()) for text in texts(column, None)]

    rows = np.column_stack([cells(at, column) for at, (_, column) in enumerate(frame.items())])
    found = np.full((len(rows), 100), -np.inf)
    for row, out in zip(rows, found, strict=True):
        assert library.lodgepole_predict(row.ctypes, out.ctypes) == 0
    return found[:, found[0] > -np.inf], None


def run_python(path, frame, model):
    module = runpy.run_path(path)
    rows = list(frame.itertuples(index=False)) if 0 in frame else frame.to_dict("records")
    found = [module["predict"](row) for row in rows]
    return ([module["predict_proba"](row) for row in rows], found) if module["CLASSES"] else (found, None)


def from_query(cursor, frame):
    found = pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])
    predictions, probabilities = found.filter(regex="^prediction"), found.filter(regex="^probability")
    assert found.lodgepole_row.tolist() == list(range(1, len(frame) + 1))
    return (predictions, None) if probabilities.empty else (probabilities, predictions)


def with_names(frame):
    return frame.rename(columns=lambda name: f"x{name}" if type(name) is int else name)


def run_duckdb(path, frame, model):
    database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    database.execute("SET TimeZone = 'Asia/Kolkata'")
    database.register("input", with_names(frame))
    # Fetching times with a zone would need another package.
    query = f"SELECT COLUMNS('^(lodgepole_row|prediction.*|probability(?s).*)$') FROM ({path.read_bytes().decode()})"
    return from_query(database.execute(query), frame)


def run_sqlite(path, frame, model):
    database = sqlite3.connect(":memory:")
    with_names(frame).to_sql("input", database, index=False)
    found = from_query(database.execute(path.read_bytes().decode()), frame)
    database.close()
    return found


def run_json(path, frame, model):
    """Follows the description in docs/import-export.md, and nothing else."""
    document = json.loads(path.read_bytes())
    features = [json_column(about, frame.iloc[:, at]) for at, about in enumerate(document["columns"])]
    for derived in document["derived"]:
        features += json_derived(derived, [features[at] for at in derived["columns"]], document["columns"])
    margins = np.zeros((len(frame), len(document["boosters"][0]["base"])))
    for booster in document["boosters"]:
        margins += booster["weight"] * np.array(booster["base"])
        for at, tree in enumerate(booster["trees"]):
            margins[:, at % margins.shape[1]] += booster["weight"] * json_leaves(tree, features)
    if document["offset_column"]:
        margins += frame[[document["offset_column"]]].to_numpy()
    links = {
        "identity": lambda: margins,
        "exp": lambda: np.exp(margins),
        "sigmoid": lambda: 1 / (1 + np.exp(np.c_[margins, -margins] if margins.shape[1] == 1 else -margins)),
        "softmax": lambda: np.exp(margins) / np.exp(margins).sum(axis=1, keepdims=True),
        "sort": lambda: np.sort(margins.reshape(-1, document["sorted_run"])),
    }
    return links[document["link"]](), None


def json_column(about, column):
    if about["kind"] != "category":
        return numbers(column)
    if "codes" in about and not about["codes"]["named"]:
        positions, other = dict(about["codes"]["positions"]), about["codes"]["other"]
        return np.array([None if np.isnan(code) else positions.get(code, other) for code in column], float)
    positions = {level: at for at, level in enumerate(about["levels"])}
    return np.array([positions.get(text) for text in texts(column, None)], float)


def json_derived(derived, sources, columns):
    if derived["kind"] == "date":
        zone = columns[derived["columns"][0]]["zone"] or "UTC"
        local = pd.to_datetime(np.round(sources[0] * 1000), unit="ms", utc=True).tz_convert(zone)
        hour = (local.hour * 3600 + local.minute * 60 + local.second + sources[0] % 1) / 3600
        parts = {"month": local.month, "day": local.day, "weekday": local.day_of_week, "hour": hour}
        return [np.array(parts[derived["part"]], float)]
    places = {tuple(key): at for at, key in enumerate(derived["keys"])}
    keys = [tuple(None if np.isnan(cell) else cell for cell in row) for row in zip(*sources, strict=True)]
    found = [places.get(key, -1) for key in keys]
    return [np.array([*statistic["values"], statistic["other"]])[found] for statistic in derived["statistics"]]


def json_leaves(tree, features):
    reached = np.zeros(len(features[0]), int)
    for at, node in enumerate(tree):
        if "feature" in node:
            cells = features[node["feature"]]
            passes = np.isin(cells, node["one_of"]) if "one_of" in node else cells <= float(node["at_most"])
            missing = np.isnan(cells) | ((cells == 0) & node.get("zero_is_missing", False))
            child = np.where(np.where(missing, node["missing"] == "left", passes), node["left"], node["right"])
            reached = np.where(reached == at, child, reached)
    return np.array([node["value"] for node in tree])[reached]


RUNTIMES = {
    "onnxruntime": ("onnx", run_onnx),
    "lightgbm": ("txt", run_lightgbm),
    "json": ("json", run_json),
    "gcc": ("c", run_c),
    "python": ("py", run_python),
    "duckdb": ("sql", run_duckdb),
    "sqlite": ("sql", run_sqlite),
}
