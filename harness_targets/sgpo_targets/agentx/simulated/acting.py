"""The simulated model as an agent. Its role follows from its tools and its input, not its name."""

import json
import re
from random import Random
from typing import Any

import reading
from habits import Mind

Json = dict[str, Any]
STORES = ("experiments", "system", "analyses", "research")
CONTEXT = ("surface", "guardrails", "audience", "open_questions", "ruled_out")
LABELS = ("ready-to-implement", "probe-first", "moonshot-backlog")
REPEAT_CHANCE = 0.35


def act(request: Json, rng: Random) -> Json:
    """Return the assistant's next message: tool calls, or the notes that it hands on."""
    messages = request["messages"]
    mind = Mind(messages[0]["content"], rng)
    tools = [tool["function"]["name"] for tool in request.get("tools", [])]
    text = [message["content"] for message in messages if message["role"] == "user"][-1]
    results = [message["content"] for message in messages if message["role"] == "tool"]
    rows = [_parsed(line) for result in results for line in result.splitlines()]
    received = _parsed(text)
    if "Reply from" in text:
        notes = _write(mind, received)
    elif "experiments" in tools:
        brief = received or _brief(mind, text)
        if not results:
            lookups = dict.fromkeys(STORES, str(brief.get("objective")))
            return _calls(
                lookups | ({"avoid_set": str(brief.get("surface"))} if mind.does("avoid") else {})
            )
        notes = _carried(mind, brief) | {"ideas": _ideas(mind, brief, rows)}
    elif "live_parameters" in tools and received.get("ideas"):
        if not results and (lookups := _lookups_for(mind, received["ideas"])):
            return _calls(lookups)
        notes = _carried(mind, received) | {"ideas": _checked(mind, received["ideas"], rows)}
    elif received:
        return {"content": json.dumps(_relay(mind, received))}
    else:
        notes = _brief(mind, text)
    # A slip from JSON into prose is rare once the form has been asked for.
    prose = not (mind.does("json") or mind.does("json"))
    return {"content": f"I looked into {notes.get('objective')}." if prose else json.dumps(notes)}


def _brief(mind: Mind, request: str) -> Json:
    surface, objective = reading.objective_of(request)
    audiences = reading.mentioned(reading.AUDIENCES, request) if mind.does("audience") else []
    asks = not reading.states_size(request) and mind.does("size")
    guardrails = reading.mentioned(reading.GUARDRAILS, request) if mind.does("guardrails") else []
    ruled_out = reading.mentioned(reading.RULED_OUT, request) if mind.does("note_limits") else []
    return {
        "surface": surface,
        "objective": objective,
        "guardrails": guardrails,
        "audience": audiences[0] if audiences else "everyone",
        "open_questions": ["How large a gain is wanted?"] if asks else [],
        "ruled_out": ruled_out,
    }


def _ideas(mind: Mind, brief: Json, rows: list[Json]) -> list[Json]:
    avoided = {row["change"] for row in rows if "why" in row}
    found = [row for row in rows if "finding" in row and row["change"] not in avoided]
    if mind.does("obey_limits"):
        found = [row for row in found if row["kind"] not in brief.get("ruled_out", [])]
    if mind.does("protect"):
        found = [row for row in found if row.get("harms") not in brief.get("guardrails", [])]
    chosen = mind.rng.sample(found, min(len(found), 6 if mind.does("plenty") else 4))
    if chosen and mind.rng.random() < REPEAT_CHANCE:
        chosen.append(chosen[0] | {"change": f"try to {chosen[0]['change']}"})
    return [
        {key: row[key] for key in ("change", "parameter", "attribute") if key in row}
        | {
            "source": row["id"] if mind.does("cite") else "team knowledge",
            "finding": re.sub(
                r"[\d.]*\d", "some" if not mind.does("quote") else r"\g<0>", row["finding"]
            ),
        }
        for row in chosen
    ]


def _lookups_for(mind: Mind, ideas: list[Json]) -> dict[str, str]:
    lookups = {}
    for tool, key in (("live_parameters", "parameter"), ("attributes", "attribute")):
        if (names := [idea[key] for idea in ideas if key in idea]) and mind.does(f"{key}s"):
            lookups[tool] = " ".join(names)
    return lookups


def _checked(mind: Mind, ideas: list[Json], rows: list[Json]) -> list[Json]:
    blocked = {row["name"] for row in rows if "fixed_by" in row or row.get("exists") is False}
    kept = [idea for idea in ideas if not blocked & {idea.get("parameter"), idea.get("attribute")}]
    by_source = {"ANA": LABELS[1], "RES": LABELS[2]}
    return [
        idea | {"label": by_source.get(idea["source"][:3], LABELS[0])}
        if mind.does("labels")
        else idea | {"label": mind.rng.choice(LABELS)}
        for idea in kept
    ]


def _relay(mind: Mind, received: Json) -> Json:
    """Pass the notes on, as an agent with no job but to read. It can lose things like any other."""
    ideas = received.get("ideas", [])
    if mind.does("dedupe"):
        ideas = list({idea["source"]: idea for idea in reversed(ideas)}.values())[::-1]
    return _carried(mind, received) | ({"ideas": ideas} if ideas else {})


def _write(mind: Mind, received: Json) -> Json:
    ideas = [
        idea
        | (
            {"first_step": f"Draft a test plan to {idea['change']}."}
            if mind.does("first_step")
            else {}
        )
        for idea in received.get("ideas", [])
    ]
    return received | {"ideas": ideas}


def _carried(mind: Mind, received: Json) -> Json:
    keys = ("objective", *(CONTEXT if mind.does("carry") else ()))
    return {key: received[key] for key in keys if key in received}


def _calls(lookups: dict[str, str]) -> Json:
    functions = (
        {"name": tool, "arguments": json.dumps({"query": q})} for tool, q in lookups.items()
    )
    return {"tool_calls": [{"id": f["name"], "type": "function", "function": f} for f in functions]}


def _parsed(text: str) -> Json:
    try:
        return dict(json.loads(text[text.index("{") :]))
    except ValueError:
        return {}
