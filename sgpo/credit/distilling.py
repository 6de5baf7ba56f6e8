"""ADMIRE's milestones: a model distils them from a success, and refines them from better ones."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from sgpo.common.json_values import json_values
from sgpo.common.templates import render
from sgpo.common.text import trim
from sgpo.credit.advantages import match_milestones
from sgpo.credit.embeddings import embed
from sgpo.credit.episodes import Episode
from sgpo.models.clients import ModelClients
from sgpo.models.failures import Rejected
from sgpo.models.meter import Meter
from sgpo.models.usage import UsageScope

MOST_MILESTONES = 12
TASK_CHARACTERS, STEPS_CHARACTERS = 2_000, 8_000


class Guided(NamedTuple):
    group: list[Episode]  # with these milestones in place of their own
    matches: list[dict[int, float]]
    milestones: list[str]


def distil_milestones(clients: ModelClients, task: str, group: Sequence[Episode]) -> Guided:
    """Return the episodes with distilled milestones, or unchanged if none succeeded."""
    assert clients.proposer
    if not (milestones := _distil(clients.proposer, task, group)):
        return Guided(list(group), [{} for _ in group], [])
    actions = [step.action for episode in group for step in episode.steps]
    vectors = embed([*milestones, *actions], clients.embedding)
    rows = iter((vectors[len(milestones) :] @ vectors[: len(milestones)].T).tolist())
    matches = [match_milestones([next(rows) for _ in episode.steps]) for episode in group]
    marked = []
    for episode, own in zip(group, matches, strict=True):
        names = dict(zip(own, milestones, strict=False))
        steps = [step._replace(milestone=names.get(t)) for t, step in enumerate(episode.steps)]
        marked.append(episode._replace(steps=steps))
    return Guided(marked, matches, milestones)


def _distil(meter: Meter, task: str, group: Sequence[Episode]) -> list[str]:
    """Return the milestones of the first success, refined by each shorter one."""
    milestones, fewest = list[str](), math.inf
    for episode in group:
        if (
            episode.solved
            and 0 < len(episode.steps) < fewest
            and (new := _ask(meter, task, episode, milestones))
        ):
            milestones, fewest = new, len(episode.steps)
    return milestones


def _ask(meter: Meter, task: str, episode: Episode, earlier: list[str]) -> list[str]:
    each = max(STEPS_CHARACTERS // len(episode.steps), 40)
    prompt = render(
        "sgpo.credit",
        "distil",
        task=trim(task, TASK_CHARACTERS),
        actions=[trim(" ".join(step.action.split()), each) for step in episode.steps],
        earlier=earlier,
        most=MOST_MILESTONES,
    )
    try:
        reply, _ = meter.ask(prompt, 0, UsageScope("credit", scope="milestones"))
    except Rejected:
        return []
    said = [[], *(value for value in json_values(reply) if isinstance(value, list))][-1]
    return [name for name in said if isinstance(name, str) and name.strip()][:MOST_MILESTONES]
