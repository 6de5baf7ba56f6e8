"""The commands that compare and explain: study and report."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sgpo.cli.options import DEFAULT_CONFIG, ConfigFile, Json, NoPrefect
from sgpo.cli.terminal import err, live_status, print_facts, print_json, print_table, say
from sgpo.common.text import count
from sgpo.errors import Outage

if TYPE_CHECKING:
    from sgpo.project import Project
    from sgpo.store.studies import Study


def study(
    name: Annotated[
        str, Argument(metavar="NAME_OR_FILE", help="archives, e1, e2, e3, or a study's TOML file.")
    ],
    config: ConfigFile = DEFAULT_CONFIG,
    only: Annotated[str | None, Option(metavar="A,B", help="Compare these conditions.")] = None,
    seeds: Annotated[int | None, Option(min=2, help="Paired seeds; 5 by default.")] = None,
    rounds: Annotated[int | None, Option(min=0, help="For each run, or each phase.")] = None,
    tokens: Annotated[
        int | None, Option(min=1, help="For the whole study; budget.tokens by default.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only state the cost, from a few rollouts.")
    ] = False,
    fresh: Annotated[bool, Option("--fresh", help="Start again, and do not resume.")] = False,
    no_prefect: NoPrefect = False,
    as_json: Json = False,
) -> None:
    """Compare conditions on paired seeds. The same command resumes it."""
    from sgpo.config import load_config
    from sgpo.launch import launch_study
    from sgpo.project import Project
    from sgpo.report.progress import study_progress
    from sgpo.report.study import plan_rows
    from sgpo.store.studies import Study
    from sgpo.study.beginning import begin_study
    from sgpo.study.definition import load_definition
    from sgpo.study.forecast import with_forecast
    from sgpo.study.runner import sole_study

    definition = load_definition(name, only, seeds, rounds, tokens)
    with Project(load_config(config)) as project, sole_study(project):
        database = project.database
        with live_status(lambda: "Estimating the cost"):
            planned = with_forecast(project, begin_study(project, definition, fresh))
        if planned.status != "finished":
            warnings = [("Warning", warning) for warning in planned.warnings]
            print_facts(plan_rows(planned) + warnings, err if as_json or not dry_run else None)
        if dry_run and as_json:
            _print_study(project, planned, as_json)
        if dry_run:
            return
        database.save(planned)
        try:
            with live_status(lambda: study_progress(database, planned)):
                launch_study(project, planned.id, prefect=not no_prefect)
        except BaseException:
            database.patience.end()
            with suppress(Outage):  # the store itself may be what is away
                _print_study(project, database.one(Study, id=planned.id), as_json)
            raise
        _print_study(project, database.one(Study, id=planned.id), as_json)


def _print_study(project: "Project", study: "Study", as_json: bool) -> None:
    from sgpo.report.comparison import compare_study
    from sgpo.report.pages.comparison import study_page
    from sgpo.report.pages.write import write_page
    from sgpo.report.study import (
        conditions_table,
        differences_table,
        spending_text,
        summarise_study,
    )
    from sgpo.report.summary_text import SIMULATED

    summary = summarise_study(project, study, comparison := compare_study(project, study))
    finished = summary.status == "finished"
    file = write_page(project, study_page(study, summary, comparison)) if finished else None
    if as_json:
        print_json(summary.model_dump(mode="json") | {"report": file and str(file)})
        return
    done = f"{summary.runs_done} of {count(summary.forecast.runs, 'run')}"
    say(f"\nStudy {study.id} is {summary.status}, after {done}", "bold")
    if summary.simulated:
        say(SIMULATED, "yellow")
    rows = [
        ("Cost", spending_text(summary)),
        *(("Warning", warning) for warning in summary.warnings),
    ]
    if not file:
        print_facts([*rows, ("Next", "the same command, without --fresh, continues it")])
        return
    conditions = conditions_table(summary.conditions).without("runs", "valid structure edits")
    for table in (conditions, differences_table(summary.differences)):
        say()
        print_table(table.headers, table.shown())
    say()
    for conclusion in summary.conclusions:
        say(conclusion, "bold")
    print_facts([*rows, ("Report", os.path.relpath(file))])


def report(
    names: Annotated[
        list[str] | None,
        Argument(
            metavar="[RUN]...", help="Runs, or a study's id or name; the latest run by default."
        ),
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="By default in .sgpo/reports.")
    ] = None,
    nights: Annotated[bool, Option("--nights", help="Every run, night by night.")] = False,
    csv: Annotated[
        Path | None, Option("--csv", metavar="DIR", help="Also write its tables there.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write one HTML file that works offline: of a run, several runs, a study or the nights."""
    from sgpo.config import load_config
    from sgpo.project import Project
    from sgpo.report.pages.factory import build_page
    from sgpo.report.pages.write import write_page, write_tables

    with Project(load_config(config)) as project:
        page = build_page(project, names or [], nights)
        file = write_page(project, page, output)
        tables = write_tables(page, csv) if csv else []
    if as_json:
        about = {"file": str(file), "kind": page.kind, "bytes": file.stat().st_size}
        print_json(about | {"simulated": page.simulated, "tables": list(map(str, tables))})
    else:
        rows = [("Report", os.path.relpath(file)), *(("Table", os.path.relpath(t)) for t in tables)]
        print_facts(rows)
