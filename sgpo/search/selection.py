"""How a round closes: admission, retention, and whether the search is stuck."""

from collections import Counter

from sgpo.common.logs import get_logger
from sgpo.common.text import trim
from sgpo.search.admission.judging import judge
from sgpo.search.context import Search
from sgpo.search.retention import retain
from sgpo.search.sampler import learned
from sgpo.store.records import Candidate, Round

log = get_logger(__name__)
HOPELESS_ROUNDS = 5


def select(search: Search, number: int) -> None:
    """Runs even after a cap has ended the round early, so that what was paid for is kept."""
    if not (opened := search.database.get(Round, run=search.id, number=number)):
        return
    candidates = [c for c in search.candidates(number) if c.stage not in ("requested", "done")]
    judged = judge(search, [c for c in candidates if not c.fault])
    unrepaired = [c.replace(stage="done", outcome="invalid") for c in candidates if c.fault]
    run = search.run()
    tried = [c for c in search.candidates(number) if c.fault or c.gain is not None]
    payoffs = learned(run.payoffs, tried, run.baseline_cost.tokens if run.baseline_cost else 0)
    run = run.replace(archive=retain(search, opened, judged), payoffs=payoffs, rounds_done=number)
    for candidate in judged:
        log.info(
            f"  {candidate.request}: {candidate.outcome}, {candidate.reason}",
            candidate=candidate.slot,
        )
        if candidate.outcome == "admitted" and candidate.snapshot and candidate.standing:
            run = run.replace(
                incumbent=candidate.snapshot,
                incumbent_score=candidate.standing.score,
                incumbent_cost=candidate.cost,
                incumbent_domains=candidate.standing.domains,
                incumbent_completion=candidate.standing.completion,
                noise=candidate.noise,
                characters=(
                    run.characters[0],
                    search.project.harness(candidate.snapshot).characters,
                ),
            )
    if not run.stopped_by and (cause := _hopeless(search, number)):
        log.warning(cause)
        run = run.replace(stopped_by="invalid", warnings=[*run.warnings, cause])
    spent = search.budget.spent().model_dump(include={"tokens", "rollouts"})
    closed = opened.replace(score=run.incumbent_score, archive=run.archive, **spent)
    search.database.save(run, closed, *judged, *unrepaired)


def _hopeless(search: Search, number: int) -> str | None:
    if number < HOPELESS_ROUNDS:
        return None
    recent: list[Candidate] = []
    for earlier in range(number, number - HOPELESS_ROUNDS, -1):
        recent += search.candidates(earlier)
        if not all(candidate.fault for candidate in recent):
            return None
    fault, times = Counter(candidate.fault for candidate in recent).most_common(1)[0]
    example = next(candidate.reason for candidate in recent if candidate.fault == fault)
    return (
        f"Every proposal was invalid for {HOPELESS_ROUNDS} rounds, so the search ended early. "
        f"The commonest cause, {times} times in {len(recent)}, was {trim(example, 400)}"
    )
