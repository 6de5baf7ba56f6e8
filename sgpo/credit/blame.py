"""Where a rollout went wrong, and how often each agent is to blame."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby

from sgpo.credit.advantages import Credit
from sgpo.credit.episodes import Episode, segments_of

FLOOR = 0.2  # the share of the draws that stays uniform
StepWeights = dict[int, float]  # by step


class MilestoneGraph:
    """What all the episodes show of the work: which milestone follows which, and whose it is."""

    def __init__(self, episodes: Sequence[Episode]) -> None:
        self._next = defaultdict[str | None, set[str]](set)
        self._before = defaultdict[str, set[str]](set)
        self._workers: dict[str, set[str | None]] = {}
        for episode in episodes:
            previous, passed = None, set[str]()
            for segment in segments_of(episode.steps):
                if name := episode.steps[segment[-1]].milestone:
                    # Only those who always take part, since a segment after a miss holds two jobs.
                    agents = {episode.steps[t].agent for t in segment}
                    self._workers[name] = self._workers.get(name, agents) & agents
                    self._next[previous].add(name)
                    self._before[name] |= passed
                    previous, passed = name, passed | {name}

    def failing_steps(self, episode: Episode) -> StepWeights:
        """The first segment in which others reached a milestone that this episode never did.

        Without one, the steps after its last milestone; and without those, all alike.
        """
        steps, previous = episode.steps, None
        reached = {step.milestone for step in steps}
        for segment in segments_of(steps):
            missed = self._next[previous] - reached
            if name := steps[segment[-1]].milestone:  # it skipped one, or its task has others
                missed &= self._before[name]
            workers = {agent for own in missed for agent in self._workers[own]}
            if own := [t for t in segment if steps[t].agent in workers]:
                return dict.fromkeys(own, 1)
            if not (previous := name) and any(reached):
                return _soonest_first(episode, segment)
        return dict.fromkeys(range(len(steps)), 1)


def last_diverging_step(credits: Sequence[Credit]) -> StepWeights:
    """The last step that did worse than others from its state: after it, their ways had parted."""
    behind = [t for t, own in enumerate(credits) if own.step < -1e-9 and own.episode < -1e-9]
    return dict.fromkeys(behind[-1:], 1)


def loss_by_agent(episode: Episode, weights: StepWeights) -> dict[str, float]:
    """What its score lacks, shared among the agents of those steps."""
    losses = defaultdict[str, float](float)
    for t, weight in weights.items():
        if agent := episode.steps[t].agent:
            losses[agent] += (1 - episode.share) * weight / sum(weights.values())
    return losses


def targeting_probabilities(
    losses: Mapping[str, float], agents: Collection[str]
) -> dict[str, float]:
    total = sum(losses.get(agent, 0) for agent in agents)
    return {
        agent: FLOOR / len(agents) + (1 - FLOOR) * losses.get(agent, 0) / total
        for agent in (agents if total else ())
    }


def _soonest_first(episode: Episode, segment: range) -> StepWeights:
    """Each agent's turn counts half as much as the one before, whose failure it may inherit."""
    turns = [list(own) for _, own in groupby(segment, lambda t: episode.steps[t].agent)]
    return {t: 0.5**number / len(own) for number, own in enumerate(turns) for t in own}
