"""Times how soon training is under way again after a worker is killed, and what checkpoints cost.

Three single-thread workers listen on loopback. The coordinator has the rows, and sends them again after a loss.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from workloads import Workload, generate

import lodgepole as lp
from lodgepole.cluster import Cluster, new_token

WORKERS = 3


@contextmanager
def workers(root: Path) -> Iterator[tuple[Cluster, list[subprocess.Popen[str]]]]:
    token, processes, addresses = new_token(), [], []
    words = ["worker", "--supervised", "--listen", "127.0.0.1:0", "--n-jobs", "1", "--checkpoint-root", str(root)]
    with ExitStack() as started:
        for _ in range(WORKERS):
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            process = started.enter_context(subprocess.Popen([sys.executable, "-m", "lodgepole", *words], **pipes))
            print(token, file=process.stdin, flush=True)
            addresses.append(process.stdout.readline().strip())
            processes.append(process)
        yield Cluster(addresses, token=token), processes


def fit(table: tuple[Any, Any], rounds: int, **options: Any) -> tuple[float, bytes]:
    began = time.perf_counter()
    model = lp.Classifier(n_estimators=rounds).fit(*table, **options)
    return time.perf_counter() - began, model.to_bytes()


def pause(table: tuple[Any, Any], rounds: int, root: Path, checkpoint: Path | None) -> tuple[float, bytes]:
    """The seconds from a kill, halfway through, to the end of the next round."""
    times = {}
    with workers(root) as (cluster, processes):

        def kill(heard: lp.Round) -> None:
            times[heard.number] = time.perf_counter()
            if heard.number == rounds // 2:
                processes[1].kill()
                processes[1].wait()

        _, model = fit(table, rounds, workers=cluster, checkpoint=checkpoint, callbacks=[kill])
    return times[rounds // 2 + 1] - times[rounds // 2], model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--directory", help="where checkpoints go; by default, among temporary files")
    arguments = parser.parse_args()
    rounds, models = arguments.rounds, set()
    rows = generate(Workload("binary", rows=arguments.rows, columns=28, rounds=rounds, leaves=31), 1)[0]
    table = rows.features, rows.labels

    with tempfile.TemporaryDirectory(dir=arguments.directory) as scratch:
        root = Path(scratch)

        def fresh(is_kept: bool) -> Path | None:
            return Path(tempfile.mkdtemp(dir=root)) if is_kept else None

        print("| Where | Without checkpoints | With | Cost |\n|---|--:|--:|--:|")
        with workers(root) as (cluster, _):
            for place, crew in (("One machine", None), (f"{WORKERS} workers", cluster)):
                # The two take turns, so that a drift in the machine's speed falls on both.
                runs = [
                    fit(table, rounds, workers=crew, checkpoint=fresh(is_kept))
                    for is_kept in (False, True) * arguments.repeats
                ]
                plain, kept = (min(seconds for seconds, _ in runs[side::2]) for side in (0, 1))
                models.update(model for _, model in runs)
                print(f"| {place} | {plain:.2f} s | {kept:.2f} s | {kept / plain - 1:.1%} |", flush=True)

        print(f"\n| Kill after round {rounds // 2} | Until the next round has ended |\n|---|--:|")
        for title, is_kept in (("Without checkpoints", False), ("With checkpoints", True)):
            runs = [pause(table, rounds, root, fresh(is_kept)) for _ in range(arguments.repeats)]
            models.update(model for _, model in runs)
            print(f"| {title} | {statistics.median(seconds for seconds, _ in runs):.2f} s |", flush=True)
    if len(models) != 1:
        sys.exit("the models differ")


if __name__ == "__main__":
    main()
