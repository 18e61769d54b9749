"""Everything that users call, each as the same work for Lodgepole and for the peers that can do it."""

import json
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse
import xgboost as xgb
from measure import LIBRARIES, SHARED_SETTINGS
from workloads import QUERY_SIZE, Rows, Workload, signal

import lodgepole as lp

ROUNDS, LEAVES, COLUMNS = 30, 31, 40

# Each library's work, which is what gets timed.
Calls = dict[str, Callable[[], Any]]
# A name, and a function that prepares its calls.
Cases = Iterator[tuple[str, Callable[[], Calls]]]

# Lodgepole's names, then LightGBM's and XGBoost's.
OBJECTIVES = {
    "squared_error": ("regression", "reg:squarederror"),
    "absolute_error": ("regression_l1", "reg:absoluteerror"),
    "huber": ("huber", "reg:pseudohubererror"),
    "quantile": ("quantile", "reg:quantileerror"),
    "poisson": ("poisson", "count:poisson"),
    "gamma": ("gamma", "reg:gamma"),
    "tweedie": ("tweedie", "reg:tweedie"),
}


def squared_error(y: Any, margin: Any) -> tuple[Any, Any]:
    return margin - y, np.ones(len(y))


@dataclass(eq=False)
class Bench:
    """One generated table, and a folder for the files that are made from it."""

    rows: int
    threads: int
    folder: Path
    seed: int

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng(self.seed)
        self.X = self.rng.standard_normal((self.rows, COLUMNS), dtype=np.float32)
        self.score = signal(self.X, self.rng) + self.rng.logistic(0, 0.4, self.rows)
        self.y = (self.score > 0).astype(int)
        self.frame = pd.DataFrame(self.X).add_prefix("x")
        self.trained = cache(lambda library: self.fit(library, self.X, self.y))

    def fit(self, library: str, X: Any, y: Any, task: Any = "binary", own: Any = None, **given: Any) -> Any:
        """A trained estimator. `own` are its further settings, and `given` the further arguments of its `fit`."""
        rows = Rows(X, y, np.arange(len(y)) // QUERY_SIZE)
        settings = SHARED_SETTINGS | {"n_estimators": ROUNDS, "n_jobs": self.threads} | (own or {})
        estimator, extra = LIBRARIES[library](Workload(task, len(y), COLUMNS, ROUNDS, LEAVES), rows, settings)
        return estimator.fit(X, y, **extra, **given, **({"verbose": False} if library == "xgboost" else {}))

    def fits(self, *, X: Any = None, y: Any = None, task: str = "binary", own: Any = None, **given: Any) -> Calls:
        """A fit for each library. `own` is one dict of settings for all, or a list with one for each."""
        X, y = self.X if X is None else X, self.y if y is None else y
        each = own if isinstance(own, list) else [own] * len(LIBRARIES)
        pairs = zip(LIBRARIES, each, strict=True)
        return {library: partial(self.fit, library, X, y, task, settings, **given) for library, settings in pairs}

    def words(self, levels: int) -> Any:
        """A column of strings, some far commoner than others."""
        names = np.array([f"level {code}" for code in range(levels)], dtype=object)
        return names[(levels * self.rng.random(self.rows) ** 2).astype(int)]


def objectives(bench: Bench) -> Cases:
    for ours, (lightgbm, xgboost) in OBJECTIVES.items():
        own: list[dict[str, Any]] = [{"objective": name} for name in (ours, lightgbm, xgboost)]
        if ours == "quantile":
            own = [own[0] | {"quantiles": [0.9]}, own[1] | {"alpha": 0.9}, own[2] | {"quantile_alpha": 0.9}]
        yield ours, partial(bench.fits, y=np.exp(bench.score / 2), task="regression", own=own)
    yield "log_loss", bench.fits
    yield "lambdarank", partial(bench.fits, y=np.digitize(bench.score, [0, 0.8, 1.5, 2.2]), task="ranking")
    yield "your own objective", partial(bench.fits, y=bench.score, task="regression", own={"objective": squared_error})
    classes = np.argsort(np.argsort(bench.score)) * 30 // bench.rows
    yield "30 classes", partial(bench.fits, y=classes, task="multiclass", own={"n_estimators": 2})


def options(bench: Bench) -> Cases:
    X, y, held = bench.X, bench.y, bench.rows // 4
    yield "weights", partial(bench.fits, sample_weight=bench.rng.lognormal(size=bench.rows))
    half = {"subsample": 0.5}
    yield "subsample", partial(bench.fits, own=[half, half | {"subsample_freq": 1}, half])
    yield "colsample_bytree", partial(bench.fits, own={"colsample_bytree": 0.3})
    yield "colsample_bynode", partial(bench.fits, own={"colsample_bynode": 0.3})
    yield "max_bin=1023", partial(bench.fits, own={"max_bin": 1023})
    yield "max_bin=15", partial(bench.fits, own={"max_bin": 15})
    yield "max_depth=2", partial(bench.fits, own={"max_depth": 2})
    rising = (1, -1, 0, 0) * (COLUMNS // 4)
    yield "monotone constraints", partial(bench.fits, own={"monotone_constraints": rising})
    sets = [list(range(first, first + 10)) for first in range(0, COLUMNS, 10)]
    named = [{"interaction_constraints": spelling} for spelling in (sets, sets, json.dumps(sets))]
    yield "interaction constraints", partial(bench.fits, own=named)
    yield "validation set", partial(bench.fits, eval_set=[(X[:held], y[:held])])
    auc = [{"eval_metric": "auc"}, {"metric": "auc"}, {"eval_metric": "auc"}]
    yield "validation by AUC", partial(bench.fits, own=auc, eval_set=[(X[:held], y[:held])])
    yield "missing values", lambda: bench.fits(X=np.where(bench.rng.random(X.shape) < 0.3, np.nan, X))
    levels = min(20_000, bench.rows // 4)
    yield "many levels", lambda: bench.fits(X=bench.frame.iloc[:, :8].assign(id=pd.Categorical(bench.words(levels))))

    def continued() -> Calls:
        return {
            library: partial(bench.fit, library, X, y, **{argument: bench.trained(library)})
            for library, argument in zip(LIBRARIES, ("init_model", "init_model", "xgb_model"), strict=True)
        }

    def cross_validation() -> Calls:
        shared = SHARED_SETTINGS | {"n_jobs": bench.threads}
        lightgbm = shared | {"objective": "binary", "num_leaves": LEAVES, "min_child_samples": 1, "verbose": -1}
        xgboost = shared | {"objective": "binary:logistic", "max_leaves": LEAVES, "grow_policy": "lossguide"}
        return {
            "lodgepole": lambda: lp.cv(X, y, n_folds=3, n_estimators=ROUNDS, min_child_samples=1, **shared),
            "lightgbm": lambda: lgb.cv(lightgbm, lgb.Dataset(X, y), ROUNDS, nfold=3),
            "xgboost": lambda: xgb.cv(xgboost | {"max_depth": 0}, xgb.DMatrix(X, y), ROUNDS, nfold=3),
        }

    yield "continuing a model", continued
    yield "`cv`", cross_validation


def inputs(bench: Bench) -> Cases:
    def strings() -> pd.DataFrame:
        return bench.frame.iloc[:, :8].assign(**{f"word{levels}": bench.words(levels) for levels in (3, 20, 100, 200)})

    def sparse() -> Any:
        return scipy.sparse.random(bench.rows, 2000, density=0.01, format="csr", dtype=np.float32, rng=bench.rng)

    kinds: dict[str, Callable[[], Any]] = {
        "float32": lambda: bench.X,
        "float64": lambda: bench.X.astype(np.float64),
        "Fortran order": lambda: np.asfortranarray(bench.X),
        "pandas": lambda: bench.frame,
        "pandas strings": strings,
        "Polars": lambda: pl.from_pandas(bench.frame),
        "Arrow": lambda: pl.from_pandas(bench.frame).to_arrow(),
        "CSR": sparse,
        "CSC": lambda: sparse().tocsc(),
    }

    def taken(library: str, X: Any) -> Any:
        """The peers refuse strings, so making categories of them is part of their work."""
        has_strings = library != "lodgepole" and isinstance(X, pd.DataFrame) and "word3" in X
        return X.astype({name: "category" for name in X if name.startswith("word")}) if has_strings else X

    def fits(X: Any) -> Calls:
        return {name: lambda name=name: bench.fit(name, taken(name, X), bench.y) for name in LIBRARIES}

    def predictions(X: Any, rows: int) -> Calls:
        models = {name: fit() for name, fit in fits(X).items()}
        X = X if rows == bench.rows else X[:rows]
        return {name: lambda name=name: models[name].predict_proba(taken(name, X)) for name in models}

    for kind, make in kinds.items():
        yield f"fit, {kind}", lambda make=make: fits(make())
        yield f"predict, {kind}", lambda make=make: predictions(make(), bench.rows)
        yield f"one row, {kind}", lambda make=make: predictions(make(), 1)


def files(bench: Bench) -> Cases:
    """The peers' tables are read by Polars, which is faster than their own readers."""
    settings = SHARED_SETTINGS | {"n_estimators": ROUNDS, "min_child_samples": 1, "n_jobs": bench.threads}

    @cache
    def written(kind: str) -> Path:
        path = bench.folder / f"table.{kind}"
        getattr(pl.from_pandas(bench.frame.assign(y=bench.y)), f"write_{kind}")(path)
        return path

    def fits(kind: str) -> Calls:
        def peer(library: str) -> Any:
            table = getattr(pl, f"read_{kind}")(path)
            return bench.fit(library, table.drop("y"), table["y"].to_numpy())

        path = written(kind)
        ours = {"lodgepole": lambda: lp.train(path, target="y", **settings)}
        return ours | {library: partial(peer, library) for library in ("lightgbm", "xgboost")}

    def run(*command: object) -> Callable[[], Any]:
        return partial(subprocess.run, list(map(str, command)), check=True, capture_output=True, cwd=bench.folder)

    def training() -> Calls:
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
        script = f"""import lightgbm, polars
table = polars.read_csv("table.csv")
rows = lightgbm.Dataset(table.drop("y").to_numpy(), table["y"].to_numpy())
lightgbm.train({settings | {"objective": "binary", "verbose": -1}}, rows).save_model("command.txt")"""
        ours = run(sys.executable, "-m", "lodgepole", "train", written("csv"), "--target=y", "-ocommand.lpm", *flags)
        return {"lodgepole": ours, "lightgbm": run(sys.executable, "-c", script)}

    def predicting() -> Calls:
        for train in training().values():
            train()
        script = """import lightgbm, polars
predictions = lightgbm.Booster(model_file="command.txt").predict(polars.read_csv("table.csv").drop("y").to_numpy())
polars.DataFrame({"prediction": predictions}).write_csv("out.csv")"""
        ours = run(sys.executable, "-m", "lodgepole", "predict", "command.lpm", "table.csv", "-o", "out.csv")
        return {"lodgepole": ours, "lightgbm": run(sys.executable, "-c", script)}

    yield "train from CSV", partial(fits, "csv")
    yield "train from Parquet", partial(fits, "parquet")
    yield "`lodgepole train`", training
    yield "`lodgepole predict`", predicting
    yield "`import`", lambda: {library: run(sys.executable, "-c", f"import {library}") for library in LIBRARIES}


def models(bench: Bench) -> Cases:
    """A large table goes with a large model here: one round for each 300 rows."""
    X, some, folder = bench.X, bench.X[: bench.rows // 100], bench.folder
    paths = {"lodgepole": folder / "m.lpm", "lightgbm": folder / "m.txt", "xgboost": folder / "m.ubj"}

    @cache
    def trained() -> tuple[Any, Any, Any]:
        own = {"n_estimators": max(ROUNDS, bench.rows // 300)}
        ours, lightgbm, xgboost = (bench.fit(name, X[:10_000], bench.y[:10_000], own=own) for name in LIBRARIES)
        ours.save(paths["lodgepole"])
        lightgbm.booster_.save_model(paths["lightgbm"])
        xgboost.get_booster().save_model(paths["xgboost"])
        xgboost.get_booster().save_model(folder / "m.json")
        return ours, lightgbm.booster_, xgboost.get_booster()

    def each(*calls: Callable[[Any], Any] | None) -> Callable[[], Calls]:
        return lambda: {
            name: partial(call, model) for name, call, model in zip(LIBRARIES, calls, trained(), strict=True) if call
        }

    def loading(path: Path) -> Callable[[Any], Any]:
        return lambda _: lp.load(path)

    def exporting(extension: str) -> Callable[[Any], Any]:
        return lambda model: model.export(folder / f"out.{extension}")

    def saving(extension: str) -> Callable[[Any], Any]:
        return lambda model: model.save_model(folder / f"out.{extension}")

    def theirs(library: Any, path: Path) -> Callable[[Any], Any]:
        return lambda _: library.Booster(model_file=path)

    lightgbm, xgboost = theirs(lgb, paths["lightgbm"]), theirs(xgb, paths["xgboost"])
    yield "save", each(lambda model: model.save(folder / "out.lpm"), saving("txt"), saving("ubj"))
    yield "load", each(loading(paths["lodgepole"]), lightgbm, xgboost)
    yield "pickle and back", each(*[lambda model: pickle.loads(pickle.dumps(model))] * 3)
    yield "import LightGBM's text", each(loading(paths["lightgbm"]), lightgbm, None)
    yield "import XGBoost's UBJSON", each(loading(paths["xgboost"]), None, xgboost)
    yield "import XGBoost's JSON", each(loading(folder / "m.json"), None, theirs(xgb, folder / "m.json"))
    yield "export LightGBM's text", each(exporting("txt"), saving("txt"), None)
    yield "export JSON", each(exporting("json"), lambda model: model.dump_model(), saving("json"))
    for name, ours, flags in [
        ("leaves", "apply", ("pred_leaf", "pred_leaf")),
        ("SHAP values", "contributions", ("pred_contrib", "pred_contribs")),
    ]:
        calls = (
            lambda model, ours=ours: getattr(model, ours)(some),
            lambda model, flag=flags[0]: model.predict(some, **{flag: True}),
            lambda model, flag=flags[1]: model.predict(xgb.DMatrix(some), **{flag: True}),
        )
        yield name, each(*calls)


GROUPS = (objectives, options, inputs, files, models)
