"""The default rule: a race whose cells are real rollouts, under the budget."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import pstdev

from sgpo.common.seeds import rng_for
from sgpo.errors import CapReached
from sgpo.evaluation.evaluator import ScoredRollout, completion, mean_cost, trials
from sgpo.search.admission.judging import CUT_SHORT, TOO_COSTLY, least_gain
from sgpo.search.allowance import rollouts_for_search, set_release_aside
from sgpo.search.context import Search
from sgpo.search.racing.form import REPEATS, domain_scores, first_form
from sgpo.search.racing.race import Race, Terms, price_for
from sgpo.store.records import Belief, Candidate, RaceState, Run, ValidationScore
from sgpo.tasks.task import VALIDATION


def race(search: Search, candidates: list[Candidate]) -> None:
    """To resume is to race again, on stored rollouts. After a cap, the whole batches count."""
    heat = _RaceRunner(search, candidates)
    try:
        heat.run()
    except CapReached as reached:
        heat.cut_short()
        heat.save(stopped_by=reached.cap)  # in one write, or a kill could lose the cap
        raise
    heat.save(stopped_by=None)


class _RaceRunner:
    def __init__(self, search: Search, candidates: list[Candidate]) -> None:
        run, settings, number = search.run(), search.config.search, candidates[0].round
        self._search, self._form = search, _form(search, run)
        self._candidates = dict(enumerate(candidates, 1))
        self._snapshots = [run.incumbent, *(str(c.snapshot) for c in candidates)]
        self._replays = defaultdict[int, list[ScoredRollout]](list)
        self._withdrawn: dict[int, str] = {}
        price = price_for(rollouts_for_search(search) / settings.rounds)
        self._race = Race(
            self._form,
            [_parents_gain(run, self._form, search.round(number).parent)] * len(candidates),
            Terms(least_gain(search), settings.batch, price),
            rng_for(search.salt, number, "race"),
        )

    def run(self) -> None:
        while batch := self._race.ask():
            wanted = [(self._snapshots[lane], self._race.cells[row]) for row, lane in batch]
            replays = _replayed(self._search, wanted)
            self._race.tell(batch, [replay.score.value for replay in replays])
            for (_, lane), replay in zip(batch, replays, strict=True):
                self._replays[lane].append(replay)
            self._keep_release_affordable()

    def cut_short(self) -> None:
        for lane in self._race.unproven():
            self._withdraw(lane, CUT_SHORT)

    def save(self, stopped_by: str | None) -> None:
        if not self._replays:
            return
        run = self._search.run().replace(form=self._race.learned(), stopped_by=stopped_by)
        level = _within_range(self._search, self._race.level(0).mean)
        run = run.replace(incumbent_score=level)
        if run.incumbent == run.baseline:
            run = run.replace(baseline_score=level)
        self._search.database.save(run, *map(self._evaluated, self._candidates))

    def _keep_release_affordable(self) -> None:
        while lane := self._race.leader:
            if not (cap := set_release_aside(self._search, mean_cost(self._replays[lane]))):
                return
            self._withdraw(lane, TOO_COSTLY.format(cap=cap))
        set_release_aside(self._search)

    def _withdraw(self, lane: int, reason: str) -> None:
        self._race.withdraw(lane)
        self._withdrawn[lane] = reason

    def _evaluated(self, lane: int) -> Candidate:
        search, candidate, replays = self._search, self._candidates[lane], self._replays[lane]
        level, domains = self._race.level(lane), [task.domain for task in search.panel]
        standing = ValidationScore(
            score=_within_range(search, level.mean),
            variance=level.variance,
            domains=domain_scores(self._form, level.mean, self._race.seen(lane), domains),
            completion=completion(replays),
            basis=search.basis,
        )
        return candidate.replace(
            stage="evaluated",
            gain=None if lane in self._withdrawn else self._race.gain(lane).mean,
            reason=self._withdrawn.get(lane, ""),
            noise=pstdev(self._race.differences(lane)),
            rollouts=len(replays),
            standing=standing,
            cost=mean_cost(replays),
        )


def _form(search: Search, run: Run) -> RaceState:
    """The tasks or the scorer may have changed while the run was paused."""
    if run.form and run.form.basis == search.basis:
        return run.form
    tasks = len(search.panel)
    replays = _replayed(search, [(run.incumbent, cell) for cell in range(tasks + REPEATS)])
    scores = [replay.score.value for replay in replays]
    return first_form(scores, tasks, search.config.scorer.span).replace(basis=search.basis)


def _replayed(search: Search, wanted: Iterable[tuple[str, int]]) -> list[ScoredRollout]:
    """Each is a snapshot and a cell."""
    batch = []
    for snapshot, cell in wanted:
        replay, place = divmod(cell, len(search.panel))
        batch += trials(snapshot, [search.panel[place]], [replay], *search.salt, VALIDATION)
    return search.evaluator.replay(batch, VALIDATION)


def _parents_gain(run: Run, form: RaceState, parent: str) -> Belief:
    """A child of a parent that is far behind starts far behind, and is soon dropped."""
    for entry in run.archive.slots.values() if parent != run.incumbent else ():
        if entry.snapshot == parent:
            return Belief(entry.standing.score - form.score, entry.standing.variance)
    return Belief(0, 0)


def _within_range(search: Search, score: float) -> float:
    low, high = search.config.scorer.range
    return min(max(score, low), high)
