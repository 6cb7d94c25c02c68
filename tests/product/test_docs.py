"""The manual's `sh` and `python` examples run as they are written, its options exist, and its links lead somewhere."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys

import pytest
import typer

from plainsvm.cli import application
from support import ROOT, shared, tool

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "examples" / "README.md"]


def unwrapped(page):
    return page.read_text().replace("\\\n", "")


def examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", unwrapped(page), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.stem)
def test_the_examples_of_a_page_run_in_order(page, demo, cli, tmp_path, monkeypatch):
    """They run in this process, since starting Python anew would take longer than most of them."""
    shutil.copytree(demo, tmp_path / "demo")
    if page.stem == "tutorial":
        shutil.copy(shared("blood/Blood-Cell-data.rda"), tmp_path)
    if page.stem == "firmware":
        tool("cc")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    for kind, code in examples(page):
        if kind == "python":
            exec(code, {})
            continue
        for program, *arguments in map(shlex.split, code.splitlines()):
            if program == "plainsvm":
                done = cli(*arguments)
                assert done.status == 0, done.err
            else:
                subprocess.run([tool(program), *arguments], check=True)


def test_every_command_that_is_shown_takes_its_options():
    commands = typer.main.get_command(application()).commands
    shown = [
        found
        for page in PAGES
        for found in re.findall(
            r"(?:^|`|\$ )plainsvm (\w+) (-[^`\n]*|[^`\n]*? -[^`\n]*)", unwrapped(page), re.MULTILINE
        )
    ]
    assert len(shown) > 30
    for name, arguments in shown:
        options = commands[name].get_params(typer.Context(commands[name]))
        known = {flag for option in options for flag in (*option.opts, *option.secondary_opts)}
        assert {word for word in shlex.split(arguments) if word.startswith("-")} <= known, (name, arguments)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_reference_is_current():
    written = runpy.run_path(str(ROOT / "docs" / "write_reference.py"))["reference"]()
    assert (ROOT / "docs" / "reference.md").read_text(encoding="utf-8") == written, "run python docs/write_reference.py"
