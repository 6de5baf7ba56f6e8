"""`sgpo inspect`."""

from typing import Annotated

from typer import Argument, Option

from sgpo.cli.options import DEFAULT_CONFIG, ConfigFile, Json
from sgpo.cli.terminal import live_status, print_json


def command(
    task: Annotated[
        str | None,
        Argument(metavar="TASK", help="A task's id; 5 stands for #5. By default, all that fail."),
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    run: Annotated[
        str | None,
        Option("--run", metavar="RUN", help="Show its two versions. By default the latest run."),
    ] = None,
    snapshot: Annotated[
        list[str] | None,
        Option(metavar="REF", help="Show this git revision or snapshot. May be repeated."),
    ] = None,
    reveal: Annotated[
        bool, Option("--reveal", help="Show a test task, and retire it from the test split.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show one task's transcripts, or list what still fails."""
    from sgpo import api
    from sgpo.cli.inspection import print_inspection

    with live_status(lambda: "Reading the store"):
        found = api.inspect(config, task, run=run, snapshots=snapshot or [], reveal=reveal)
    if as_json:
        print_json(found.model_dump(mode="json"))
    else:
        print_inspection(found, config, run, snapshot or [])
