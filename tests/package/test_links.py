"""Every link between the project's files leads somewhere."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
FOLDERS = ".ci bench cmake docs examples include models packaging python scripts src tests"
FILES = [
    path
    for path in [*ROOT.iterdir(), *(p for f in FOLDERS.split() for p in (ROOT / f).rglob("*"))]
    if path.is_file() and "__pycache__" not in path.parts
]


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them, but for the numbers that it adds to a repeated heading."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(link, origin):
    path, _, anchor = link.partition("#")
    target = origin.parent / path if path else origin
    return target.exists() and (not anchor or anchor in anchors(target))


def test_a_missing_page_or_heading_is_noticed():
    readme = ROOT / "README.md"
    assert resolves("examples/README.md#example-tables", readme)
    assert not resolves("examples/absent.md", readme)
    assert not resolves("#absent", readme)


def test_relative_links_in_markdown_resolve():
    links = [
        (link, page)
        for page in FILES
        if page.suffix == ".md"
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    ]
    assert links
    broken = [f"{page}: {link}" for link, page in links if not resolves(link, page)]
    assert not broken, "\n".join(broken)


def test_pages_named_in_any_file_exist():
    named = [
        (link.decode(), path)
        for path in FILES
        for link in re.findall(rb"(?<![\w/])docs/[\w/-]+\.md(?:#[\w-]+)?", path.read_bytes())
    ]
    assert named
    broken = [f"{path}: {link}" for link, path in named if not resolves(link, ROOT / "README.md")]
    assert not broken, "\n".join(broken)
