"""What one phase of a study's run will cost, going by a sample of its edits."""

import math
from typing import NamedTuple

from sgpo.edits.checks import growth_limit
from sgpo.project import Project
from sgpo.search.admission.choose import choose_admission
from sgpo.search.costs import (
    CostEstimate,
    estimate_baseline,
    estimate_rollouts,
    estimate_round,
    tries_a_round,
)
from sgpo.store.records import Cost
from sgpo.store.studies import Study
from sgpo.study.sample import EditSample
from sgpo.study.settings import scoring_rollouts


class PhaseEstimate(NamedTuple):
    """The cost of a phase, with its baseline and its scoring."""

    one_round: CostEstimate
    all_rounds: CostEstimate
    candidates: int


def estimate_phase(
    project: Project, study: Study, phase: int, cost: Cost, sample: EditSample
) -> PhaseEstimate:
    """Return the cost of one phase.

    Args:
        project: That phase's own.
        study: Its study.
        phase: Its number, from 0.
        cost: Of one rollout of the baseline.
        sample: If it is empty, every edit is taken to be valid, and to cost what the baseline does.
    """
    config, search, tasks = project.config, project.config.search, len(project.splits.validation)
    scoring, earlier = scoring_rollouts(project, study, phase), phase * search.rounds
    each = choose_admission(search).candidate_rollouts(search, tasks)
    if search.admission == "race" and sample.raced:
        each = round(sample.race_rollouts / sample.raced)
    growth, most = _growth(project, sample)
    paid = 1 - sample.reused_tokens / sample.used_tokens if sample.used_tokens else 1

    def rollouts(number: float, edits: float) -> CostEstimate:
        """Return the cost of rollouts of a snapshot that has this many edits."""
        times = max(1 + growth * min(edits, most), 0) * (paid if edits else 1)
        grown = cost.replace(tokens=cost.tokens * times, usd=cost.usd * times)
        return estimate_rollouts(config, grown, number)

    def a_round(number: int) -> CostEstimate:
        if not sample.rounds:
            return estimate_round(config, cost, tasks, project.own_harness.characters)
        edits, valid = _edits_kept(earlier + number), sample.valid / sample.edits
        writing = CostEstimate(sample.writing_tokens, sample.writing_usd)
        parents = sample.parent_rollouts / sample.rounds * search.sample_replays
        candidates = search.proposals * valid * (1 + each) + tries_a_round(config)
        spent = rollouts(parents, edits).plus(rollouts(candidates, edits + 1))
        return spent.plus(writing, (search.proposals + 1) / (sample.edits + sample.rounds))

    def until(rounds: int) -> CostEstimate:
        total = estimate_baseline(config, cost, tasks)
        if phase:  # the incumbent is measured on the new tasks
            total = total.plus(rollouts(total.rollouts, _edits_kept(earlier)))
        # The conditions share the baseline's scores on the test split.
        baseline = len(project.splits.final) * config.release.replays / len(study.conditions)
        total = total.plus(rollouts(baseline, 0))
        total = total.plus(rollouts(scoring, _edits_kept(earlier + rounds)))
        for number in range(rounds):
            total = total.plus(a_round(number))
        return total

    all_rounds = until(search.rounds)
    return PhaseEstimate(until(min(search.rounds, 1)), all_rounds, search.rounds * search.proposals)


def _edits_kept(rounds: int) -> float:
    """Return the edits in a parent after so many rounds.

    Round n's best candidate is the best so far about one time in n.
    """
    return sum(1 / number for number in range(1, rounds + 1))


def _growth(project: Project, sample: EditSample) -> tuple[float, float]:
    """Return the share of the baseline's cost that an edit adds, and how many edits can add it."""
    if not sample.before_tokens:
        return 0, 0
    growth = sample.after_tokens / sample.before_tokens - 1
    if growth < 0:  # a prompt cannot go on shrinking
        return growth, 1
    if sample.added_characters <= 0:
        return growth, math.inf
    limit = growth_limit(project.config.checks, project.own_harness.characters)
    return growth, limit / (sample.added_characters / sample.valid)
