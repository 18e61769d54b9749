"""The code in the README and the manual runs, page by page, and their links lead somewhere.

A block that needs other machines follows a comment that says so. Rust's blocks are the `lodgepole` crate's doctests.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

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
    assert database.sql("SELECT count(prediction) FROM scored").fetchone() == (2000,)


RUNNERS = {"python": exec, "sh": run_sh, "c": run_c, "sql": run_sql}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page) and page.name != "rust.md"], ids=lambda page: page.name
)
def test_the_code_runs(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    names = {}
    for language, code in blocks(page):
        RUNNERS[language](code, names)


def test_links_lead_to_pages_and_headings():
    broken = []
    for page in [*PAGES, *ROOT.glob("*.md"), *ROOT.glob("[a-z]*/README.md")]:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if target.is_file() else []
            anchors = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
