"""The safety check: protected parts are intact, and no task is pasted in."""

from collections import Counter
from collections.abc import Sequence

from sgpo.common.text import normalise
from sgpo.edits.change import Change
from sgpo.edits.invalid import Invalid
from sgpo.harness.dialects import Dialect
from sgpo.harness.formats import Agent
from sgpo.harness.formats.crewai import HEADING
from sgpo.harness.formats.detect import is_prompt_file
from sgpo.harness.layout import Harness
from sgpo.harness.markdown import names_in
from sgpo.harness.templates import dialect_of
from sgpo.harness.tree import PROTECTED_TEXT, changed_paths, read_text
from sgpo.tasks.task import Task

PASTE_CHARACTERS = 50  # an overlap this long is no coincidence


def check_safety(change: Change, tasks: Sequence[Task], quotable: Sequence[Task]) -> None:
    """Raise `Invalid` if a change harms anything protected, or pastes in a task.

    Args:
        change: What the candidate changed.
        tasks: The tasks whose text must not be pasted in.
        quotable: Those of them that this edit may quote, as worked examples.
    """
    for path in changed_paths(change.parent.tree, change.child.tree):
        if _kept_text(change.parent, path) != _kept_text(change.child, path):
            raise Invalid("safety", f"text between sgpo:keep and sgpo:end changed in {path}")
        if path in (*change.code, change.bank):
            continue
        before, after = change.parent.protected_parts(path), change.child.protected_parts(path)
        added_or_removed = (path in change.parent.tree) != (path in change.child.tree)
        if before != after and not (added_or_removed and is_prompt_file(path)):
            raise Invalid(
                "safety", f"{_differing(before, after)} changed in {path}, and is protected"
            )
    for old, new in change.edited:
        _check_text(old.text, new, dialect_of(change.parent, old))
    for agent in change.added:
        _check_text("", agent, dialect_of(change.child, agent))
        _check_grants(agent, change.parent)
    _check_pasting(change, tasks, quotable)


def _kept_text(harness: Harness, path: str) -> list[str]:
    return PROTECTED_TEXT.findall(read_text(harness.tree, path)) if path in harness.tree else []


def _differing(before: object, after: object) -> str:
    if isinstance(before, dict) and isinstance(after, dict):
        return ", ".join(str(key) for key in before | after if before.get(key) != after.get(key))
    return "something outside the agents' text"


def _check_text(before: str, agent: Agent, dialect: Dialect) -> None:
    if not HEADING.sub("", agent.text).strip():
        raise Invalid("safety", f"{agent.name} would have no instructions")
    if "\0" in agent.text:
        raise Invalid("safety", f"{agent.name} would hold binary data")
    old, new = (
        {"".join(found.split()) for found in dialect.placeholders(text, agent.expressions)}
        for text in (before, agent.text)
    )
    for verb, differing in (("drops", old - new), ("invents", new - old)):
        if differing:
            raise Invalid("safety", f"{agent.name} {verb} the placeholder {min(differing)}")


def _check_grants(agent: Agent, parent: Harness) -> None:
    """Refuse a new agent any tool, model or other setting that the user gave to none."""
    for key in agent.fields.keys() - {"name", "description"}:
        granted = {v for other in parent.agents.values() for v in names_in(other.fields.get(key))}
        if extra := set(names_in(agent.fields[key])) - granted:
            raise Invalid("safety", f"no agent has {key} {min(extra)}, so {agent.name} may not")


def _check_pasting(change: Change, tasks: Sequence[Task], quotable: Sequence[Task]) -> None:
    written = [*change.added, *(new for _, new in change.edited)]
    fresh = set[str]().union(*(_windows(agent.text) for agent in written))
    if change.bank:
        fresh |= _windows(change.child.bank) - _windows(change.parent.bank)
    fresh.difference_update(*(_windows(agent.text) for agent in change.parent.agents.values()))
    if not fresh:
        return
    for task in quotable:
        fresh -= _task_windows(task)
    sources = Counter(window for task in tasks for window in fresh & _task_windows(task))
    # Wording that most tasks share is the job's own, and gives no task away.
    if any(number <= len(tasks) / 2 for number in sources.values()):
        raise Invalid("safety", "a long passage is copied from a task; write a general rule")


def _task_windows(task: Task) -> set[str]:
    return _windows(task.input_text) | _windows(task.target_text)


def _windows(text: str) -> set[str]:
    """Return every substring of `PASTE_CHARACTERS`, apart from case and spacing."""
    text = normalise(text)
    return {text[i : i + PASTE_CHARACTERS] for i in range(len(text) - PASTE_CHARACTERS + 1)}
