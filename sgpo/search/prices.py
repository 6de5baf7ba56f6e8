"""What a search is likely to cost, if every candidate is valid and costs what the baseline does."""

from typing import NamedTuple

from sgpo.config import Config
from sgpo.edits.operations import applicable_categories, operations_of
from sgpo.search.allowance import rollouts_a_round
from sgpo.search.racing.form import MOST_CELLS, REPEATS
from sgpo.store.records import Cost

PROPOSAL_TOKENS = 6_000  # of evidence and reply, beside the harness itself


class Price(NamedTuple):
    """Its fields are named for the caps."""

    tokens: float = 0
    usd: float = 0
    rollouts: float = 0
    minutes: float = 0

    def plus(self, other: "Price", times: float = 1) -> "Price":
        return Price(*(own + times * more for own, more in zip(self, other, strict=True)))


def price_of_rollouts(config: Config, cost: Cost, rollouts: float) -> Price:
    minutes = cost.seconds / 60 / config.sandbox.concurrency
    return Price().plus(Price(cost.tokens, cost.usd, 1, minutes), rollouts)


def price_of_baseline(config: Config, cost: Cost, validation_tasks: int) -> Price:
    if config.search.admission == "full":
        return price_of_rollouts(config, cost, validation_tasks * config.search.replays)
    return price_of_rollouts(config, cost, min(validation_tasks, MOST_CELLS) + REPEATS)


def price_of_round(config: Config, cost: Cost, validation_tasks: int, characters: int) -> Price:
    """A coding agent is taken to use all that it may."""
    proposer, proposals = config.proposer, config.search.proposals
    possible = operations_of(proposer)
    kinds = [
        proposer.kind_for(c.operation)
        for c in applicable_categories(config.harness)
        if c.operation in possible
    ]
    share = {kind: kinds.count(kind) / (len(kinds) or 1) for kind in ("model", "agent", "tune")}
    asking = proposals * share["model"] + bool(share["model"] or share["agent"])
    tokens = (
        asking * (PROPOSAL_TOKENS + characters // 4) + proposals * share["agent"] * proposer.tokens
    )
    words = Price(tokens, tokens * cost.usd / cost.tokens if cost.tokens else 0)
    rollouts = rollouts_a_round(config.search, validation_tasks)
    tries = proposals * (share["agent"] + share["tune"]) * proposer.rollouts
    return price_of_rollouts(config, cost, rollouts + tries).plus(words)
