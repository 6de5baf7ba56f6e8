"""Where a rollout went wrong, and how often each agent is to blame."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby

from sgpo.credit.advantages import Credit
from sgpo.credit.episodes import Episode, segments_of

UNIFORM_SHARE = 0.2  # of the draws of a target, so that no agent is ever left out
StepWeights = dict[int, float]  # each step's part of the blame, by its index


class MilestoneGraph:
    """Which milestone follows which, and which agents reach it, as seen in some episodes."""

    def __init__(self, episodes: Sequence[Episode]) -> None:
        self._next = defaultdict[str | None, set[str]](set)
        self._before = defaultdict[str, set[str]](set)
        self._agents: dict[str, set[str | None]] = {}
        for episode in episodes:
            previous, passed = None, set[str]()
            for segment in segments_of(episode.steps):
                if name := episode.steps[segment[-1]].milestone:
                    # Keep the agents who always take part: after a missed milestone, one segment
                    # holds the work towards two.
                    agents = {episode.steps[t].agent for t in segment}
                    self._agents[name] = self._agents.get(name, agents) & agents
                    self._next[previous].add(name)
                    self._before[name] |= passed
                    previous, passed = name, passed | {name}

    def failing_steps(self, episode: Episode) -> StepWeights:
        """Return the steps at which an episode went wrong, with a weight for each.

        These are in the first segment where other episodes reached a milestone that this one never
        did. Failing that, they are the steps after its last milestone, or else all its steps.
        """
        steps, previous = episode.steps, None
        reached = {step.milestone for step in steps}
        for segment in segments_of(steps):
            missed = self._next[previous] - reached
            if name := steps[segment[-1]].milestone:  # it skipped one, or its task has others
                missed &= self._before[name]
            responsible = {agent for milestone in missed for agent in self._agents[milestone]}
            if blamed := [t for t in segment if steps[t].agent in responsible]:
                return dict.fromkeys(blamed, 1)
            if not name and any(reached):
                return _soonest_first(episode, segment)
            previous = name
        return dict.fromkeys(range(len(steps)), 1)


def last_diverging_step(credits: Sequence[Credit]) -> StepWeights:
    """Return the last step that did worse than others from the same state, if there is one."""
    behind = [
        t for t, credit in enumerate(credits) if credit.step < -1e-9 and credit.episode < -1e-9
    ]
    return dict.fromkeys(behind[-1:], 1)


def loss_by_agent(episode: Episode, weights: StepWeights) -> dict[str, float]:
    """Share out what an episode's score lacks among the agents of the weighted steps."""
    losses = defaultdict[str, float](float)
    for t, weight in weights.items():
        if agent := episode.steps[t].agent:
            losses[agent] += (1 - episode.share) * weight / sum(weights.values())
    return losses


def targeting_probabilities(
    losses: Mapping[str, float], agents: Collection[str]
) -> dict[str, float]:
    """Return each agent's probability of being an edit's target; empty if none has a loss."""
    total = sum(losses.get(agent, 0) for agent in agents)
    if not total:
        return {}
    return {
        agent: UNIFORM_SHARE / len(agents) + (1 - UNIFORM_SHARE) * losses.get(agent, 0) / total
        for agent in agents
    }


def _soonest_first(episode: Episode, segment: range) -> StepWeights:
    """Weigh each agent's turn half as much as the one before, whose failure it may inherit."""
    turns = [list(turn) for _, turn in groupby(segment, lambda t: episode.steps[t].agent)]
    return {t: 0.5**number / len(turn) for number, turn in enumerate(turns) for t in turn}
