"""The disk cache of compiled code, exercised by separate processes on a small package."""

import os
import subprocess
import sys

import pytest

from tests.helpers import PROJECT_DIRECTORY

SOURCE_BY_FILE_NAME = {
    "__init__.py": "",
    "constants.py": "FACTOR = 10\n",
    "unrelated.py": "VALUE = 1\n",
    "callee.py": """
from hmmie.jit.decorators import jit_compile
from sample import (
    constants,
)

@jit_compile
def get_scaled_head(values):
    return values[1:][0] * constants.FACTOR
""",
    "caller.py": """
from hmmie.jit.decorators import jit_compile
from sample.callee import get_scaled_head

@jit_compile
def compute_result(values):
    return get_scaled_head(values) + 1
""",
}
PROGRAM = """
import numpy
from sample.caller import compute_result
print(compute_result(numpy.arange(5)), compute_result.stats.cache_hits.total())
"""


@pytest.fixture
def package_directory(tmp_path):
    directory = tmp_path / "sample"
    directory.mkdir()
    for file_name, source in SOURCE_BY_FILE_NAME.items():
        (directory / file_name).write_text(source)
    assert run_program(directory) == (11, 0)
    return directory


def run_program(package_directory):
    """Return the result of the compiled function in a new process, and its number of cache hits."""
    environment = os.environ | {
        "NUMBA_CACHE_DIR": str(package_directory.parent / "cache"),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONPATH": str(PROJECT_DIRECTORY),
    }
    output = subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=package_directory.parent, env=environment)
    return tuple(map(int, output.split()))


def replace_in_file(path, old_text, new_text):
    path.write_text(path.read_text().replace(old_text, new_text))


def test_cache_survives_edit_of_unrelated_module(package_directory):
    replace_in_file(package_directory / "unrelated.py", "1", "2")
    assert run_program(package_directory) == (11, 1)


@pytest.mark.parametrize(
    ("file_name", "old_text", "new_text", "expected_result"),
    [("callee.py", "[1:]", "[2:]", 21), ("constants.py", "10", "30", 31)],
    ids=["constant-slice-in-callee", "imported-constant"],
)
def test_edit_of_dependency_invalidates_cache(package_directory, file_name, old_text, new_text, expected_result):
    replace_in_file(package_directory / file_name, old_text, new_text)
    assert run_program(package_directory) == (expected_result, 0)


def test_truncated_entry_is_recompiled(package_directory):
    for entry_path in (package_directory.parent / "cache").rglob("*.nbc"):
        entry_path.write_bytes(entry_path.read_bytes()[:100])
    assert run_program(package_directory) == (11, 0)
    assert run_program(package_directory) == (11, 1)
