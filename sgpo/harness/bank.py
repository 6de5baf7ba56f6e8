"""The experience bank: Markdown, in which each heading is a category and each bullet a lesson."""

import math
import re
from collections import Counter

from sgpo.harness.tools import words_in

MOST_ENTRIES = 80  # in a category
ARCHIVE = "archived"  # the category that is never recalled
MOST_RECALLED = 3
_GAP = r"[ \t\xa0]+"  # pasted text often has no-break spaces
_BULLET = f"[-*+•]{_GAP}"
HEADING = re.compile(rf"#+{_GAP}(\S.*)")
ENTRY = re.compile(rf"{_BULLET}(\S.*)", re.S)
_LINE = re.compile(rf"{_BULLET}.*(?:\n{_GAP}\S.*)*\n?|.*\n|.+")


def parse_bank(text: str) -> dict[str, list[str]]:
    """Return each category's entries, oldest first. Any other line is the user's remark."""
    bank: dict[str, list[str]] = {}
    for category, line in lines_of(text):
        if entry := ENTRY.match(line):
            bank.setdefault(category, []).append(" ".join(entry[1].split()))
    return bank


def lines_of(text: str) -> list[tuple[str, str]]:
    """Return (category, line) for every line. An entry wrapped over several counts as one."""
    category, lines = "general", []
    for line in _LINE.findall(text.removeprefix("\ufeff")):
        if heading := HEADING.match(line):
            category = heading[1].strip().casefold()
        lines.append((category, line))
    return lines


def entries_of(text: str) -> list[tuple[str, str]]:
    """Return (category, entry) for every entry, archived ones included."""
    return [(name, entry) for name, entries in parse_bank(text).items() for entry in entries]


def experiences(text: str) -> list[str]:
    """Return the entries that can be recalled: all but the archived ones."""
    return [entry for name, entry in entries_of(text) if name != ARCHIVE]


def recall(entries: list[str], query: str) -> list[str]:
    """Return the few entries that best match a query, best first.

    Shared words are weighted by inverse document frequency, so a rare word counts for more.
    """
    wanted = words_in(query)
    shared = {entry: wanted & words_in(entry) for entry in entries}
    frequency = Counter(word for words in shared.values() for word in words)

    def relevance(entry: str) -> float:
        return math.fsum(math.log(1 + len(shared) / frequency[word]) for word in shared[entry])

    return sorted(filter(relevance, shared), key=relevance, reverse=True)[:MOST_RECALLED]
