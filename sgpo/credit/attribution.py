"""Attributes the failures in a sample of rollouts to agents and to steps."""

from collections import defaultdict
from collections.abc import Sequence

from sgpo.config import Config
from sgpo.credit.advantages import gigpo
from sgpo.credit.blame import MilestoneGraph, StepWeights, last_diverging_step, loss_by_agent
from sgpo.credit.distilling import distil_milestones
from sgpo.credit.episodes import Episode, episode_of, steps_of
from sgpo.models.clients import ModelClients
from sgpo.store.records import Blame, Event
from sgpo.store.scored import ScoredRollout

DECAY = 0.5  # of earlier blame each round, since the agent may have been mended


def assign_blame(
    config: Config, clients: ModelClients, sample: Sequence[ScoredRollout], earlier: Blame | None
) -> Blame:
    """Return each agent's share of the lost score, and the steps at which each rollout failed.

    Args:
        config: `search.credit` names the rule that finds the failing steps.
        clients: Only the `admire` rule calls them.
        sample: The parent's rollouts on optimisation tasks.
        earlier: The previous round's blame, which counts half.
    """
    groups = defaultdict[str, list[ScoredRollout]](list)
    for result in sample:
        groups[result.task.id].append(result)
    episodes = {task: _build_episodes(config, clients, group) for task, group in groups.items()}
    graph = MilestoneGraph([episode for group in episodes.values() for episode in group])
    carried = earlier.losses if earlier else {}
    losses = defaultdict(float, {agent: DECAY * loss for agent, loss in carried.items()})
    segments = {}
    for task, group in episodes.items():
        for result, episode, advantages in zip(groups[task], group, gigpo(group), strict=True):
            if episode.share >= 1:
                continue
            weights = _steps_named_by_scorer(result, episode)
            if not weights and config.search.credit == "gigpo":
                weights = last_diverging_step(advantages)
            weights = weights or graph.failing_steps(episode)
            segments[result.rollout.key] = sorted(weights)
            for agent, loss in loss_by_agent(episode, weights).items():
                losses[agent] += loss
    return Blame(losses=losses, segments=segments)


def failing_segment(result: ScoredRollout, blame: Blame | None) -> list[Event]:
    """Return the part of a rollout's trace that is blamed, or all of it if no part is.

    Where a blamed step records no action, its agent's model calls are included.
    """
    trace = result.rollout.trace
    places = blame.segments.get(result.rollout.key) if blame else None
    if not places:
        return trace
    all_steps = steps_of(trace)
    if len(places) == len(all_steps):
        return trace
    steps = [step for place, step in enumerate(all_steps) if place in places]
    silent = [step.agent for step in steps if not step.action]
    calls = [event for event in trace if "call" in event and event.get("agent") in silent]
    return calls + [event for step in steps for event in step.events if event not in calls]


def _build_episodes(
    config: Config, clients: ModelClients, group: list[ScoredRollout]
) -> list[Episode]:
    episodes = [episode_of(result.rollout, result.score, config.scorer) for result in group]
    if config.search.credit != "admire" or all(episode.solved for episode in episodes):
        return episodes
    return distil_milestones(clients, group[0].task.input_text, episodes).group


def _steps_named_by_scorer(result: ScoredRollout, episode: Episode) -> StepWeights:
    """Return the steps of the agents whose milestones failed, since the scorer is trusted."""
    agents = {own.agent for own in result.score.milestones or () if own.status == "failed"}
    return {t: 1 for t, step in enumerate(episode.steps) if step.agent and step.agent in agents}
