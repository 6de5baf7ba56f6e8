import json

import pytest

from sgpo.delivery.hooks import run_hook
from sgpo.delivery.nightly import deliver, find_undelivered
from sgpo.errors import SgpoError
from tests.support.in_memory import InMemoryToy

HOOK = 'test ! -e broken && echo "$SGPO_BRANCH|$SGPO_SUPERSEDES" >>calls && cat >summary.json'


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    """A repository whose one confirmed run is still to be delivered."""
    toy = InMemoryToy(tmp_path_factory.mktemp("team"))
    toy.tasks({"input": f"{('alpha', 'beta')[n % 2]} {n}", "target": "yes"} for n in range(64))
    nightly = {"promote": True, "after_promote": HOOK}
    toy.set(nightly=nightly, search={"rounds": 1, "proposals": 1}).committed()
    toy.summary = toy.run()
    return toy


@pytest.fixture
def team(first_night, copy_toy):
    return copy_toy(first_night)


def deliver_pending(toy):
    with toy.project() as project:
        if pending := find_undelivered(project):
            deliver(project, pending)


def night(toy):
    summary = toy.run()
    deliver_pending(toy)
    return summary


def test_an_unmerged_branch_is_built_on_and_superseded_and_never_repeated(team):
    deliver_pending(team)
    first, second, third = team.summary, night(team), night(team)
    assert {summary["verdict"] for summary in (first, second, third)} == {"confirmed"}
    old, new = (f"sgpo/{summary['run']}" for summary in (first, second))
    assert (team.folder / "calls").read_text() == f"{old}|\n{new}|{old}\n"
    assert sorted(team.git("branch", "--list", "sgpo/*").split()) == sorted([old, new])
    prompts = [team.git("show", f"{branch}:harness/prompts/main.md") for branch in (old, new)]
    assert prompts[1].startswith(prompts[0]) and prompts[1] != prompts[0]
    assert f"supersedes {old}" in team.git("log", "-1", new)
    assert json.loads((team.folder / "summary.json").read_text())["branch"] == new

    team.git("merge", new)
    merged = night(team)
    assert (merged["verdict"], merged["builds_on"], merged["carried"]) == ("unchanged", [], None)


def test_a_result_that_a_failed_command_held_up_goes_out_the_next_night(team):
    team.write("broken", "")
    with pytest.raises(SgpoError, match="after_promote exited with status 1"):
        deliver_pending(team)
    (team.folder / "broken").unlink()
    team.write("pulled", "since then")
    team.committed()
    night(team.set(search={"rounds": 0}))
    assert (team.folder / "calls").read_text() == f"sgpo/{team.summary['run']}|\n"


def test_a_result_with_a_refused_edit_is_not_delivered(team):
    team.run()
    team.sgpo("reject", "--edit", 2, "--reason", "No.")
    with team.project() as project:
        assert find_undelivered(project) is None


def test_a_command_is_ended_at_its_limit_and_its_output_holds_no_key(toy, monkeypatch, caplog):
    monkeypatch.setenv("SOME_API_KEY", "sk-very-secret")
    toy.set(nightly={"before_run": "echo $SOME_API_KEY; sleep 600", "timeout_seconds": 1})
    with toy.project() as project, pytest.raises(SgpoError, match="time limit"):
        run_hook(project.config, "before_run")
    assert "before_run: [redacted]" in caplog.text
