"""Two folders that have only the repository and the database in common."""

import os
import re
import shutil
import signal

import psycopg
import pytest
import sqlalchemy as sa

from sgpo.errors import RunBlocked
from sgpo.harness.tree import EXECUTABLE, LINK, File
from sgpo.search.lifecycle import run_lock
from sgpo.store import advisory_lock
from sgpo.store.history import advance_serial
from sgpo.store.schema import blobs
from tests.support.in_memory import InMemoryToy
from tests.support.services import eventually
from tests.support.toy import Toy


def machines(kind, folder, url):
    return [kind(folder / name).set(store={"url": url, "project": "ours"}) for name in "ab"]


def test_a_new_machine_shows_promotes_and_continues_any_run(store_url, tmp_path):
    here, there = machines(InMemoryToy, tmp_path, store_url)
    first = here.run()
    shutil.rmtree(here.folder / ".sgpo")
    assert there.committed().sgpo("show", "--json").json == first
    branch = there.sgpo("promote", "--json").json["branch"]
    assert "handle beta" in there.git("show", f"{branch}:harness/prompts/main.md")
    second = there.appending("{seed}").run(rounds=1)
    assert second["candidates"][0]["parent"] == first["incumbent"]
    assert [run["run"] for run in here.sgpo("runs", "--json").json] == [second["run"], first["run"]]


def test_any_snapshot_arrives_whole_and_gc_keeps_only_what_is_named(store_url, tmp_path):
    here, there = machines(InMemoryToy, tmp_path, store_url)
    odd = {'a b/"é\udcff\n': File(b"\0\xff"), "run": File(b"", EXECUTABLE), "l": File(b"run", LINK)}
    moved = {"a b": File(b"\0\xff"), "run/now": File(b"unnamed"), "l": File(b"run")}
    with here.project() as project:
        first = project.snapshots.commit(odd, None, "")
        second = project.snapshots.commit(moved, first, "é\n\nmore\n")
    with there.project() as project:
        assert project.snapshots.resolve(second[:8]) == second
        assert [*map(project.snapshots.read, (first, second))] == [odd, moved]
    patch = (here.run(rounds=1), here.sgpo("diff").out)[1]
    assert there.sgpo("gc").status == 0
    shutil.rmtree(there.folder / ".sgpo")
    assert there.sgpo("diff").out == patch != ""
    with there.project() as project:
        assert project.snapshots.resolve(second) is None
        ids = [blob for (blob,) in project.database.rows(sa.select(blobs.c.id))]
        assert b"unnamed" not in project.snapshots.shared.contents(ids)


def test_one_runs_at_a_time_and_the_other_takes_over_when_it_is_killed(store_url, tmp_path):
    gate = tmp_path / "gate"
    here, there = (toy.one_edit().gated(gate) for toy in machines(Toy, tmp_path, store_url))
    with here.spawn("run", "--no-prefect") as process:
        eventually((tmp_path / "gate.met").exists)
        refused, seen = there.attempt(), there.sgpo("show", "--json").json
        os.killpg(process.pid, signal.SIGKILL)
    assert (refused.status, seen["status"], seen["run"] in refused.err) == (2, "running", True)
    eventually(lambda: there.sgpo("show", "--json").json["status"] == "interrupted")
    gate.touch()
    assert there.sgpo("resume", "--no-prefect", "--json").json["verdict"] == "confirmed"


def test_gc_waits_for_an_eval_on_another_machine(store_url, tmp_path):
    here, there = machines(Toy, tmp_path, store_url)
    with here.project() as project, project.lock.lease():
        with project.lock.lease():
            pass
        assert there.sgpo("gc").status == 2
    eventually(lambda: there.sgpo("gc").status == 0)


@pytest.mark.parametrize("is_overtaken", [False, True])
def test_a_lost_lock_is_taken_again_unless_another_has_had_it(
    postgres, tmp_path, monkeypatch, is_overtaken
):
    """The holder falls silent, as a machine that sleeps or loses its network does."""
    monkeypatch.setattr(advisory_lock, "SILENCE_SECONDS", 0.2)
    here, there = machines(Toy, tmp_path, url := postgres.new_database())
    with here.project() as project, there.project() as other, run_lock(project):
        monkeypatch.undo()
        eventually(lambda: not other.lock.has_runner())
        if is_overtaken:
            with psycopg.connect(url) as connection:  # all that another holder leaves behind
                connection.execute("UPDATE serials SET number = 2 WHERE name = 'run lock'")
        monkeypatch.setattr(advisory_lock, "BEAT_SECONDS", 0.05)
        if is_overtaken:
            with pytest.raises(RunBlocked, match="took over"):
                advance_serial(project.database, "any write")
        else:
            assert advance_serial(project.database, "any write") == 1
        assert other.lock.has_runner() != is_overtaken


def test_a_project_with_no_name_never_starts_again_in_silence(store_url, tmp_path):
    here, there, other = (InMemoryToy(tmp_path / n).set(store={"url": store_url}) for n in "abc")
    first = here.run(rounds=0)
    refused = there.attempt()
    assert refused.status == 2
    there.set(store={"project": re.search(r'store.project = "(.*?)"', refused.err)[1]})
    assert there.sgpo("show", "--json").json == first
    other.tasks({"input": f"gamma {n}", "target": "yes"} for n in range(32))
    assert other.sgpo("check", "--offline").status == 0
