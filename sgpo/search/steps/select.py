"""Step 5, select: admit at most one candidate, update the archive, and close the round."""

from collections import Counter
from typing import Any

from sgpo.common.logs import get_logger
from sgpo.common.text import count, trim
from sgpo.models.budget import Budget
from sgpo.search.admission import CUT_SHORT
from sgpo.search.archives import Archive
from sgpo.search.sampler import updated_payoffs
from sgpo.search.spec import SearchSpec
from sgpo.search.state import RunState
from sgpo.store.records import Candidate, Entry, Round, Run

log = get_logger(__name__)
MOST_INVALID_ROUNDS = 5  # in a row


def select(
    spec: SearchSpec,
    state: RunState,
    archive: Archive,
    budget: Budget,
    round_: Round,
    candidates: list[Candidate],
) -> None:
    """Give each candidate its outcome, and store the round's end in one transaction.

    This also runs after a cap has cut the round short, so that what was paid for is kept.
    """
    run = state.run()
    undecided = [c for c in candidates if c.stage not in ("requested", "done")]
    judged = _judge(spec, [c for c in undecided if not c.fault])
    invalid = [c.replace(stage="done", outcome="invalid") for c in undecided if c.fault]
    entries = [
        Entry(snapshot=c.snapshot, category=str(c.request.operation), standing=c.standing)
        for c in judged
        if c.snapshot and c.standing and not (c.merge and round_.island is not None)
    ]
    tried = [c for c in candidates if (c.fault or c.gain is not None) and not c.merge]
    rollout_tokens = run.baseline_cost.tokens if run.baseline_cost else 0
    changes: dict[str, Any] = {
        "archive": archive.retain(run.archive, round_, entries),
        "payoffs": updated_payoffs(run.payoffs, tried, rollout_tokens),
        "rounds_done": round_.number,
    }
    for candidate in judged:
        line = f"  {candidate.edit}: {candidate.outcome}, {candidate.reason}"
        log.info(line, candidate=candidate.slot)
        if candidate.outcome == "admitted":
            changes |= _as_incumbent(state, run, candidate)
    if not run.stopped_by and (warning := _explain_invalid_rounds(state, round_.number)):
        log.warning(warning)
        changes |= {"stopped_by": "invalid", "warnings": [*run.warnings, warning]}
    spent = budget.spent()
    closed = round_.replace(
        score=changes.get("incumbent_score", run.incumbent_score),
        archive=changes["archive"],
        tokens=spent.tokens,
        rollouts=spent.rollouts,
    )
    state.update(closed, *judged, *invalid, **changes)


def _judge(spec: SearchSpec, candidates: list[Candidate]) -> list[Candidate]:
    """Admit the largest gain if it is enough, and reject the rest. A tie keeps the incumbent."""
    enough = [candidate for candidate in candidates if spec.is_enough(candidate.gain)]
    best = max(enough, key=lambda candidate: candidate.gain or 0, default=None)
    return [
        candidate.replace(
            stage="done",
            outcome="admitted" if candidate is best else "rejected",
            reason=_reason(spec, candidate, is_best=candidate is best),
        )
        for candidate in candidates
    ]


def _reason(spec: SearchSpec, candidate: Candidate, is_best: bool) -> str:
    if candidate.gain is None:
        return candidate.reason or CUT_SHORT
    unit = "" if spec.config.search.reward == "score" else " of reward"
    amount, needed = f"{candidate.gain:+z.3f}{unit}", f"{spec.least_gain:+g}"
    if spec.config.search.goal == "cost":
        amount, needed = f"{-candidate.gain:+z.1%} in cost", f"{-spec.least_gain:+.0%}"
    rollouts = count(candidate.rollouts, "rollout")
    measured = f"{amount} on validation against the incumbent, in {rollouts}"
    if spec.is_enough(candidate.gain):
        return measured if is_best else f"{measured}, and another did better"
    return f"{measured}; needs {needed}" if spec.least_gain else measured


def _as_incumbent(state: RunState, run: Run, winner: Candidate) -> dict[str, Any]:
    assert winner.snapshot
    assert winner.standing
    return {
        "incumbent": winner.snapshot,
        "incumbent_score": winner.standing.score,
        "incumbent_cost": winner.cost,
        "incumbent_domains": winner.standing.domains,
        "incumbent_completion": winner.standing.completion,
        "noise": winner.noise,
        "characters": (run.characters[0], state.harness(winner.snapshot).characters),
    }


def _explain_invalid_rounds(state: RunState, number: int) -> str | None:
    """Return the warning that ends the search, if the last rounds had no valid candidate."""
    if number < MOST_INVALID_ROUNDS:
        return None
    recent: list[Candidate] = []
    for earlier in range(number, number - MOST_INVALID_ROUNDS, -1):
        recent += state.candidates(earlier)
        if not all(candidate.fault for candidate in recent):
            return None
    fault, times = Counter(candidate.fault for candidate in recent).most_common(1)[0]
    example = next(candidate.reason for candidate in recent if candidate.fault == fault)
    return (
        f"Every proposal was invalid for {MOST_INVALID_ROUNDS} rounds, so the search ended early. "
        f"The commonest cause, {times} times in {len(recent)}, was {trim(example, 400)}"
    )
