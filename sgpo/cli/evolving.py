"""The commands that spend: run, resume and eval."""

from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sgpo.cli.options import DEFAULT_CONFIG, ConfigFile, Json, NoPrefect, RunName
from sgpo.cli.terminal import live_status, print_facts, print_json, say
from sgpo.errors import Outage

if TYPE_CHECKING:
    from sgpo.project import Project


class Split(StrEnum):
    optimisation = "optimisation"
    validation = "validation"
    test = "test"


def run(
    config: ConfigFile = DEFAULT_CONFIG,
    rounds: Annotated[int | None, Option(min=0, help="Overrides search.rounds.")] = None,
    tokens: Annotated[int | None, Option(min=1, help="Overrides budget.tokens.")] = None,
    seed: Annotated[int | None, Option(help="Overrides search.seed.")] = None,
    fresh: Annotated[bool, Option("--fresh", help="Ignore what earlier runs found.")] = False,
    no_prefect: NoPrefect = False,
    as_json: Json = False,
) -> None:
    """Evolve the harness, then test the result on held-out tasks."""
    from sgpo.config import load_config
    from sgpo.project import Project
    from sgpo.search.beginning import begin
    from sgpo.search.lifecycle import run_lock

    with (
        Project(load_config(config).for_run(rounds, tokens, seed)) as project,
        run_lock(project),
    ):
        _watch(project, begin(project, fresh).id, config, no_prefect, as_json)


def resume(
    name: RunName = None,
    config: ConfigFile = DEFAULT_CONFIG,
    no_prefect: NoPrefect = False,
    as_json: Json = False,
) -> None:
    """Continue a run that was paused, interrupted or killed."""
    from sgpo.config import load_config
    from sgpo.project import Project
    from sgpo.search.lifecycle import run_lock
    from sgpo.store.history import find_run

    with Project(load_config(config)) as project, run_lock(project):
        _watch(project, find_run(project.database, name).id, config, no_prefect, as_json)


def _watch(project: "Project", run_id: str, config: Path, no_prefect: bool, as_json: bool) -> None:
    """Shows progress, and then the summary, however the run ends."""
    from sgpo.cli.summaries import print_summary
    from sgpo.launch import launch
    from sgpo.report.progress import progress_of
    from sgpo.report.summary import Summary, summarise
    from sgpo.store.records import Run

    def summary() -> Summary:
        return summarise(project, database.one(Run, id=run_id))

    database = project.database
    try:
        with live_status(lambda: progress_of(database, database.one(Run, id=run_id))):
            launch(project, run_id, prefect=not no_prefect)
    except BaseException:
        database.patience.end()
        with suppress(Outage):  # the store itself may be what is away
            print_summary(summary(), config, as_json, with_error=False)
        raise
    print_summary(summary(), config, as_json, with_error=False)


def evaluate(
    name: Annotated[
        str | None,
        Argument(
            metavar="[SNAPSHOT]",
            help="A commit, or the latest run's `incumbent` or `baseline`; by default your files.",
        ),
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    split: Annotated[Split, Option(help="The tasks to score on.")] = Split.validation,
    as_json: Json = False,
) -> None:
    """Score one version of the harness."""
    from sgpo.config import load_config
    from sgpo.evaluation.snapshot_score import evaluate_snapshot, find_snapshot
    from sgpo.project import Project
    from sgpo.report.summary_text import SIMULATED, cost_text

    with Project(load_config(config)) as project, live_status(lambda: f"Scoring on {split}"):
        result = evaluate_snapshot(project, find_snapshot(project, name), split.value)
    if as_json:
        print_json(result.model_dump(mode="json"))
        return
    say(f"{result.snapshot[:8]} scores {result.score:.3f} on {result.tasks} {split} tasks", "bold")
    if result.simulated:
        say(SIMULATED, "yellow")
    rows = [(metric, f"{value:.3f}") for metric, value in result.metrics.items()]
    crashes = [("Crashed", f"{result.crashed} rollouts. {result.error}")] if result.crashed else []
    print_facts([*rows, *crashes, ("Cost", cost_text(result.spent))])
