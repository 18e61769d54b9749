"""Times the command line on a CSV file, and on one with ten times the rows, the columns or the levels."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROUNDS = 10
# Rows, columns of numbers, and levels of one more column, of which each has two rows or more.
SHAPES = {
    "rows": [(300_000, 20, 100), (3_000_000, 20, 100)],
    "columns": [(2_000, 2_000, 100), (2_000, 20_000, 100)],
    "levels, and so rows": [(200_000, 2, 100_000), (2_000_000, 2, 1_000_000)],
    "levels alone": [(1_000_000, 2, 50_000), (1_000_000, 2, 500_000)],
}


def write(path: Path, rows: int, columns: int, levels: int) -> None:
    """A table whose label depends on its first number and on its level."""
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    numbers, level = rng.normal(size=(rows, columns)).round(4), rng.permutation(rows) % levels
    y = numbers[:, 0] + level % 3 + rng.normal(size=rows)
    frame = pl.from_numpy(numbers, orient="row").with_columns(level="id" + pl.Series(level).cast(pl.String), y=y)
    frame.write_csv(path)


def measure(folder: str, *arguments: str) -> tuple[float, float]:
    """The command's seconds of CPU, and its peak memory in MB."""
    with subprocess.Popen([sys.executable, "-m", "lodgepole", *arguments], cwd=folder) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"lodgepole {arguments[0]} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    """Prints a Markdown table of the larger file's costs over the smaller's."""
    commands = [
        ["train", "t.csv", "--target=y", f"--n-estimators={ROUNDS}", "--n-jobs=1", "--quiet", "-o", "m.lpm"],
        ["predict", "m.lpm", "t.csv", "-o", "out.csv"],
    ]
    print("| Ten times the | Train: CPU time | Memory | Predict: CPU time | Memory |\n|---|--:|--:|--:|--:|")
    # A child's peak starts from its parent's, so the tables are made in another process.
    with tempfile.TemporaryDirectory() as folder, multiprocessing.get_context("spawn").Pool(1) as writer:
        for name, shapes in SHAPES.items():
            costs = []
            for shape in shapes:
                writer.apply(write, (Path(folder, "t.csv"), *shape))
                costs.append([cost for command in commands for cost in measure(folder, *command)])
            print(f"| {name} |", *(f"{large / small:.1f}x |" for small, large in zip(*costs, strict=True)), flush=True)


if __name__ == "__main__":
    main()
