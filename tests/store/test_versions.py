"""Each file in stored/ was written by the sgpo of its schema version."""

import gzip
import json
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from sgpo.store.months import Amount, Month, this_month
from sgpo.store.records import Run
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
    assert [run.kept_whole for run in toy.stored(Run)] == [version < "0008"]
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


def test_what_an_older_store_spent_counts_in_its_month(store_url, tmp_path):
    toy, _ = restored("0006", store_url, tmp_path / "toy")
    rows = [("stored", "run"), ("stored :: study-1/a/0", "a/0#1"), ("stored :: study-1", "pilot")]
    values = [f"('{project}', '{name}', 100, 0.5, '{this_month()}')" for project, name in rows]
    values.append("('stored', 'old', 100, 0.5, '2001-01')")
    execute(store_url, f"INSERT INTO accounts (project, id, tokens, usd, month) VALUES {', '.join(values)}")  # fmt: skip
    with toy.project() as project:
        assert Month(project.database, "new").room(Amount(1_000, 2)).now == (700, 0.5)


def test_an_older_run_reaches_other_machines_once_its_own_has_opened_the_store(store_url, tmp_path):
    toy, stored = restored(REVISIONS[0], store_url, tmp_path / "toy")
    other = stored_toy(tmp_path / "other", store_url)
    early = other.sgpo("diff")
    assert (early.status, "run `sgpo runs` there once" in early.err) == (2, True)
    assert toy.sgpo("runs").status == 0
    assert other.sgpo("diff").out == stored["patch"]
