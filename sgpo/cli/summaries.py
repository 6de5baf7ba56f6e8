"""A run's summary on the terminal."""

import shlex
from pathlib import Path

from sgpo.cli.options import DEFAULT_CONFIG
from sgpo.cli.terminal import print_facts, print_json, print_table, say
from sgpo.report.summary import Summary
from sgpo.report.summary_text import SIMULATED, headline, next_command, problem_rows, summary_rows

STYLES = {"confirmed": "bold green", "unconfirmed": "bold yellow"}


def print_summary(
    summary: Summary,
    config: Path,
    as_json: bool,
    *,
    with_error: bool = True,
    candidates: bool = False,
) -> None:
    if as_json:
        print_json(summary.model_dump(mode="json"))
        return
    if candidates:
        _print_candidates(summary)
    command, why = next_command(summary, listed=candidates)
    if config != DEFAULT_CONFIG and command.startswith("sgpo"):
        command += f" -c {shlex.quote(str(config))}"
    rows = summary_rows(summary) + problem_rows(summary, with_error)
    say(f"\nRun {summary.run} is {headline(summary)}", STYLES.get(summary.verdict or "", "bold"))
    if summary.simulated:
        say(SIMULATED, "yellow")
    print_facts([*rows, ("Next", f"{command}\n{why}")])


def _print_candidates(summary: Summary) -> None:
    print_table(
        ("round", "level", "parent", "edit", "snapshot", "outcome", "reason"),
        (
            (
                *(c.round, c.level, c.parent_source, c.edit),
                *(c.snapshot and c.snapshot[:8], c.outcome, c.reason),
            )
            for c in summary.candidates
        ),
    )
