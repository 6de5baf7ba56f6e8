"""`sgpo serve`. It starts the service in `sgpo_flows`, whose nightly flow calls the API."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from sgpo.cli.options import DEFAULT_CONFIG, Json
from sgpo.cli.terminal import print_json, print_table, say

if TYPE_CHECKING:
    from sgpo_flows.deployments import Plan
    from sgpo_flows.service import Service


def command(
    files: Annotated[
        list[Path] | None,
        Option("--config", "-c", metavar="PATH", help="An sgpo.toml. Repeat it to serve several."),
    ] = None,
    cron: Annotated[str | None, Option(metavar="EXPR", help="Overrides nightly.cron.")] = None,
    timezone: Annotated[
        str | None, Option(metavar="TZ", help="Overrides nightly.timezone.")
    ] = None,
    host: Annotated[
        str, Option(help="Where Prefect's server listens. Unused if you have configured one.")
    ] = "127.0.0.1",
    port: Annotated[
        int, Option(metavar="N", min=0, max=65_535, help="The server's port. 0 takes a free one.")
    ] = 4200,
    alive_file: Annotated[
        Path | None, Option(resolve_path=True, help="A file to touch regularly, for health checks.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run every night, and serve the Prefect UI."""
    from sgpo.config import load_config

    schedule = {"cron": cron, "timezone": timezone}
    configs = [load_config(file).overridden(nightly=schedule) for file in files or [DEFAULT_CONFIG]]

    from sgpo_flows.service import serve

    serve(configs, host, port, alive_file, partial(_announce, as_json))


def _announce(as_json: bool, service: "Service") -> None:
    if as_json:
        print_json(service.model_dump(mode="json"))
    else:
        say(f"The Prefect UI is at {service.ui}", "bold green")
        if service.password_file:
            say(f"Sign in with the whole line in {service.password_file}, which only you can read.")
        print_table(("deployment", "schedule", "next run"), map(_row, service.deployments))
        say("To start one now, choose it under Deployments, and then Run. Ctrl-C stops serving.")
    sys.stdout.flush()


def _row(plan: "Plan") -> tuple[str, str, str]:
    next_run = f"{plan.next_run:%a %Y-%m-%d %H:%M %Z}" if plan.next_run else "paused in the UI"
    return plan.name, f"{plan.cron} ({plan.timezone})", next_run
