"""Estimates what a search costs, if every candidate is valid and costs what the baseline does."""

import math
from typing import NamedTuple

from sgpo.config import Config, SearchConfig
from sgpo.edits.operations import applicable_categories, operations_of
from sgpo.search.admission.choose import choose_admission
from sgpo.store.records import Cost, Sizes, Spent

PROPOSAL_TOKENS = 6_000  # of evidence and reply, beside the harness itself
LEAST_PROMPT_TOKENS = 500
MARGIN = 1.25  # other tasks may cost more than the ones that were measured


class CostEstimate(NamedTuple):
    """The expected cost of some work. The fields are named for the caps in `[budget]`."""

    tokens: float = 0
    usd: float = 0
    rollouts: float = 0
    minutes: float = 0

    def plus(self, other: "CostEstimate", times: float = 1) -> "CostEstimate":
        """Return this estimate with `times` the other one added."""
        return CostEstimate(*(own + times * more for own, more in zip(self, other, strict=True)))


def estimate_rollouts(config: Config, cost: Cost, rollouts: float) -> CostEstimate:
    """Return the cost of that many rollouts, each of which costs `cost`."""
    minutes = cost.seconds / 60 / config.sandbox.concurrency
    return CostEstimate().plus(CostEstimate(cost.tokens, cost.usd, 1, minutes), rollouts)


def estimate_baseline(config: Config, cost: Cost, validation_tasks: int) -> CostEstimate:
    """Return the cost of measuring the baseline."""
    rule = choose_admission(config.search)
    return estimate_rollouts(config, cost, rule.baseline_rollouts(config.search, validation_tasks))


def estimate_fixed(config: Config, cost: Cost, sizes: Sizes) -> CostEstimate:
    """Return the cost of the baseline, with what is set aside for the release test."""
    release = 2 * sizes.test * sizes.replays
    reserve = estimate_rollouts(config, cost, MARGIN * release)._replace(rollouts=release)
    return estimate_baseline(config, cost, sizes.validation).plus(reserve)


def estimate_least_round(
    config: Config, cost: Cost, validation_tasks: int, characters: int
) -> CostEstimate:
    """Return the least that a round must have, to see one candidate through."""
    search = config.search.model_copy(update={"proposals": 1})
    prompt = characters // 4 + LEAST_PROMPT_TOKENS if config.proposer.kind == "model" else 0
    rollouts = rollouts_a_round(search, validation_tasks)
    return estimate_rollouts(config, cost, rollouts).plus(CostEstimate(tokens=prompt))


def estimate_round(
    config: Config, cost: Cost, validation_tasks: int, characters: int
) -> CostEstimate:
    """Return the cost of one round, for a harness whose prompts have that many characters.

    A coding agent is taken to use all that it may.
    """
    proposer, proposals = config.proposer, config.search.proposals
    share = _shares_of_proposals(config)
    diagnoses = 1 if share["model"] or share["agent"] else 0
    tokens = (proposals * share["model"] + diagnoses) * (PROPOSAL_TOKENS + characters // 4)
    tokens += proposals * share["agent"] * proposer.tokens
    writing = CostEstimate(tokens, tokens * cost.usd / cost.tokens if cost.tokens else 0)
    rollouts = rollouts_a_round(config.search, validation_tasks) + tries_a_round(config)
    return estimate_rollouts(config, cost, rollouts).plus(writing)


def tries_a_round(config: Config) -> float:
    """Return the rollouts that a round's proposers may make themselves."""
    share = _shares_of_proposals(config)
    return config.search.proposals * (share["agent"] + share["tune"]) * config.proposer.rollouts


def _shares_of_proposals(config: Config) -> dict[str, float]:
    possible = operations_of(config.proposer)
    kinds = [
        config.proposer.kind_for(category.operation)
        for category in applicable_categories(config.harness)
        if category.operation in possible
    ]
    return {kind: kinds.count(kind) / (len(kinds) or 1) for kind in ("model", "agent", "tune")}


def rollouts_a_round(settings: SearchConfig, validation_tasks: int) -> int:
    """Return a round's rollouts, without a proposer's own. For a race it is a typical figure."""
    each = choose_admission(settings).candidate_rollouts(settings, validation_tasks)
    return settings.sample * settings.sample_replays + settings.proposals * (1 + each)


def safe_amount(rollouts: int, at_once: int, *costs: Cost) -> Spent:
    """Return enough for that many rollouts at each of the costs, with a margin.

    There is also room for the largest reservation that one call has made.
    """
    each = rollouts * MARGIN
    tokens = each * sum(cost.tokens for cost in costs) + max(c.reserved_tokens for c in costs)
    return Spent(
        tokens=math.ceil(tokens),
        usd=each * sum(cost.usd for cost in costs) + max(cost.reserved_usd for cost in costs),
        rollouts=rollouts * len(costs),
        seconds=each * MARGIN * sum(cost.seconds for cost in costs) / at_once,  # time varies most
    )
