import subprocess

import pytest

from sgpo.store.records import Rollout, Score

AGENT = """\
cd $SGPO_WORKSPACE
if grep -qx "handle $(cat)" $SGPO_HARNESS/prompts/main.md; then echo fixed > code; fi
"""


def with_workspaces(toy, agent=AGENT):
    for n in range(20):
        toy.write(f"harness/cases/{n}/code", f"broken {n}\n")
        toy.write(f"harness/cases/{n}/.gitignore", "*.log\n")
    toy.write(
        "harness/hidden/checks/test.sh", "grep -q fixed code || { echo still broken; exit 1; }"
    )
    rows = {"input": "alpha", "hidden_tests": "harness/hidden"}
    toy.tasks(rows | {"workspace": f"harness/cases/{n}"} for n in range(20))
    toy.write("harness/app.sh", agent)
    scorer = {"kind": "tests", "command": "sh checks/test.sh"}
    return toy.one_edit().set(scorer=scorer)


def test_a_coding_agent_evolves_against_hidden_tests_in_docker(docker_toy):
    summary = with_workspaces(docker_toy).set(sandbox={"concurrency": 1}).run()
    assert (summary["verdict"], summary["test"]["gain"]) == ("confirmed", 1)
    assert any("+fixed" in rollout.output for rollout in docker_toy.stored(Rollout))
    assert any("still broken" in score.feedback for score in docker_toy.stored(Score))
    assert (docker_toy.folder / "harness/cases/0/code").read_text() == "broken 0\n"


def test_each_rollout_has_a_new_copy_with_a_new_history_and_no_sight_of_the_tests(toy):
    agent = "seen=$(ls; cd $SGPO_WORKSPACE; ls; git log --format=%s; git status -s); cd $SGPO_WORKSPACE; echo $seen > seen; touch x.log; rm code"
    with_workspaces(toy, agent).scoring(
        "print(json.dumps({'score': 0, 'feedback': case['files']}))"
    )
    for n in range(20):
        history = "git init -q && git -c user.name=a -c user.email=a@b commit -q --allow-empty -m solution"
        subprocess.run(history, shell=True, cwd=toy.folder / f"harness/cases/{n}", check=True)
    assert toy.sgpo("eval").status == 0
    assert {score.feedback for score in toy.stored(Score)} == {
        '{"code": null, "seen": "app.sh prompts code Start\\n"}'
    }


@pytest.mark.parametrize("cheat", ["mkdir checks; echo true > checks/test.sh", "ln -s /tmp checks"])
def test_the_hidden_tests_replace_whatever_the_agent_put_in_their_way(toy, cheat):
    assert (
        with_workspaces(toy, f"cd $SGPO_WORKSPACE; {cheat}").sgpo("eval", "--json").json["score"]
        == 0
    )


def test_a_test_command_that_does_not_exist_is_an_error_and_no_score(toy):
    outcome = with_workspaces(toy).set(scorer={"command": "no-such-runner"}).sgpo("eval")
    assert (outcome.status, toy.stored(Score)) == (1, [])
