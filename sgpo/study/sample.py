"""Measures what a study's edits cost, by making a few in single rounds of its own conditions."""

import operator
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from structlog.contextvars import bound_contextvars

from sgpo.errors import CapReached
from sgpo.project import Project
from sgpo.search.loop import run_round
from sgpo.search.perform import directly
from sgpo.search.release.deferred import DeferredTest
from sgpo.search.services import OpenServices
from sgpo.search.start import create_run
from sgpo.search.state import RunState
from sgpo.search.steps.bound import Steps
from sgpo.store.ledger import Ledger
from sgpo.store.records import Candidate, Cost, Rollout, Round, Run, Sizes
from sgpo.store.studies import Study, StudyRun
from sgpo.study.settings import phase_project
from sgpo.tasks.task import VALIDATION

SAMPLE_TASKS = 4  # of validation, under `full` admission
LEAST_ROUNDS = 3
_WRITING = ("diagnosis", "proposal", "review", "credit")  # the purposes that are no rollouts


class EditSample(NamedTuple):
    """Sums over the sampled rounds."""

    rounds: int = 0
    edits: int = 0
    valid: int = 0
    parent_rollouts: int = 0  # on optimisation tasks
    raced: int = 0  # the valid edits whose races ran to their end
    race_rollouts: int = 0
    writing_tokens: float = 0
    writing_usd: float = 0
    before_tokens: float = 0  # of a rollout, for the parent of each valid edit
    after_tokens: float = 0  # the same, for the edit
    added_characters: int = 0
    used_tokens: float = 0  # by the edits' rollouts
    reused_tokens: float = 0  # those of them that stored replies saved

    def plus(self, other: "EditSample") -> "EditSample":
        """Return the sample of both together."""
        return EditSample(*map(operator.add, self, other))


def sample_edits(
    project: Project, study: Study, conditions: Sequence[str], most: int, opener: OpenServices
) -> EditSample:
    """Pay for one round of each condition, and for `LEAST_ROUNDS` in all, up to `most`.

    Each starts from the baseline, on a seed that the study does not use, and is held to a run's
    share of the budget. The rounds are spread over the schedule, so that each level is met.
    """
    total, size = EditSample(), min(max(len(conditions), LEAST_ROUNDS), most)
    for number in range(size):
        condition, order = conditions[number % len(conditions)], number % len(study.orders)
        study_run = StudyRun(condition=condition, seed=-1 - number, order=order)
        own = phase_project(project, study, study_run, 0)
        round_number = 1 + number * own.config.search.rounds // size
        with bound_contextvars(study=study.id, run=study_run.name):
            sample = _sample_round(own, study.baselines[condition], round_number, opener)
        total = total.plus(sample)
    return total


def _sample_round(project: Project, baseline: str, number: int, opener: OpenServices) -> EditSample:
    search = project.config.search
    races = search.admission == "race"  # a race's length depends on the scores, so it is run whole
    if not races:
        search = search.model_copy(update={"replays": 1})
        project.config = project.config.model_copy(update={"search": search})
    state = RunState(project, create_run(project, "sample", baseline, None, []).id)
    ledger, before = Ledger(project.database, state.id), 0
    try:
        if not races:
            state.update(sizes=Sizes(validation=SAMPLE_TASKS, test=0, replays=0))
        with opener(project, state.id) as services, suppress(CapReached):
            steps = Steps(project, state, services, directly, lambda *_: DeferredTest(state, 0))
            steps.baseline()
            before = ledger.rollouts_for(VALIDATION)
            run_round(steps, state, number)
        sample = _measure(state, number)
        if not races or state.run().stopped_by:
            return sample
        rollouts = ledger.rollouts_for(VALIDATION) - before
        return sample._replace(raced=sample.valid, race_rollouts=rollouts)
    finally:  # only what it cost is kept, since it is none of the study's runs
        for kind in (Candidate, Round, Run):
            project.database.delete(kind)


def _measure(state: RunState, number: int) -> EditSample:
    run, opened = state.run(), state.round(number)
    edits = [c for c in state.candidates(number) if c.fault or c.cost]
    if not (opened and edits and run.baseline_cost):
        return EditSample()
    valid = [edit for edit in edits if edit.cost]
    ledger, tree = Ledger(state.database, state.id), state.snapshots.tree_id(run.baseline)
    writing = ledger.spent_on(_WRITING)
    used = [r.cost.tokens for r in state.database.find(Rollout) if r.tree != tree]
    return EditSample(
        rounds=1,
        edits=len(edits),
        valid=len(valid),
        parent_rollouts=min(opened.sample, len(state.project.splits.optimisation)),
        writing_tokens=writing.tokens,
        writing_usd=writing.usd,
        before_tokens=len(valid) * run.baseline_cost.tokens,
        after_tokens=sum((edit.cost or Cost()).tokens for edit in valid),
        added_characters=sum(
            state.harness(str(edit.snapshot)).characters - run.characters[0] for edit in valid
        ),
        used_tokens=sum(used),
        reused_tokens=min(ledger.spending().reused_tokens, sum(used)),
    )
