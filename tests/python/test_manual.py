"""The manual names only pages, headings, files and parts of the C API that exist."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "examples/README.md"])
SOURCE_FOLDERS = "bench|cli|cmake|compat|examples|include|plugins|python|scripts|src|tests"

pytestmark = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_named_files_exist(page):
    paths = re.findall(rf"`((?:{SOURCE_FOLDERS})/[\w./*-]+)`", prose(page))
    # These two are an installation's.
    paths = set(paths) - {"include/nnfw/", "include/nnapi/"}
    assert [path for path in paths if not any(ROOT.glob(path.rstrip("/")))] == []


def test_named_functions_are_public(page):
    headers = "".join(header.read_text() for header in ROOT.glob("include/tarsia/*.h"))
    names = re.findall(r"`(tarsia_\w+)`|\b(tarsia_\w+)\(", page.read_text())
    assert set(map("".join, names)) - set(re.findall(r"\w+", headers)) == set()
