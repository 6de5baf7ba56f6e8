"""Results, cache keys and seeds that must not change by accident. `runs.py` records them."""

import tarfile

import pytest

from sgpo.evaluation.scorers import choose
from tests.golden.runs import HERE, PAUSED, RUNS, expected, keys_of, pinned, query, write_project
from tests.support.toy import cli


def finished(folder, command):
    outcome = cli(command, "--no-prefect", "--json", "-c", folder / "sgpo.toml")
    assert outcome.status == 0, outcome.err
    return outcome.json


@pytest.mark.parametrize("name", RUNS)
def test_a_whole_run_ends_as_recorded(tmp_path, name):
    folder = write_project(tmp_path / "run", name)
    assert pinned(finished(folder, "run")) == expected("summaries")[name]
    if name == "sgpo-full":
        assert keys_of(folder) == expected("keys")


def test_a_run_that_the_first_release_paused_resumes_and_pays_for_nothing_twice(
    tmp_path, monkeypatch
):
    # Its scorer's rule has changed since, in ways that these tasks never meet.
    monkeypatch.setattr(choose, "RULE_VERSIONS", {})
    folder = write_project(tmp_path / "run", PAUSED)
    with tarfile.open(HERE / "paused.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    paid_for = ("SELECT key, made_at FROM rollouts", "SELECT rollout, scorer FROM scores")
    rollouts, scores = (query(folder, statement) for statement in paid_for)
    assert cli("show", "--json", "-c", folder / "sgpo.toml").json["status"] == "paused"

    summary = finished(folder, "resume")

    ended, as_that_release_would = pinned(summary), expected("resumed")
    ended["test"] = {key: ended["test"][key] for key in as_that_release_would["test"]}
    assert ended == as_that_release_would
    rollouts_now, scores_now = (query(folder, statement) for statement in paid_for)
    assert len(rollouts) > 100
    assert all(row in rollouts_now for row in rollouts)
    assert len(scores_now) - len(scores) == len(rollouts_now) - len(rollouts)
