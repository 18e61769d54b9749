"""Times a CSV file from its path to the first tree, beside Polars reading it and LightGBM binning it."""

import argparse
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

BLOCK = 100_000


def numbers(rng: np.random.Generator) -> dict[str, np.ndarray]:
    """A block of 28 numbers with five decimals, and a label."""
    columns = {f"x{at}": rng.normal(size=BLOCK).round(5) for at in range(28)}
    return columns | {"y": (columns["x0"] + columns["x1"] * columns["x2"] > rng.normal(size=BLOCK)).astype(int)}


def mixed(rng: np.random.Generator) -> dict[str, np.ndarray]:
    """A block of floats with all their digits and some gaps, integers, categories, a date, and a label."""
    columns = {f"x{at}": np.where(rng.random(BLOCK) < 0.05, np.nan, rng.normal(size=BLOCK)) for at in range(6)}
    columns |= {f"n{at}": rng.integers(10 ** (at + 1), size=BLOCK) for at in range(6)}
    for levels in (4, 30, 200, 2000):
        columns[f"c{levels}"] = np.array([f"kind {level}" for level in range(levels)])[rng.integers(levels, size=BLOCK)]
    columns["day"] = np.datetime64("2020-01-01") + rng.integers(1500, size=BLOCK)
    return columns | {"y": (np.nan_to_num(columns["x0"]) + columns["n0"] % 2 > rng.normal(size=BLOCK)).astype(int)}


TABLES = {"numbers": numbers, "mixed": mixed}


def write(table: str, path: Path, megabytes: int) -> int:
    """Writes blocks until the file is large enough, and returns its rows."""
    import polars as pl

    rng, rows = np.random.default_rng(0), 0
    with path.open("wb") as file:
        while file.tell() < megabytes * 10**6:
            pl.DataFrame(TABLES[table](rng)).fill_nan(None).write_csv(file, include_header=rows == 0)
            rows += BLOCK
    return rows


def lodgepole(path: Path, threads: int) -> float:
    """Seconds to read, review and bin the table, and to grow a tree."""
    import lodgepole as lp

    train = lp.train
    start = time.perf_counter()
    train(path, "y", n_estimators=1, n_jobs=threads)
    return time.perf_counter() - start


def polars_and_lightgbm(path: Path, threads: int) -> float:
    """Seconds to read the table and to bin it, with no tree."""
    import lightgbm as lgb
    import polars as pl

    start = time.perf_counter()
    frame = pl.read_csv(path, try_parse_dates=True)
    categories = [name for name, kind in frame.schema.items() if kind == pl.String]
    frame = frame.with_columns(
        pl.col(pl.Date).to_physical(), pl.col(categories).cast(pl.Categorical).to_physical().cast(pl.Int32)
    )
    params = {"num_threads": threads, "verbose": -1}
    lgb.Dataset(
        frame.drop("y").to_arrow(), frame["y"].to_numpy(), categorical_feature=categories, params=params
    ).construct()
    return time.perf_counter() - start


def measure(work: Callable[[Path, int], float], path: Path, threads: int) -> tuple[float, float]:
    """The seconds, and this process's peak memory in GB."""
    seconds = work(path, threads)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def main() -> None:
    """Prints a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=3)
    flags = parser.parse_args()
    os.environ["POLARS_MAX_THREADS"] = str(flags.threads)
    print("| Table | Rows | Lodgepole, to the first tree | Polars and LightGBM, to the bins |\n|---|--:|--:|--:|")
    fresh = multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1)
    with tempfile.TemporaryDirectory() as folder, fresh:
        for table in TABLES:
            path = Path(folder, "table.csv")
            rows = fresh.apply(write, (table, path, flags.megabytes))
            cells = []
            for work in (lodgepole, polars_and_lightgbm):
                seconds, peak = min(fresh.apply(measure, (work, path, flags.threads)) for _ in range(flags.repeats))
                cells.append(f"{seconds:.2f} s, {peak:.1f} GB")
            print(f"| `{table}` | {rows:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
