"""`sgpo study`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated

from rich.console import Console
from typer import Argument, Option

from sgpo.cli.options import DEFAULT_CONFIG, ConfigFile, Json, NoPrefect
from sgpo.cli.terminal import err, live_status, out, print_facts, print_json, print_table, say
from sgpo.common.text import count
from sgpo.errors import Outage

if TYPE_CHECKING:
    from sgpo.api import StudyResult, StudyView
    from sgpo.store.studies import Study


def command(
    name: Annotated[
        str, Argument(metavar="NAME_OR_FILE", help="archives, e1, e2, e3, or a study's TOML file.")
    ],
    config: ConfigFile = DEFAULT_CONFIG,
    only: Annotated[
        str | None, Option(metavar="A,B", help="Compare only these conditions.")
    ] = None,
    seeds: Annotated[
        int | None,
        Option(metavar="N", min=2, help="How many seeds each condition gets. By default 5."),
    ] = None,
    rounds: Annotated[
        int | None, Option(metavar="N", min=0, help="The rounds of each run, or of each phase.")
    ] = None,
    tokens: Annotated[
        int | None,
        Option(metavar="N", min=1, help="The whole study's cap. By default budget.tokens."),
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only estimate the cost, from a few rollouts.")
    ] = False,
    fresh: Annotated[bool, Option("--fresh", help="Start again, and do not resume.")] = False,
    no_prefect: NoPrefect = False,
    as_json: Json = False,
) -> None:
    """Compare settings by running each on the same seeds. The same command resumes it."""
    from sgpo import api

    result = api.study(
        config,
        name,
        only=only,
        seeds=seeds,
        rounds=rounds,
        tokens=tokens,
        dry_run=dry_run,
        fresh=fresh,
        prefect=not no_prefect,
        watch=partial(_show_progress, as_json),
    )
    if dry_run and not result.report:
        _print_plan(result.study, err if as_json else out)
        if not as_json:
            return
    _print_result(result, as_json)


@contextmanager
def _show_progress(as_json: bool, study: "StudyView") -> Iterator[None]:
    """Show the plan, a status line while the study works, and its result if it stops early."""
    _print_plan(study.plan, err)
    try:
        with live_status(study.progress):
            yield
    except BaseException as error:
        with suppress(Outage):  # the store itself may be down
            _print_result(study.result(), as_json)
        if isinstance(error, Outage):
            raise Outage(
                f"{error}\nThe study is paused. To go on, give the same command again, "
                "without --fresh."
            ) from None
        raise


def _print_plan(study: "Study", console: Console) -> None:
    from sgpo.report.study import plan_rows

    print_facts(plan_rows(study) + [("Warning", warning) for warning in study.warnings], console)


def _print_result(result: "StudyResult", as_json: bool) -> None:
    from sgpo.report.study import conditions_table, differences_table, spending_text
    from sgpo.report.summary_text import SIMULATED

    study, summary, report = result
    if as_json:
        print_json(summary.model_dump(mode="json") | {"report": str(report) if report else None})
        return
    done = f"{summary.runs_done} of {count(summary.forecast.runs, 'run')}"
    say(f"\nStudy {study.id} is {summary.status}, after {done}", "bold")
    if summary.simulated:
        say(SIMULATED, "yellow")
    rows = [
        ("Cost", spending_text(summary)),
        *(("Warning", warning) for warning in summary.warnings),
    ]
    if not report:
        print_facts([*rows, ("Next", "the same command, without --fresh, continues it")])
        return
    conditions = conditions_table(summary.conditions).without("runs", "valid structure edits")
    for table in (conditions, differences_table(summary.differences)):
        say()
        print_table(table.headers, table.shown())
    say()
    for conclusion in summary.conclusions:
        say(conclusion, "bold")
    print_facts([*rows, ("Report", os.path.relpath(report))])
