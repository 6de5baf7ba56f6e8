"""`sgpo show`."""

from typing import Annotated

from typer import Option

from sgpo.cli.options import DEFAULT_CONFIG, ConfigFile, Json, Markdown, RunName, require_one_form


def command(
    run: RunName = None,
    config: ConfigFile = DEFAULT_CONFIG,
    candidates: Annotated[bool, Option("--candidates", help="List every candidate too.")] = False,
    markdown: Markdown = False,
    as_json: Json = False,
) -> None:
    """Show a run's verdict, gain and cost."""
    from sgpo import api
    from sgpo.cli.summary import print_summary

    require_one_form(as_json, markdown)
    if markdown:
        print(api.pull_request(config, run))
    else:
        print_summary(api.show(config, run), config, as_json, candidates=candidates)
