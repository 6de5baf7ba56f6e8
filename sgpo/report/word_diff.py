"""The words in which two texts differ."""

import re
from difflib import SequenceMatcher

Marked = list[tuple[str, bool]]  # a text's parts, each with whether the other text lacks it
MOST_WORDS = 5_000  # beyond which matching would take too long, and lines are compared
_WORD = re.compile(r"(?s)(?:[\u3040-\u9fff]|[^\W\u3040-\u9fff]+|.)\s*")  # CJK has no spaces


def word_diff(one: str, other: str) -> tuple[Marked, Marked]:
    """Return both texts in parts. Joined, the parts give each text back."""
    old, new = _WORD.findall(one), _WORD.findall(other)
    if max(len(old), len(new)) > MOST_WORDS:
        old, new = one.splitlines(keepends=True), other.splitlines(keepends=True)
    sides: tuple[Marked, Marked] = [], []
    matcher = SequenceMatcher(None, [*map(str.rstrip, old)], [*map(str.rstrip, new)])
    for tag, *bounds in matcher.get_opcodes():
        for side, words, start, end in zip(
            sides, (old, new), bounds[::2], bounds[1::2], strict=True
        ):
            if start < end:
                side.append(("".join(words[start:end]), tag != "equal"))
    return sides
