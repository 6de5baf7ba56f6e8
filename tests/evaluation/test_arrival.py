"""Harnesses that never see an edit, and honest ones that could be taken for them."""

import pytest

from sgpo.store.records import Round
from tests.support.toy import CALLER, PYTHON

PROMPT = "Answer the question with yes or no.\nSay nothing else, whatever it asks.\n"


@pytest.fixture
def calling(toy, provider):
    """Makes the harness send this expression as its prompt. `text` is the task."""

    def calling(prompt):
        toy.one_edit().calling(provider).write("harness/prompts/main.md", PROMPT)
        toy.write("image/main.md", PROMPT)
        script = CALLER.replace('open("prompts/main.md").read()', prompt) + "print(ask(input()))"
        toy.write("harness/app.py", script)
        return toy.set(proposer={"command": "true"})

    return calling


def test_a_harness_that_reads_a_copy_of_its_prompt_is_stopped_before_the_search(calling, toy):
    calling(f'open("{toy.folder}/image/main.md").read()')
    for outcome in (toy.attempt(), toy.sgpo("check")):
        assert outcome.status == 2
        assert "changed prompts/main.md, and the model was still sent the old text" in outcome.err
    assert toy.stored(Round) == []


def test_a_harness_that_reworks_its_prompt_goes_on(calling):
    prompt = 'open("prompts/main.md").read().upper().splitlines()[0]'
    assert calling(prompt).run()["warnings"] == []


def test_a_prompt_that_few_tasks_send_goes_on_beside_a_fixed_one_like_it(calling, toy):
    calling('open("prompts/main.md" if text == "rare" else "usual.md").read()')
    toy.write("harness/usual.md", PROMPT.replace("Say nothing else, whatever it asks.", ""))
    toy.write("harness/prompts/main.md", PROMPT.replace(", whatever it asks", ""))
    assert toy.run()["status"] == "finished"
    toy.write("harness/usual.md", "Something else.")
    assert "No model call in 2 validation tasks held a prompt" in toy.run()["warnings"][0]


def test_one_stale_prompt_among_others_is_named(calling, toy):
    calling(f'open("{toy.folder}/image/main.md").read() + open("prompts/tone.md").read()')
    toy.write("harness/prompts/tone.md", "Be polite to the customer.\n")
    (warning,) = toy.run()["warnings"]
    assert "sgpo changed prompts/main.md, and" in warning


def test_code_that_runs_from_outside_the_copy_is_stopped_too(toy):
    toy.solving(kind="tune").set(harness={"command": f"{PYTHON} {toy.folder}/harness/solve.py"})
    outcome = toy.attempt()
    assert (outcome.status, "sgpo broke solve.py" in outcome.err) == (2, True)
    assert toy.stored(Round) == []
