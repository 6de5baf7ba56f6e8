"""`sgpo eval`."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from sgpo.cli.options import DEFAULT_CONFIG, ConfigFile, Json
from sgpo.cli.terminal import live_status, print_facts, print_json, say


class Split(StrEnum):
    optimisation = "optimisation"
    validation = "validation"
    test = "test"


def command(
    snapshot: Annotated[
        str | None,
        Argument(
            metavar="SNAPSHOT",
            help="A snapshot's commit, or the latest run's `incumbent` or `baseline`. "
            "By default your files.",
        ),
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    split: Annotated[Split, Option(help="The tasks to score on.")] = Split.validation,
    as_json: Json = False,
) -> None:
    """Score one version of the harness."""
    from sgpo import api
    from sgpo.report.summary_text import SIMULATED, cost_text

    with live_status(lambda: f"Scoring on {split}"):
        result = api.evaluate(config, snapshot, split.value)
    if as_json:
        print_json(result.model_dump(mode="json"))
        return
    say(f"{result.snapshot[:8]} scores {result.score:.3f} on {result.tasks} {split} tasks", "bold")
    if result.simulated:
        say(SIMULATED, "yellow")
    rows = [(metric, f"{value:.3f}") for metric, value in result.metrics.items()]
    if result.crashed:
        rows.append(("Crashed", f"{result.crashed} rollouts. {result.error}"))
    print_facts([*rows, ("Cost", cost_text(result.spent))])
