"""Which column of a task file holds what."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sgpo.config import TasksConfig
from sgpo.errors import InputError

OPTIONAL = ("id", "family", "domain", "group", "split", "must_pass")
INPUT_NAMES = (
    "input", "inputs", "question", "prompt", "text", "message", "messages", "query", "request",
    "problem", "instruction", "utterance", "sentence", "user_input", "user_message", "task",
)  # fmt: skip
TARGET_NAMES = (
    "target", "targets", "answer", "expected", "expected_output", "expected_answer", "label",
    "output", "category", "intent", "reference", "solution", "ideal", "ground_truth", "gold",
    "class", "response", "completion", "correct_answer",
)  # fmt: skip


@dataclass(frozen=True)
class Columns:
    """Headers as the file spells them."""

    input: str
    target: str | None
    optional: dict[str, str]


def plain(header: str) -> str:
    return re.sub(r"[\s_-]+", "_", header.strip().casefold())


def find_columns(headers: Collection[str], config: TasksConfig, file: str) -> Columns:
    optional = {plain(header): header for header in headers if plain(header) in OPTIONAL}
    free = [header for header in headers if header not in optional.values()]
    target = _named(config.target, "target", headers, file) if config.target else None
    if config.input:
        source = _named(config.input, "input", headers, file)
    else:
        others = [header for header in free if header != target]
        guess = _guess("input", INPUT_NAMES, others, file)
        if not guess:
            others = [header for header in others if plain(header) not in TARGET_NAMES]
            if len(others) != 1:
                raise InputError(
                    f"{file}: none of the columns ({', '.join(headers)}) is clearly the input. "
                    "Name it in tasks.input."
                )
        source = guess or others[0]
    target = target or _guess("target", TARGET_NAMES, [h for h in free if h != source], file)
    return Columns(source, target, optional)


def _named(name: str, role: str, headers: Collection[str], file: str) -> str:
    for header in sorted(headers, key=lambda header: header != name):
        if plain(header) == plain(name):
            return header
    raise InputError(
        f"{file} has no column {name!r}. Set tasks.{role} to one of: {', '.join(headers)}."
    )


def _guess(role: str, names: Sequence[str], headers: list[str], file: str) -> str | None:
    found = [h for h in headers if plain(h) == role] or [h for h in headers if plain(h) in names]
    if len(found) > 1:
        raise InputError(
            f"{file}: the {role} could be {' or '.join(map(repr, found))}. "
            f"Name one in tasks.{role}."
        )
    return found[0] if found else None
