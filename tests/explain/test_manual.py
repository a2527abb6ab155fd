"""Runs the manual's commands. A `text` block must be part of what the block before it printed."""

import re
import shlex
import shutil
from pathlib import Path

import matplotlib
import pytest

from nearkin.cli import main

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    "page", [DOCS / "explaining.md", *sorted(DOCS.glob("guides/*.md"))], ids=lambda page: page.stem
)
def test_commands_print_what_the_page_shows(page, examples, tmp_path, monkeypatch, capsys):
    matplotlib.use("agg")
    shutil.copytree(examples, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text, names, printed = page.read_text("utf-8"), {}, ""
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert len(blocks) > 3
    for language, block in blocks:
        if language == "text":
            assert block in printed
            continue
        if language == "python":
            exec(block, names)
        else:
            for program, *arguments in map(shlex.split, block.splitlines()):
                assert (program, main(arguments)) == ("nearkin", 0)
        printed = "".join(capsys.readouterr())
    for link in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / link).exists()
