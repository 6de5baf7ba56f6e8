import os
import signal

import pytest

from sgpo.store.records import Round
from tests.support.services import eventually
from tests.support.toy import APP, Toy


def essentials(summary):
    return [summary[key] for key in ("verdict", "incumbent", "test", "candidates")]


def held_at_first_candidate(toy, gate):
    toy.write("harness/app.sh", APP.replace("echo yes", f"touch {gate}.met; while [ ! -e {gate} ]; do sleep 0.1; done; echo yes"))  # fmt: skip
    return toy


@pytest.mark.parametrize(
    ("stop", "status", "stored"),
    [(signal.SIGINT, 130, "interrupted"), (signal.SIGTERM, 130, "interrupted"), (signal.SIGKILL, -9, "running")],
)  # fmt: skip
def test_a_stopped_run_resumes_to_the_same_end(toy, tmp_path, stop, status, stored):
    gate = tmp_path / "gate"
    with held_at_first_candidate(toy, gate).spawn("run", "--no-prefect", "--seed", "3") as process:
        eventually(gate.with_suffix(".met").exists)
        second = toy.attempt()
        os.killpg(process.pid, stop)
        _, said = process.communicate(timeout=60)
    summary = toy.sgpo("show", "--json").json
    assert (second.status, summary["run"] in second.err) == (2, True)
    assert (process.returncode, summary["status"]) == (status, stored)
    assert "Traceback" not in said
    gate.touch()
    resumed = toy.sgpo("resume", "--no-prefect", "--json").json
    undisturbed = held_at_first_candidate(Toy(tmp_path / "twin"), gate).run("--seed", 3)
    assert essentials(resumed) == essentials(undisturbed)


def test_resuming_a_finished_run_changes_nothing(toy):
    summary = toy.run()
    assert toy.sgpo("resume", "--json").json == summary
    assert len(toy.stored(Round)) == 2
