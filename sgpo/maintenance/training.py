"""Optimisation rollouts as data for training: conversations, preference pairs, and steps."""

import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import sqlalchemy as sa

from sgpo.common.seeds import digest
from sgpo.credit.advantages import admire, beacon, gigpo
from sgpo.credit.distilling import guided
from sgpo.credit.episodes import Episode, episode_of
from sgpo.evaluation.grades import crash_score
from sgpo.maintenance.rows import Row
from sgpo.models.budget import Budget
from sgpo.models.clients import open_clients
from sgpo.project import Project
from sgpo.search.preflight import check_credit
from sgpo.store.history import scored_rollouts
from sgpo.store.ledger import Ledger
from sgpo.store.records import Run, Transcript
from sgpo.store.schema import rollouts
from sgpo.tasks.task import OPTIMISATION, Task

Message = dict[str, Any]


class Attempt(NamedTuple):
    about: Row
    episode: Episode
    transcript: Transcript

    def exchanges(self) -> list[tuple[list[Message], Message, list[Message]]]:
        """Each call's prompt, reply and tools."""
        own = ((self.transcript.conversations[n], place) for n, place in self.transcript.replies)
        return [(c.messages[:place], c.messages[place], c.tools) for c, place in own]


Group = tuple[Task, list[Attempt]]


def training_rows(
    project: Project, runs: Sequence[Run], form: str, min_score: float | None
) -> Iterator[Row]:
    groups = _groups(project, runs, min_score)
    return (
        _steps(project, groups)
        if form == "steps"
        else {"sft": _sft, "preference": _pairs}[form](groups)
    )


def _groups(project: Project, runs: Sequence[Run], min_score: float | None) -> Iterator[Group]:
    """Of each task that was an optimisation task then, and still is. Oldest first."""
    database, simulated = project.database, {run.id: run.simulated for run in runs}
    tasks, keys = {t.fingerprint: t for t in project.splits.optimisation}, defaultdict(list)
    index = sa.select(
        rollouts.c.key,
        rollouts.c.account,
        rollouts.c.transcript["task"].as_string().label("fingerprint"),
    )
    for row in database.rows(index.where(database.where(rollouts, purpose=OPTIMISATION))):
        if row.account in simulated and row.fingerprint in tasks:
            keys[row.fingerprint].append(row.key)
    for own in sorted(keys):
        attempts, stored = [], scored_rollouts(database, rollouts.c.key.in_(keys[own]))
        for rollout, score in sorted(stored, key=lambda pair: pair[0].made_at):
            score = crash_score(rollout, project.config) if rollout.error else score
            if score and rollout.transcript:
                episode = episode_of(rollout, score, project.config.scorer)
                if min_score is not None:
                    episode = episode._replace(solved=score.value >= min_score)
                about = {"task": tasks[own].id, "rollout": rollout.key, "score": score.value}
                about["simulated"] = simulated[rollout.account]
                attempts.append(Attempt(about, episode, rollout.transcript))
        if attempts:
            yield tasks[own], attempts


def _sft(groups: Iterator[Group]) -> Iterator[Row]:
    """Each conversation of a rollout that succeeded, once."""
    for _, attempts in groups:
        rows = {
            digest(own.messages): {"messages": own.messages, "tools": own.tools, **attempt.about}
            for attempt in attempts
            if attempt.episode.solved
            for own in attempt.transcript.conversations
        }
        yield from rows.values()


def _pairs(groups: Iterator[Group]) -> Iterator[Row]:
    """Each worse rollout against the best one that faced the same turn, and answered otherwise."""
    for _, attempts in groups:
        ranked, rows = sorted(attempts, key=lambda own: -own.episode.share), dict[str, Row]()
        for worse in ranked:
            better = (own for own in ranked if own.episode.share > worse.episode.share)
            if row := next(filter(None, (_parting(own, worse) for own in better)), None):
                rows.setdefault(digest(row["prompt"], row["chosen"], row["rejected"]), row)
        yield from rows.values()


def _parting(better: Attempt, worse: Attempt) -> Row | None:
    """Their first differing replies. Where their system prompts differ, it keeps the better's."""
    for (prompt, chosen, tools), (other, rejected, _) in zip(
        better.exchanges(), worse.exchanges(), strict=False
    ):
        if _gist(prompt[-1]) != _gist(other[-1]):
            return None
        if _gist(chosen) != _gist(rejected):
            pair = {"prompt": prompt, "chosen": [chosen], "rejected": [rejected]}
            return {**pair, "tools": tools, **better.about, "rejected_score": worse.about["score"]}
    return None


def _gist(message: Message) -> object:
    """Without the ids of tool calls, which are random."""
    return message["content"], [call["function"] for call in message.get("tool_calls", ())]


def _steps(project: Project, groups: Iterator[Group]) -> Iterator[Row]:
    config, rule = project.config, project.config.search.credit
    check_credit(config)
    with ExitStack() as closing:
        clients = None
        if rule == "admire":
            budget = Budget(
                Ledger(project.database, f"export-{secrets.token_hex(8)}"), config.budget
            )
            clients = open_clients(config, project.database, budget, closing)
        for task, attempts in groups:
            group = [attempt.episode for attempt in attempts]
            if clients:
                group, matches, milestones = guided(clients, task.input_text, group)
                credits = admire(group, matches, len(milestones))
            else:
                credits = {"beacon": beacon, "gigpo": gigpo}[rule](group)
            for attempt, episode, own in zip(attempts, group, credits, strict=True):
                exchanges = attempt.exchanges()
                for t, (step, credit) in enumerate(zip(episode.steps, own, strict=True)):
                    prompt, reply, _ = (
                        exchanges[t] if len(exchanges) == len(own) else ([], None, [])
                    )
                    yield {
                        **attempt.about,
                        "step": t,
                        **{
                            name: getattr(step, name) or ""
                            for name in ("agent", "state", "action", "milestone")
                        },
                        "prompt": prompt,
                        "completion": [reply] if reply else [],
                        "credit": rule,
                        "reward": float(credit.reward),
                        "advantage": float(credit.advantage),
                    }
