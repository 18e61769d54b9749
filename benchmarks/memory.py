"""Trains on a Parquet file whose bins are four times `memory_limit`, and again with no limit. It needs Linux."""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

COLUMNS = 1000
GROUP_ROWS = 1 << 16


def write(path: Path, rows: int, dtype: str) -> None:
    """Independent columns that each fill their bins, so that no encoding makes them smaller than a byte a cell."""
    rng = np.random.default_rng(0)
    schema = pa.schema({f"x{at}": pa.from_numpy_dtype(dtype) for at in range(COLUMNS)} | {"y": pa.bool_()})
    with pyarrow.parquet.ParquetWriter(path, schema, use_dictionary=dtype == "uint8") as writer:
        for _ in range(0, rows, GROUP_ROWS):
            shape = (COLUMNS, GROUP_ROWS)
            cells = rng.integers(255, size=shape, dtype=np.uint8) if dtype == "uint8" else rng.random(shape, np.float32)
            score = cells[:: COLUMNS // 10].sum(axis=0, dtype=np.float64)
            writer.write(
                pa.table([*cells, score - score.mean() > rng.logistic(0, score.std() / 2, GROUP_ROWS)], schema)
            )


def train(folder: Path, flags: list[str]) -> tuple[float, float, bytes]:
    """The command's seconds, the most bytes that it had other than the file cache, and its model."""
    command = [
        sys.executable,
        "-m",
        "lodgepole",
        "train",
        "table.parquet",
        "--target",
        "y",
        "-q",
        "-o",
        "m.lpm",
        *flags,
    ]
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            sizes = re.findall(r"Rss(?:Anon|Shmem):\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = max(peak, 1024 * sum(map(int, sizes)))
            time.sleep(0.005)
    if process.returncode:
        raise SystemExit("training failed")
    return time.perf_counter() - start, peak, (folder / "m.lpm").read_bytes()


def main() -> None:
    """Prints each run's time and peak memory, and fails if their models differ."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=float, default=0.26, help="in GB")
    parser.add_argument("--dtype", choices=["float32", "uint8"], default="float32")
    parser.add_argument("--rounds", type=int, default=30)
    options = parser.parse_args()
    limit, models = int(options.limit * 1e9), set()
    with tempfile.TemporaryDirectory() as name:
        write(Path(name, "table.parquet"), 4 * limit // COLUMNS, options.dtype)
        for flags in ([], [f"--memory-limit={limit}"]):
            seconds, peak, model = train(Path(name), [f"--n-estimators={options.rounds}", *flags])
            print(f"{' '.join(flags) or 'no limit'}: {seconds:.1f} s, {peak / 1e6:,.0f} MB", flush=True)
            models.add(model)
    if len(models) > 1:
        raise SystemExit("the models differ")


if __name__ == "__main__":
    main()
