"""A database that restarts, and a disk that fills, in the middle of a run."""

import json
import os
import subprocess
import time
from contextlib import suppress

import pytest

from sgpo.store.records import Rollout
from tests.support.services import eventually, missing
from tests.support.toy import Toy, essentials, obedient


@pytest.fixture
def gate(shared_gate):
    """A closed gate. Its path is in the harness, so one path gives every test the same snapshots."""
    for file in shared_gate.parent.glob("gate*"):
        file.unlink()
    return shared_gate


@pytest.fixture(scope="module")
def shared_gate(tmp_path_factory):
    return tmp_path_factory.mktemp("gate") / "gate"


@pytest.fixture(scope="module")
def undisturbed(shared_gate, tmp_path_factory):
    """How the run ends when nothing goes wrong."""
    shared_gate.touch()
    ending = essentials(gated(Toy(tmp_path_factory.mktemp("twin")), shared_gate).run())
    assert ending[0] == "confirmed"
    return ending


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mounting = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk]
    if subprocess.run(mounting, capture_output=True, check=False).returncode:
        missing("Only root can mount a small file system")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def gated(toy, gate):
    """Its second round still has a snapshot to store once the gate has opened."""
    return toy.one_edit().set(search={"rounds": 2}).gated(gate)


def fill(disk):
    with suppress(OSError), open(disk / "filler", "wb", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))


def wait_until_it_retries(process):
    assert any("Trying again" in line for line in process.stderr)


def test_a_run_outlasts_a_restart_of_postgres(toy, postgres, undisturbed, gate):
    gated(toy, gate).set(store={"url": postgres.new_database()})
    with toy.spawn("run", "--no-prefect", "--json") as process:
        eventually(gate.with_suffix(".met").exists)
        with postgres.down():
            gate.touch()
            wait_until_it_retries(process)
        out, err = process.communicate(timeout=120)
    assert process.returncode == 0, err
    assert essentials(json.loads(out)) == undisturbed


def test_postgres_that_stays_away_pauses_the_run_and_loses_nothing(
    toy, postgres, undisturbed, gate
):
    gated(toy, gate).set(store={"url": postgres.new_database()}, outages={"wait_seconds": 1})
    with toy.spawn("run", "--no-prefect") as process:
        eventually(gate.with_suffix(".met").exists)
        paid = toy.stored(Rollout)
        with postgres.down():
            gate.touch()
            _, err = process.communicate(timeout=60)
    assert (process.returncode, "cannot be reached" in err, "Traceback" in err) == (75, True, False)
    resumed = toy.sgpo("resume", "--no-prefect", "--json").json
    assert essentials(resumed) == undisturbed
    assert paid and all(rollout in toy.stored(Rollout) for rollout in paid)


def test_a_rollout_that_times_out_waiting_for_the_store_is_not_scored(
    toy, postgres, provider, gate
):
    wait = f"import time\nwhile not os.path.exists('{gate}'): open('{gate}.met', 'w'); time.sleep(0.05)\n"
    toy.calling(provider, f"{wait}print(ask(input()))")
    toy.one_edit().set(store={"url": postgres.new_database()}, sandbox={"timeout_seconds": 3})
    provider.answer = obedient
    with toy.spawn("run", "--no-prefect", "--rounds", "0") as process:
        eventually(gate.with_suffix(".met").exists)
        with postgres.down():
            gate.touch()
            time.sleep(3)
        _, err = process.communicate(timeout=120)
    assert process.returncode == 0, err
    assert {rollout.error for rollout in toy.stored(Rollout)} == {None}


@pytest.mark.parametrize("on_it", ["everything", "the snapshots"])
def test_a_full_disk_pauses_the_run_and_loses_nothing(
    small_disk, undisturbed, gate, tmp_path, on_it
):
    toy = gated(Toy((small_disk if on_it == "everything" else tmp_path) / "toy"), gate)
    toy.set(outages={"wait_seconds": 1}, store={"snapshots": str(small_disk / "snapshots")})
    with toy.spawn("run", "--no-prefect") as process:
        eventually(gate.with_suffix(".met").exists)
        fill(small_disk)
        gate.touch()
        out, err = process.communicate(timeout=60)
    assert (process.returncode, "disk is full" in err, "Traceback" in err) == (75, True, False)
    assert ("is paused" in out, "sgpo resume" in out) == (True, True)
    assert toy.sgpo("resume", "--no-prefect").status == 75
    os.remove(small_disk / "filler")
    resumed = toy.sgpo("resume", "--no-prefect", "--json").json
    assert essentials(resumed) == undisturbed


def test_a_run_goes_on_once_the_disk_has_room_again(small_disk, undisturbed, gate):
    with gated(Toy(small_disk / "toy"), gate).spawn("run", "--no-prefect", "--json") as process:
        eventually(gate.with_suffix(".met").exists)
        fill(small_disk)
        gate.touch()
        wait_until_it_retries(process)
        os.remove(small_disk / "filler")
        out, err = process.communicate(timeout=120)
    assert process.returncode == 0, err
    assert essentials(json.loads(out)) == undisturbed
