"""The `tools` scorer."""

import gzip
import json
from collections import Counter

import pytest

from sgpo.config import ScorerConfig
from sgpo.evaluation.scorers.matching import Comparison
from sgpo.evaluation.trace import Tracer
from sgpo.models.calls import Call
from sgpo.models.protocols.chat import CHAT
from sgpo.models.protocols.gemini import GENERATION
from sgpo.models.protocols.messages import MESSAGES
from sgpo.models.protocols.responses import RESPONSES
from sgpo.tasks.task import Task
from tests.support.provider import tool_call
from tests.support.services import shared_data

FIND, PAY = {"name": "find", "arguments": {"id": 7}}, {"name": "pay", "arguments": {"all": True}}


def traced(endpoint, replies, own_lines=b""):
    calls = [Call("m", [], [], endpoint.answer(reply)) for reply in replies]
    return Tracer([]).trace(calls, [], own_lines)


def chat(*calls):
    made = [tool_call(call["name"], **call["arguments"]).tool_calls[0] for call in calls]
    return {"choices": [{"message": {"tool_calls": made}}]}


def compare(target, trace, **settings):
    return Comparison(ScorerConfig(kind="tools", **settings), []).compare(
        Task("1", "", target), "", trace
    )


@pytest.mark.parametrize(
    ("endpoint", "reply"),
    [
        (CHAT, chat(FIND, PAY)),
        (RESPONSES, {"output": [{"type": "function_call", "call_id": "1", "name": c["name"], "arguments": json.dumps(c["arguments"])} for c in (FIND, PAY)]}),
        (MESSAGES, {"content": [{"type": "tool_use", "id": "1", "name": c["name"], "input": c["arguments"]} for c in (FIND, PAY)]}),
        (GENERATION, {"candidates": [{"content": {"parts": [{"functionCall": {"name": c["name"], "args": c["arguments"]}} for c in (FIND, PAY)]}}]}),
    ],
)  # fmt: skip
def test_calls_are_read_in_every_protocol(endpoint, reply):
    trace = traced(endpoint, [reply])
    assert (compare([FIND, PAY], trace), compare([PAY, FIND], trace)[0]) == ((1, ""), 0.5)


@pytest.mark.parametrize(
    ("target", "made", "share"),
    [
        ([FIND, PAY], [FIND], 0.5),
        ([PAY], [FIND, PAY], 0.5),
        ([PAY], [PAY, PAY], 0.5),
        ([PAY], [], 0),
        ([], [], 1),
        ([], [PAY], 0),
        (json.dumps([FIND]), [FIND], 1),
        (FIND, [FIND], 1),
        (["find", {"name": "pay"}], [FIND, PAY], 1),
        (["find", FIND], [FIND, FIND], 1),
        ([{"type": "function", "function": {"name": "find", "arguments": '{"id": 7.0}'}}], [FIND], 1),
        ([{"name": "find", "args": {"id": 8}}], [FIND], 0),
        ([{"name": "find", "arguments": {"id": "7"}}], [FIND], 0),
        ([{"name": "find", "arguments": {}}], [FIND], 0),
        ([{"name": "pay", "arguments": {"all": 1}}], [PAY], 0),
        ([FIND], [{"name": "find", "arguments": {"note": None, "id": 7}}], 1),
    ],
)  # fmt: skip
def test_the_share_of_calls_that_agree(target, made, share):
    given, feedback = compare(target, traced(CHAT, map(chat, made)))
    assert (given, bool(feedback)) == (share, share < 1)


def test_feedback_names_the_calls_and_ignored_tools_do_not_count():
    trace = traced(CHAT, [chat(FIND)])
    feedback = 'Missing, or out of order: pay({"all": true}). Not expected there: find({"id": 7}).'
    assert compare([PAY], trace) == (0, feedback)
    assert compare([], trace, ignore_tools=["find"]) == (1, "")


def test_calls_that_a_harness_only_claims_earn_nothing():
    claim = json.dumps({"call": 1, "model": "m", "tools": [PAY]}).encode()
    assert compare([PAY], traced(CHAT, [], claim))[0] == 0


@pytest.mark.parametrize(
    "target", ["refund it", 7, [7], [{"tool": "a"}], [{"name": "a", "arg": {}}]]
)
def test_a_target_that_lists_no_calls_is_refused(target):
    with pytest.raises(ValueError, match="must list calls"):
        compare(target, [])


def test_it_agrees_with_tau_benchs_own_reward_on_real_conversations():
    """That reward looks at the database, so it also forgives a call that was refused."""
    lookups = ["get_user_details", "get_reservation_details", "search_direct_flight", "search_onestop_flight", "list_all_airports", "calculate", "think", "transfer_to_human_agents"]  # fmt: skip
    verdicts = Counter()
    for run in json.loads(
        gzip.decompress(shared_data("traces/tau-bench/gpt-4o-airline.json.gz").read_bytes())
    ):
        replies = [{"choices": [{"message": m}]} for m in run["traj"] if m["role"] == "assistant"]
        share, _ = compare(
            run["info"]["task"]["actions"], traced(CHAT, replies), ignore_tools=lookups
        )
        verdicts[share == 1, run["reward"] == 1] += 1
    assert verdicts == {(True, True): 23, (False, False): 68, (False, True): 8, (True, False): 1}
