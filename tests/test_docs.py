"""The code in the README and the manual runs, page by page, and their links lead somewhere."""

import re

import pytest

import manual
from manual import PAGES, ROOT

# Cargo runs the first, and the others run beside the tests that have a cluster.
ELSEWHERE = ("rust.md", "dask.md", "spark.md")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if manual.blocks(page) and page.name not in ELSEWHERE], ids=lambda page: page.name
)
def test_the_code_runs(page, tmp_path, monkeypatch):
    manual.run(page, tmp_path, monkeypatch)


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
