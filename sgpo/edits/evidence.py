"""Optimisation rollouts as a proposer sees them, and prompts trimmed to fit its context."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from sgpo.common.templates import render
from sgpo.common.text import as_text, trim
from sgpo.harness.layout import Harness
from sgpo.harness.markdown import names_in
from sgpo.harness.tree import read_text
from sgpo.models.failures import Rejected
from sgpo.models.meter import Meter
from sgpo.models.usage import UsageScope
from sgpo.store.records import Event
from sgpo.store.scored import ScoredRollout

MOST_CASES = 6
MOST_NOTES, NOTE_CHARACTERS = 30, 300
MOST_CASE_CHARACTERS = 24_000  # more evidence costs more than it tells
LEAST_CASE_CHARACTERS = 600
CHARACTERS_A_TOKEN = 2.5  # cautious: prose has about 4


@dataclass(frozen=True)
class Case:
    """One scored rollout of an optimisation task."""

    input: Any
    target: Any
    output: str
    feedback: str
    score: float
    failed: bool
    trace: list[Event]
    notes: Sequence[str] = ()  # the lessons that it proposed


def case_of(replay: ScoredRollout, top_score: float) -> Case:
    return Case(
        input=replay.task.input,
        target=replay.task.target,
        output=replay.rollout.output,
        feedback=replay.score.feedback,
        score=replay.score.value,
        failed=replay.score.value < top_score,
        trace=replay.rollout.trace,
        notes=[e["note"] for e in replay.rollout.trace if isinstance(e.get("note"), str)],
    )


def notes_in(cases: Sequence[Case]) -> list[tuple[str, float]]:
    """Return each note once, with the best score of a rollout that made it, best first."""
    notes: dict[str, float] = {}
    for case in sorted(cases, key=lambda case: -case.score):
        for note in case.notes:
            notes.setdefault(trim(" ".join(note.split()), NOTE_CHARACTERS), case.score)
    return list(notes.items())[:MOST_NOTES]


def ask_with_cases(
    meter: Meter,
    template: str,
    harness: Harness,
    cases: Sequence[Case],
    seed: int,
    usage: UsageScope,
    /,
    **values: Any,
) -> tuple[str, str]:
    """Return the reply and why it ended. A prompt that is refused is halved and sent again."""
    prompt = partial(render, "sgpo.edits", template, **_harness_values(harness), **values)
    context = meter.prompt_tokens * CHARACTERS_A_TOKEN
    room = min(int(context) - len(prompt(cases="")), MOST_CASE_CHARACTERS)
    while True:
        try:
            return meter.ask(prompt(cases=render_cases(cases, room)), seed, usage)
        except Rejected:  # providers word an overflow in too many ways to tell it apart
            room = min(room, len(render_cases(cases, room))) // 2
            if room < LEAST_CASE_CHARACTERS / 2:
                raise


def render_cases(cases: Sequence[Case], characters: int) -> str:
    """Return as many cases as fit in about this many characters."""
    characters = max(characters, LEAST_CASE_CHARACTERS // 2)
    shown = cases[: max(1, min(MOST_CASES, characters // LEAST_CASE_CHARACTERS))]
    return "\n".join(_fitted(case, characters // len(shown) - 1) for case in shown)


def _fitted(case: Case, characters: int) -> str:
    """Return the case as text, with its longest parts shortened until it fits."""
    # Where an agent's actions are traced, its replies would only repeat them.
    told = [event["agent"] for event in case.trace if {"agent", "action", "state"} <= event.keys()]
    events = (event for event in case.trace if not ("call" in event and event.get("agent") in told))
    trace = "\n".join(filter(None, map(_line, events)))
    each = characters
    while True:
        shorten: Callable[[Any], str] = partial(_shortened, characters=each)
        text = render("sgpo.edits", "case", case=case, trace=trace, trim=shorten)
        if len(text) <= characters or each < 20:
            return text
        each = int(each * 0.8)


def _shortened(value: Any, characters: int) -> str:
    return trim(as_text(value), characters)


def _line(event: Event) -> str:
    if "call" not in event:
        return "" if event.keys() == {"agent"} else as_text(event)
    return (
        f"[{event.get('agent') or 'model'}] {event.get('reply') or as_text(event.get('tools', ''))}"
    )


def _harness_values(harness: Harness) -> dict[str, Any]:
    agents = [
        {"name": name, "text": agent.text.strip(), "tools": names_in(agent.fields.get("tools"))}
        for name, agent in harness.agents.items()
    ]
    path = harness.routing_path
    routing = path and {"path": path, "text": read_text(harness.tree, path).strip()}
    return {"agents": agents, "routing": routing}
