"""How a round opens: its level, its parent, the diagnosis, and the edit requests."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from sgpo.common.seeds import rng_for, seed_for
from sgpo.common.text import normalise
from sgpo.credit import blame
from sgpo.edits.diagnosis import REMEMBERED_PATCHES, diagnose
from sgpo.edits.evidence import Case, case_of, notes_in
from sgpo.edits.request import draw_request, free_request
from sgpo.evaluation.evaluator import ScoredRollout, trials
from sgpo.search.blaming import blame_of, segment_of
from sgpo.search.context import Search
from sgpo.search.parents import choose_parent
from sgpo.search.sampler import chances
from sgpo.store.history import recent_candidates
from sgpo.store.records import Candidate, Request, Round
from sgpo.tasks.task import OPTIMISATION

MOST_SAMPLES = 8  # drawn one after another, until they hold a failure
ENOUGH_FAILURES = 3  # with fewer in the first sample, a second is drawn
NOTES_CHANCE = 0.5  # that new notes get a round's first proposal, since they last for one round


def request(search: Search, number: int) -> None:
    if search.database.get(Round, run=search.id, number=number):
        return
    settings, level = search.config.search, search.levels[number - 1]
    parent, source, island = choose_parent(search, number)
    opened = Round(
        run=search.id,
        number=number,
        level=level,
        parent=parent,
        parent_source=source,
        island=island,
        sample=0,
        gradient="",
    )
    for wanted_failures in [ENOUGH_FAILURES] + [1] * (MOST_SAMPLES - 1):
        opened = opened.replace(sample=opened.sample + settings.sample)
        cases = cases_of(search, opened)
        if sum(case.failed for case in cases) >= wanted_failures:
            break
    if settings.targeting == "blame":
        opened = opened.replace(blame=blame_of(search, number, sample_of(search, opened)))
        cases = cases_of(search, opened)
    candidates = [
        Candidate(
            run=search.id,
            round=number,
            slot=slot,
            request=wanted,
            proposer=search.config.proposer.kind_for(wanted.operation),
        )
        for slot, wanted in enumerate(_requests(search, opened, cases), 1)
    ]
    if any(_reads_gradients(search, candidate.proposer) for candidate in candidates):
        opened = opened.replace(gradient=_gradient(search, opened, cases))
    search.database.save(opened, *candidates)


def _requests(search: Search, opened: Round, cases: list[Case]) -> Iterator[Request]:
    settings, harness = search.config.search, search.project.harness(opened.parent)
    weigh = partial(chances, search.run().payoffs) if settings.sampler == "adaptive" else None
    shares = (
        blame.targeting_probabilities(opened.blame.losses, harness.agents) if opened.blame else None
    )
    has_news = any(normalise(note) not in normalise(harness.bank) for note, _ in notes_in(cases))
    has_news = has_news and bool(harness.config.bank_path) and "consolidate" in search.operations
    for slot in range(1, settings.proposals + 1):
        rng = rng_for(search.salt, opened.number, slot, "request")
        if not settings.includes("planned"):
            yield free_request(harness, opened.level)
        elif slot == 1 and has_news and rng.random() < NOTES_CHANCE:
            yield draw_request(harness, opened.level, ["consolidate"], rng)
        else:
            yield draw_request(harness, opened.level, search.operations, rng, weigh, shares)


def sample_of(search: Search, opened: Round) -> list[ScoredRollout]:
    """The parent on the round's optimisation tasks. Only the first call pays."""
    tasks = list(search.splits.optimisation)
    rng_for(search.salt, opened.number, "sample").shuffle(tasks)
    replays = range(search.config.search.sample_replays)
    batch = trials(opened.parent, tasks[: opened.sample], replays, *search.salt, OPTIMISATION)
    return search.evaluator.replay(batch, OPTIMISATION)


def cases_of(search: Search, opened: Round) -> list[Case]:
    """Failures first."""
    replays = sorted(sample_of(search, opened), key=lambda replay: replay.score.value)
    top = search.config.scorer.range[1]
    return [replace(case_of(r, top), trace=segment_of(r, opened.blame)) for r in replays]


def _reads_gradients(search: Search, kind: str | None) -> bool:
    return kind in ("model", "agent") or (kind == "command" and bool(search.config.models.proposer))


def _gradient(search: Search, opened: Round, cases: list[Case]) -> str:
    if not (meter := search.resources.clients.proposer):
        return ""
    rejected = [
        (candidate, search.snapshots.diff(f"{candidate.snapshot}^", str(candidate.snapshot)))
        for candidate in recent_candidates(
            search.database, search.run(), REMEMBERED_PATCHES, ("rejected", "invalid")
        )
    ]
    seed = seed_for(search.salt, opened.number, "diagnosis")
    return diagnose(
        meter, search.project.harness(opened.parent), cases, rejected, search.objections, seed
    )
