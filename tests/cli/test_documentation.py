"""The examples in the README and the docs do what they show."""

import doctest
import os
import pty
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import openpyxl
import pytest

ROOT = Path(__file__).parents[2]


def run_on_terminal(line):
    python = shlex.quote(sys.executable)
    script = f'python() {{ {python} "$@"; }}; closedsets() {{ python -m closedsets "$@"; }}; {line}'
    primary, secondary = pty.openpty()
    child = subprocess.Popen(["bash", "-c", script], stdout=secondary)
    os.close(secondary)
    output = b""
    with (
        open(primary, "rb", buffering=0) as reader,
        suppress(OSError),
    ):  # Linux raises EIO at the end.
        while chunk := reader.read(4096):
            output += chunk
    assert child.wait() == 0, line
    return output.decode().replace("\r\n", "\n")


@pytest.fixture(autouse=True)
def link_examples(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


def check_commands(page):
    text = (ROOT / page).read_text("utf-8")
    commands = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", text, re.MULTILINE)
    assert commands
    for line, expected in commands:
        output = run_on_terminal(line)
        assert doctest.OutputChecker().check_output(expected, output, doctest.ELLIPSIS), output


def check_python(page):
    failed, attempted = doctest.testfile(
        str(ROOT / page), False, optionflags=doctest.ELLIPSIS, encoding="utf-8"
    )
    assert attempted and not failed


@pytest.mark.parametrize("page", ["README.md", "docs/command-line.md"])
def test_commands(page):
    check_commands(page)


def test_worked_analysis(tmp_path):
    check_commands("docs/analysis.md")
    assert "<h1>What sells together</h1>" in (tmp_path / "report.html").read_text("utf-8")
    assert openpyxl.load_workbook(tmp_path / "rules.xlsx").active["A2"].value == "gin"
    assert openpyxl.load_workbook(tmp_path / "recommendations.xlsx").active.max_row > 4000


def test_worked_contrast():
    check_commands("docs/contrast.md")
    check_python("docs/contrast.md")


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/rules.md"])
def test_python(page):
    check_python(page)
