"""Runs the code on a page of the manual.

A block that needs other machines follows a comment that says so. Rust's blocks are the `lodgepole` crate's doctests.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run: .+? -->\n\n?)?```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks(page):
    return [(language, code) for excuse, language, code in BLOCK.findall(page.read_text()) if not excuse]


def run_sh(code, _):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["sh", "-ec", code], check=True, env=os.environ | {"PATH": path}, stdout=subprocess.DEVNULL)


def run_c(code, _):
    include, body = code.split("\n", 1)
    Path("main.c").write_text(f"{include}\nint main(void) {{{body} return !(out[0] > 0 && out[0] < 1); }}")
    run_sh("cc main.c -o main -lm; ./main", None)


def run_sql(code, _):
    database = duckdb.connect()
    database.execute(re.sub(r"/\* the contents of (\S+) \*/", lambda name: Path(name[1]).read_text(), code))
    assert database.sql("SELECT count(prediction) FROM scored").fetchall() == [(2000,)]


RUNNERS = {"python": exec, "sh": run_sh, "c": run_c, "sql": run_sql}


def run(page, folder, monkeypatch, **given):
    """Runs the blocks in order, as one script would, in a folder that has the examples."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    names = {"__name__": "__main__", **given}
    for language, code in blocks(page):
        RUNNERS[language](code, names)
    return names
