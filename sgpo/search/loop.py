"""The search loop. It exists once: Prefect only changes how a step is performed."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from structlog.contextvars import bound_contextvars

from sgpo.common.logs import get_logger
from sgpo.common.parallel import map_chained
from sgpo.errors import CapReached
from sgpo.project import Project
from sgpo.search.perform import Perform, directly
from sgpo.search.prepare import prepare_run
from sgpo.search.release import ChooseRelease
from sgpo.search.release.choose import choose_release
from sgpo.search.services import Services
from sgpo.search.state import RunState
from sgpo.search.steps.bound import Steps
from sgpo.store.progress import progress_of

log = get_logger(__name__)


def evolve(
    project: Project,
    run_id: str,
    services: Services,
    perform: Perform = directly,
    release: ChooseRelease = choose_release,
    prepare: Callable[[Project, RunState, Services], None] = prepare_run,
) -> None:
    """Take a run from wherever it stands to its verdict. To resume is to call this again.

    Args:
        project: It must have the run's own settings.
        run_id: A run that `start_run` has stored.
        services: The evaluator, the proposer and the models, under the run's budget.
        perform: Runs each step, for example as a Prefect task.
        release: Builds the release test.
        prepare: Checks the models and the budget first.

    Raises:
        InputError: The budget covers no round.
        Outage: Something that the run needs is down. It can be resumed.
        SgpoError: The baseline fails on every task, or the scorer fails.
    """
    state = RunState(project, run_id)
    log.info("Measuring the baseline on validation")
    prepare(project, state, services)
    steps = Steps(project, state, services, perform, release)
    with suppress(CapReached):
        steps.baseline()
    for number in range(state.run().rounds_done + 1, project.config.search.rounds + 1):
        with bound_contextvars(round=number):
            run_round(steps, state, number)
        if state.run().stopped_by:
            break
    steps.release()


def run_round(steps: Steps, state: RunState, number: int) -> None:
    """Run one round. Each step stores its result, and skips what the store already has."""
    run = state.run()
    if run.stopped_by:
        _select_what_was_paid_for(steps, state, number)
        return
    log.info(str(progress_of(state.database, run)))
    try:
        plan = steps.request(number)
        generate, check = partial(steps.generate, plan), partial(steps.check, plan)
        candidates = map_chained(plan.candidates, generate, check, steps.candidates_at_once(plan))
        candidates = steps.evaluate(plan, steps.merge(plan, candidates))
    except CapReached:
        _select_what_was_paid_for(steps, state, number)
    else:
        steps.select(plan.round, candidates)


def _select_what_was_paid_for(steps: Steps, state: RunState, number: int) -> None:
    if unfinished := state.round(number):
        steps.select(unfinished, state.candidates(number))
