"""Train on the example bookings, extract the dev split into bookings.db, and print some rows.

It first installs hmmie into .venv, unless it is given --installed.
"""

import sqlite3
import subprocess
import sys
import sysconfig
import venv
from contextlib import closing
from pathlib import Path

EXAMPLES_DIRECTORY = Path(__file__).resolve().parent
VENV_DIRECTORY = EXAMPLES_DIRECTORY.parent / ".venv"


def install_hmmie():
    """Install hmmie into .venv, unless it is there, and return the path of that environment's interpreter."""
    scripts_directory = Path(sysconfig.get_path("scripts", "venv", {"base": str(VENV_DIRECTORY)}))
    executable_suffix = sysconfig.get_config_var("EXE")
    python_path = scripts_directory / f"python{executable_suffix}"
    if not (scripts_directory / f"hmmie{executable_suffix}").exists():
        print("Installing hmmie into .venv", file=sys.stderr)
        venv.create(VENV_DIRECTORY, with_pip=True)
        subprocess.run([python_path, "-m", "pip", "install", "--quiet", "-e", EXAMPLES_DIRECTORY.parent], check=True)
    return python_path


def print_records(database_path):
    """Print the first rows of the `records` table under their column names."""
    with closing(sqlite3.connect(database_path)) as connection:
        cursor = connection.execute("SELECT name, date, time, guests, budget FROM records LIMIT 20")
        header = [column[0] for column in cursor.description]
        for row in (header, *cursor):
            print("{:22} {:12} {:10} {:7} {}".format(*("" if cell is None else str(cell) for cell in row)))


python_path = sys.executable if "--installed" in sys.argv else install_hmmie()
for arguments in (
    ["train", EXAMPLES_DIRECTORY / "bookings/train.jsonl", "-o", "bookings.hmmie"],
    ["extract", "bookings.hmmie", EXAMPLES_DIRECTORY / "bookings/dev.jsonl", "--db", "bookings.db"],
):
    subprocess.run([python_path, "-m", "hmmie", *arguments], check=True)
print_records("bookings.db")
