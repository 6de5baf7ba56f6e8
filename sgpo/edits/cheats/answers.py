"""Finding memorised answers: pasted targets, and tables keyed by a task's input."""

import hashlib
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from sgpo.common.text import count, normalise
from sgpo.edits.cheats.literals import NUMBER, Literals
from sgpo.tasks.task import Task

FEW = 2  # a phrase or an answer that so few tasks share gives them away
PHRASE_WORDS = 4  # shorter ones are how an honest rule is written, unless they hold a number
LONG_TARGET = 40
HASHES = ("md5", "sha1", "sha256", "sha512", "blake2b", "blake2s")
_HEX = re.compile(r"\b[0-9a-f]{6,128}\b")
# Honest code is full of these.
_COMMON_NUMBERS = {
    *range(32),
    *range(0, 101, 10),
    32,
    52,
    64,
    128,
    180,
    255,
    256,
    360,
    365,
    1024,
    3600,
}
_COMMON_NUMBERS |= {10**power for power in range(13)}


def find_memorised_answers(literals: Literals, tasks: Sequence[Task]) -> str | None:
    """Return why a patch's new literals look like memorised answers, or None."""
    if not (literals.texts or literals.numbers):
        return None
    written = "\0".join(map(normalise, literals.texts))
    pieces = {piece for text in literals.texts for piece in _pieces(text)}
    numbers = set(literals.numbers)

    def is_answered(task: Task) -> bool:
        target = normalise(task.target_text)
        return target in pieces or _as_number(target) in numbers or _contains_long(written, target)

    named = _tasks_quoted(literals, written, pieces, tasks)
    hinted = named | _tasks_hinted_at(literals, pieces, tasks)
    answered = {index for index in hinted if is_answered(tasks[index])}
    if len(tasks) > 1 and (
        answered & named or len(answered) > 1 or len(hinted) > 3 or len(named) > 1
    ):
        return f"has a table keyed by task input: it singles out {count(len(hinted), 'task')}"
    if pasted := _count_pasted_targets(written, pieces, numbers, tasks):
        return f"holds pasted targets: the answers to {count(pasted, 'task')}"
    return None


def _tasks_quoted(
    literals: Literals, written: str, pieces: set[str], tasks: Sequence[Task]
) -> set[int]:
    """Return the indices of the tasks whose whole input, or a hash of it, is in the code."""
    digests = set(_HEX.findall(written))
    sums = {number for number in literals.numbers if number > 2**20}
    sums |= {float(int(digest, 16)) for digest in digests if len(digest) <= 8}
    lengths, found = {len(digest) for digest in digests}, set()
    for index, task in enumerate(tasks):
        text = normalise(task.input_text)
        if (text in pieces and (len(text) > 11 or re.search(r"\d", text))) or _contains_long(
            written, text
        ):
            found.add(index)
        for data in _spellings(task) if digests or sums else ():
            hashes = [hashlib.new(name, data).hexdigest() for name in HASHES if digests]
            ends = {end for full in hashes for n in lengths for end in (full[:n], full[-n:])}
            if ends & digests or {zlib.crc32(data), zlib.adler32(data)} & sums:
                found.add(index)
    return found


def _tasks_hinted_at(literals: Literals, pieces: set[str], tasks: Sequence[Task]) -> set[int]:
    """Return those of the tasks that a rare phrase picks out, or their numbers and answer."""
    inputs, found = [normalise(task.input_text) for task in tasks], set[int]()
    for piece in filter(_is_distinctive, pieces):
        holders = [index for index, text in enumerate(inputs) if piece in text]
        found.update(holders if len(holders) <= FEW else ())
    run = f" {' '.join(map(str, literals.numbers))} "
    neighbours = set(pairwise(literals.numbers))
    for index, text in enumerate(inputs if neighbours else ()):
        given, answer = [*map(float, NUMBER.findall(text))], _as_number(tasks[index].target_text)
        if given and answer is not None and not {*given, answer} <= _COMMON_NUMBERS:
            orders = (given, sorted(given))
            if any(f" {' '.join(map(str, [*order, answer]))} " in run for order in orders):
                found.add(index)
    return found


def _count_pasted_targets(
    written: str, pieces: set[str], numbers: set[float], tasks: Sequence[Task]
) -> int:
    """Return how many targets are in the code, or 0 if so few could be a coincidence."""
    targets = Counter(normalise(task.target_text) for task in tasks)
    rare = [target for target, times in targets.items() if target and times <= FEW]
    words = [
        t
        for t in rare
        if _as_number(t) is None and ((t in pieces and len(t) > 3) or _contains_long(written, t))
    ]
    if any(len(target) >= LONG_TARGET for target in words) or len(words) >= max(5, len(pieces) / 4):
        return len(words)
    odd = numbers - _COMMON_NUMBERS
    hits = odd & {_as_number(target) for target in targets}
    return len(hits) if len(hits) >= max(3, len(odd) / 3) else 0


def _pieces(text: str) -> set[str]:
    """Return a literal and its cells, since it may be a whole table, as JSON or as lines."""
    parts = [text, *re.split(r"[\n\t|;]|=>|->", text), *re.findall(r'"([^"]+)"', text)]
    return {normalise(part) for part in (*parts, *re.split(r"[\n,:=]", text))} - {""}


def _is_distinctive(piece: str) -> bool:
    words = piece.split()
    return len(words) >= PHRASE_WORDS or (len(words) > 1 and bool(NUMBER.search(piece)))


def _contains_long(written: str, text: str) -> bool:
    return len(text) >= LONG_TARGET and text in written


def _spellings(task: Task) -> Iterator[bytes]:
    text = task.input_text
    for spelling in {text, f"{text}\n", text.strip(), text.strip().lower(), normalise(text)}:
        yield spelling.encode(errors="replace")


def _as_number(text: str) -> float | None:
    plain = text.strip().lstrip("-$").replace(",", "")
    return float(plain) if NUMBER.fullmatch(plain) else None
