"""Finding a second copy of the held-out answers among the harness's files.

The task file stays out of every snapshot. A backup of it, or a sheet of earlier results, would not,
and a proposer or a harness that read it could pass the release test without being any better.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from sgpo.errors import InputError
from sgpo.project import Project
from sgpo.tasks.task import Task

SAMPLE, FEWEST_FOUND = 12, 4  # of the test tasks
SHORTEST_MARK = 12  # characters
NEAR_CHARACTERS = 300  # between an input and its target
# Text that CSV, JSON and YAML all write as it is.
_PLAIN = re.compile(r"[^\W_](?:[^\W_]| (?=[^\W_]))*")


def refuse_answer_copies(project: Project) -> None:
    """Raise `InputError` if one file of the harness holds most test tasks, with their targets."""
    if project.config.tasks.single:
        return
    sample = list(islice(_marked(project.splits.test, project.splits.everything()), SAMPLE))
    enough = max(FEWEST_FOUND, len(sample) / 2)
    for path, file in project.own_harness.tree.items():
        if sum(_holds(file.data, *marks) for marks in sample) >= enough:
            raise InputError(
                f"{path} in the harness holds test tasks with their targets, so an edit could pass "
                "the release test by reading them. List it in tasks.private, which hides it. "
                "If the harness must read it, list it in sandbox.mounts."
            )


def _marked(
    tests: Sequence[Task], everything: Sequence[Task]
) -> Iterator[tuple[bytes, bytes, int]]:
    """Yield a piece of each input that no other group has, one of its target, and their reach."""
    for task in tests[: 4 * SAMPLE]:
        target = max(_PLAIN.findall(task.target_text), key=len, default="")
        if target in task.input_text:  # then a file of inputs alone would seem to have it
            continue
        longest = sorted(_PLAIN.findall(task.input_text), key=len, reverse=True)[:3]
        for mark in (piece for piece in longest if len(piece) >= SHORTEST_MARK):
            if not any(o.group != task.group and mark in o.input_text for o in everything):
                reach = len(f"{task.input_text}{task.target_text}".encode()) + NEAR_CHARACTERS
                yield mark.encode(), target.encode(), reach
                break


def _holds(data: bytes, mark: bytes, target: bytes, reach: int) -> bool:
    if (at := data.find(mark)) < 0:
        return False
    around = data[max(at - reach, 0) : at] + b"\n" + data[at + len(mark) : at + reach]
    return re.search(rb"(?<![^\W_])%s(?![^\W_])" % re.escape(target), around) is not None
