"""A model's decisions on the experience bank, applied by plain code."""

from collections.abc import Sequence
from typing import Any

from sgpo.edits.invalid import Invalid
from sgpo.harness.bank import ARCHIVE, ENTRY, MOST_ENTRIES, lines_of
from sgpo.harness.tree import newline_of
from sgpo.replay.matching import json_values
from sgpo.text import folded, trim

LESSON_CHARACTERS = 400
FORM = 'each decision is an object, as in {"do": "add", "category": "skills", "text": "..."}'
Line = tuple[str, str]  # its category, and its text


def numbered(bank: str) -> list[Line]:
    """The entries that can be recalled. A decision names one by its place here, from 1."""
    lines = lines_of(bank.replace("\r\n", "\n").removesuffix("\n") + "\n")
    return [line for line in lines if line[0] != ARCHIVE and ENTRY.match(line[1])]


def consolidated(bank: str, reply: str) -> str:
    """Every line that no decision names stays as it is."""
    decisions = [d for v in json_values(reply) for d in (v if isinstance(v, list) else [v])]
    if not (decisions := [d for d in decisions if isinstance(d, dict)]):
        raise Invalid("malformed reply", FORM)
    lines = lines_of(bank.replace("\r\n", "\n").removesuffix("\n") + "\n" * bool(bank))
    before, entries = list(lines), numbered(bank)
    for decision in decisions:
        match decision.get("do"):
            case "add":
                _add(
                    lines,
                    folded(str(decision.get("category") or "")).strip("# ") or "general",
                    _lesson(decision),
                )
            case "update":
                old = _named(decision, entries, lines)
                lines[lines.index(old)] = old[0], _lesson(decision)
            case "archive":
                _archive(lines, _named(decision, entries, lines))
            case "skip":
                pass
            case other:
                raise Invalid(
                    "malformed reply", f"{other!r} is not add, update, archive or skip; {FORM}"
                )
    text = "".join(line for _, line in lines).replace("\n", newline_of(bank))
    return bank if lines == before else "\ufeff" * bank.startswith("\ufeff") + text


def _add(lines: list[Line], category: str, entry: str) -> None:
    """In a full category the oldest entry makes room."""
    own = [line for line in lines if line[0] == category and ENTRY.match(line[1])]
    if folded(entry) in {folded(text) for _, text in own}:
        return
    if len(own) >= MOST_ENTRIES:
        lines.remove(own[0]) if category == ARCHIVE else _archive(lines, own[0])
    if not (
        places := [n for n, (name, text) in enumerate(lines) if name == category and text.strip()]
    ):
        lines += [("", "\n")] * bool(lines) + [(category, f"## {category}\n")]
    lines.insert(places[-1] + 1 if places else len(lines), (category, entry))


def _archive(lines: list[Line], entry: Line) -> None:
    lines.remove(entry)
    _add(lines, ARCHIVE, entry[1])


def _named(decision: dict[str, Any], entries: Sequence[Line], lines: list[Line]) -> Line:
    entry = {str(n): own for n, own in enumerate(entries, 1)}.get(str(decision.get("id")))
    if entry is None or entry not in lines:
        raise Invalid(
            "malformed reply", f"no entry has the id {decision.get('id')!r}, or it was named twice"
        )
    return entry


def _lesson(decision: dict[str, Any]) -> str:
    text = decision.get("text")
    if not (isinstance(text, str) and (text := " ".join(text.split())).strip(".")):
        raise Invalid("malformed reply", f"{decision['do']} needs a text; {FORM}")
    if len(text) > LESSON_CHARACTERS:
        raise Invalid(
            "size", f"a lesson has at most {LESSON_CHARACTERS} characters: {trim(text, 80)!r}"
        )
    return f"- {text}\n"
