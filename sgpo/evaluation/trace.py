"""A rollout's trace: its model calls, then the lines that the harness wrote itself."""

import json
import re
from collections.abc import Iterable

from sgpo.common.text import normalise, redact, trim
from sgpo.harness.examples import split_examples
from sgpo.harness.formats import Agent
from sgpo.models.calls import Call
from sgpo.models.protocols import text_of
from sgpo.store.records import Event

EVENT_CHARACTERS = 20_000
REFUSED = "sgpo_refused"
# What a harness fills in cannot be matched, and a crew's headings are not sent.
_BREAKS = re.compile(r"=== \w+ ===|\n|\$?\{+[^{}\n]*\}+|[{}]|%(?:\(\w+\))?[sd%]|\$\w*")
# A framework takes a docstring apart, and sends neither its headings nor its arguments' names.
_LABELS = re.compile(r"(?m)^\s*(?::\w+ )?\w+(?: \(.*?\))?:")


class Tracer:
    """Names the agent behind each call by finding its prompt there."""

    def __init__(self, agents: Iterable[Agent]) -> None:
        self._prompts: dict[str, list[str]] = {}
        self._descriptions: dict[str, list[str]] = {}
        for agent in agents:
            pieces = [piece for piece in map(normalise, fixed_pieces(agent)) if piece]
            (self._descriptions if agent.describes else self._prompts)[agent.name] = pieces

    def trace(self, calls: list[Call], refusals: list[str], lines: bytes) -> list[Event]:
        """Return the events of the calls, of the refusals, and of the harness's own lines."""
        events = [self._event(number, call) for number, call in enumerate(calls, 1)]
        return events + [{REFUSED: what} for what in dict.fromkeys(refusals)] + _own_lines(lines)

    def _event(self, number: int, call: Call) -> Event:
        if not call.answer:
            return {"call": number, "model": call.model, "reply": "(embeddings)"}
        messages, reply = call.messages, call.answer.message
        # System prompts stay out, since scorers read traces, and so do the turns already traced.
        roles = [message["role"] for message in messages]
        start = len(roles) - roles[::-1].index("assistant") if "assistant" in roles else 0
        fresh = [m for m in messages[start:] if m["role"] not in ("system", "developer")]
        sent = "\n".join(map(text_of, messages))
        agents = _found_in(sent, self._prompts)
        # Some frameworks put their tools' descriptions into the prompt.
        offered = "\n".join([*call.descriptions, sent]) if self._descriptions else ""
        also = agents[1:] + _found_in(offered, self._descriptions, all_of_them=True)
        event: Event = {
            "call": number,
            "agent": agents[0] if agents else None,
            "model": call.model,
            "input": _kept("\n".join(map(text_of, fresh))),
            "reply": _kept(text_of(reply)),
        }
        if call.answered_by:
            event["answered_by"] = call.answered_by
        if call.answer.finish_reason == "length":
            event["cut_off"] = True
        if also:
            event["also"] = also
        if calls := reply.get("tool_calls"):
            event["tools"] = [one.get("function") or one.get("custom") for one in calls]
        return event


def fixed_pieces(agent: Agent) -> list[str]:
    """Return the parts of an agent's text that reach a model as they are."""
    text = split_examples(agent.text)[0]
    return _BREAKS.split(_LABELS.sub("", text) if agent.describes else text)


def _found_in(text: str, agents: dict[str, list[str]], all_of_them: bool = False) -> list[str]:
    """Return the likeliest agent in a text, then the others that are whole there, or all others."""
    found, sent = [], normalise(text)
    for name, pieces in agents.items():
        matched = sum(len(piece) for piece in pieces if piece in sent)
        if (share := matched / max(1, sum(map(len, pieces)))) > 0.5:
            found.append((share, matched, name))
    found.sort(reverse=True)
    return [name for n, (share, _, name) in enumerate(found) if all_of_them or not n or share == 1]


def invoked(agent: str, trace: list[Event]) -> bool:
    """Return whether the agent took part in the rollout."""
    return any(
        e.get("agent") == agent or ("call" in e and agent in e.get("also", ())) for e in trace
    )


def _kept(text: str) -> str:
    return trim(redact(text), EVENT_CHARACTERS)


def _own_lines(lines: bytes) -> list[Event]:
    events = []
    for line in filter(str.strip, redact(lines.decode(errors="replace")).split("\n")):
        try:
            event = json.loads(line, parse_constant=str)
        except (ValueError, RecursionError):
            event = None
        # Only the gateway's record of a model's tool calls may earn a score.
        is_event = isinstance(event, dict) and not {"call", "tools"} <= event.keys()
        events.append(event if is_event else {"text": line})
    return events
