"""`sgpo reject`."""

from typing import Annotated

from typer import Option

from sgpo.cli.options import DEFAULT_CONFIG, ConfigFile, Json, RunName
from sgpo.cli.terminal import say


def command(
    edit: Annotated[int, Option(metavar="N", help="The edit's number in `sgpo show`.")],
    reason: Annotated[
        str, Option(metavar="TEXT", help="Why you refuse it. Proposers see this from now on.")
    ],
    run: RunName = None,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Drop one edit from a run's result, and keep the rest."""
    from sgpo import api
    from sgpo.cli.summary import print_summary

    summary = api.reject(config, run, edit=edit, reason=reason)
    print_summary(summary, config, as_json)
    if not as_json:
        branch = f"sgpo/{summary.run}"
        say(f"If you promoted this run, the branch {branch} still holds the refused edit.")
