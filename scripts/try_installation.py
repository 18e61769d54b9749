"""Trains and predicts with the installed package and command, away from the checkout, with NumPy alone.

An argument is the path of another `lodgepole` command to try, which must write the same model as the package.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import lodgepole as lp

ROOT = Path(__file__).resolve().parent.parent
LOANS = ROOT / "examples" / "loans.csv"


def main() -> None:
    """Fails unless every interface works."""
    assert ROOT not in Path(lp.__file__).resolve().parents, "this is the checkout's own package"
    command = sys.argv[1:] or [sys.executable, "-m", "lodgepole"]
    X = np.random.default_rng(0).normal(size=(1000, 4))
    assert lp.Regressor().fit(X, X[:, 0] * X[:, 1]).score(X, X[:, 0] * X[:, 1]) > 0.9

    expected = lp.train(LOANS, target="default")
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "loans.lpm")
        for flags in ([], ["--workers", "2"]):
            subprocess.run([*command, "train", LOANS, "--target", "default", "-q", "-o", model, *flags], check=True)
            assert model.read_bytes() == expected.to_bytes()
        lines = subprocess.check_output([*command, "predict", model, LOANS], text=True).splitlines()
    assert [line.split(",")[0] for line in lines] == ["prediction", *expected.predict(LOANS)]
    print(f"Lodgepole {lp.__version__} works on Python {sys.version.split()[0]}")


if __name__ == "__main__":
    main()
