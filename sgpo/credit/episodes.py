"""A stored trace as steps. A harness's own lines are enough, and model calls serve without them."""

from collections.abc import Sequence
from typing import NamedTuple

from sgpo.common.text import as_text
from sgpo.config import ScorerConfig
from sgpo.store.records import Event, Rollout, Score
from sgpo.tasks.milestones import STRICT_COMPLETION


class Step(NamedTuple):
    agent: str | None = None
    state: str | None = None  # what it saw; None is like no other state
    action: str = ""
    milestone: str | None = None  # that it reached
    events: tuple[Event, ...] = ()  # what the trace says of it


class Episode(NamedTuple):
    steps: Sequence[Step]
    share: float  # its score, from 0 to 1
    solved: bool = False


def episode_of(rollout: Rollout, score: Score, scorer: ScorerConfig) -> Episode:
    share = min(max((score.value - scorer.range[0]) / scorer.span, 0), 1)  # the range may be new
    return Episode(steps_of(rollout.trace), share, is_solved(score, scorer))


def is_solved(score: Score, scorer: ScorerConfig) -> bool:
    return bool(score.metrics.get(STRICT_COMPLETION, score.value >= scorer.range[1]))


def steps_of(trace: Sequence[Event]) -> list[Step]:
    """The calls are the steps, unless the harness's own lines know more."""
    calls = [
        Step(e.get("agent"), e["input"], e["reply"] or as_text(e.get("tools", "")), events=(e,))
        for e in trace
        if {"call", "input", "reply"} <= e.keys()
    ]
    own = _own_steps([event for event in trace if not {"call", "model"} <= event.keys()])
    callers = {None, *(call.agent for call in calls)}
    if not calls or any(step.action or step.state or step.agent not in callers for step in own):
        return own
    for agent in callers - {None}:  # the two kinds of line share no clock, so their ends are met
        places = [t for t, call in enumerate(calls) if call.agent == agent]
        turns = [step for step in own if step.agent == agent]
        for t, turn in zip(places[::-1], turns[::-1], strict=False):
            calls[t] = calls[t]._replace(milestone=turn.milestone)
    return calls


def _own_steps(own: Sequence[Event]) -> list[Step]:
    steps: list[Step] = []
    for event in own:
        if _opens_a_step(event, steps):
            agent, state = (
                event.get("agent") or (steps[-1].agent if steps else None),
                event.get("state"),
            )
            steps.append(Step(_text(agent), _text(state), _text(event.get("action")) or ""))
        if steps:
            last = steps[-1]
            reached = _text(event.get("milestone")) or last.milestone
            steps[-1] = last._replace(milestone=reached, events=(*last.events, event))
    return steps


def _opens_a_step(event: Event, steps: Sequence[Step]) -> bool:
    """A milestone belongs to the step before it, if that is its agent's and has none yet."""
    if event.keys() & {"action", "state"}:
        return True
    if not event.get("milestone"):
        return "agent" in event
    return (
        not steps or bool(steps[-1].milestone) or event.get("agent") not in (None, steps[-1].agent)
    )


def segments_of(steps: Sequence[Step]) -> list[range]:
    """Each ends at a milestone, but for the last, which may be unfinished."""
    ends = [place for place, step in enumerate(steps, 1) if step.milestone or place == len(steps)]
    return list(map(range, [0, *ends], ends))


def _text(value: object) -> str | None:
    return None if value is None else as_text(value)
