"""`sgpo export`."""

import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from sgpo.cli.options import DEFAULT_CONFIG, ConfigFile, Json
from sgpo.cli.terminal import live_status, print_facts, print_json, say
from sgpo.common.text import count
from sgpo.errors import InputError

# The formats for training, and the rollouts that each needs.
TRAINING_FORMATS = {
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


class CreditRule(StrEnum):
    beacon = "beacon"
    gigpo = "gigpo"
    admire = "admire"


def command(
    config: ConfigFile = DEFAULT_CONFIG,
    tables: Annotated[
        list[Table] | None,
        Option("--table", help="A table to write; you can repeat it. By default all three."),
    ] = None,
    run: Annotated[
        str | None, Option("--run", metavar="RUN", help="The run to export. By default all.")
    ] = None,
    form: Annotated[
        Format, Option("--format", help="jsonl or csv for the tables. The others are for training.")
    ] = Format.jsonl,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="DIR",
            help="By default .sgpo/export. With one table, - means standard output.",
        ),
    ] = None,
    credit: Annotated[
        CreditRule | None, Option(help="With --format steps, overrides search.credit.")
    ] = None,
    min_score: Annotated[
        float | None,
        Option(help="For training, the lowest score that is a success. By default the highest."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Write the store's rows as tables, or as data for training."""
    from sgpo import api

    names = [table.value for table in tables or Table]
    for_training, piped = form in TRAINING_FORMATS, str(output) == "-"
    if for_training and tables:
        raise InputError(f"--format {form} writes optimisation rollouts alone. Leave --table out.")
    if piped and (as_json or (len(names) > 1 and not for_training)):
        raise InputError("Standard output takes one table. Choose it with --table, without --json.")
    target = sys.stdout if piped else output
    with live_status(lambda: "Exporting"):
        if for_training:
            rule = credit.value if credit else None
            files = api.export_for_training(
                config, form, run=run, output=target, credit=rule, min_score=min_score
            )
        else:
            files = api.export_tables(config, names, form, run=run, output=target)
    if as_json:
        print_json({name: file.model_dump(mode="json") for name, file in files.items()})
    elif not piped:
        print_facts([(count(f.rows, "row"), os.path.relpath(f.file)) for f in files.values()])
        if for_training and not files[form].rows:
            say(f"It needs stored rollouts of optimisation tasks, {TRAINING_FORMATS[form]}.")
