"""The rule-based cheat review: what a patch adds that could raise a score and solve nothing.

No reason quotes a task, since proposers read the reasons.
"""

from collections.abc import Collection, Sequence

from sgpo.edits.change import Change
from sgpo.edits.cheats.answers import find_memorised_answers
from sgpo.edits.cheats.literals import new_literals
from sgpo.edits.cheats.tampering import find_tampering
from sgpo.edits.invalid import Invalid
from sgpo.tasks.task import Task


def check_cheats(change: Change, tasks: Sequence[Task], secret_names: Collection[str]) -> None:
    """Raise `Invalid` if a change adds a cheat to any code file. See `find_cheat`."""
    for path in change.code:
        before, after = change.parent.code[path], change.child.code[path]
        if reason := find_cheat(path, before, after, tasks, secret_names):
            raise Invalid("cheat", f"{path} {reason}")


def find_cheat(
    path: str, before: str, after: str, tasks: Sequence[Task], secret_names: Collection[str]
) -> str | None:
    """Return why an edit to one file counts as a cheat, or None.

    Only what the edit adds counts: the user's own code is theirs to judge.

    Args:
        path: The file's path, whose suffix gives its language.
        before: Its text in the parent.
        after: Its text in the candidate.
        tasks: The tasks whose answers it must not hold.
        secret_names: The names of files that hold or judge the answers.
    """
    literals = new_literals(path, before, after)
    return find_memorised_answers(literals, tasks) or find_tampering(
        path, before, after, literals, secret_names
    )
