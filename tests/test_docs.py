"""Every `console` and `python` block in the docs runs and prints what the page shows, and every example runs."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from scripts.write_api_reference import REFERENCE_PATH, build_api_reference
from tests.helpers import EXAMPLES_DIRECTORY, PROJECT_DIRECTORY

PAGES = [path for pattern in ("README.md", "docs/*.md", "[!.]*/README.md") for path in PROJECT_DIRECTORY.glob(pattern)]
CODE_BLOCK_PATTERN = re.compile(r"^```(console|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
#: Matches a command and the lines of output that follow it.
COMMAND_PATTERN = re.compile(r"^\$ (.*)\n((?:[^$].*\n)*)", re.MULTILINE)


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """Change to a directory with the files that the docs use, with `hmmie` on the PATH."""
    for directory_name in ("examples", "structures"):
        shutil.copytree(PROJECT_DIRECTORY / directory_name, tmp_path / directory_name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def get_page_id(page):
    return str(page.relative_to(PROJECT_DIRECTORY))


def contains_line(output, expected_line):
    """Return whether `output` has `expected_line`, in which "..." stands for any text and spacing is ignored."""
    pattern = ".*".join(re.escape("".join(part.split())) for part in expected_line.split("..."))
    return any(re.fullmatch(pattern, "".join(line.split())) for line in output.splitlines())


def check_console_block(block):
    for command, expected_output in COMMAND_PATTERN.findall(block):
        process = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert process.returncode == 0, f"{command}\n{process.stdout}"
        for expected_line in expected_output.splitlines():
            assert contains_line(process.stdout, expected_line), f"{command}\n{process.stdout}"


@pytest.mark.parametrize("page", sorted(PAGES), ids=get_page_id)
def test_code_blocks_run_and_print_documented_output(page, working_directory):
    namespace = {}
    for language, block in CODE_BLOCK_PATTERN.findall(page.read_text("utf-8")):
        if language == "python":
            exec(block, namespace)
        else:
            check_console_block(block)


def test_console_check_rejects_different_output():
    check_console_block("$ echo 197 spans in 39 documents\n197 spans ... documents\n")
    with pytest.raises(AssertionError):
        check_console_block("$ echo 197 spans in 39 documents\n19 spans ... documents\n")


@pytest.mark.parametrize("page", sorted(PAGES), ids=get_page_id)
def test_relative_links_exist(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_api_reference_is_current():
    assert REFERENCE_PATH.read_text("utf-8") == build_api_reference(), "run python scripts/write_api_reference.py"


@pytest.mark.parametrize("script", sorted(EXAMPLES_DIRECTORY.glob("*/*.py")), ids=lambda script: script.stem)
def test_example_runs(script, working_directory, capsys):
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


def test_quick_start_prints_rows(working_directory):
    process = subprocess.run([sys.executable, "examples/quick_start.py", "--installed"], capture_output=True, text=True)
    assert "2027-06-06" in process.stdout, process.stderr
