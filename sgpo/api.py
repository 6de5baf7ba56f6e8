"""The Python API. Each function returns the document that its command prints with `--json`."""

import os
from pathlib import Path
from typing import Any, Literal, TypedDict, cast

from sgpo.config import load_config
from sgpo.delivery.promote import promote_run
from sgpo.launch import launch
from sgpo.project import Project
from sgpo.report.summary import summarise
from sgpo.search.beginning import begin
from sgpo.search.lifecycle import run_lock
from sgpo.setup.checkup import check_project
from sgpo.store.history import find_run

ConfigPath = str | os.PathLike[str]


class TestSummary(TypedDict):
    tasks: int
    baseline: float
    incumbent: float
    gain: float
    interval: list[float]


class SpentSummary(TypedDict):
    tokens: int
    usd: float | None
    rollouts: int


class Summary(TypedDict):
    """The main keys. The manual lists the rest."""

    run: str
    status: Literal["running", "finished", "paused", "interrupted", "failed"]
    stopped_by: str | None
    verdict: Literal["confirmed", "unconfirmed", "unchanged"] | None
    simulated: bool
    baseline: str
    incumbent: str
    test: TestSummary | None
    spent: SpentSummary
    edits: list[dict[str, Any]]
    candidates: list[dict[str, Any]]
    warnings: list[str]


def run(
    config: ConfigPath = "sgpo.toml",
    *,
    rounds: int | None = None,
    tokens: int | None = None,
    seed: int | None = None,
    fresh: bool = False,
    prefect: bool = True,
) -> Summary:
    """Evolves the harness. Raises InputError, Outage (resumable) or SgpoError."""
    settings = load_config(Path(config)).for_run(rounds, tokens, seed)
    with Project(settings) as project, run_lock(project):
        launch(project, run_id := begin(project, fresh).id, prefect)
    return show(config, run_id)


def resume(
    config: ConfigPath = "sgpo.toml", run: str | None = None, *, prefect: bool = True
) -> Summary:
    """Continues a paused, interrupted or killed run; by default the latest."""
    with Project(load_config(Path(config))) as project, run_lock(project):
        launch(project, run_id := find_run(project.database, run).id, prefect)
    return show(config, run_id)


def show(config: ConfigPath = "sgpo.toml", run: str | None = None) -> Summary:
    with Project(load_config(Path(config))) as project:
        summary = summarise(project, find_run(project.database, run))
    return cast(Summary, summary.model_dump(mode="json"))


def check(config: ConfigPath = "sgpo.toml", *, offline: bool = False) -> dict[str, Any]:
    """What would stop a run is under "problems"."""
    with Project(load_config(Path(config))) as project:
        return check_project(project, offline).model_dump(mode="json")


def promote(
    config: ConfigPath = "sgpo.toml", run: str | None = None, *, force: bool = False
) -> dict[str, Any]:
    """The new branch's name is under "branch"."""
    with Project(load_config(Path(config))) as project:
        return promote_run(project, find_run(project.database, run), force).model_dump(mode="json")
