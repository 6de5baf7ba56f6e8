"""The real mini-swe-agent, with a scripted model."""

import json
import threading

import pytest

from tests.support.provider import Reply, tool_call
from tests.support.toy import PYTHON, SOLVER

DONE = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
MEND = "sed -i 's/= 1.0/= 3.0/' solve.py"


def scripted(toy, provider, commands, python=PYTHON, **settings):
    """The last command repeats."""

    def answer(request):
        if "tools" not in request:
            return "The answers are too small."
        return tool_call("bash", command=commands[min(len(seen(request)), len(commands) - 1)])

    provider.answer = answer
    toy.solving(python, kind="agent", tasks=2, **settings).one_edit()
    return toy.set(models={"proposer": provider.model(max_tokens=100)})


def seen(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


def test_it_edits_tests_and_fixes_in_docker_and_every_try_is_charged(docker_toy, provider):
    commands = [
        "sed -i 's/= 1.0/= three/' solve.py; .sgpo/try",
        "sed -i 's/= three/= 3.0/' solve.py; .sgpo/try",
        "echo note >scratch.txt; ls /sys/class/net /.dockerenv; .sgpo/try",
        DONE,
    ]
    summary = scripted(docker_toy, provider, commands, "python3", rollouts=4).run()
    broken, mended, refused = seen(provider.requests[-1])
    assert "Mean score 0 on 2 tasks" in broken
    assert "NameError" in broken
    assert "Mean score 1 on 2 tasks" in mended
    assert "/.dockerenv\n\n/sys/class/net:\nlo\nNo rollouts are left" in refused
    assert summary["verdict"] == "confirmed"
    files = docker_toy.files(summary["incumbent"])
    assert (files["solve.py"], "scratch.txt" in files) == (SOLVER.replace("1.0", "3.0"), False)
    assert summary["spent"]["tokens"] == provider.billed
    # The parent's sample, two tries, and the execution check.
    assert docker_toy.rollouts("optimisation") == 4 + 4 + 1
    assert (docker_toy.folder / "harness/solve.py").read_text() == SOLVER


@pytest.mark.parametrize(("first", "outcome"), [(MEND, "admitted"), ("ls", "invalid")])
def test_it_is_stopped_at_its_cap_and_its_work_so_far_is_judged(
    docker_toy, provider, first, outcome
):
    scripted(docker_toy, provider, [first, "ls"], "python3", tokens=20_000).set(
        sandbox={"concurrency": 1}
    )
    script = provider.answer

    def costly(request):
        reply = script(request)
        return (
            Reply(None, tool_calls=reply.tool_calls, usage=(2_000, 50))
            if "tools" in request
            else reply
        )

    provider.answer = costly
    summary = docker_toy.run()
    (candidate,) = summary["candidates"]
    assert (summary["status"], candidate["outcome"]) == ("finished", outcome)
    assert 10_000 < summary["spent"]["tokens_by_purpose"]["proposal"] <= 20_000
    assert ("changed nothing" in candidate["reason"]) == (outcome == "invalid")


def test_several_work_at_once_each_in_its_own_copy(toy, provider):
    commands = ["echo \"# $SGPO_SEED\" >>solve.py; grep -c '^# ' solve.py", DONE]
    scripted(toy, provider, commands).set(search={"proposals": 3}, sandbox={"concurrency": 3})
    script, all_there = provider.answer, threading.Barrier(3, timeout=60)

    def together(request):
        if "tools" in request:
            all_there.wait()
        return script(request)

    provider.answer = together
    assert len({candidate["snapshot"] for candidate in toy.run()["candidates"]}) == 3
    outputs = [output for request in provider.requests for output in seen(request)]
    assert ["<output>\n1\n" in output for output in outputs] == [True] * 3


def test_the_history_holds_earlier_work_and_nothing_held_out(toy, provider):
    dump = "import sqlite3; print(*sqlite3.connect('.sgpo/history.db').iterdump())"
    commands = [f'{PYTHON} -c "{dump}"; echo "# $SGPO_SEED" >>solve.py', DONE]
    scripted(toy, provider, commands, history=True).set(search={"rounds": 2}).run()
    (history,) = seen(provider.requests[-1])
    assert "'rejected',NULL,'--- a/solve.py" in history
    with toy.project() as project:
        splits = project.splits
    assert any(f"'{task.input}'" in history for task in splits.optimisation)
    for task in (*splits.validation, *splits.test):
        assert f"'{task.input}'" not in history
        assert f"'{task.target}'" not in history


def test_a_model_that_never_gives_a_command_fails_its_candidate_only(toy, provider):
    scripted(toy, provider, [DONE])
    provider.answer = lambda _: "I would rather talk."
    (candidate,) = toy.run()["candidates"]
    assert "kept replying without a command" in candidate["reason"]


def test_another_agent_gets_the_task_on_its_input_and_the_gateway_as_its_model(toy, provider):
    toy.write(
        "agent.py",
        """\
import json, os, sys, urllib.request as web
body = json.dumps({"model": "any", "messages": [{"role": "user", "content": sys.stdin.read()}]})
key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
call = web.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body.encode(), key)
os.system(json.load(web.urlopen(call))["choices"][0]["message"]["content"])
""",
    )
    scripted(toy, provider, [], command=f"{PYTHON} agent.py", files=["agent.py"])
    provider.answer = lambda _: MEND
    summary = toy.run()
    assert (summary["verdict"], summary["spent"]["tokens"]) == (
        "confirmed",
        provider.billed,
    )
    assert "your own working copy" in json.dumps(provider.requests[-1])
    assert "agent.py" not in toy.files(summary["incumbent"])


def test_the_agent_restructures_and_the_optimiser_tunes(toy, provider):
    commands = ['echo "SPARE_$SGPO_SEED = None" >>solve.py', DONE]
    scripted(toy, provider, commands, operations={"tune": "tune"}, rollouts=4)
    candidates = toy.set(search={"proposals": 6, "sampler": "uniform"}).run()["candidates"]
    assert {(c["operation"] == "tune", c["proposer"], c["code"]["kind"]) for c in candidates} == {
        (True, "tune", "tuning"),
        (False, "agent", "structural"),
    }
