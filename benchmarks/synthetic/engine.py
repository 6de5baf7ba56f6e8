"""The real engine on a world: its loop, checks, store, snapshots, budget and release.

Only the processes are left out. A rollout and a proposal are function calls, and a test holds
that this changes no result.
"""

import json
import shlex
import shutil
import sys
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, cast

import tomlkit

from benchmarks.synthetic import worlds
from benchmarks.synthetic.worlds import FIRST_LINE, OPERATIONS, SPLITS, World, edited
from sgpo.config import load_config
from sgpo.edits.proposers import Proposal, ProposalInput
from sgpo.errors import CapReached
from sgpo.evaluation.evaluator import ScoredRollout, Trial
from sgpo.evaluation.resources import RunResources
from sgpo.models.budget import Budget
from sgpo.models.clients import ModelClients
from sgpo.project import Project
from sgpo.search.beginning import begin
from sgpo.search.context import Search
from sgpo.store.ledger import Ledger
from sgpo.store.records import Cost, Event, Rollout, Score, Spent

REMEMBERED_SNAPSHOTS = 256  # so that the stand-in's own memory stops growing
SCORER = "import json, sys; print(json.load(sys.stdin)['output'])"
PAPERS_RULE = {"admission": "full", "sampler": "uniform", "reuse": False}
Play = Callable[[str, int, int], tuple[float, list[Event]]]  # from a snapshot, a task and a seed


def write_project(folder: Path, world: World, rollouts: int | None, **search: Any) -> Path:
    """`sgpo run` takes it as it is. All but the budget and the rounds is the default."""
    (folder / "harness").mkdir(parents=True)
    (folder / "harness/prompt.md").write_text(FIRST_LINE)
    shutil.copy(worlds.__file__, folder / "harness/world.py")
    rows = ({"input": str(n), "split": split} for split, tasks in SPLITS.items() for n in tasks)
    (folder / "tasks.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))

    def python(*words: object) -> str:
        return shlex.join([sys.executable, "-IS", *map(str, words)])

    harness = python("world.py", "run", world.kind, world.noise, world.seed)
    settings = {
        "version": 1,
        "harness": {"path": "harness", "agents": ["prompt.md"], "command": harness},
        "tasks": {"path": "tasks.jsonl"},
        "scorer": {"kind": "command", "command": python("-c", SCORER)},
        "proposer": {"kind": "command", "command": python("world.py", "propose")},
        "search": {"rounds": 1_000, "seed": world.seed, **search},
        "budget": {"rollouts": rollouts} if rollouts else {},
        "sandbox": {"kind": "local", "concurrency": 1},
    }
    (folder / "sgpo.toml").write_text(tomlkit.dumps(settings))
    return load_config(folder).file


def search_in(project: Project, world: World) -> Search:
    prompt = lru_cache(64)(partial(prompt_of, project))
    return search_of(project, lambda snapshot, *cell: (world.score(prompt(snapshot), *cell), []))


def search_of(project: Project, play: Play) -> Search:
    run = begin(project, fresh=True)
    budget = Budget(ledger := Ledger(project.database, run.id), project.config.budget)
    evaluator = cast(Any, _Replayer(play, budget, ledger))
    resources = RunResources(
        budget, ModelClients(None, None, None, {}), cast(Any, None), cast(Any, None), evaluator
    )
    search = Search(project, resources, run.id)
    search.proposer, search.operations = _Proposer(), list(OPERATIONS)
    return search


def prompt_of(project: Project, snapshot: str) -> str:
    return project.snapshots.read(snapshot)["prompt.md"].data.decode()


class _Proposer:
    def propose(self, brief: ProposalInput) -> Proposal:
        (name,) = brief.request.names
        text = edited(brief.parent.agents[name].text, str(brief.request.operation), brief.seed)
        return Proposal(brief.parent.with_agent_text(name, text))


class _Replayer:
    identity = "synthetic"
    token_limit = None

    def __init__(self, play: Play, budget: Budget, ledger: Ledger) -> None:
        self.runner = self
        self._play, self._budget, self._ledger = play, budget, ledger
        self._paid = lru_cache(REMEMBERED_SNAPSHOTS)(lambda _: dict[tuple[int, int], Any]())
        self._rollout = Rollout(
            key="", account="", tree="", task="", output="",
            seed=0, made_at=datetime.now(UTC), error=None, trace=[], cost=Cost(),
        )  # fmt: skip
        self._score = Score(rollout="", scorer="", value=0, feedback="", metrics={}, cost=Cost())

    def replay(self, batch: Sequence[Trial], purpose: str) -> list[ScoredRollout]:
        keys = [(snapshot, (int(task.input), seed)) for snapshot, task, seed in batch]
        if new := {(snapshot, cell) for snapshot, cell in keys if cell not in self._paid(snapshot)}:
            if self._budget.lacking(amount := Spent(rollouts=len(new))):
                raise CapReached("rollouts")
            self._ledger.add(amount)
        for snapshot, cell in new:
            self._paid(snapshot)[cell] = self._play(snapshot, *cell)
        replays = []
        for (snapshot, cell), trial in zip(keys, batch, strict=True):
            value, trace = self._paid(snapshot)[cell]
            rollout = self._rollout.replace(key=str(cell), seed=trial.seed, trace=trace)
            replays.append(ScoredRollout(trial.task, rollout, self._score.replace(value=value)))
        return replays
