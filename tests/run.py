"""Install the test dependencies, then run pytest with the given arguments.

Python packages go into .venv, at their locked versions. PostgreSQL and Chromium are installed only if they
are missing: from Debian's packages if apt-get is available, and otherwise from conda-forge and Playwright.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

PROJECT_DIRECTORY = Path(__file__).resolve().parents[1]
VENV_DIRECTORY = PROJECT_DIRECTORY / ".venv"
SCRIPTS_DIRECTORY = Path(sysconfig.get_path("scripts", "venv", {"base": str(VENV_DIRECTORY)}))
VENV_PYTHON = SCRIPTS_DIRECTORY / f"python{sysconfig.get_config_var('EXE')}"


def run_command(*command):
    subprocess.run(command, cwd=PROJECT_DIRECTORY, check=True, env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"})


def is_root():
    return hasattr(os, "geteuid") and os.geteuid() == 0


def find_postgres_directory():
    """Return the directory of a PostgreSQL server's programs, or None."""
    directories = [
        VENV_DIRECTORY / "postgres" / "bin",
        *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
    ]
    if initdb_path := shutil.which("initdb"):
        directories.insert(0, Path(initdb_path).resolve().parent)
    for directory in directories:
        if shutil.which("initdb", path=directory) and shutil.which("postgres", path=directory):
            return directory
    return None


def find_chromium():
    """Return the path of Chromium or Chrome, or None."""
    return shutil.which("chromium") or shutil.which("google-chrome")


def install_python_packages():
    """Create .venv from the lock file, unless it was created from the same one."""
    lock_path = PROJECT_DIRECTORY / "requirements-dev.txt"
    installed_lock_path = VENV_DIRECTORY / "installed.txt"
    if installed_lock_path.exists() and installed_lock_path.read_text() == lock_path.read_text():
        return
    venv.create(VENV_DIRECTORY, with_pip=True)
    run_command(VENV_PYTHON, "-m", "pip", "install", "--quiet", "-r", lock_path, "-e", ".")
    shutil.copy(lock_path, installed_lock_path)


def install_system_packages():
    """Install PostgreSQL and Chromium, if they are missing."""
    path_by_package = {"postgresql": find_postgres_directory(), "chromium": find_chromium()}
    missing_packages = [package for package, path in path_by_package.items() if not path]
    sudo_prefix = [] if is_root() else ["sudo"]
    if missing_packages and all(map(shutil.which, ["apt-get", *sudo_prefix])):
        run_command(*sudo_prefix, "apt-get", "update", "-qq")
        run_command(*sudo_prefix, "apt-get", "install", "-qq", "-y", "--no-install-recommends", *missing_packages)
        return
    if "postgresql" in missing_packages:
        conda_program = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
        if not conda_program:
            sys.exit("The tests need PostgreSQL's initdb on the PATH, or apt-get or conda to install it with.")
        run_command(conda_program, "create", "-y", "-p", VENV_DIRECTORY / "postgres", "-c", "conda-forge", "postgresql")
    if "chromium" in missing_packages:
        run_command(VENV_PYTHON, "-m", "playwright", "install", "chromium")


if __name__ == "__main__":
    install_python_packages()
    install_system_packages()
    pytest_command = [VENV_PYTHON, "-m", "pytest", "-n", "auto", "--maxprocesses", "4", *sys.argv[1:]]
    sys.exit(subprocess.run(pytest_command, cwd=PROJECT_DIRECTORY).returncode)
