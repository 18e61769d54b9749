"""Real processes that are killed, frozen, cut off and signalled. Each job must still give the model of an unbroken one.

The jobs have no end of their own, so that no machine is too fast for them. They are stopped some rounds after they
have recovered, and compared with a job on one machine that is stopped at the same round.
"""

import json
import logging
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd
import pytest

import lodgepole as lp
from lodgepole import cluster
from tables import ip

LOANS = Path(__file__).parents[1] / "examples" / "loans.csv"
COMMAND = [sys.executable, "-m", "lodgepole"]
ENDLESS = {"n_estimators": 1_000_000, "max_leaves": 8, "subsample": 0.8, "learning_rate": 0.001}
FLAGS = [word for name, value in ENDLESS.items() for word in (f"--{name.replace('_', '-')}", str(value))]


def unbroken(rounds):
    return lp.train(LOANS, "default", callbacks=[lambda heard: heard.number == rounds], **ENDLESS).to_bytes()


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline, "it hung"
        time.sleep(0.02)
    return found


class Site(ExitStack):
    """A folder, a token, and processes that end with the test."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.token, self.workers = folder, folder / "token", {}
        self.token.touch(0o600)
        self.token.write_text(cluster.new_token())

    def start(self, *words, **streams):
        process = self.enter_context(subprocess.Popen([str(word) for word in words], text=True, **streams))
        self.callback(process.kill)
        return process

    def worker(self, listen="127.0.0.1:0", *flags, prefix=()):
        words = ["worker", "--listen", listen, "--token-file", self.token, "--n-jobs", 1, *flags]
        process = self.start(*prefix, *COMMAND, *words, stdout=subprocess.PIPE)
        address = process.stdout.readline().strip()
        self.workers[address] = process
        return address

    def at(self, addresses):
        return ["--workers", ",".join(addresses), "--token-file", self.token]

    def statuses(self, addresses):
        return [
            each["status"]
            for each in json.loads(subprocess.check_output([*COMMAND, "status", "--json", *self.at(addresses)]))
        ]

    def train(self, *flags):
        """Starts the command, and returns it with a function that waits for a pattern in what it says."""
        log = self.folder / "log"
        with log.open("w") as stream:
            words = ["train", LOANS, "--target", "default", "-o", self.folder / "model.lpm", *FLAGS, *flags]
            process = self.start(*COMMAND, *words, stderr=stream)

        def said(pattern):
            until(lambda: process.poll() is not None or re.search(pattern, log.read_text()))
            found = re.search(pattern, log.read_text())
            assert found, log.read_text()
            return int(found[1]) if found.groups() else None

        return process, said


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


@contextmanager
def notices():
    heard, handler, logger = [], logging.Handler(), logging.getLogger("lodgepole")
    handler.emit = lambda record: heard.append(record.getMessage())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield heard
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)


def survive(site, addresses, strike, mend, silence):
    """Strikes the last worker during a round, mends it once the others have gone on, and waits for it to come back."""
    rounds, recoveries, deadline = [], [], time.monotonic() + 120

    def on_round(heard):
        rounds.append(heard.number)
        if heard.number == 5:
            threading.Timer(0.002, strike).start()
        while said:
            if found := re.match(r"going on from round (\d+) with (\d+)", said.pop(0)):
                # No round starts before the one before it is heard here, so only the one under way was repeated.
                assert int(found[1]) == heard.number - 1
                recoveries.append(int(found[2]))
                if len(recoveries) == 1:
                    mend()
        assert time.monotonic() < deadline, recoveries
        return len(recoveries) > 1 and recoveries[-1] == len(addresses)

    with notices() as said:
        workers = cluster.Cluster(addresses, token_file=site.token, silence=silence)
        model = lp.train(LOANS, "default", workers=workers, callbacks=[on_round], **ENDLESS)
    assert rounds == list(range(1, len(rounds) + 1))
    assert recoveries[0] < len(addresses)
    assert model.to_bytes() == unbroken(len(rounds))


def test_a_killed_worker_is_restarted(site):
    addresses = [site.worker() for _ in range(3)]
    survive(site, addresses, site.workers[addresses[2]].kill, lambda: site.worker(addresses[2]), silence=60)


def test_a_stopped_worker_is_continued(site):
    addresses = [site.worker() for _ in range(3)]
    send = site.workers[addresses[2]].send_signal
    survive(site, addresses, lambda: send(signal.SIGSTOP), lambda: send(signal.SIGCONT), silence=2)


def cut_off(folder, far):
    """Runs in the namespace that has the coordinator and two workers."""
    with Site(Path(folder)) as site:
        addresses = [
            site.worker("10.0.0.1:0"),
            site.worker("10.0.0.1:0"),
            site.worker("10.0.0.2:0", prefix=["ip", "netns", "exec", far]),
        ]
        survive(
            site,
            addresses,
            lambda: ip(f"-n {far} link set wire down"),
            lambda: ip(f"-n {far} link set wire up"),
            silence=2,
        )


@pytest.mark.namespaces
def test_a_partition_between_namespaces_heals(site):
    near, far = names = [f"lodgepole-{os.getpid()}-{side}" for side in ("near", "far")]
    for name in names:
        ip(f"netns add {name}")
        site.callback(ip, f"netns delete {name}")
    ip(f"-n {near} link add wire type veth peer name wire netns {far}")
    for number, name in enumerate(names, 1):
        for words in (f"address add 10.0.0.{number}/24 dev wire", "link set wire up", "link set lo up"):
            ip(f"-n {name} {words}")
    script = "import sys, test_recovery; test_recovery.cut_off(*sys.argv[1:])"
    subprocess.run(
        ["ip", "netns", "exec", near, sys.executable, "-c", script, site.folder, far],
        cwd=Path(__file__).parent,
        check=True,
    )


@pytest.mark.parametrize(("layout", "victim"), [("rows", 0), ("columns", 1)])
def test_the_command_outlives_a_killed_worker_and_ctrl_c_keeps_its_model(site, layout, victim):
    addresses = [site.worker() for _ in range(3)]
    (site.folder / "model.lpm").write_text("a finished model")
    process, said = site.train(*site.at(addresses), "--layout", layout, "--silence", 100)
    said("round 10,")
    # It is frozen first, so that the others can be asked how far they had got.
    lost = addresses.pop(victim)
    site.workers[lost].send_signal(signal.SIGSTOP)
    finished = max(status["round"] for status in site.statuses(addresses))
    site.workers[lost].kill()
    said(f"worker {lost} closed its connection")
    assert said(r"going on from round (\d+) with 2 workers") >= finished - 1
    process.send_signal(signal.SIGINT)
    rounds = said(r"stopped by Ctrl-C after round (\d+): the model so far is in .*model.partial.lpm")
    assert process.wait() == 130
    assert (site.folder / "model.partial.lpm").read_bytes() == unbroken(rounds)
    assert (site.folder / "model.lpm").read_text() == "a finished model"
    assert [status["activity"] for status in site.statuses(addresses)] == ["idle", "idle"]


def published(directory):
    return max((int(head.parent.name.split("-")[1]) for head in directory.glob("*/head")), default=0)


@pytest.mark.parametrize(("before", "after"), [(3, 2), (0, 0)])
def test_a_killed_coordinator_goes_on_from_its_checkpoint(site, before, after):
    directory = site.folder / "work"
    addresses = [site.worker("127.0.0.1:0", "--checkpoint-root", site.folder) for _ in range(before)]
    keeping = ["--checkpoint", directory, "--checkpoint-every", 0.02]
    process, said = site.train(*keeping, *([*site.at(addresses), "--layout", "rows"] if before else []))
    until(lambda: published(directory) > 5)
    process.kill()
    process.wait()
    saved = published(directory)

    process, said = site.train(*keeping, *([*site.at(addresses[:after]), "--layout", "columns"] if after else []))
    assert said(r"going on from round (\d+) in [^,]*\n") == saved
    until(lambda: published(directory) > saved)
    process.terminate()
    rounds = said(r"stopped by SIGTERM after round (\d+): the same command goes on from")
    assert (process.wait(), published(directory), list(site.folder.glob("*.lpm"))) == (143, rounds, [])

    process, said = site.train(*keeping, "--max-depth", 3)
    said("is of another job .max_depth was unset and is now 3")
    assert process.wait() == 1
    assert site.train(*keeping, "--time-limit", "0.000001")[0].wait() == 0
    assert (site.folder / "model.lpm").read_bytes() == unbroken(rounds)


def test_the_command_keeps_its_rounds_when_every_worker_is_lost(site):
    address = site.worker()
    process, said = site.train(*site.at([address]), "--patience", 0)
    said("round 10,")
    site.workers[address].kill()
    rounds = said(rf"error: worker {address} closed .* no worker is left; the rounds up to (\d+) .*model.checkpoint as")
    assert process.wait() == 1
    model = lp.train(
        LOANS, "default", checkpoint=site.folder / "model.checkpoint", callbacks=[lambda _: True], **ENDLESS
    )
    assert model.to_bytes() == unbroken(rounds + 1)


def test_a_signal_ends_the_wait_for_a_lost_worker(site):
    address = site.worker()
    process, said = site.train(*site.at([address]), "--patience", 3600)
    said("round 10,")
    site.workers[address].kill()
    said("waiting 3600 s")
    process.terminate()
    said(r"stopped by SIGTERM: .* the rounds up to \d+ .*model.checkpoint")
    assert process.wait() == 143


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_python_keeps_the_rounds_and_still_ends_it(site, number):
    script = f"""if True:
        import signal, sys, lodgepole as lp
        signal.signal(signal.SIGINT, signal.default_int_handler)
        say = lambda heard: heard.number == 7 and print(flush=True)
        lp.train(sys.argv[1], "default", checkpoint=lp.Checkpoint(sys.argv[2], every=1e6), callbacks=[say], **{ENDLESS})
    """
    process = site.start(
        sys.executable, "-c", script, LOANS, site.folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    process.stdout.readline()
    process.send_signal(number)
    assert process.wait(120) == -number
    rounds = published(site.folder)
    model = lp.train(LOANS, "default", checkpoint=site.folder, callbacks=[lambda _: True], **ENDLESS)
    assert rounds >= 7
    assert model.to_bytes() == unbroken(rounds + 1)


def test_a_checkpoint_does_not_depend_on_what_held_the_rows(tmp_path):
    frame, packed = pd.read_csv(LOANS).select_dtypes("number"), tmp_path / "loans.lpd"
    frame["default"], frame["rare"] = frame.index % 2, (frame.index % 500 == 0) * 1.0
    frame.to_parquet(tmp_path / "loans.parquet")
    subprocess.run([*COMMAND, "pack", tmp_path / "loans.parquet", "-o", packed], check=True, capture_output=True)
    sparse, heard = frame.assign(rare=frame.rare.astype(pd.SparseDtype(float, 0))), []
    for source in (frame, tmp_path / "loans.parquet", packed, sparse):
        stop = [lambda each: heard.append(each.number) or True]
        model = lp.train(source, "default", checkpoint=tmp_path / "work", callbacks=stop, n_estimators=4)
    assert heard == [1, 2, 3, 4]
    assert model.to_bytes() == lp.train(frame, "default", n_estimators=4).to_bytes()
    with pytest.raises(lp.CheckpointError, match='column "rare" changed'):
        lp.train(
            frame.assign(rare=frame.rare.shift(1, fill_value=0)),
            "default",
            checkpoint=tmp_path / "work",
            n_estimators=4,
        )


class Engine(ExitStack):
    """Places three partitions, each on a worker of its own, and computes them again on demand."""

    def __init__(self):
        super().__init__()
        frame = pd.read_csv(LOANS)
        self.X, self.y = frame.drop(columns="default"), frame["default"]
        self.token, self.workers, self.shortages = cluster.new_token(), [], []

    def place(self, order):
        self.workers.append(self.enter_context(cluster.Worker(self.token, n_jobs=1)))
        rows = slice(order * 700, order * 700 + 700)
        self.workers[-1].hold("rows", order, self.X[rows], self.y[rows])
        return self.workers[-1].address

    def replace(self, shortage):
        self.shortages.append(shortage)
        return [self.place(order) for _, order in shortage.partitions]

    def fit(self, on_shortage, losses):
        def lose(heard):
            for at in losses.get(heard.number, ()):
                self.workers[at].close()

        workers = cluster.Cluster([self.place(order) for order in range(3)], token=self.token, on_shortage=on_shortage)
        return cluster.fit(lp.Classifier(n_estimators=6), cluster.Held("rows", 3), workers, callbacks=[lose])


def test_an_engine_replaces_one_worker_and_then_all():
    with Engine() as engine:
        model = engine.fit(engine.replace, {2: [1], 4: [0, 2, 3]})
    assert model.to_bytes() == lp.Classifier(n_estimators=6).fit(engine.X, engine.y).to_bytes()
    first, second = engine.shortages
    addresses = [worker.address for worker in engine.workers]
    assert first == cluster.Shortage([("rows", 1)], [addresses[0], addresses[2]], [addresses[1]], 2)
    assert (len(second.partitions), second.workers, second.round) == (3, [], 4)


def test_an_engine_that_fails_is_quoted_and_the_rounds_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with Engine() as engine, pytest.raises(lp.WorkerError, match=r"ZeroDivisionError.*the rounds up to 3 are kept"):
        engine.fit(lambda _: 1 / 0, {3: [0]})
    (kept,), heard = tmp_path.iterdir(), []
    model = lp.Classifier(n_estimators=6).fit(engine.X, engine.y, checkpoint=kept, callbacks=[heard.append])
    assert [each.number for each in heard] == [4, 5, 6]
    assert model.to_bytes() == lp.Classifier(n_estimators=6).fit(engine.X, engine.y).to_bytes()
