"""The loop. It exists once: Prefect only changes how a step is performed."""

from collections.abc import Callable
from functools import partial

from structlog.contextvars import bound_contextvars

from sgpo.errors import CapReached
from sgpo.logs import get_logger
from sgpo.report.progress import progress_of
from sgpo.search.admission import contenders, evaluate
from sgpo.search.allowance import set_release_aside
from sgpo.search.baseline import measure_baseline
from sgpo.search.construction import check, generate
from sgpo.search.context import Search
from sgpo.search.opening import request
from sgpo.search.release import release
from sgpo.search.selection import select
from sgpo.store.records import Candidate
from sgpo.text import trim

log = get_logger(__name__)
Perform = Callable[[str, str, Callable[[], None]], None]  # the step's name, its title, its work
# Each step takes a candidate from one stage to the next. Resuming skips the steps that are done.
CANDIDATE_STEPS = {"requested": generate, "generated": check, "checked": evaluate}


def directly(name: str, title: str, work: Callable[[], None]) -> None:
    work()


def evolve(search: Search, perform: Perform) -> None:
    log.info("Measuring the baseline on validation")
    perform("baseline", "baseline", partial(_within_caps, search, measure_baseline))
    for number in range(search.run().rounds_done + 1, len(search.levels) + 1):
        with bound_contextvars(round=number):
            play_round(search, number, perform)
        if search.run().stopped_by:
            break
    perform("release", "release test", partial(release, search))


def play_round(search: Search, number: int, perform: Perform) -> None:
    def step(name: str, detail: str, work: Callable[[Search], None]) -> None:
        if not search.run().stopped_by:
            set_release_aside(search, *contenders(search, number))
            perform(name, f"round {number} · {name}{detail}", partial(_within_caps, search, work))

    if not search.run().stopped_by:
        log.info(str(progress_of(search.database, search.run())))
    step("request", "", partial(request, number=number))
    for slot in range(len(search.candidates(number))):
        for stage, advance in CANDIDATE_STEPS.items():
            if (candidate := search.candidates(number)[slot]).stage == stage:
                with bound_contextvars(candidate=candidate.slot):
                    work = partial(_advance, advance, candidate)
                    step(advance.__name__, f" · {candidate.request}", work)
    perform("select", f"round {number} · select", partial(select, search, number))


def _advance(
    step: Callable[[Search, Candidate], Candidate], candidate: Candidate, search: Search
) -> None:
    search.database.save(candidate := step(search, candidate))
    if candidate.outcome == "invalid":
        log.info(f"  {candidate.request}: invalid, {trim(' '.join(candidate.reason.split()), 160)}")


def _within_caps(search: Search, work: Callable[[Search], None]) -> None:
    """Reaching a cap is how a search is meant to end, and no failure of the step."""
    try:
        work(search)
    except CapReached as reached:
        log.info(f"The search has reached its cap on {reached.cap}")
        search.update(stopped_by=reached.cap)
