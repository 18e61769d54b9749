"""Small generated tables, and ways to run code in another interpreter."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd


def numbers(rows=600, columns=4, seed=0):
    """Features, and a noisy function of the first three."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, X[:, 0] + np.sin(2 * X[:, 1]) + 0.5 * X[:, 0] * X[:, 2] + 0.3 * rng.normal(size=rows)


def loans(rows=600, seed=0):
    """A frame with each kind of column, and some missing cells. `amount` and `default` are targets."""
    rng = np.random.default_rng(seed)
    income, region = rng.normal(size=rows).round(3), rng.integers(4, size=rows)
    owner, day = rng.random(rows) < 0.4, rng.integers(700, size=rows)
    signal = income + np.array([1.0, -1.0, 0.5, -0.5])[region] + owner + (day % 7 == 0) + day / 700
    amount = (signal + 0.3 * rng.normal(size=rows)).round(3)
    return pd.DataFrame(
        {
            "income": np.where(rng.random(rows) < 0.1, np.nan, income),
            "children": rng.integers(5, size=rows),
            "region": np.where(rng.random(rows) < 0.1, None, np.array(["east", "north", "south", "west"])[region]),
            "owner": owner,
            "opened": (np.datetime64("2023-01-01") + day).astype("M8[us]"),
            "amount": amount,
            "default": np.where(amount > 1, "yes", "no"),
        }
    )


def features(frame):
    return frame.drop(columns=["amount", "default"])


def queries(count=60, size=10, seed=0):
    """Features, grades from 0 to 3, and each row's query."""
    X, y = numbers(count * size, seed=seed)
    return X, np.digitize(y, [0, 1, 2]), np.repeat(np.arange(count), size)


def python(*arguments, **environment):
    """What another interpreter prints. It must succeed."""
    command = [sys.executable, *map(str, arguments)]
    path = os.pathsep.join(filter(None, [os.path.dirname(__file__), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path} | environment
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def ip(words):
    """Runs iproute2, which makes network namespaces and the links between them."""
    subprocess.run(["ip", *words.split()], check=True)


def script(code, **environment):
    return python("-c", textwrap.dedent(code), **environment)


# scikit-learn takes a second to import, which a script that does not test it can save.
WITHOUT_SKLEARN = "import sys; sys.modules['sklearn'] = None\n"


def quick_script(code, **environment):
    return python("-c", WITHOUT_SKLEARN + textwrap.dedent(code), **environment)
