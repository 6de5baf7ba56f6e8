"""`sgpo report`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sgpo.cli.options import DEFAULT_CONFIG, ConfigFile, Json
from sgpo.cli.terminal import live_status, print_facts, print_json


def command(
    names: Annotated[
        list[str] | None,
        Argument(metavar="RUN", help="Runs, or a study's id or name. By default the latest run."),
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="FILE", help="Where to write it. By default in .sgpo/reports."
        ),
    ] = None,
    nights: Annotated[
        bool, Option("--nights", help="Report on every run, night by night.")
    ] = False,
    csv: Annotated[
        Path | None, Option("--csv", metavar="DIR", help="Also write its tables to this folder.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write an HTML report. It covers a run, several runs, a study or all the nights."""
    from sgpo import api

    with live_status(lambda: "Writing the report"):
        page, file, tables = api.report(config, names or [], nights=nights, output=output, csv=csv)
    if as_json:
        about = {"file": str(file), "kind": page.kind, "bytes": file.stat().st_size}
        print_json(about | {"simulated": page.simulated, "tables": list(map(str, tables))})
    else:
        rows = [("Table", os.path.relpath(table)) for table in tables]
        print_facts([("Report", os.path.relpath(file)), *rows])
