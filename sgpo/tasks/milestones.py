"""Milestones: a failed gate gives nothing, and otherwise those that passed give partial credit."""

import json
from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal, NamedTuple

from sgpo.common.text import trim
from sgpo.config import Milestone, ScorerConfig
from sgpo.config.validation import validated
from sgpo.errors import InputError
from sgpo.tasks.task import Task

STRICT_COMPLETION = "strict_completion"  # the metric
Status = Literal["passed", "failed", "blocked"]


class Graded(NamedTuple):
    """What became of each milestone, and the share of the score that this earns."""

    statuses: dict[str, Status]
    gate_failed: bool  # which makes the share zero
    share: float

    @property
    def complete(self) -> bool:
        return all(status == "passed" for status in self.statuses.values())


def grade_milestones(milestones: Sequence[Milestone], met: Collection[str]) -> Graded:
    """Grade a rollout from the names of the milestones that it met.

    A milestone that was met passes only if all that it depends on passed. Otherwise it is blocked.
    """
    needs, statuses = {m.name: m.after for m in milestones}, dict[str, Status]()
    for name in TopologicalSorter(needs).static_order():
        if any(statuses[earlier] != "passed" for earlier in needs[name]):
            statuses[name] = "blocked"
        else:
            statuses[name] = "passed" if name in met else "failed"
    passed = [milestone for milestone in milestones if statuses[milestone.name] == "passed"]
    gate_failed = any(milestone.gate and milestone not in passed for milestone in milestones)
    share = sum(m.weight for m in passed) / sum(m.weight for m in milestones)
    return Graded(
        {name: statuses[name] for name in needs}, gate_failed, 0 if gate_failed else share
    )


def milestones_for(task: Task, scorer: ScorerConfig) -> list[Milestone]:
    """Return a task's own milestones, or else those of sgpo.toml.

    Raises:
        ValueError: There are none, they are malformed, or one has no pattern.
    """
    declared = task.cell("milestones")
    if not (declared or scorer.milestones):
        raise ValueError("it has no milestones; add a `milestones` column, or scorer.milestones")
    try:
        declared = json.loads(declared) if declared and isinstance(declared, str) else declared
    except (ValueError, RecursionError):
        raise ValueError("its milestones are not JSON") from None
    milestones = read_milestones(declared) if declared else _checked(scorer.milestones)
    if lacking := [milestone.name for milestone in milestones if not milestone.pattern]:
        raise ValueError(f"the milestone {lacking[0]!r} needs a `pattern` to find in the output")
    return milestones


def read_milestones(rows: Any) -> list[Milestone]:
    """Validate milestones that were given as JSON.

    Raises:
        ValueError: One is malformed, names repeat or are unknown, they form a cycle, or none has a
            weight.
    """
    if not (isinstance(rows, list) and all(isinstance(row, dict) for row in rows)):
        raise ValueError('its milestones must be a list of objects, as in [{"name": "brief"}]')
    try:
        return _checked([validated(Milestone, r, f"milestone {n}") for n, r in enumerate(rows, 1)])
    except InputError as error:
        raise ValueError(str(error).removesuffix(".")) from None


def _checked(milestones: list[Milestone]) -> list[Milestone]:
    names = [milestone.name for milestone in milestones]
    for milestone in milestones:
        if names.count(milestone.name) > 1:
            raise ValueError(f"two milestones are named {milestone.name!r}; rename one")
        if unknown := sorted({*milestone.after} - {*names}):
            raise ValueError(
                f"{milestone.name!r} comes after {unknown[0]!r}, which is no milestone; "
                f"use one of: {trim(', '.join(names), 200)}"
            )
    if not sum(milestone.weight for milestone in milestones):
        raise ValueError("no milestone has a weight; give one a weight above 0")
    try:
        TopologicalSorter({m.name: m.after for m in milestones}).prepare()
    except CycleError as error:
        raise ValueError(
            f"milestones wait for each other ({' → '.join(error.args[1])}); take one out of `after`"
        ) from None
    return milestones
