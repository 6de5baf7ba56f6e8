"""Grades: read from a scorer's output, or worked out from milestones."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeGuard

from sgpo.common.text import as_text, printable, redact, trim
from sgpo.config import Config, Milestone
from sgpo.store.records import Cost, Reached, Rollout, Score
from sgpo.tasks.milestones import STRICT_COMPLETION, grade_milestones, read_milestones

PICTURE_CHARACTERS = 200_000


@dataclass(frozen=True)
class Grade:
    """What a scorer makes of one rollout."""

    value: float
    feedback: str = ""
    metrics: dict[str, float] = field(default_factory=dict)
    picture: str | None = None
    milestones: list[Reached] | None = None


def lowest_score(rollout: Rollout, config: Config, why: str) -> Score:
    """Return the lowest score, for a rollout that crashed or that the judge declined."""
    lowest = config.scorer.range[0]
    return Score(
        rollout=rollout.key, scorer="", value=lowest, feedback=why, metrics={}, cost=Cost()
    )


def milestone_grade(
    milestones: Sequence[Milestone],
    met: Collection[str],
    low: float,
    high: float,
    own: float | None = None,
) -> Grade:
    """Return the grade that follows from the milestones that were met.

    Args:
        milestones: The task's milestones.
        met: The names of those that were met.
        low: The lowest score.
        high: The highest score.
        own: A scorer's own score, which replaces the partial credit unless a gate failed.
    """
    result = grade_milestones(milestones, met)
    reached = [
        Reached(name=m.name, status=result.statuses[m.name], agent=m.agent) for m in milestones
    ]
    groups = {s: [r.name for r in reached if r.status == s] for s in ("failed", "blocked")}
    notes = (f"{s.capitalize()}: {', '.join(names)}." for s, names in groups.items() if names)
    value = own
    if value is None or result.gate_failed:
        value = (1 - result.share) * low + result.share * high
    return Grade(
        value, " ".join(notes), {STRICT_COMPLETION: float(result.complete)}, milestones=reached
    )


def read_grade(output: Any, low: float, high: float) -> Grade:
    """Return the grade in a scorer's parsed output: a number, or an object with a score.

    Raises:
        ValueError: It is malformed, or the score lies outside `low` to `high`.
    """
    fields = output if isinstance(output, dict) else {"score": output}
    value, metrics = fields.get("score"), fields.get("metrics") or {}
    rows = _milestones_in(fields)
    if not (_is_number(value) or (rows and value is None)):
        raise ValueError('it must give a number, or {"score": NUMBER, "feedback": "..."}')
    if value is not None and not low <= value <= high:
        raise ValueError(f"{value:g} is outside scorer.range, [{low:g}, {high:g}]")
    if not isinstance(metrics, dict) or not all(map(_is_number, metrics.values())):
        raise ValueError("its metrics must be an object of numbers")
    grade = Grade(float(value or 0))
    if rows:
        declared = read_milestones([{k: v for k, v in r.items() if k != "passed"} for r in rows])
        met = {row["name"] for row in rows if row["passed"]}
        grade = milestone_grade(declared, met, low, high, value)
    return replace(
        grade,
        feedback=trim(redact(as_text(fields.get("feedback") or grade.feedback)), 4_000),
        metrics={name: float(metric) for name, metric in metrics.items()} | grade.metrics,
        picture=_picture(fields.get("picture")),
    )


def _milestones_in(fields: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the output's milestones. Beside a score, other shapes and keys are ignored."""
    rows, scored = fields.get("milestones") or [], "score" in fields
    fits = [
        isinstance(row, dict) and "name" in row and row.get("passed", "") in (True, False, None)
        for row in (rows if isinstance(rows, list) else [None])
    ]
    if scored and not any(fits):
        return []
    if not all(fits):
        raise ValueError('its milestones must be a list, as in [{"name": "brief", "passed": true}]')
    known = {"passed", *Milestone.model_fields} - {"weight"}  # the score replaces the weights
    return [{key: row[key] for key in row if key in known or not scored} for row in rows]


def _picture(picture: Any) -> str | None:
    if not picture:
        return None
    if not (isinstance(picture, str) and "<svg" in picture[:500]):
        raise ValueError("its picture must be the text of an SVG image")
    if len(picture) > PICTURE_CHARACTERS:
        raise ValueError(f"its picture must be at most {PICTURE_CHARACTERS:,} characters long")
    return printable(redact(picture))


def _is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, int | float) and -math.inf < value < math.inf
