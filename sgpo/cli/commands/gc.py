"""`sgpo gc`."""

from typing import Annotated

from typer import Option

from sgpo.cli.options import DEFAULT_CONFIG, ConfigFile, Json
from sgpo.cli.terminal import live_status, print_json, say


def command(
    config: ConfigFile = DEFAULT_CONFIG,
    days: Annotated[
        float | None, Option(metavar="N", min=0, help="Overrides store.keep_days.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be removed.")] = False,
    as_json: Json = False,
) -> None:
    """Remove old traces and leftovers. Whatever a result rests on is kept."""
    from sgpo import api

    with live_status(lambda: "Pruning"):
        pruned = api.gc(config, days=days, dry_run=dry_run)
    if as_json:
        print_json(pruned.model_dump(mode="json"))
    else:
        say(str(pruned))
