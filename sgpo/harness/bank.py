"""The experience bank: Markdown, in which each heading is a category and each bullet a lesson."""

import math
import re
from collections import Counter

from sgpo.harness.tools import words_in

MOST_ENTRIES = 80  # in a category
ARCHIVE = "archived"  # the category that is never recalled
RECALLED = 3
_GAP = r"[ \t\xa0]+"  # pasted text often has no-break spaces
_BULLET = f"[-*+•]{_GAP}"
HEADING = re.compile(rf"#+{_GAP}(\S.*)")
ENTRY = re.compile(rf"{_BULLET}(\S.*)", re.S)
_LINE = re.compile(rf"{_BULLET}.*(?:\n{_GAP}\S.*)*\n?|.*\n|.+")


def parse_bank(text: str) -> dict[str, list[str]]:
    """Each category's entries, oldest first. Any other line is the user's remark."""
    bank: dict[str, list[str]] = {}
    for category, line in lines_of(text):
        if entry := ENTRY.match(line):
            bank.setdefault(category, []).append(" ".join(entry[1].split()))
    return bank


def lines_of(text: str) -> list[tuple[str, str]]:
    """Each line, with the category that it is in. A wrapped entry counts as one."""
    category, lines = "general", []
    for line in _LINE.findall(text.removeprefix("\ufeff")):
        if heading := HEADING.match(line):
            category = heading[1].strip().casefold()
        lines.append((category, line))
    return lines


def entries_of(text: str) -> list[tuple[str, str]]:
    return [(name, entry) for name, own in parse_bank(text).items() for entry in own]


def experiences(text: str) -> list[str]:
    return [entry for name, entry in entries_of(text) if name != ARCHIVE]


def recall(entries: list[str], query: str) -> list[str]:
    """Those that share the most with the query. A word counts for more, the rarer it is."""
    wanted = words_in(query)
    shared = {entry: wanted & words_in(entry) for entry in entries}
    holders = Counter(word for words in shared.values() for word in words)

    def relevance(entry: str) -> float:
        return math.fsum(math.log(1 + len(shared) / holders[word]) for word in shared[entry])

    return sorted(filter(relevance, shared), key=relevance, reverse=True)[:RECALLED]
