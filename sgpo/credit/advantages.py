"""Three published rules for a step's credit, within a group of episodes of one task.

An advantage is a value less its group's mean. It is not divided by a deviation, which is the
default in GiGPO's and BEACON's own code, and keeps a small group's noise small.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import fmean
from typing import NamedTuple

from sgpo.credit.episodes import Episode, segments_of

GAMMA = 0.95
SUCCESS_REWARD = 10  # the reward for the top score, and for a milestone
THRESHOLD, MATCH_WEIGHT = 0.75, 0.3


class Credit(NamedTuple):
    reward: float
    episode: float  # the advantage of the whole episode
    step: float  # and of this step; both count in full

    @property
    def advantage(self) -> float:
        return self.episode + self.step


def gigpo(group: Sequence[Episode]) -> list[list[Credit]]:
    """A step's discounted return, against those of the steps that start from the same state."""
    returns = [
        [SUCCESS_REWARD * e.share * GAMMA ** (len(e.steps) - 1 - t) for t in range(len(e.steps))]
        for e in group
    ]
    states = [[object() if s.state is None else s.state for s in e.steps] for e in group]
    return _credited(group, returns, states)


def beacon(group: Sequence[Episode]) -> list[list[Credit]]:
    """A step's nearness to its milestone, against all the steps of that segment in the group."""
    rewards, segments = [], []
    for episode in group:
        steps = [(k, own[-1], t) for k, own in enumerate(segments_of(episode.steps)) for t in own]
        rewards.append(
            [
                SUCCESS_REWARD * GAMMA ** (end - t) * bool(episode.steps[end].milestone)
                for _, end, t in steps
            ]
        )
        segments.append([k for k, _, _ in steps])
    return _credited(group, rewards, segments)


def admire(
    group: Sequence[Episode], matches: Sequence[dict[int, float]], milestones: int
) -> list[list[Credit]]:
    """A success is rewarded at its matches alone. A failure also gets its progress throughout."""
    rewards = [
        [
            own.get(t, 0)
            if e.solved
            else len(own) / (milestones or 1) + MATCH_WEIGHT * own.get(t, 0)
            for t in range(len(e.steps))
        ]
        for e, own in zip(group, matches, strict=True)
    ]
    return _credited(group, rewards, [[0] * len(episode.steps) for episode in group])


def match_milestones(cosines: Sequence[Sequence[float]]) -> dict[int, float]:
    """From each step's cosine with each milestone: the steps that match them, in order."""
    matches: dict[int, float] = {}
    for t, row in enumerate(cosines):
        if len(matches) < len(row) and row[len(matches)] > THRESHOLD:
            matches[t] = float(row[len(matches)])
    return matches


def _credited(
    group: Sequence[Episode], rewards: list[list[float]], kinds: Sequence[Sequence[Hashable]]
) -> list[list[Credit]]:
    """Each step is compared with those of its kind."""
    steps = [list(zip(*own, strict=True)) for own in zip(rewards, kinds, strict=True)]
    by_kind = defaultdict(list)
    for reward, kind in (step for own in steps for step in own):
        by_kind[kind].append(reward)
    usual, means = fmean(e.share for e in group), {k: fmean(own) for k, own in by_kind.items()}
    return [
        [
            Credit(reward, SUCCESS_REWARD * (episode.share - usual), reward - means[kind])
            for reward, kind in own
        ]
        for episode, own in zip(group, steps, strict=True)
    ]
