"""Reading the one score in a judge's reply."""

from typing import Any

import regex

from sgpo.common.json_values import json_values
from sgpo.common.text import as_text
from sgpo.evaluation.grades import Grade, read_grade
from sgpo.evaluation.scorers.words import without_thoughts

_SCORE_KEYS = ("final_score", "overall_score", "score", "rating", "grade")
_FEEDBACK_KEYS = ("feedback", "reasoning", "reason", "explanation", "rationale")
_NUMBER = r"[-+]?(?:\d+(?:[.,]\d+)?|\.\d+)"
# A score, with the scale that it names, and any second number that makes it a range or a choice.
_VALUE = (
    rf"(?P<value>{_NUMBER})(?!\w|[.,:]\d)"
    rf"(?P<doubt> ?(?:[-–—~]|to|or|and) ?{_NUMBER})?"
    r"(?: ?(?P<percent>%)| ?(?:points? |stars? )?\(?"
    rf"(?:/|out of|of|on a(?: scale(?: of| from)?)? (?P<bottom>\d+) ?(?:to|[-–]))"
    rf" ?(?P<top>{_NUMBER}))?"
)
_NAME = r"(?:score|rating|grade)"
_SCALE = r"\((?:(?:out of |(?P<bottom>\d+) ?(?:to|[-–]) ?)(?P<top>\d+)|[^()\n]*)\)"
# What stands between the name and the score. A numbered list below the name is no score.
_IS = rf"""["']?(?: ?{_SCALE})?(?: ?[:=|\n>]| [-–—] )(?!\s*\n\d+[.)] |(?<=\n)\d+[.)] )\s*["'\[]*"""
_LABELLED = [rf"\b{_NAME}{_IS}{_VALUE}", rf"(?:\[\[|\[RESULT\] ?|\\boxed\{{){_VALUE}"]
# From the clearest way to give a score to the least clear. The first that a reply uses counts.
_WAYS = (
    [rf"\b(?:final|overall|total)[ _]{_NAME}(?:{_IS}| is:? ){_VALUE}"],
    _LABELLED,
    [
        rf"(?:\A|\n(?=.*\Z)) *(?:{_NAME} )?{_VALUE}\.? *$",
        rf"\b(?:the|my|its) {_NAME} is:? {_VALUE}",
        r"\bI(?:'d|'ll| would| will)? (?:give|assign|award|rate|score|grade)"
        r"(?: (?:it|(?:this|the)(?: answer| response)?))?"
        rf"(?: as| at)?(?: an?)?(?: {_NAME} of)? {_VALUE}",
        rf"\b(?:deserves|earns|gets|receives) an? {_NAME} of {_VALUE}",
    ],
)
_JSON_STRING = regex.compile(r'"(?:[^"\\\n]|\\.)*"')


def read_judgement(reply: str, low: float, high: float) -> Grade:
    """Return the grade in a judge's reply, which may be JSON or text.

    Raises:
        ValueError: It gives no score, several that differ, or one outside `low` to `high`.
    """
    reply = without_thoughts(reply).strip()
    text = regex.sub(r"[*`\r]", "", reply).replace("−", "-").replace("’", "'").strip()
    objects = [_in_lower_case(value) for value in json_values(reply) if isinstance(value, dict)]
    objects = [fields for fields in objects if _first(fields, _SCORE_KEYS) is not None]
    feedback = reply
    if objects:
        given = [regex.fullmatch(_VALUE, _as_figure(_first(f, _SCORE_KEYS))) for f in objects]
        found = [*given, *_matches(_LABELLED, _JSON_STRING.sub("…", text))]
        feedback = _first(objects[-1], _FEEDBACK_KEYS)
    else:
        found = [*next(filter(None, (_matches(way, text) for way in _WAYS)), ())]
    if not (found and all(found)):
        raise ValueError("it gave no score")
    scores = {_score(match, low, high) for match in filter(None, found)}
    if len(scores) > 1:
        raise ValueError("it gave several scores")
    return read_grade({"score": scores.pop(), "feedback": feedback}, low, high)


def _matches(patterns: list[str], text: str) -> list[regex.Match[str]]:
    return [match for p in patterns for match in regex.finditer(p, text, regex.I | regex.M)]


def _score(match: regex.Match[str], low: float, high: float) -> float:
    """Return the score. One such as 7/10 is a share of a range that starts at 0."""
    if match["doubt"]:
        raise ValueError("it gave several scores")
    value = float(match["value"].replace(",", "."))
    named = "100" if match["percent"] else match["top"]
    top = float(named.replace(",", ".")) if named else high
    bottom = float(match["bottom"] or (0 if match["percent"] else low))
    if (bottom, top) == (low, high):
        return value
    if low != 0 or bottom != 0 or top <= 0:
        raise ValueError(f"it used another scale than scorer.range, [{low:g}, {high:g}]")
    return round(value / top * high, 12)


def _as_figure(value: Any) -> str:
    return f"{value:.12f}" if isinstance(value, float) else as_text(value).strip()


def _in_lower_case(fields: dict[str, Any]) -> dict[str, Any]:
    return {key.lower().replace(" ", "_"): value for key, value in fields.items()}


def _first(fields: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)
