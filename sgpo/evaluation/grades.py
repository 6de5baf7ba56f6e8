"""A scorer's mark, read from what it said or worked out from milestones."""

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
    value: float
    feedback: str = ""
    metrics: dict[str, float] = field(default_factory=dict)
    picture: str | None = None
    milestones: list[Reached] | None = None


def crash_score(rollout: Rollout, config: Config) -> Score:
    """No scorer sees a rollout that did not finish, and this is not stored."""
    lowest, why = config.scorer.range[0], rollout.error or ""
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
    """A scorer's `own` score stands in for the partial credit, and a gate still shuts it out."""
    result = grade_milestones(milestones, met)
    reached = [
        Reached(name=m.name, status=result.statuses[m.name], agent=m.agent) for m in milestones
    ]
    groups = {s: [r.name for r in reached if r.status == s] for s in ("failed", "blocked")}
    said = (f"{s.capitalize()}: {', '.join(names)}." for s, names in groups.items() if names)
    value = (
        (1 - result.share) * low + result.share * high if own is None or result.gate_failed else own
    )
    return Grade(
        value, " ".join(said), {STRICT_COMPLETION: float(result.complete)}, milestones=reached
    )


def read_grade(said: Any, low: float, high: float) -> Grade:
    """Raises ValueError."""
    fields = said if isinstance(said, dict) else {"score": said}
    value, metrics = fields.get("score"), fields.get("metrics") or {}
    rows = _milestones_in(fields)
    if not (_is_number(value) or (rows and value is None)):
        raise ValueError('it must give a number, or {"score": NUMBER, "feedback": "..."}')
    if value is not None and not low <= value <= high:
        raise ValueError(f"{value:g} is outside scorer.range, [{low:g}, {high:g}]")
    if not isinstance(metrics, dict) or not all(map(_is_number, metrics.values())):
        raise ValueError("its metrics must be an object of numbers")
    mark = Grade(float(value or 0))
    if rows:
        declared = read_milestones([{k: v for k, v in r.items() if k != "passed"} for r in rows])
        met = {row["name"] for row in rows if row["passed"]}
        mark = milestone_grade(declared, met, low, high, value)
    return replace(
        mark,
        feedback=trim(redact(as_text(fields.get("feedback") or mark.feedback)), 4_000),
        metrics={name: float(metric) for name, metric in metrics.items()} | mark.metrics,
        picture=_picture(fields.get("picture")),
    )


def _milestones_in(fields: dict[str, Any]) -> list[dict[str, Any]]:
    """Beside a score, what has another shape or other keys is the scorer's own affair."""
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
