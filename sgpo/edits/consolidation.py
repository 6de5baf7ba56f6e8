"""A model's decisions on the experience bank, applied by plain code."""

from collections.abc import Sequence
from typing import Any

from sgpo.common.json_values import json_values
from sgpo.common.text import normalise, trim
from sgpo.edits.invalid import Invalid
from sgpo.harness.bank import ARCHIVE, ENTRY, MOST_ENTRIES, entries_of, lines_of
from sgpo.harness.tree import bom_of, newline_of

LESSON_CHARACTERS = 400
EXPECTED_FORM = (
    'each decision is an object, as in {"do": "add", "category": "skills", "text": "..."}'
)
Line = tuple[str, str]  # its category, and its text


def recallable_entries(bank: str) -> list[Line]:
    """Return the entries that are not archived. A decision names one by its place here, from 1."""
    return [line for line in _lines(bank) if line[0] != ARCHIVE and ENTRY.match(line[1])]


def apply_decisions(bank: str, reply: str) -> str:
    """Return the bank after a model's decisions to add, update, archive or skip.

    Every line that no decision names stays as it is.

    Args:
        bank: The bank's text.
        reply: The model's reply, which holds the decisions as JSON objects.

    Raises:
        Invalid: The reply has no decision, or one that cannot be applied.
    """
    decisions = [d for v in json_values(reply) for d in (v if isinstance(v, list) else [v])]
    if not (decisions := [d for d in decisions if isinstance(d, dict)]):
        raise Invalid("malformed reply", EXPECTED_FORM)
    lines, entries = _lines(bank), recallable_entries(bank)
    for decision in decisions:
        match decision.get("do"):
            case "add":
                category = normalise(str(decision.get("category") or "")).strip("# ")
                _add(lines, category or "general", _lesson(decision))
            case "update":
                old = _entry_named(decision, entries, lines)
                lines[lines.index(old)] = old[0], _lesson(decision)
            case "archive":
                _archive(lines, _entry_named(decision, entries, lines))
            case "skip":
                pass
            case other:
                raise Invalid(
                    "malformed reply",
                    f"{other!r} is not add, update, archive or skip; {EXPECTED_FORM}",
                )
    return _render(bank, lines)


def rebase_bank(base: str, ours: str, theirs: str) -> str:
    """Return `ours` with the entries that `theirs` gained and lost since `base`.

    A merge of the text would put entries under the wrong category.
    """
    before, after = entries_of(base), entries_of(theirs)
    lost = {(name, normalise(entry)) for name, entry in before if (name, entry) not in after}
    lines = [line for line in _lines(ours) if (line[0], normalise(line[1][1:])) not in lost]
    for name, entry in (pair for pair in after if pair not in before):
        _add(lines, name, f"- {entry}\n")
    return _render(ours, lines)


def _lines(bank: str) -> list[Line]:
    if not bank:
        return []
    return lines_of(bank.replace("\r\n", "\n").removesuffix("\n") + "\n")


def _render(bank: str, lines: list[Line]) -> str:
    text = "".join(line for _, line in lines).replace("\n", newline_of(bank))
    return bank if lines == _lines(bank) else bom_of(bank) + text


def _add(lines: list[Line], category: str, entry: str) -> None:
    """Append an entry to its category, unless it is there. If that is full, the oldest leaves."""
    entries = [line for line in lines if line[0] == category and ENTRY.match(line[1])]
    if normalise(entry) in {normalise(text) for _, text in entries}:
        return
    if len(entries) >= MOST_ENTRIES:
        if category == ARCHIVE:
            lines.remove(entries[0])
        else:
            _archive(lines, entries[0])
    places = [n for n, (name, text) in enumerate(lines) if name == category and text.strip()]
    if places:
        lines.insert(places[-1] + 1, (category, entry))
        return
    if lines:
        lines.append(("", "\n"))
    lines += [(category, f"## {category}\n"), (category, entry)]


def _archive(lines: list[Line], entry: Line) -> None:
    lines.remove(entry)
    _add(lines, ARCHIVE, entry[1])


def _entry_named(decision: dict[str, Any], entries: Sequence[Line], lines: list[Line]) -> Line:
    entry = {str(n): line for n, line in enumerate(entries, 1)}.get(str(decision.get("id")))
    if entry is None or entry not in lines:
        raise Invalid(
            "malformed reply", f"no entry has the id {decision.get('id')!r}, or it was named twice"
        )
    return entry


def _lesson(decision: dict[str, Any]) -> str:
    text = decision.get("text")
    if not (isinstance(text, str) and (text := " ".join(text.split())).strip(".")):
        raise Invalid("malformed reply", f"{decision['do']} needs a text; {EXPECTED_FORM}")
    if len(text) > LESSON_CHARACTERS:
        raise Invalid(
            "size", f"a lesson has at most {LESSON_CHARACTERS} characters: {trim(text, 80)!r}"
        )
    return f"- {text}\n"
