"""A PostgreSQL server for the tests, on a Unix socket in a temporary directory."""

import atexit
import functools
import itertools
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.run import find_postgres_directory, is_root

PASSWORD = "s3cret-w0rd"


class PostgresServer:
    """A running server with the superuser `hmmie`."""

    def __init__(self):
        self.bin_directory = find_postgres_directory()
        assert self.bin_directory, "these tests need a PostgreSQL server; python tests/run.py installs one"
        self.directory = Path(tempfile.mkdtemp(prefix="hmmie-pg-"))
        self.database_ids = itertools.count()
        # PostgreSQL refuses to run as root.
        self.system_user = "nobody" if is_root() else None
        (self.directory / "password").write_text(PASSWORD)
        if self.system_user:
            self.grant_access()
        self.run_program(
            "initdb", "-U", "hmmie", "-A", "password", "--pwfile=password", "-E", "UTF8", "--no-locale", "-N"
        )
        options = f"-c listen_addresses='' -c fsync=off -k {self.directory}"
        self.run_program("pg_ctl", "start", "-w", "-l", "log", "-o", options)

    def grant_access(self):
        """Give `system_user` the data directory, and a copy of the programs if it cannot reach them."""
        shutil.chown(self.directory, self.system_user)
        shutil.chown(self.directory / "password", self.system_user)
        if not all(parent.stat().st_mode & stat.S_IXOTH for parent in self.bin_directory.parents):
            prefix_copy = shutil.copytree(self.bin_directory.parent, self.directory / "copy", symlinks=True)
            self.bin_directory = prefix_copy / "bin"

    def run_program(self, program, *arguments):
        command = [self.bin_directory / program, "-D", self.directory / "data", *arguments]
        process = subprocess.run(command, user=self.system_user, cwd=self.directory, capture_output=True, text=True)
        assert process.returncode == 0, process.stdout + process.stderr

    def get_url(self, database_name):
        return f"postgresql://hmmie:{PASSWORD}@/{database_name}?host={self.directory}"

    def create_database(self):
        """Create an empty database and return its URL."""
        database_name = f"test{next(self.database_ids)}"
        with psycopg.connect(self.get_url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {database_name}")
        return self.get_url(database_name)

    def stop(self):
        self.run_program("pg_ctl", "stop", "-m", "immediate")
        shutil.rmtree(self.directory)


@functools.cache
def get_server():
    """Return the server of this process, starting it on the first call."""
    server = PostgresServer()
    atexit.register(server.stop)
    return server
