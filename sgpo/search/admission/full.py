"""The paper's rule: every candidate replays every validation task, paired with the incumbent."""

from functools import partial
from statistics import fmean, pstdev

from sgpo.credit.advantages import SUCCESS_REWARD
from sgpo.credit.episodes import is_solved
from sgpo.credit.reward import cosine_anneal, cost_aware_reward
from sgpo.evaluation.evaluator import ScoredRollout, mean_cost
from sgpo.search.admission.judging import TOO_COSTLY, is_enough
from sgpo.search.allowance import set_release_aside
from sgpo.search.context import Search
from sgpo.store.records import Candidate, Cost


def replay_fully(search: Search, candidates: list[Candidate]) -> None:
    """In turn, so that a cap leaves whole candidates. One candidate's pass fills the lanes."""
    incumbent = search.validate(search.run().incumbent)
    for candidate in candidates:
        # What the round's possible winners cost.
        rivals = [c.cost for c in search.candidates(candidate.round) if is_enough(search, c.gain)]
        set_release_aside(search, *rivals)
        search.database.save(_replayed(search, candidate, incumbent, rivals))


def _replayed(
    search: Search, candidate: Candidate, incumbent: list[ScoredRollout], rivals: list[Cost | None]
) -> Candidate:
    assert candidate.snapshot
    replays: list[ScoredRollout] = []
    worth = partial(_worth, search, candidate.round)
    for number in range(search.passes):
        replays += search.validate(candidate.snapshot, [number])
        pairs = zip(replays, incumbent, strict=False)
        differences = [worth(after) - worth(before) for after, before in pairs]
        gain, cost = fmean(differences), mean_cost(replays)
        may_win = number + 1 < search.passes or is_enough(search, gain)
        if may_win and (cap := set_release_aside(search, cost, *rivals)):
            return candidate.replace(stage="evaluated", reason=TOO_COSTLY.format(cap=cap))
    return candidate.replace(
        stage="evaluated",
        gain=gain,
        noise=pstdev(differences),
        rollouts=len(replays),
        standing=search.standing(replays),
        cost=cost,
    )


def _worth(search: Search, number: int, replay: ScoredRollout) -> float:
    """In the scorer's units. Standings and the release keep to the user's own score."""
    config, settings = search.config, search.config.search
    if settings.reward == "score":
        return replay.score.value
    solved, variety = (
        is_solved(replay.score, config.scorer),
        cosine_anneal(settings.variety, number, settings.rounds),
    )
    reward = cost_aware_reward(solved, replay.rollout.trace, config.harness.steps, variety)
    return reward / SUCCESS_REWARD * config.scorer.span
