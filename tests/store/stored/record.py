"""`python -m tests.store.stored.record 0003` keeps a store, for every later version to open.

Run it once for each new schema version, and never change what it wrote.
"""

import gzip
import json
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.postgres import running_postgres
from tests.support.toy import Toy


def stored_toy(folder, url):
    toy = Toy(folder).set(store={"url": url, "project": "stored"}, search={"proposals": 1})
    toy.tasks({"input": f"{('alpha', 'beta')[n % 2]} {n}", "target": "yes"} for n in range(24))
    return toy


def record(toy, dump, file):
    toy.run()
    snapshots = ["git", "--git-dir", toy.folder / ".sgpo/snapshots", "fast-export", "--all"]
    document = {
        "sql": dump(),
        "snapshots": subprocess.check_output(snapshots, text=True),
        "summary": toy.sgpo("show", "--json").json,
        "patch": toy.sgpo("diff").out,
    }
    file.write_bytes(gzip.compress(json.dumps(document).encode(), mtime=0))


def main(version):
    here = Path(__file__).parent
    with tempfile.TemporaryDirectory() as folder, running_postgres() as postgres:

        def dump_sqlite():
            with closing(sqlite3.connect(f"{folder}/store.db")) as connection:
                return "\n".join(connection.iterdump())

        def dump_postgres():
            command = [postgres.program("pg_dump"), "--inserts", "--no-owner", postgres.url()]
            lines = subprocess.check_output(command, text=True).splitlines()
            return "\n".join(line for line in lines if not line.startswith(("--", "\\", "SET ")))

        toy = stored_toy(Path(folder, "a"), f"sqlite:///{folder}/store.db")
        record(toy, dump_sqlite, here / f"{version}-sqlite.json.gz")
        toy = stored_toy(Path(folder, "b"), postgres.url())
        record(toy, dump_postgres, here / f"{version}-postgresql.json.gz")


if __name__ == "__main__":
    main(sys.argv[1])
