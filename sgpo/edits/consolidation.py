"""A model's decisions on the experience bank, applied by plain code."""

from collections.abc import Sequence
from typing import Any

from sgpo.common.json_values import json_values
from sgpo.common.text import normalise, trim
from sgpo.edits.invalid import Invalid
from sgpo.harness.bank import ARCHIVE, ENTRY, MOST_ENTRIES, entries_of, lines_of
from sgpo.harness.tree import newline_of

LESSON_CHARACTERS = 400
FORM = 'each decision is an object, as in {"do": "add", "category": "skills", "text": "..."}'
Connection = tuple[str, str]  # its category, and its text


def recallable_entries(bank: str) -> list[Connection]:
    """The entries that can be recalled. A decision names one by its place here, from 1."""
    return [line for line in _lines(bank) if line[0] != ARCHIVE and ENTRY.match(line[1])]


def apply_decisions(bank: str, reply: str) -> str:
    """Every line that no decision names stays as it is."""
    decisions = [d for v in json_values(reply) for d in (v if isinstance(v, list) else [v])]
    if not (decisions := [d for d in decisions if isinstance(d, dict)]):
        raise Invalid("malformed reply", FORM)
    lines, entries = _lines(bank), recallable_entries(bank)
    for decision in decisions:
        match decision.get("do"):
            case "add":
                _add(
                    lines,
                    normalise(str(decision.get("category") or "")).strip("# ") or "general",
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
    return _written(bank, lines)


def rebase_bank(base: str, ours: str, theirs: str) -> str:
    """Ours, with the entries that theirs gained and lost. A merge of text would lose categories."""
    before, after = entries_of(base), entries_of(theirs)
    lost = {(name, normalise(entry)) for name, entry in before if (name, entry) not in after}
    lines = [line for line in _lines(ours) if (line[0], normalise(line[1][1:])) not in lost]
    for name, entry in (own for own in after if own not in before):
        _add(lines, name, f"- {entry}\n")
    return _written(ours, lines)


def _lines(bank: str) -> list[Connection]:
    return lines_of(bank.replace("\r\n", "\n").removesuffix("\n") + "\n" * bool(bank))


def _written(bank: str, lines: list[Connection]) -> str:
    text = "".join(line for _, line in lines).replace("\n", newline_of(bank))
    return bank if lines == _lines(bank) else "\ufeff" * bank.startswith("\ufeff") + text


def _add(lines: list[Connection], category: str, entry: str) -> None:
    """In a full category the oldest entry makes room."""
    own = [line for line in lines if line[0] == category and ENTRY.match(line[1])]
    if normalise(entry) in {normalise(text) for _, text in own}:
        return
    if len(own) >= MOST_ENTRIES:
        lines.remove(own[0]) if category == ARCHIVE else _archive(lines, own[0])
    if not (
        places := [n for n, (name, text) in enumerate(lines) if name == category and text.strip()]
    ):
        lines += [("", "\n")] * bool(lines) + [(category, f"## {category}\n")]
    lines.insert(places[-1] + 1 if places else len(lines), (category, entry))


def _archive(lines: list[Connection], entry: Connection) -> None:
    lines.remove(entry)
    _add(lines, ARCHIVE, entry[1])


def _named(
    decision: dict[str, Any], entries: Sequence[Connection], lines: list[Connection]
) -> Connection:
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
