"""Seeing that each imported task can be scored in the project that it joins."""

import re
from collections.abc import Sequence

from sgpo.common.text import as_text, count, csv_cell
from sgpo.config import ScorerConfig
from sgpo.evaluation.scorers.checks import Checks
from sgpo.evaluation.scorers.matching import COMPARED_KINDS, Comparison
from sgpo.setup.importing.destination import Destination
from sgpo.setup.importing.inputs import has_one_key
from sgpo.tasks.assertions import JUDGED, holds_assertions, read_assertions
from sgpo.tasks.exports import Draft, Harvest, decoded, is_empty
from sgpo.tasks.task import Task

SHORT_ANSWER_CHARACTERS = 60
NOTHING_SCORES_IT = (
    "nothing can score it: it has no approved output, usable assertion or complaint; "
    "add such tasks with --rubric TEXT"
)
_BARE = Task("", "")


def adapt_checks(drafts: Sequence[Draft], destination: Destination, harvest: Harvest) -> None:
    """Put each draft's target and rubric into the form in which the project checks them."""
    known = [decoded(task.target) for task in destination.tasks if task.target is not None]
    targets = [draft.target for draft in drafts]
    wants_objects = any(isinstance(target, dict) for target in known)
    unwraps = has_one_key(targets) and not wants_objects
    takes_targets, ignores_rubrics = _takes_targets(destination), _ignores_rubrics(destination)
    for draft in drafts:
        if unwraps and isinstance(draft.target, dict):
            ((key, value),) = draft.target.items()
            draft.target = None if is_empty(value) else value
            harvest.note(f"Each target is what the expected output has under {key!r}.")
        if draft.target is not None and not takes_targets:
            draft.assertions.append(_as_assertion(draft))
            draft.target = None
            harvest.note("The task file has no targets, so each new one became an assertion.")
        if draft.rubric and draft.target is None and ignores_rubrics:
            draft.assertions.append({"type": JUDGED, "value": draft.rubric})
            draft.rubric = ""


def scorable(
    drafts: Sequence[Draft], destination: Destination, harvest: Harvest, rubric: str | None
) -> list[Draft]:
    """Return the drafts that can be scored and written, and list the others."""
    scorer = destination.scorer
    scores_bare = bool(scorer and Checks(scorer, destination.tasks).kind_fits(_BARE))
    has_targets = destination.columns.target or any(d.target is not None for d in drafts)
    if scorer and scorer.kind == "rubric" and scorer.rubric and has_targets:
        rubric = rubric or scorer.rubric  # an empty target needs the task's own
    comparison = scorer and scorer.kind in COMPARED_KINDS and Comparison(scorer, destination.tasks)
    kept = []
    for draft in drafts:
        if comparison and draft.target is not None:
            try:
                comparison.compare(Task("", draft.input, draft.target), "")
            except ValueError as error:
                why = f"the {comparison.config.kind} scorer cannot use it"
                harvest.leave(draft.place, f"the task, since {error}", why)
                continue
        if rubric and not draft.has_checks:
            draft.rubric = rubric
        if not (draft.has_checks or (scores_bare and not has_targets)):
            harvest.leave(draft.place, f"the task {as_text(draft.input)!r}", NOTHING_SCORES_IT)
        elif destination.is_table and _is_unsafe_in_a_table(draft, destination):
            why = "a spreadsheet would not keep it as text; import it into a .jsonl file with -o"
            harvest.leave(draft.place, f"the task {as_text(draft.input)!r}", why)
        else:
            kept.append(draft)
    if judged := sum(map(_needs_judge, kept)):
        harvest.note(f"A judge grades {count(judged, 'new task')}: models.judge, or models.agent.")
    return kept


def _takes_targets(destination: Destination) -> bool:
    """A first target makes every task without one an error, unless it has checks of its own."""
    if destination.columns.target or not destination.tasks:
        return True
    is_free = not destination.scorer or destination.scorer.kind in (*COMPARED_KINDS, "rubric")
    return is_free and all(
        task.target is None and (task.rubric or holds_assertions(task.cell("assertions")))
        for task in destination.tasks
    )


def _ignores_rubrics(destination: Destination) -> bool:
    scorer = destination.scorer or ScorerConfig()
    return scorer.kind != "rubric" and Checks(scorer, destination.tasks).kind_fits(_BARE)


def _as_assertion(draft: Draft) -> dict[str, object]:
    if isinstance(draft.target, str) and len(draft.target) > SHORT_ANSWER_CHARACTERS:
        return {"type": JUDGED, "value": f"The answer agrees with this one: {draft.target}"}
    return {"type": "equals", "value": draft.target}


def _needs_judge(draft: Draft) -> bool:
    by_rubric = bool(draft.rubric) and draft.target is None
    return by_rubric or any(one.needs_judge for one in read_assertions(draft.assertions))


def _is_unsafe_in_a_table(draft: Draft, destination: Destination) -> bool:
    """sgpo would read the quote mark that guards a formula as part of the task."""
    parts = draft.input.values() if isinstance(destination.columns.input, list) else [draft.input]
    texts = [as_text(cell).replace("\r\n", "\n") for cell in (*parts, draft.target, draft.rubric)]
    return any(csv_cell(t) != t and not re.fullmatch(r"[-+][\d.,]+%?", t) for t in texts)
