"""Each file in stored/ was written by the sgpo of its schema version."""

import gzip
import json
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from sgpo.store.versions import REVISIONS
from tests.store.stored.record import stored_toy


def execute(url, script):
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.executescript(script)
    else:
        with psycopg.connect(url) as connection:
            connection.execute(script)


def restored(version, url, folder):
    file = Path(__file__).parent / f"stored/{version}-{url.partition(':')[0]}.json.gz"
    stored = json.loads(gzip.decompress(file.read_bytes()))
    execute(url, stored["sql"])
    toy, snapshots = stored_toy(folder, url), folder / ".sgpo/snapshots"
    subprocess.run(["git", "init", "--quiet", "--bare", snapshots], check=True)
    importing = ["git", "--git-dir", snapshots, "fast-import", "--quiet"]
    subprocess.run(importing, input=stored["snapshots"].encode(), check=True)
    return toy, stored


def within(old, new):
    """Later versions may add keys, and nothing else."""
    if isinstance(old, dict):
        return {key: within(value, new[key]) for key, value in old.items()}
    if isinstance(old, list):
        return [within(*pair) for pair in zip(old, new, strict=True)]
    return new


@pytest.mark.parametrize("version", REVISIONS)
def test_a_store_of_each_version_opens_whole_and_goes_on(version, store_url, tmp_path):
    toy, stored = restored(version, store_url, tmp_path / "toy")
    assert toy.sgpo("gc", "--days", 0).status == 0
    assert within(stored["summary"], toy.sgpo("show", "--json").json) == stored["summary"]
    assert toy.sgpo("diff").out == stored["patch"] != ""
    assert toy.sgpo("export", "--json").json["rollouts"]["rows"] > 0
    assert toy.run("--rounds", 1)["candidates"][0]["parent"] == stored["summary"]["incumbent"]


def test_a_store_from_a_newer_version_is_refused_untouched(store_url, tmp_path, request):
    def contents():
        if store_url.startswith("sqlite"):
            return (tmp_path / "store.db").read_bytes()
        command = [request.getfixturevalue("postgres").program("pg_dump"), store_url]
        return [line for line in subprocess.check_output(command).splitlines() if line[:1] != b"\\"]

    toy, _ = restored(REVISIONS[0], store_url, tmp_path / "toy")
    execute(store_url, "UPDATE sgpo_version SET version_num = '9999'")
    before = contents()
    for outcome in (toy.attempt(), toy.sgpo("gc"), toy.sgpo("show")):
        assert (outcome.status, "newer sgpo" in outcome.err) == (2, True)
    assert contents() == before
