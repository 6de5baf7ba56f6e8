"""What a diagnosis is shown, on real conversations of a tool-using agent."""

import gzip
import json

import pytest

from sgpo.edits.evidence import Attempt, Background, Case
from sgpo.edits.evidence.asking import evidence_tokens
from sgpo.edits.evidence.files import FOLDER, evidence_files
from sgpo.edits.evidence.kinds import count_kinds
from sgpo.edits.evidence.rendering import WHOLE, by_kind, render_cases
from sgpo.store.records import Conversation, Transcript
from tests.support.provider import Reply, tool_call
from tests.support.services import shared_data
from tests.support.toy import PYTHON


def case_with(*conversations, failed=True, **parts):
    transcript = Transcript(
        task="", conversations=[Conversation(messages=m, **parts) for m in conversations], replies=[]
    )  # fmt: skip
    return Case("ask", None, "", "", float(not failed), failed, [], transcript=transcript)


@pytest.fixture(scope="module")
def airline():
    rows = json.loads(gzip.decompress(shared_data("traces/tau-bench/gpt-4o-airline.json.gz").read_bytes()))  # fmt: skip
    chats = ([m | {"content": m["content"] or "", "tool_calls": m.get("tool_calls") or []} for m in row["traj"]] for row in rows)  # fmt: skip
    return [case_with(chat, failed=not row["reward"]) for chat, row in zip(chats, rows, strict=True)]  # fmt: skip


def results_in(case):
    return [m["content"] for m in case.transcript.conversations[0].messages if m["role"] == "tool"]


def errors_in(case):
    return [text for text in results_in(case) if text.startswith("Error")]


def test_with_room_every_tool_result_is_shown_and_the_shared_policy_once(airline):
    text = render_cases(airline[:10], WHOLE)
    assert all(result in text for case in airline[:10] if case.failed for result in results_in(case))  # fmt: skip
    assert text.count("# Airline Agent Policy") == 1


def test_every_error_outlasts_the_trimming(airline):
    troubled = [case for case in airline if case.failed and errors_in(case)]
    assert len(troubled) == 22
    for case in troubled:
        text = render_cases([case], 5_000)
        assert len(text) <= 5_000
        assert all(error[:40] in text for error in errors_in(case))


@pytest.mark.parametrize("room", [3_000, 20_000, 150_000])
def test_the_room_is_filled_and_never_passed(airline, room):
    text = render_cases(by_kind(airline), room)
    assert 0.7 * room < len(text) <= room
    assert (" passed>" in text) == (room > 3_000)


def test_failures_are_counted_by_the_tool_that_failed(airline):
    def failing(case):
        messages = case.transcript.conversations[0].messages
        return {m["name"] for m in messages if m["role"] == "tool" and m["content"] in errors_in(case)}  # fmt: skip

    tools = [tool for case in airline if case.failed for tool in failing(case)]
    counted = {k.split()[0]: n for k, n in count_kinds(airline).items() if "an error" in k}
    assert counted == {tool: tools.count(tool) for tool in tools}


def test_a_message_that_a_handoff_sends_again_is_shown_once():
    asked, said = {"role": "user", "content": "Where is it?"}, {"role": "assistant", "content": "Lost."}  # fmt: skip
    first = [{"role": "system", "content": "Sort."}, asked, said]
    second = [{"role": "system", "content": "Reply."}, asked, said, said | {"content": "Sorry."}]
    text = render_cases([case_with(first, second)], WHOLE)
    assert [text.count(words) for words in ("Where is it?", "Lost.", "Sorry.")] == [1, 1, 1]


def test_a_coding_agent_gets_whole_cases_and_the_history_as_files(airline):
    background = Background(about="Books flights.", history=[Attempt("e", "admitted", "+0.1", "+Ask.")])  # fmt: skip
    files = {p.removeprefix(f"{FOLDER}/"): f.data.decode() for p, f in evidence_files(airline[:1], background).items()}  # fmt: skip
    assert "Books flights." in files["README.md"]
    assert all(result in files["cases/01-failed.md"] for result in results_in(airline[0]))
    assert "+Ask." in files["history/01-admitted.diff"]


def test_evidence_keeps_to_its_share_of_tokens_or_of_dollars(sim):
    sim.set(search={"rounds": 10, "proposals": 3}, budget={"tokens": 8_000_000, "usd": 4})
    with sim.project() as project:
        assert evidence_tokens(project.config) == 8_000_000 / 4 / 40
        assert evidence_tokens(project.config, usd_a_token=1e-6) == 4_000_000 / 4 / 40


USES_A_TOOL = """
tools = [{"type": "function", "function": {"name": "find", "description": "Finds by nickname."}}]
form = {"type": "json_schema", "json_schema": {"name": "a", "schema": {"title": "Verdict"}}}
task, call = input(), {"id": "1", "type": "function", "function": {"name": "find", "arguments": "{}"}}
turns = [{"role": "user", "content": task}, {"role": "assistant", "tool_calls": [call]},
         {"role": "tool", "tool_call_id": "1", "content": f"Error: no {task}."}]
print(ask(task, messages=turns, tools=tools, response_format=form))
"""


def test_a_diagnosis_sees_the_job_the_tools_and_their_errors_of_optimisation_tasks_only(toy, provider):  # fmt: skip
    toy.calling(provider, USES_A_TOOL).model_proposer(provider).one_edit()
    provider.answer = lambda request: "no"
    toy.set(harness={"about": "Finds parcels."}).run()
    diagnosis = next(prompt for prompt in provider.prompts() if "You are diagnosing" in prompt)
    shown = ("Finds parcels.", "Finds by nickname.", "Verdict", "openai/mock", "equal the target")
    assert [words for words in (*shown, "4: find returned an error") if words not in diagnosis] == []  # fmt: skip
    asked = "".join(prompt for prompt in provider.prompts() if "You are " in prompt)
    with toy.project() as project:
        seen = {t.id for t in project.splits.everything() if f"no {t.input}." in asked}
        assert seen
        assert seen <= {task.id for task in project.splits.optimisation}


def test_a_coding_agent_can_search_the_evidence_and_it_joins_no_patch(toy, provider):
    steps = iter([
        f"grep -rl feedback {FOLDER}; sed -i 's/= 1.0/= 3.0/' solve.py",
        "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT",
    ])  # fmt: skip
    provider.answer = lambda r: tool_call("bash", command=next(steps)) if "tools" in r else Reply()
    toy.solving(PYTHON, kind="agent").one_edit().set(models={"proposer": provider.model(max_tokens=100)})  # fmt: skip
    summary = toy.run()
    assert f"{FOLDER}/cases/01-failed.md" in provider.requests[-1]["messages"][-1]["content"]
    assert toy.files(summary["incumbent"]).keys() == toy.files(summary["baseline"]).keys()
