"""Step 1, request: choose a parent, sample its failures, draw edit requests, and diagnose."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from sgpo.common.text import normalise
from sgpo.config import Config
from sgpo.credit.attribution import assign_blame, failing_segment
from sgpo.credit.blame import targeting_probabilities
from sgpo.edits.diagnosis import REMEMBERED_PATCHES, diagnose
from sgpo.edits.evidence import Case, case_of, notes_in
from sgpo.edits.request import draw_request, free_request
from sgpo.evaluation.evaluator import Evaluator, Trial, trials
from sgpo.harness.layout import Harness
from sgpo.models.clients import ModelClients
from sgpo.models.meter import Meter
from sgpo.search.archives import Archive
from sgpo.search.archives.refresh import refresh_archive
from sgpo.search.sampler import operation_probabilities
from sgpo.search.spec import SearchSpec
from sgpo.search.state import RunState
from sgpo.search.steps.plan import Plan
from sgpo.search.validation import Validator
from sgpo.store.history import recent_candidates
from sgpo.store.records import Blame, Candidate, Payoff, Request, Round, Run
from sgpo.store.scored import ScoredRollout
from sgpo.tasks.task import OPTIMISATION

MOST_SAMPLES = 8  # drawn one after another, until they hold a failure
ENOUGH_FAILURES = 3  # with fewer in the first sample, a second is drawn
NOTES_CHANCE = 0.5  # that new notes get a round's first proposal, since they last for one round


def request(
    spec: SearchSpec,
    state: RunState,
    validator: Validator,
    archive: Archive,
    clients: ModelClients,
    number: int,
) -> Plan:
    """Plan a round, and store it with its candidates. A stored plan is only read back."""
    evaluator = validator.evaluator
    if stored := state.round(number):
        batch = sample_trials(spec, stored.parent, number, stored.sample)
        sample = evaluator.evaluate(batch, OPTIMISATION)
        cases = _cases(spec, sample, stored.blame)
        return Plan(stored, state.harness(stored.parent), sample, cases, state.candidates(number))

    run = refresh_archive(state, validator, archive)
    parent = archive.choose_parent(run.archive, run.incumbent, number)
    harness = state.harness(parent.snapshot)
    size, sample = _sample_failures(spec, evaluator, parent.snapshot, number)
    blame = None
    if spec.config.search.targeting == "blame":
        previous = state.round(number - 1)
        blame = assign_blame(spec.config, clients, sample, previous.blame if previous else None)
    cases = _cases(spec, sample, blame)
    round_ = Round(
        run=run.id,
        number=number,
        level=spec.levels[number - 1],
        parent=parent.snapshot,
        parent_source=parent.source,
        island=parent.island,
        sample=size,
        blame=blame,
        gradient="",
    )
    candidates = [
        Candidate(
            run=run.id,
            round=number,
            slot=slot,
            request=wanted,
            proposer=spec.config.proposer.kind_for(wanted.operation),
        )
        for slot, wanted in enumerate(_draw_requests(spec, round_, harness, cases, run.payoffs), 1)
    ]
    if clients.proposer and any(_reads_gradient(spec.config, c) for c in candidates):
        gradient = _diagnose(spec, state, clients.proposer, run, harness, cases, number)
        round_ = round_.replace(gradient=gradient)
    state.save(round_, *candidates)
    return Plan(round_, harness, sample, cases, candidates)


def sample_trials(spec: SearchSpec, parent: str, number: int, size: int) -> list[Trial]:
    """Return the parent's trials on the first `size` tasks of a round's shuffled order."""
    tasks = list(spec.splits.optimisation)
    spec.rng(number, "sample").shuffle(tasks)
    replays = range(spec.config.search.sample_replays)
    return trials(parent, tasks[:size], replays, *spec.salt, OPTIMISATION)


def _sample_failures(
    spec: SearchSpec, evaluator: Evaluator, parent: str, number: int
) -> tuple[int, list[ScoredRollout]]:
    """Run the parent on more and more tasks until enough fail. Return how many, and the results."""
    size, top = 0, spec.config.scorer.range[1]
    for wanted in [ENOUGH_FAILURES] + [1] * (MOST_SAMPLES - 1):
        size += spec.config.search.sample
        sample = evaluator.evaluate(sample_trials(spec, parent, number, size), OPTIMISATION)
        if sum(result.score.value < top for result in sample) >= wanted:
            break
    return size, sample


def _cases(spec: SearchSpec, sample: list[ScoredRollout], blame: Blame | None) -> list[Case]:
    worst_first = sorted(sample, key=lambda result: result.score.value)
    top = spec.config.scorer.range[1]
    return [replace(case_of(r, top), trace=failing_segment(r, blame)) for r in worst_first]


def _draw_requests(
    spec: SearchSpec, round_: Round, parent: Harness, cases: list[Case], payoffs: dict[str, Payoff]
) -> Iterator[Request]:
    settings, level = spec.config.search, round_.level
    weigh = partial(operation_probabilities, payoffs) if settings.sampler == "adaptive" else None
    shares = targeting_probabilities(round_.blame.losses, parent.agents) if round_.blame else None
    may_consolidate = "consolidate" in spec.operations and _has_new_notes(parent, cases)
    for slot in range(1, settings.proposals + 1):
        rng = spec.rng(round_.number, slot, "request")
        if not settings.includes("planned"):
            yield free_request(parent, level)
        elif slot == 1 and may_consolidate and rng.random() < NOTES_CHANCE:
            yield draw_request(parent, level, ["consolidate"], rng)
        else:
            yield draw_request(parent, level, spec.operations, rng, weigh, shares)


def _has_new_notes(parent: Harness, cases: list[Case]) -> bool:
    if not parent.config.bank_path:
        return False
    return any(normalise(note) not in normalise(parent.bank) for note, _ in notes_in(cases))


def _reads_gradient(config: Config, candidate: Candidate) -> bool:
    if candidate.proposer == "command":
        return config.models.proposer is not None
    return candidate.proposer in ("model", "agent")


def _diagnose(
    spec: SearchSpec,
    state: RunState,
    client: Meter,
    run: Run,
    parent: Harness,
    cases: list[Case],
    number: int,
) -> str:
    recent = recent_candidates(state.database, run, REMEMBERED_PATCHES, ("rejected", "invalid"))
    rejected = [(c, state.snapshots.diff(f"{c.snapshot}^", str(c.snapshot))) for c in recent]
    seed = spec.seed(number, "diagnosis")
    return diagnose(client, parent, cases, rejected, spec.objections, seed)
