"""EvoHarness-RL's cost-aware reward: solve it, in few steps, and at first try out the memory."""

import math
from collections.abc import Sequence

from sgpo.credit.advantages import SUCCESS_REWARD
from sgpo.credit.episodes import steps_of
from sgpo.harness.memory import ACTIONS
from sgpo.store.records import Event


def cost_aware_reward(solved: bool, trace: Sequence[Event], limit: int, variety: float) -> float:
    kinds = {str(event.get("memory")) for event in trace} & ACTIONS.keys()
    # A harness can leave steps out of its trace, but not its calls.
    steps = max(len(steps_of(trace)), sum("call" in event for event in trace))
    thrift = max(1 - steps / limit, 0)
    return solved * (SUCCESS_REWARD + thrift) + variety * len(kinds) / len(ACTIONS)


def cosine_anneal(first: float, number: int, rounds: int) -> float:
    """Half a cosine, from `first` in round 1 to zero in the last."""
    return first * (1 + math.cos(math.pi * (number - 1) / (rounds - 1))) / 2 if rounds > 1 else 0
