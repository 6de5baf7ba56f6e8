"""Three published rules for a step's advantage, within a group of episodes of one task.

An advantage is a value minus its group's mean. It is not divided by the standard deviation: that is
the default in GiGPO's and BEACON's own code, and it keeps a small group's noise small. Each rule
returns a list of credits for each episode, with one credit for each step.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import fmean
from typing import NamedTuple

from sgpo.credit.episodes import Episode, segments_of

GAMMA = 0.95  # the discount for each step
SUCCESS_REWARD = 10  # the reward for the top score, and for a milestone
MATCH_THRESHOLD = 0.75  # the cosine similarity above which a step matches a milestone
MATCH_WEIGHT = 0.3  # of a match's similarity, in the reward of a failed episode


class Credit(NamedTuple):
    """One step's reward, and the two parts of its advantage."""

    reward: float
    episode: float  # the advantage of the whole episode
    step: float  # and of this step; both count in full

    @property
    def advantage(self) -> float:
        return self.episode + self.step


def gigpo(group: Sequence[Episode]) -> list[list[Credit]]:
    """Credit steps by GiGPO (group-in-group policy optimisation, arXiv 2505.10978).

    A step's reward is the episode's discounted return. It is compared with the rewards of the steps
    that start from the same state.
    """
    returns = [
        [SUCCESS_REWARD * e.share * GAMMA ** (len(e.steps) - 1 - t) for t in range(len(e.steps))]
        for e in group
    ]
    states = [[object() if s.state is None else s.state for s in e.steps] for e in group]
    return _to_credits(group, returns, states)


def beacon(group: Sequence[Episode]) -> list[list[Credit]]:
    """Credit steps by BEACON (arXiv 2605.06078).

    A step's reward is larger the nearer it is to the milestone that ends its segment, and zero in
    an unfinished segment. It is compared with all the group's steps in the same segment.
    """
    rewards, segment_numbers = [], []
    for episode in group:
        step_rewards, numbers = list[float](), list[int]()
        for number, segment in enumerate(segments_of(episode.steps)):
            end = segment[-1]
            prize = SUCCESS_REWARD if episode.steps[end].milestone else 0
            step_rewards += [prize * GAMMA ** (end - t) for t in segment]
            numbers += [number] * len(segment)
        rewards.append(step_rewards)
        segment_numbers.append(numbers)
    return _to_credits(group, rewards, segment_numbers)


def admire(
    group: Sequence[Episode], matches: Sequence[dict[int, float]], milestones: int
) -> list[list[Credit]]:
    """Credit steps by ADMIRE (arXiv 2602.11524).

    A successful episode is rewarded only at the steps that match a milestone. A failed one also
    gets its share of the milestones at every step. All steps are compared with each other.

    Args:
        group: The episodes of one task.
        matches: The result of `match_milestones` for each episode.
        milestones: How many milestones the task has.
    """
    rewards = []
    for episode, matched in zip(group, matches, strict=True):
        similarities = [matched.get(t, 0) for t in range(len(episode.steps))]
        if episode.solved:
            rewards.append(similarities)
        else:
            progress = len(matched) / (milestones or 1)
            rewards.append([progress + MATCH_WEIGHT * similarity for similarity in similarities])
    return _to_credits(group, rewards, [[0] * len(episode.steps) for episode in group])


def match_milestones(cosines: Sequence[Sequence[float]]) -> dict[int, float]:
    """Match steps to milestones in order, and return each matching step's similarity.

    Args:
        cosines: For each step, its cosine similarity with each milestone.
    """
    matches: dict[int, float] = {}
    for t, row in enumerate(cosines):
        if len(matches) < len(row) and row[len(matches)] > MATCH_THRESHOLD:
            matches[t] = float(row[len(matches)])
    return matches


def _to_credits(
    group: Sequence[Episode], rewards: list[list[float]], kinds: Sequence[Sequence[Hashable]]
) -> list[list[Credit]]:
    """Turn rewards into credits, comparing each step with the steps of the same kind."""
    steps = [
        list(zip(*episode_steps, strict=True)) for episode_steps in zip(rewards, kinds, strict=True)
    ]
    by_kind = defaultdict(list)
    for reward, kind in (step for episode_steps in steps for step in episode_steps):
        by_kind[kind].append(reward)
    mean_share = fmean(episode.share for episode in group)
    means = {kind: fmean(kind_rewards) for kind, kind_rewards in by_kind.items()}
    return [
        [
            Credit(reward, SUCCESS_REWARD * (episode.share - mean_share), reward - means[kind])
            for reward, kind in episode_steps
        ]
        for episode, episode_steps in zip(group, steps, strict=True)
    ]
