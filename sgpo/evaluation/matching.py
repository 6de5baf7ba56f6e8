"""The scorers that compare an output with a target.

Each returns a share from 0 to 1, with feedback if it is below 1. Each raises `ValueError` for a
target or pattern that it cannot use.
"""

import json
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from sgpo.common.json_values import json_values
from sgpo.common.text import as_text, normalise, trim
from sgpo.config import ScorerConfig
from sgpo.tasks.task import Task

Match = Callable[[ScorerConfig, Task, str], tuple[float, str]]
_NUMBER = re.compile(
    r"(?:(?<![\w)])(-)[$€£]?)?((?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)"
    r"([eE][-+]?\d{1,3}(?!\d))?"
)


def exact(config: ScorerConfig, task: Task, output: str) -> tuple[float, str]:
    """Pass an output that equals the target, apart from case and spacing."""
    return _verdict(normalise(output) == normalise(task.target_text), f"Expected {_shown(task)}.")


def contains(config: ScorerConfig, task: Task, output: str) -> tuple[float, str]:
    """Pass an output that holds the target, apart from case and spacing."""
    found = normalise(task.target_text) in normalise(output)
    return _verdict(found, f"The answer should contain {_shown(task)}.")


def regex(config: ScorerConfig, task: Task, output: str) -> tuple[float, str]:
    """Pass an output that matches. If the pattern has a group, that must equal the target."""
    try:
        pattern = re.compile(config.pattern or task.target_text)
    except re.error as error:
        raise ValueError(f"its pattern is no regular expression ({error})") from None
    if not (found := pattern.search(output)):
        return 0, f"The answer should match {pattern.pattern}."
    compares = config.pattern and pattern.groups and task.target is not None
    return exact(config, task, found[1] or "") if compares else (1, "")


def number(config: ScorerConfig, task: Task, output: str) -> tuple[float, str]:
    """Compare the last number on each side, so that both may show their working."""
    wanted, given = last_number(task.target_text), last_number(output)
    if wanted is None:
        raise ValueError(f"its target, {_shown(task)}, holds no number")
    if given is None:
        return 0, f"Expected the number {wanted}, and the answer holds none."
    close = abs(given - wanted) <= Decimal(str(config.tolerance))
    return _verdict(close, f"Expected {wanted}, and the answer's last number is {given}.")


def json_fields(config: ScorerConfig, task: Task, output: str) -> tuple[float, str]:
    """Give an object the share of the target's fields that are right; other JSON all or none."""
    try:
        wanted = json.loads(task.target) if isinstance(task.target, str) else task.target
    except ValueError:
        raise ValueError(f"its target, {_shown(task)}, is not JSON") from None
    values = list(json_values(output))
    if not values:
        return 0, "The answer holds no JSON."
    given = values[-1]
    if not (wanted and isinstance(wanted, dict) and isinstance(given, dict)):
        return _verdict(_same(given, wanted), f"Expected {_shown(task)}.")
    wrong = [key for key in wanted if key not in given or not _same(given[key], wanted[key])]
    feedback = " ".join(f"{key} should be {as_text(wanted[key])}." for key in wrong)
    return 1 - len(wrong) / len(wanted), feedback


MATCHES: dict[str, Match] = {
    "exact": exact,
    "contains": contains,
    "regex": regex,
    "number": number,
    "json": json_fields,
}


def last_number(text: str) -> Decimal | None:
    """Return the last number in a text, with its sign and without thousands separators."""
    found = _NUMBER.findall(text.replace("\u2212", "-")[-10_000:])
    return Decimal("".join(found[-1]).replace(",", "")) if found else None


def _same(given: Any, wanted: Any) -> bool:
    return bool(given == wanted) and isinstance(given, bool) == isinstance(wanted, bool)


def _verdict(passed: bool, complaint: str) -> tuple[float, str]:
    return (1, "") if passed else (0, complaint)


def _shown(task: Task) -> str:
    return repr(trim(task.target_text, 300))
