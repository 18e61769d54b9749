"""Files, signals, forks, threads, memory and imports."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lodgepole as lp
from tables import loans, numbers, python, quick_script, script


def test_any_damage_to_a_model_file_is_an_error(tmp_path):
    contents = lp.Regressor(n_estimators=2, max_leaves=3).fit(*numbers()).to_bytes()
    for at in range(len(contents)):
        for damaged in (contents[:at], contents[:at] + bytes([contents[at] ^ 1]) + contents[at + 1 :]):
            with pytest.raises(lp.ModelFileError):
                lp.load(damaged)
    (tmp_path / "short.lpm").write_bytes(contents[:-1])
    with pytest.raises(lp.ModelFileError, match=r"short\.lpm"):
        lp.load(tmp_path / "short.lpm")
    with pytest.raises(FileNotFoundError, match=r"absent\.lpm"):
        lp.load(tmp_path / "absent.lpm")
    with pytest.raises(FileNotFoundError, match="nowhere"):
        lp.load(contents).save(tmp_path / "nowhere" / "m.lpm")


def test_importing_is_light():
    code = """
        import sys, lodgepole
        print([name for name in ("numpy", "sklearn", "pandas", "polars", "pyarrow") if name in sys.modules])
    """
    assert script(code) == "[]"
    assert lp.__version__ in python("-m", "lodgepole", "--version")


def test_numpy_alone_is_enough():
    code = """
        import sys
        sys.modules.update(dict.fromkeys(["sklearn", "scipy", "pandas", "polars", "pyarrow"]))
        import pickle, numpy as np, lodgepole as lp
        X = {"size": np.arange(200), "colour": ["red", "blue"] * 100}
        model = lp.Classifier().set_params(n_estimators=9)
        try:
            model.predict(X)
        except lp.NotFittedError:
            model.fit(X, X["colour"])
        model = pickle.loads(pickle.dumps(model))
        print(model, model.get_params()["n_estimators"], model.score(X, X["colour"]), *model.predict(X)[:2])
    """
    assert script(code) == "Classifier(n_estimators=9) 9 1.0 red blue"


def test_dask_estimators_print_without_sklearn():
    code = """
        import lodgepole.dask
        print(lodgepole.dask.Regressor(n_estimators=9))
    """
    assert quick_script(code) == "Regressor(n_estimators=9)"


def test_pandas_without_pyarrow():
    code = """
        sys.modules["pyarrow"] = None
        import lodgepole as lp, tables
        print(lp.train(tables.loans(), "amount", n_estimators=3).to_bytes().hex())
    """
    assert quick_script(code) == lp.train(loans(), "amount", n_estimators=3).to_bytes().hex()


def test_a_fit_after_a_fork():
    code = """
        import os, numpy as np, lodgepole as lp
        X = np.random.default_rng(0).normal(size=(40_000, 5))
        def work():
            return lp.Regressor(n_estimators=60, max_leaves=4, n_jobs=4).fit(X, X[:, 0]).predict(X).tobytes()
        before = work()
        if os.fork() == 0:
            os._exit(0 if work() == before else 1)
        print(os.wait()[1], work() == before)
    """
    assert quick_script(code) == "0 True"


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_threads_fit_the_cores_that_the_process_may_use():
    # A container's quota reaches the learner by the same call as this does, but takes privileges to set.
    code = """
        import os, pathlib, numpy as np, lodgepole as lp
        X = np.random.default_rng(0).random((500, 3))

        def threads(**params):
            names = []
            look = lambda _: names.extend(p.read_text() for p in pathlib.Path("/proc/self/task").glob("*/comm"))
            lp.Regressor(n_estimators=1, **params).fit(X, X[:, 0], callbacks=[look])
            return names.count("lodgepole\\n")

        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(threads() - threads(n_jobs=1), threads(n_jobs=4) > threads(n_jobs=1))
    """
    assert script(code) == "0 True"


def test_other_threads_run_during_a_fit():
    """The fit ends only when this thread, which needs the GIL, says so."""
    started, stop = threading.Event(), threading.Event()
    model = lp.Regressor(n_estimators=10**6)
    with ThreadPoolExecutor() as pool:
        fitting = pool.submit(model.fit, *numbers(), callbacks=[lambda _: started.set() or stop.is_set()])
        while not (started.wait(0.1) or fitting.done()):
            pass
        stop.set()
        assert fitting.result().n_rounds_[0] < 10**6


def test_fits_and_predictions_on_many_threads_share_nothing():
    X, y = numbers(5000)

    def work(seed):
        return lp.Regressor(n_estimators=10, subsample=0.5, random_state=seed, n_jobs=3).fit(X, y).predict(X)

    with ThreadPoolExecutor(6) as pool:
        np.testing.assert_array_equal(list(pool.map(work, range(6))), list(map(work, range(6))))


# Each would go on for many minutes, and so past the limit on a script, if it did not hear the signal.
ENDLESS = {
    "reading": "lp.train(endless_file(), 'y')",
    "binning": "lp.Regressor(n_estimators=10**6).fit(np.broadcast_to(X[:, :1], (len(X), 400)), X[:, 0])",
    "boosting": "lp.Regressor(n_estimators=10**7, learning_rate=1e-6).fit(X[:5000], X[:5000, 0])",
    "validating": "lp.cv(X[:5000], X[:5000, 0], n_estimators=10**7, learning_rate=1e-6)",
    "predicting": "model.predict(np.broadcast_to(X[0], (50_000_000, 2)))",
}


@pytest.mark.parametrize("stage", ENDLESS)
def test_ctrl_c(stage, tmp_path):
    code = f"""
        import os, signal, threading, time, numpy as np, lodgepole as lp
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).normal(size=(500_000, 2))
        model = lp.Regressor(n_estimators=2000, min_child_samples=1).fit(X[:100], X[:100, 0])
        expected = model.predict(X[:9])

        def endless_file():
            def write():
                with open(path, "wb", buffering=0) as file:
                    while file.write(b"1,2\\n" * 2**18):
                        time.sleep(0.01)
            os.mkfifo(path := {str(tmp_path / "rows.csv")!r})
            threading.Thread(target=write, daemon=True).start()
            return path

        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {ENDLESS[stage]}
        except KeyboardInterrupt:
            print("interrupted", (model.predict(X[:9]) == expected).all())
    """
    assert quick_script(code) == "interrupted True"


@pytest.mark.parametrize("table", ["X", "__import__('pandas').DataFrame(X, copy=False)"])
def test_a_large_array_is_not_copied(table):
    code = f"""
        import resource, numpy as np, lodgepole as lp
        def peak():
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        X = np.random.default_rng(0).random((600_000, 64))
        table = {table}
        before = peak()
        lp.Regressor(n_estimators=1, n_jobs=2).fit(table, X[:, 0]).predict(table)
        print((peak() - before) / X.nbytes)
    """
    # The bins take a quarter as much as the array, so even a copy in single precision would pass the limit.
    assert float(quick_script(code)) < 0.7
