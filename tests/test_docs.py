"""The docs agree with the committed records, and their links lead somewhere."""

import re
import runpy
from pathlib import Path

import pytest

from hijp.benching.expand import cells_of
from hijp.benching.suite import read_suite
from hijp.results.cells import read_results

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub("```.*?```", "", page.read_text("utf-8"), flags=re.S)


def anchors(page):
    headings = re.findall("^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_tables_are_those_of_the_records():
    script = runpy.run_path(str(ROOT / "results" / "update_docs.py"))
    text = "".join(page.read_text("utf-8") for page in script["PAGES"])
    assert set(re.findall(r"<!-- generated: (\w+)", text)) == set(script["BLOCKS"])
    for page in script["PAGES"]:
        assert script["updated"](page) == page.read_text("utf-8"), "Run python results/update_docs.py."


def test_the_reference_is_that_of_the_code():
    for page, content in runpy.run_path(str(ROOT / "docs" / "generate.py"))["pages"]().items():
        assert page.read_text("utf-8") == content, "Run python docs/generate.py."


def test_the_manual_is_short():
    written = [text for page in PAGES if "Written by docs/generate.py" not in (text := page.read_text("utf-8"))]
    assert sum(len(text.split()) for text in written) <= 16_000, "Remove a topic or a repetition."


def test_the_readme_leads_to_every_page():
    linked = {(ROOT / link).resolve() for link in re.findall(r"\]\((docs/[^)#]+)", prose(PAGES[0]))}
    assert {page.resolve() for page in PAGES[1:]} <= linked


def test_every_cell_of_the_papers_comparison_has_a_record():
    recorded = {cell.key for cell, record in read_results(ROOT / "results").items() if record}
    assert recorded >= {cell.key for cell, row in cells_of(read_suite("all")) if row.method != "recipe"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
