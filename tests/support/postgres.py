"""A Postgres server of the tests' own."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support.services import free_port, missing


class Postgres:
    def __init__(self, folder):
        found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
        self.initdb = next(filter(None, found), None) or missing("Postgres is not installed")
        self.folder, self.port, self.databases = folder, free_port(), 0
        self.user = "nobody" if os.getuid() == 0 else None  # it refuses to run as root
        if self.user:
            shutil.chown(folder, self.user)
        self.call("initdb", "--username=sgpo", "--auth=trust", "--encoding=UTF8", "--no-sync")

    def url(self, database="postgres"):
        return f"postgresql://sgpo@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        self.databases += 1
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE test{self.databases}")
        return self.url(f"test{self.databases}")

    def start(self):
        options = f"-p {self.port} -k {self.folder} -c listen_addresses=127.0.0.1 -c fsync=off"
        self.call("pg_ctl", "-o", options, "-l", f"{self.folder}/log", "--wait", "start")

    @contextmanager
    def down(self):
        """As after a crash: no connection is closed in order."""
        self.call("pg_ctl", "--mode=immediate", "stop")
        try:
            yield
        finally:
            self.start()

    def program(self, name):
        return Path(self.initdb).resolve().with_name(name)

    def call(self, program, *arguments):
        command = [self.program(program), "-D", f"{self.folder}/data", *arguments]
        subprocess.run(
            command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL
        )


@contextmanager
def running_postgres():
    with tempfile.TemporaryDirectory() as folder:
        (server := Postgres(folder)).start()
        try:
            yield server
        finally:
            server.call("pg_ctl", "--mode=immediate", "stop")
