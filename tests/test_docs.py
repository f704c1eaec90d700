"""The manual's examples run, and its links resolve."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def find_examples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [*filter(find_examples, PAGES)], ids=lambda page: page.name)
@pytest.mark.allow_warnings("title_rows")
def test_examples_run(page, example_files, command):
    namespace = {}
    for language, code in find_examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert program == "oddsmith"
            status, _, errors = command(*arguments)
            assert status == 0, errors


def find_anchors(page):
    """Return the fragments that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*sorted(ROOT.glob("C*.md")), *PAGES], ids=lambda page: page.name)
def test_links_resolve(page):
    for link, fragment in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text()):
        target = page.parent / link if link else page
        assert target.exists()
        assert not fragment or fragment in find_anchors(target)


def test_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_reference_lists_every_flag():
    from typer.main import get_command

    from oddsmith.cli.app import app

    reference = (ROOT / "docs" / "reference.md").read_text()
    commands = get_command(app).commands.values()
    flags = {name for each in commands for p in each.params for name in p.opts if name[0] == "-"}
    assert {flag for flag in flags if not re.search(rf"{flag}\b(?!-)", reference)} <= {"--output"}
