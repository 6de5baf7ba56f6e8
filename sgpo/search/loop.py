"""The loop. It exists once: Prefect only changes how a step is performed."""

from collections.abc import Callable
from functools import partial

from structlog.contextvars import bound_contextvars

from sgpo.common.logs import get_logger
from sgpo.common.parallel import map_parallel
from sgpo.common.text import trim
from sgpo.errors import CapReached
from sgpo.report.progress import progress_of
from sgpo.search.admission.full import replay_fully
from sgpo.search.admission.raced import race
from sgpo.search.allowance import set_release_aside
from sgpo.search.baseline import measure_baseline
from sgpo.search.construction import TRIGGER_TASKS, check, generate
from sgpo.search.context import Search
from sgpo.search.opening import request
from sgpo.search.release import release
from sgpo.search.selection import select
from sgpo.store.records import Candidate, Spent

log = get_logger(__name__)
Perform = Callable[[str, str, Callable[[], None]], None]  # the step's name, its title, its work
Advance = Callable[[Search, Candidate], Candidate]
ADMISSION = {"race": race, "full": replay_fully}


def directly(name: str, title: str, work: Callable[[], None]) -> None:
    work()


def evolve(search: Search, perform: Perform) -> None:
    play_rounds(search, perform)
    perform("release", "release test", partial(release, search))


def play_rounds(search: Search, perform: Perform) -> None:
    log.info("Measuring the baseline on validation")
    perform("baseline", "baseline", partial(_within_caps, search, measure_baseline))
    for number in range(search.run().rounds_done + 1, len(search.levels) + 1):
        with bound_contextvars(round=number):
            play_round(search, number, perform)
        if search.run().stopped_by:
            break


def play_round(search: Search, number: int, perform: Perform) -> None:
    """Each step takes the candidates at one stage to the next, so resuming skips what is done."""

    def step(name: str, work: Callable[[Search], None], detail: str = "") -> None:
        if not search.run().stopped_by:
            perform(name, f"round {number} · {name}{detail}", partial(_within_caps, search, work))

    def each(stage: str, advance: Advance) -> None:
        jobs = [
            partial(step, advance.__name__, partial(_advance, advance, c), f" · {c.request}")
            for c in search.candidates(number, stage=stage)
        ]
        map_parallel(jobs, _width(search, len(jobs)))

    if not (run := search.run()).stopped_by:
        log.info(str(progress_of(search.database, run)))
    search.budget.follow_month()
    set_release_aside(search)
    step("request", partial(request, number=number))
    each("requested", generate)
    each("generated", check)
    if valid := search.candidates(number, stage="checked"):
        step("evaluate", partial(ADMISSION[search.config.search.admission], candidates=valid))
    perform("select", f"round {number} · select", partial(select, search, number))


def _width(search: Search, candidates: int) -> int:
    """The last few rollouts under a cap go in order, and not to whoever asks first."""
    proposer = search.config.proposer
    most = candidates * (
        TRIGGER_TASKS + proposer.rollouts * bool(proposer.kinds & {"agent", "tune"})
    )
    scarce = search.budget.lacking(Spent(rollouts=most)) or most > search.budget.optimisation_left
    return 1 if scarce else search.config.sandbox.concurrency


def _advance(step: Advance, candidate: Candidate, search: Search) -> None:
    with bound_contextvars(candidate=candidate.slot):
        search.database.save(candidate := step(search, candidate))
        if candidate.outcome == "invalid":
            reason = trim(" ".join(candidate.reason.split()), 160)
            log.info(f"  {candidate.request}: invalid, {reason}")


def _within_caps(search: Search, work: Callable[[Search], None]) -> None:
    """Reaching a cap is how a search is meant to end, and no failure of the step."""
    try:
        work(search)
    except CapReached as reached:
        log.info(f"The search has reached its cap on {reached.cap}")
        search.update(stopped_by=reached.cap)
