"""Binds each step to the parts that it needs, and performs it under its name."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from structlog.contextvars import bound_contextvars

from sgpo.common.logs import get_logger
from sgpo.errors import CapReached
from sgpo.project import Project
from sgpo.search.admission.choose import choose_admission
from sgpo.search.archives.choose import choose_archive
from sgpo.search.baseline import measure_baseline
from sgpo.search.perform import Perform
from sgpo.search.release import ChooseRelease
from sgpo.search.reserve import ReleaseReserve
from sgpo.search.services import Services
from sgpo.search.sizes import sizes_with
from sgpo.search.spec import build_spec
from sgpo.search.state import RunState
from sgpo.search.steps.check import TRIGGER_TASKS, check
from sgpo.search.steps.evaluate import evaluate
from sgpo.search.steps.generate import generate
from sgpo.search.steps.merge import merge
from sgpo.search.steps.plan import Plan
from sgpo.search.steps.request import request
from sgpo.search.steps.select import select
from sgpo.store.records import Candidate, Round, Spent

log = get_logger(__name__)
T = TypeVar("T")


class Steps:
    """One run's steps. A step that reaches a cap marks the run, and then raises `CapReached`."""

    def __init__(
        self,
        project: Project,
        state: RunState,
        services: Services,
        perform: Perform,
        release: ChooseRelease,
    ) -> None:
        evaluator, budget, clients = services.evaluator, services.budget, services.clients
        spec = build_spec(project, state.run(), evaluator.identity, services.operations)
        self._release_test = partial(release, project, state, evaluator, budget)
        rollouts = self._release_test().rollouts_needed()
        reserve = ReleaseReserve(spec, state, evaluator, budget, rollouts)
        admission = choose_admission(spec.config.search)(spec, state, evaluator, reserve)
        archive = choose_archive(spec)

        self._baseline = partial(measure_baseline, spec, state, admission, reserve)
        self._request = partial(request, spec, state, admission.validator, archive, clients)
        self._generate = partial(generate, spec, state, services.proposer)
        self._check = partial(check, spec, state, evaluator, clients)
        self._merge = partial(merge, spec, state, self.check)
        self._evaluate = partial(evaluate, admission)
        self._select = partial(select, spec, state, archive, budget)
        self._final_sizes = partial(sizes_with, spec)
        self._config, self._budget, self._reserve = spec.config, budget, reserve
        self._state, self._orchestrator = state, perform

    def baseline(self) -> None:
        self._perform("baseline", "baseline", self._baseline)

    def request(self, number: int) -> Plan:
        self._budget.follow_month()
        self._reserve.renew()
        return self._perform("request", f"round {number} · request", partial(self._request, number))

    def generate(self, plan: Plan, candidate: Candidate) -> Candidate:
        if candidate.stage != "requested":
            return candidate
        return self._perform_for(candidate, "generate", partial(self._generate, plan, candidate))

    def check(self, plan: Plan, candidate: Candidate, earlier: Sequence[Candidate]) -> Candidate:
        if candidate.stage != "generated":
            return candidate
        return self._perform_for(candidate, "check", partial(self._check, plan, candidate, earlier))

    def merge(self, plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
        """Return the candidates with any merged ones. Each of those is checked as a step."""
        if not self._config.search.includes("aimed"):
            return candidates
        return self._merge(plan, candidates)

    def evaluate(self, plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
        if all(candidate.stage != "checked" for candidate in candidates):
            return candidates
        title = f"round {plan.round.number} · evaluate"
        return self._perform("evaluate", title, partial(self._evaluate, plan, candidates))

    def select(self, round_: Round, candidates: list[Candidate]) -> None:
        title = f"round {round_.number} · select"
        self._perform("select", title, partial(self._select, round_, candidates))

    def release(self) -> None:
        run = self._state.run()
        self._state.update(sizes=self._final_sizes(self._budget.caps, run, run.incumbent_cost))
        self._perform("release", "release test", self._release_test().decide)

    def candidates_at_once(self, plan: Plan) -> int:
        """Return how many candidates may be generated and checked at once.

        Near a cap on rollouts it is one, so that the last rollouts go to the lowest slots and not
        to whichever asks first.
        """
        each, proposer = TRIGGER_TASKS, self._config.proposer
        if proposer.kinds & {"agent", "tune"}:
            each += proposer.rollouts
        most = each * len(plan.candidates)
        if self._budget.lacking(Spent(rollouts=most)) or most > self._budget.optimisation_left:
            return 1
        return self._config.sandbox.concurrency

    def _perform_for(self, candidate: Candidate, name: str, work: Callable[[], T]) -> T:
        title = f"round {candidate.round} · {name} · {candidate.request}"
        with bound_contextvars(candidate=candidate.slot):
            return self._perform(name, title, work)

    def _perform(self, name: str, title: str, work: Callable[[], T]) -> T:
        outcomes: list[T | CapReached] = []

        def attempt() -> None:
            try:
                outcomes.append(work())
            except CapReached as reached:  # a search is meant to end so: the step has not failed
                log.info(f"The search has reached its cap on {reached.cap}")
                self._state.update(stopped_by=reached.cap)
                outcomes.append(reached)

        self._orchestrator(name, title, attempt)
        (outcome,) = outcomes
        if isinstance(outcome, CapReached):
            raise outcome
        return outcome
