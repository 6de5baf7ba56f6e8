"""Guesses about tasks: which file holds them, and which scorer suits their targets."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sgpo.config import TasksConfig
from sgpo.errors import InputError
from sgpo.tasks.columns import OPTIONAL, TARGET_NAMES, Columns, plain
from sgpo.tasks.read import columns_of, tasks_from
from sgpo.tasks.rows import SUFFIXES, read_rows
from sgpo.tasks.task import Task

MOST_FILES_TRIED = 40
_LIKELY = re.compile(r"task|case|eval|test|example|golden|question|data", re.I)
_NUMERIC = re.compile(r"(?s)(.*####\s*)?[-$€£]*(0|[1-9][\d,]*)(\.\d+)?%?")


class TaskFile(NamedTuple):
    path: Path
    columns: Columns
    tasks: list[Task]


def read_task_file(path: Path) -> TaskFile:
    """Where no column is named like an input, all but the target together are one."""
    config = TasksConfig(path=str(path))
    rows = read_rows(path, config)
    try:
        columns = columns_of(rows, config, path.name)
    except InputError:
        headers = [
            header for header in (rows[0].cells if rows else ()) if plain(header) not in OPTIONAL
        ]
        targets = [header for header in headers if plain(header) in TARGET_NAMES]
        if not targets and len(headers) == 2 and all(len(h) < 40 for h in headers):
            targets = headers[1:]
        if len(targets) != 1 or not (inputs := [h for h in headers if h not in targets]):
            raise
        config = TasksConfig(
            path=str(path), input=inputs[0] if len(inputs) == 1 else inputs, target=targets[0]
        )
        columns = columns_of(rows, config, path.name)
    return TaskFile(path, columns, tasks_from(rows, columns, path))


def find_task_file(folder: Path, paths: list[str]) -> TaskFile:
    candidates = sorted(
        (p for p in paths if p.lower().endswith(SUFFIXES)), key=lambda p: not _LIKELY.search(p)
    )
    found, problems = [], []
    for path in candidates[:MOST_FILES_TRIED]:
        try:
            file = read_task_file(folder / path)
        except InputError as problem:
            problems += [f" One that looks like it cannot be read: {problem}"] * bool(
                _LIKELY.search(path)
            )
        else:
            plausible = file.columns.target or (_LIKELY.search(path) and not path.endswith(".txt"))
            found += [file] * bool(plausible and len(file.tasks) > 1)
    if not found:
        raise InputError(
            f"No task file was found in {folder}. Name it with --tasks.{''.join(problems[:1])}"
        )
    return max(
        found,
        key=lambda f: (
            f.columns.target is not None,
            bool(_LIKELY.search(f.path.name)),
            len(f.tasks),
        ),
    )


def guess_scorer(tasks: list[Task]) -> tuple[dict[str, str], str]:
    """The `[scorer]` keys, and why."""
    targets = [task.target_text.strip() for task in tasks[:2_000]]
    if all(task.workspace and task.hidden_tests for task in tasks):
        return {"kind": "tests", "command": "python -m pytest -q"}, "every task has hidden tests"
    if not any(targets):
        return {
            "kind": "rubric"
        }, "there are no targets, so a model judges; say how in scorer.rubric"
    if all(map(_NUMERIC.fullmatch, targets)):
        return {"kind": "number"}, "every target is a number, or ends in one"
    if all(map(_is_structured, targets)):
        return {"kind": "json"}, "every target is JSON"
    if all(re.fullmatch(r"\([A-Z]\)", target) for target in targets):
        return {
            "kind": "regex",
            "pattern": r"(?s).*(\([A-Z]\))",
        }, "every target is a choice, such as (A)"
    if sum(bool(re.search(r"\w+ \w+ \w+ \w+.*[.!?]", t, re.S)) for t in targets) > len(targets) / 2:
        return {
            "kind": "rubric"
        }, "the targets are prose, so a model compares the answers with them"
    return {
        "kind": "exact"
    }, 'the targets are labels or short answers; "contains" forgives more words'


def _is_structured(text: str) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(text), dict | list)
    return False
