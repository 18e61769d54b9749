"""Times Lodgepole beside distributed LightGBM and XGBoost, on two single-thread workers that each have half the rows.

It needs Linux, root and iproute2. LightGBM and XGBoost listen on every interface with no authentication, so every
worker runs in a network namespace that reaches nothing else, on loopback too.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from cluster_member import LIBRARIES
from workloads import Workload, generate

from lodgepole.cluster import new_token

TABLES = {
    "tall": Workload("binary", rows=2_000_000, columns=50, rounds=100, leaves=31),
    "wide": Workload("binary", rows=50_000, columns=1000, rounds=40, leaves=31),
    "deep": Workload("binary", rows=50_000, columns=100, rounds=40, leaves=255),
}

# Each worker's namespace and address.
Hosts = list[tuple[str, str]]


def run(command: str) -> None:
    subprocess.run(command.split(), check=True)


@contextmanager
def network(link: str) -> Iterator[Hosts]:
    """Two workers' places: one namespace, or two that are joined by a link of this rate."""
    names = [f"lodgepole-{os.getpid()}-{side}" for side in ("a" if link == "loopback" else "ab")]
    with ExitStack() as made:
        for name in names:
            run(f"ip netns add {name}")
            made.callback(run, f"ip netns delete {name}")
            run(f"ip -n {name} link set lo up")
        if link == "loopback":
            yield [(names[0], "127.0.0.1")] * 2
            return
        hosts = [(name, f"10.0.0.{number}") for number, name in enumerate(names, 1)]
        run(f"ip -n {names[0]} link add wire type veth peer name wire netns {names[1]}")
        for name, address in hosts:
            run(f"ip -n {name} address add {address}/24 dev wire")
            run(f"ip -n {name} link set wire up")
            run(f"tc -n {name} qdisc add dev wire root tbf rate {link} burst 256kb latency 50ms")
        yield hosts


def bytes_sent(hosts: Hosts) -> int:
    """What the interfaces between the workers have carried so far, by the kernel's count."""
    device = "lo" if hosts[0][1] == "127.0.0.1" else "wire"
    shown = (subprocess.check_output(["ip", "-n", name, "-s", "-j", "link", "show", device]) for name in dict(hosts))
    return sum(json.loads(each)[0]["stats64"]["tx"]["bytes"] for each in shown)


def tell(members: list[subprocess.Popen[str]], message: object) -> list[Any]:
    """Sends every member a line, and returns their answers."""
    answers = []
    for member in members:
        print(json.dumps(message), file=member.stdin, flush=True)
    for member in members:
        answer = next((line for line in member.stdout or () if line.startswith("> ")), None)
        if answer is None:
            raise SystemExit("a worker failed")
        answers.append(json.loads(answer[2:]))
    return answers


def fit_once(library: str, hosts: Hosts, job: dict[str, Any]) -> dict[str, Any]:
    """The first member's result, with the slowest one's time and everyone's traffic."""
    script = str(Path(__file__).with_name("cluster_member.py"))
    with ExitStack() as started:
        members = []
        for rank, (name, _) in enumerate(hosts):
            command = ["ip", "netns", "exec", name, sys.executable, script, library, str(rank)]
            threads = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
            member = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=threads)
            members.append(started.enter_context(member))
            started.callback(member.kill)
        tell(members, job | {"hosts": [address for _, address in hosts], "token": new_token()})
        before = bytes_sent(hosts)
        results = tell(members, "go")
        return {**results[0], "seconds": max(each["seconds"] for each in results), "sent": bytes_sent(hosts) - before}


def compare(name: str, link: str, job: dict[str, Any], options: argparse.Namespace) -> None:
    """Prints a row for each library, and on loopback one for Lodgepole on a single worker."""
    runs = [(library, 2) for library in options.libraries] + [("lodgepole", 1)] * (link == "loopback")
    first = None
    for library, workers in runs:
        results = []
        for _ in range(options.repeats):
            with network(link) as hosts:
                results.append(fit_once(library, hosts[:workers], job))
        best = min(results, key=lambda result: result["seconds"])
        first = first or best["seconds"]
        cells = [name, link, library, workers, best["layout"], f"{best['seconds']:.2f}"]
        cells += [f"{best['seconds'] / first:.2f}", f"{best['sent'] / job['rounds'] / 1e6:.2f}", f"{best['loss']:.4f}"]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["tall", "wide"], help=f"any of {', '.join(TABLES)}")
    parser.add_argument("--links", nargs="+", default=["loopback", "1gbit"], help="loopback, or rates for tc")
    parser.add_argument("--libraries", nargs="+", choices=LIBRARIES, default=list(LIBRARIES))
    parser.add_argument("--layout", default="auto", help="Lodgepole's")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the rows")
    parser.add_argument("--rounds", type=int, help="in place of each table's own")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest counts")
    options = parser.parse_args()

    print("| Table | Link | Library | Workers | Layout | Fit, s | Over the first | MB a tree | Test loss |")
    print("|---|---|---|--:|---|--:|--:|--:|--:|")
    for name in options.tables:
        table = TABLES[name]
        with tempfile.TemporaryDirectory() as folder:
            for part, rows in zip(("train", "test"), generate(table, options.scale), strict=True):
                np.save(f"{folder}/{part}-features", rows.features)
                np.save(f"{folder}/{part}-labels", rows.labels)
            job = {"folder": folder, "rounds": options.rounds or table.rounds, "leaves": table.leaves}
            for link in options.links:
                compare(name, link, job | {"layout": options.layout}, options)


if __name__ == "__main__":
    main()
