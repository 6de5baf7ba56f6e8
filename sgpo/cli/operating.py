"""The commands of an operator: serve, export and gc."""

import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from sgpo.cli.options import DEFAULT_CONFIG, ConfigFile, Json
from sgpo.cli.terminal import print_facts, print_json, print_table, say
from sgpo.common.text import count
from sgpo.errors import InputError

if TYPE_CHECKING:
    from sgpo_flows.service import Service


NEEDED = {
    "sft": "with a model call and a success; --min-score lowers that bar",
    "preference": "two of one task, whose replies and scores differ",
    "steps": "with a model call or a line in SGPO_TRACE",
}


class Table(StrEnum):
    runs = "runs"
    candidates = "candidates"
    rollouts = "rollouts"


class Format(StrEnum):
    jsonl = "jsonl"
    csv = "csv"
    sft = "sft"
    preference = "preference"
    steps = "steps"


class Rule(StrEnum):
    beacon = "beacon"
    gigpo = "gigpo"
    admire = "admire"


def serve(
    files: Annotated[
        list[Path] | None,
        Option("--config", "-c", metavar="PATH", help="An sgpo.toml. Repeat it for several."),
    ] = None,
    cron: Annotated[str | None, Option(metavar="EXPR", help="Overrides nightly.cron.")] = None,
    timezone: Annotated[
        str | None, Option(metavar="TZ", help="Overrides nightly.timezone.")
    ] = None,
    host: Annotated[
        str, Option(help="Where Prefect listens, unless one is configured.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65_535, help="Its port; 0 takes a free one.")] = 4200,
    alive_file: Annotated[
        Path | None, Option(resolve_path=True, help="Touched at each poll, for a health check.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run every night, and serve the Prefect UI."""
    from sgpo.config import load_config

    schedule = {"cron": cron, "timezone": timezone}
    configs = [load_config(f).overridden(nightly=schedule) for f in files or [DEFAULT_CONFIG]]

    from sgpo_flows import service

    service.serve(configs, host, port, alive_file, lambda started: _announce(started, as_json))


def _announce(service: "Service", as_json: bool) -> None:
    if as_json:
        print_json(service.model_dump(mode="json"))
    else:
        say(f"The Prefect UI is at {service.ui}", "bold green")
        rows = (
            (
                plan.name,
                f"{plan.cron} ({plan.timezone})",
                f"{plan.next_run:%a %Y-%m-%d %H:%M %Z}" if plan.next_run else "paused in the UI",
            )
            for plan in service.deployments
        )
        print_table(("deployment", "schedule", "next run"), rows)
        say("To start one now, choose it under Deployments, and then Run. Ctrl-C stops serving.")
    sys.stdout.flush()


def export(
    config: ConfigFile = DEFAULT_CONFIG,
    tables: Annotated[
        list[Table] | None, Option("--table", help="By default all three. Repeat it for two.")
    ] = None,
    name: Annotated[str | None, Option("--run", metavar="RUN", help="By default all.")] = None,
    form: Annotated[
        Format, Option("--format", help="jsonl or csv for the tables; the others are for training.")
    ] = Format.jsonl,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="DIR",
            help="By default .sgpo/export. With one table, - is standard output.",
        ),
    ] = None,
    credit: Annotated[Rule | None, Option(help="For steps; overrides search.credit.")] = None,
    min_score: Annotated[
        float | None, Option(help="For training: what counts as a success; by default the top.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write runs, candidates and rollouts, or optimisation rollouts for training."""
    from sgpo.config import load_config
    from sgpo.maintenance.export import export_files, export_training, write_lines, write_rows
    from sgpo.maintenance.training import training_rows
    from sgpo.project import Project
    from sgpo.store.history import all_runs, find_run

    wanted, piped = [table.value for table in tables or Table], str(output) == "-"
    trains = form not in (Format.jsonl, Format.csv)
    if trains and tables:
        raise InputError(f"--format {form} writes optimisation rollouts alone. Leave --table out.")
    if piped and ((len(wanted) > 1 and not trains) or as_json):
        raise InputError("Standard output takes one table. Choose it with --table, without --json.")
    with Project(
        load_config(config).overridden(search={"credit": credit and credit.value})
    ) as project:
        database = project.database
        runs = [find_run(database, name)] if name else all_runs(database)[::-1]
        folder = output or project.config.state_folder / "export"
        if trains:
            rows = training_rows(project, runs, form, min_score)
            if piped:
                write_lines(rows, sys.stdout)
                return
            exported = export_training(rows, form, folder)
        elif piped:
            write_rows(project, runs, wanted[0], form, sys.stdout)
            return
        else:
            exported = export_files(project, runs, wanted, form, folder)
    if as_json:
        print_json({table: about.model_dump(mode="json") for table, about in exported.items()})
    else:
        print_facts([(count(e.rows, "row"), os.path.relpath(e.file)) for e in exported.values()])
        if trains and not exported[form].rows:
            say(f"It needs stored rollouts of optimisation tasks, {NEEDED[form]}.")


def gc(
    config: ConfigFile = DEFAULT_CONFIG,
    days: Annotated[float | None, Option(min=0, help="Overrides store.keep_days.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
    as_json: Json = False,
) -> None:
    """Prune old traces and leftovers. Nothing that a result rests on is removed."""
    from sgpo.config import load_config
    from sgpo.maintenance.pruning import prune
    from sgpo.project import Project
    from sgpo.search.lifecycle import run_lock

    settings = load_config(config).overridden(store={"keep_days": days})
    with Project(settings) as project, run_lock(project):
        pruned = prune(project, dry_run)
    if as_json:
        print_json(pruned.model_dump(mode="json"))
    else:
        say(str(pruned))
