import os
import signal

import pytest

from sgpo.store.records import Round
from tests.support.services import eventually
from tests.support.toy import Toy, essentials


@pytest.mark.parametrize(
    ("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)]
)
def test_a_stopped_run_resumes_to_the_same_end(toy, tmp_path, stop, status):
    gate = tmp_path / "gate"
    with toy.one_edit().gated(gate).spawn("run", "--no-prefect", "--seed", "3") as process:
        eventually(gate.with_suffix(".met").exists)
        second = toy.attempt()
        assert toy.sgpo("show", "--json").json["status"] == "running"
        assert toy.sgpo("gc").status == 2
        os.killpg(process.pid, stop)
        _, said = process.communicate(timeout=60)
    summary = toy.sgpo("show", "--json").json
    assert (second.status, summary["run"] in second.err) == (2, True)
    assert (process.returncode, summary["status"]) == (status, "interrupted")
    assert "Traceback" not in said
    gate.touch()
    resumed = toy.sgpo("resume", "--no-prefect", "--json").json
    undisturbed = Toy(tmp_path / "twin").one_edit().gated(gate).run("--seed", 3)
    assert essentials(resumed) == essentials(undisturbed)


def test_resuming_a_finished_run_changes_nothing(sim):
    summary = sim.run()
    assert sim.sgpo("resume", "--json").json == summary
    assert len(sim.stored(Round)) == 2
