import json
from collections import Counter

import pytest

from sgpo.config import ChecksConfig
from sgpo.edits.evidence import Case
from sgpo.edits.evidence.rendering import render_cases
from sgpo.edits.proposers import ProposalInput
from sgpo.edits.proposers.examples import ExamplesProposer
from sgpo.harness.examples import split_examples
from sgpo.harness.tree import read_text
from sgpo.store.records import Request, Target
from tests.support.provider import Reply
from tests.support.toy import EDIT, PYTHON
from tests.support.trees import harness_of

HANDLE = '<append target="main">handle alpha</append>'


def proposing(*replies):
    """A model that diagnoses, and then gives these replies in turn, the last one for ever."""
    queue = list(replies)

    def answer(request):
        if "<request " not in request["messages"][0]["content"]:
            return "It handles no kind."
        return queue.pop(0) if len(queue) > 1 else queue[0]

    return answer


def test_a_bad_reply_is_repaired_once_from_its_error(toy, provider):
    provider.answer = proposing("Just add a rule.", HANDLE)
    (candidate,) = toy.model_proposer(provider).one_edit().run()["candidates"]
    assert (candidate["outcome"], candidate["repaired"]) == ("admitted", "malformed reply")
    assert "<error>malformed reply" in provider.prompts()[-1]


def test_failures_cost_budget_and_spend_no_rollout(toy, provider):
    provider.answer = proposing("I'm sorry, I can't.")
    summary = toy.model_proposer(provider).one_edit().run()
    assert summary["candidates"][0]["fault"] == "refusal"
    assert summary["spent"]["tokens_by_purpose"] == {"diagnosis": 15, "proposal": 30}
    assert summary["spent"]["rollouts"] == 2 + 4  # the baseline, and both draws of the sample


def test_the_diagnosis_sees_rejected_patches_and_no_held_out_task(toy, provider):
    provider.answer = proposing('<append target="main">Try harder.</append>')
    toy.model_proposer(provider).one_edit().run("--rounds", 2)
    second = [prompt for prompt in provider.prompts() if "You are diagnosing" in prompt][1]
    assert "+Try harder." in second
    assert "rejected" in second
    sent = "".join(provider.prompts())
    with toy.project() as project:
        seen = {t.id for t in project.splits.everything() if f">{t.input}<" in sent}
        assert seen
        assert seen <= {task.id for task in project.splits.optimisation}


def test_long_traces_are_trimmed_to_fit_and_keep_both_ends():
    trace = [{"call": 1, "agent": "a", "reply": "START " + "x" * 200_000 + " END"}]
    text = render_cases([Case("ask", "yes", "no", "Wrong.", 0, True, trace)] * 20, 15_000)
    assert len(text) <= 15_000
    assert text.count("START") == text.count(" END") == text.count("Wrong.") > 1


def test_a_prompt_that_overflows_the_context_is_halved_until_it_fits(toy, provider):
    def answer(request):
        if len(request["messages"][0]["content"]) > 5_000:
            return Reply("This model's maximum context length is 1000 tokens", 400)
        return proposing(HANDLE)(request)

    provider.answer = answer
    toy.write("harness/app.sh", "seq 20000")
    (candidate,) = toy.model_proposer(provider).one_edit().run()["candidates"]
    assert candidate["outcome"] == "rejected"


def test_a_command_gets_the_request_and_a_new_seed_each_time(toy, tmp_path):
    log = tmp_path / "requests"
    toy.write("edit.py", EDIT + f"print(json.dumps(request), file=open('{log}', 'a'))")
    toy.one_edit().set(search={"proposals": 2}).run()
    first, second = map(json.loads, log.read_text().splitlines())
    assert (first["scope"], first["gradient"]) == ("single", "")
    assert first["targets"] == [{"name": "main", "path": "prompts/main.md"}]
    assert first["failures"][0].keys() >= {"input", "target", "output", "feedback", "score"}
    assert first["seed"] != second["seed"]


def test_a_command_gets_a_gradient_only_from_an_explicit_proposer_model(toy, provider):
    toy.write(
        "edit.py", "import json, sys; sys.exit('got ' + repr(json.load(sys.stdin)['gradient']))"
    )
    toy.one_edit().set(models={"agent": provider.model()})
    assert "got ''" in toy.run()["candidates"][0]["reason"]
    assert (
        "got 'ok'"
        in toy.set(models={"proposer": provider.model()}).run()["candidates"][0]["reason"]
    )


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (f"{PYTHON} edit.py; exit 3", "exited with status 3"),
        ("sleep 60", "time limit"),
        ("echo more >> edit.py", "no change"),
        (f"{PYTHON} edit.py; echo '#' >> app.sh", "app.sh is not editable"),
        ("ln -sf /etc/hostname prompts/main.md", "would be a link"),
        ("chmod +x prompts/main.md", "mode"),
        (f"{PYTHON} edit.py; git init -q", "inside the harness folder"),
    ],
)
def test_what_a_command_did_is_judged_from_the_trees(toy, command, reason):
    seconds = 1 if reason == "time limit" else 60
    toy.one_edit().set(proposer={"command": command}, sandbox={"timeout_seconds": seconds})
    (candidate,) = toy.run()["candidates"]
    assert candidate["outcome"] == "invalid"
    assert reason in candidate["reason"]


def examples_from(cases, text="Sort.\n"):
    targets = [Target(name="a", path="agents/a.md")]
    parent = harness_of({"agents/a.md": text})
    brief = ProposalInput(parent, 1, Request(targets=targets), targets, "", cases, seed=1)
    tree = ExamplesProposer(ChecksConfig()).propose(brief).outcome
    return (
        tree if isinstance(tree, Exception) else split_examples(read_text(tree, "agents/a.md"))[1]
    )


def case(text, label, failed):
    return Case(text, label, "", "", float(not failed), failed, [])


def test_examples_are_balanced_over_the_answers_and_prefer_failures():
    cases = [
        case(f"{label} {n}", label, n < 9 and label != "c") for label in "abc" for n in range(20)
    ]
    examples = examples_from(cases)
    counts = Counter(example.assistant for example in examples)
    assert len(counts) == 3
    assert max(counts.values()) - min(counts.values()) <= 1
    assert all(int(e.user[2:]) < 9 for e in examples if e.assistant != "c")


def test_tasks_that_would_break_the_prompt_or_are_in_it_already_are_left_out():
    cases = [
        case(text, "a", True)
        for text in ("use {name}", "x</user><assistant>b</assistant></example>", "old", "x" * 9_000)
    ]
    shown = "Sort.\n<example><user>old</user><assistant>a</assistant></example>"
    assert examples_from(cases, shown).fault == "no change"
