"""Tasks whose target is probably wrong: no version ever passed, and all gave one other answer."""

import re
from collections import defaultdict

import sqlalchemy as sa

from sgpo.common.text import normalise
from sgpo.project import Project
from sgpo.report.attempts import MAY_BE_SHOWN, TaskFinder
from sgpo.store.schema import WITH_SCORES, rollouts, scores

LEAST_VERSIONS = 2
ANSWER_CHARACTERS = 300  # a longer output is no one answer


def doubted_targets(project: Project) -> dict[str, tuple[str, int]]:
    """Return, by the id of a task outside the test split, the answer and how many versions gave it.

    Every stored rollout counts, but for those that crashed or were scored against another target.
    """
    database, columns = project.database, rollouts.c
    tasks = [task for task in project.splits.open if task.target_text]
    output = sa.func.substr(columns.output, 1, ANSWER_CHARACTERS + 1).label("output")
    is_pass = (scores.c.value >= project.config.scorer.range[1]).label("is_pass")
    query = sa.select(columns.input_key, columns.task, columns.tree, output)
    query = query.add_columns(scores.c.task_key, is_pass).select_from(WITH_SCORES).distinct()
    find, keys, rows = TaskFinder(tasks), {task.id: task.key for task in tasks}, defaultdict(list)
    query = query.where(database.where(rollouts), MAY_BE_SHOWN, scores.c.value.is_not(None))
    for row in database.rows(query):
        for task in find(row.input_key, row.task):
            if row.task_key in (None, keys[task.id]):
                rows[task.id].append(row)
    doubted = {}
    for task in tasks:
        own = rows[task.id]
        versions, answers = {row.tree for row in own}, {_bare(row.output) for row in own}
        if len(versions) < LEAST_VERSIONS or len(answers) > 1 or any(row.is_pass for row in own):
            continue
        answer = min(row.output for row in own)
        # An answer that holds the target is wrong only in its form.
        is_other = f" {_bare(task.target_text)} " not in f" {_bare(answer)} "
        if _bare(answer) and len(answer) <= ANSWER_CHARACTERS and is_other:
            doubted[task.id] = answer, len(versions)
    return doubted


def _bare(text: str) -> str:
    return normalise(re.sub(r"[*_`\"']|[.,!](?!\w)", " ", text))
