"""A round's blame, from the parent's rollouts on optimisation tasks."""

from collections import defaultdict
from collections.abc import Sequence

from sgpo.credit.advantages import gigpo
from sgpo.credit.blame import MilestoneGraph, StepWeights, last_diverging_step, loss_by_agent
from sgpo.credit.distilling import guided
from sgpo.credit.episodes import Episode, episode_of, steps_of
from sgpo.evaluation.evaluator import ScoredRollout
from sgpo.search.context import Search
from sgpo.store.records import Blame, Event, Round

FADING = 0.5  # each round, since an agent that was to blame may have been mended


def blame_of(search: Search, number: int, sample: Sequence[ScoredRollout]) -> Blame:
    groups = defaultdict[str, list[ScoredRollout]](list)
    for replay in sample:
        groups[replay.task.id].append(replay)
    episodes = {task: _episodes(search, group) for task, group in groups.items()}
    stages = MilestoneGraph([episode for group in episodes.values() for episode in group])
    last = search.database.get(Round, run=search.id, number=number - 1)
    earlier = last.blame.losses if last and last.blame else {}
    losses = defaultdict(float, {agent: FADING * loss for agent, loss in earlier.items()})
    segments = {}
    for task, group in episodes.items():
        for replay, episode, credits in zip(groups[task], group, gigpo(group), strict=True):
            if episode.share >= 1:
                continue
            weights = (
                _named_by_the_scorer(replay, episode)
                or (search.config.search.credit == "gigpo" and last_diverging_step(credits))
                or stages.failing_steps(episode)
            )
            segments[replay.rollout.key] = sorted(weights)
            for agent, loss in loss_by_agent(episode, weights).items():
                losses[agent] += loss
    return Blame(losses=losses, segments=segments)


def segment_of(replay: ScoredRollout, blame: Blame | None) -> list[Event]:
    """The part of its trace that went wrong, with its agents' calls if it does not say enough."""
    trace = replay.rollout.trace
    if not (blame and (places := blame.segments.get(replay.rollout.key))):
        return trace
    if len(places) == len(whole := steps_of(trace)):
        return trace
    steps = [step for t, step in enumerate(whole) if t in places]
    silent = [step.agent for step in steps if not step.action]
    calls = [event for event in trace if "call" in event and event.get("agent") in silent]
    return calls + [event for step in steps for event in step.events if event not in calls]


def _episodes(search: Search, group: list[ScoredRollout]) -> list[Episode]:
    episodes = [episode_of(r.rollout, r.score, search.config.scorer) for r in group]
    if search.config.search.credit != "admire" or all(episode.solved for episode in episodes):
        return episodes
    return guided(search.resources.clients, group[0].task.input_text, episodes).group


def _named_by_the_scorer(replay: ScoredRollout, episode: Episode) -> StepWeights:
    """It is trusted, and a harness's own milestones are not."""
    agents = {own.agent for own in replay.score.milestones or () if own.status == "failed"}
    return {t: 1 for t, step in enumerate(episode.steps) if step.agent and step.agent in agents}
