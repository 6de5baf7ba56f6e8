"""The real engine on a world: its loop, checks, store, snapshots, budget and release.

Only the processes are left out. A rollout and a proposal are function calls, and a test holds
that this changes no result.
"""

import json
import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import tomlkit

from benchmarks.synthetic import worlds
from benchmarks.synthetic.worlds import DOMAINS, FIRST_LINE, OPERATIONS, SPLITS, World
from sgpo.config import load_config
from sgpo.edits.proposers import Proposal, ProposalInput
from sgpo.evaluation.evaluator import Trial
from sgpo.project import Project
from sgpo.search.loop import evolve
from sgpo.search.perform import Perform, directly
from sgpo.search.start import start_run
from sgpo.store.records import Run
from tests.support.evaluator import Play, services_in_memory

SCORER = "import json, sys; print(json.load(sys.stdin)['output'])"
BLIND = World("nothing", "normal", 0)  # its proposer reads no evidence
PAPERS_RULE = {"method": "robust", "admission": "full", "sampler": "uniform", "reuse": False}


def write_project(folder: Path, world: World, rollouts: int | None, **search: Any) -> Path:
    """Write a project that `sgpo run` can run, with default settings but for the arguments."""
    (folder / "harness").mkdir(parents=True)
    (folder / "harness/prompt.md").write_text(FIRST_LINE)
    shutil.copy(worlds.__file__, folder / "harness/world.py")
    rows = [{"input": str(n), "split": split} for split, tasks in SPLITS.items() for n in tasks]
    if world.kind == "opposed domains":
        rows = [row | {"domain": str(int(row["input"]) % DOMAINS)} for row in rows]
    (folder / "tasks.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))

    def python(*words: object) -> str:
        return shlex.join([sys.executable, "-IS", *map(str, words)])

    which = world.kind, world.noise, world.seed
    harness = python("world.py", "run", *which)
    settings = {
        "version": 1,
        "harness": {"path": "harness", "agents": ["prompt.md"], "command": harness},
        "tasks": {"path": "tasks.jsonl"},
        "scorer": {"kind": "command", "command": python("-c", SCORER)},
        "proposer": {"kind": "command", "command": python("world.py", "propose", *which)},
        "search": {"seed": world.seed, **search},
        "budget": {"rollouts": rollouts} if rollouts else {},
        "sandbox": {"kind": "local", "concurrency": 1},
    }
    (folder / "sgpo.toml").write_text(tomlkit.dumps(settings))
    return load_config(folder).file


def evolve_world(
    project: Project, world: World, perform: Perform = directly, fresh: bool = True
) -> Run:
    """Run a search in which the world scores each prompt, and return the finished run."""
    prompt = lru_cache(64)(partial(prompt_of, project))

    def play(trial: Trial) -> Play:
        return Play(world.score(prompt(trial.snapshot), int(trial.task.input), trial.seed))

    return evolve_in_memory(project, play, perform, world, fresh)


def evolve_in_memory(
    project: Project,
    play: Callable[[Trial], Play],
    perform: Perform = directly,
    world: World = BLIND,
    fresh: bool = True,
) -> Run:
    """Run a search whose every edit adds a line to one prompt, and return the finished run."""
    run = start_run(project, fresh)
    services = services_in_memory(project, run.id, play, WorldProposer(world))
    evolve(project, run.id, replace(services, operations=OPERATIONS), perform)
    return project.database.one(Run, id=run.id)


def prompt_of(project: Project, snapshot: str) -> str:
    return project.snapshots.read(snapshot)["prompt.md"].data.decode()


@dataclass(frozen=True)
class WorldProposer:
    world: World

    def propose(self, brief: ProposalInput) -> Proposal:
        (name,) = brief.request.names
        shown = [(int(case.input), case.score) for case in brief.cases if case.failed]
        text, operation = brief.parent.agents[name].text, str(brief.request.operation)
        edited = self.world.edited(text, operation, brief.seed, shown)
        return Proposal(brief.parent.with_agent_text(name, edited))
