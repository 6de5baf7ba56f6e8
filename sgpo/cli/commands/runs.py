"""`sgpo runs`."""

from typing import TYPE_CHECKING

from sgpo.cli.options import DEFAULT_CONFIG, ConfigFile, Json
from sgpo.cli.terminal import live_status, print_json, print_table, say

if TYPE_CHECKING:
    from sgpo.report.summary import Summary


def command(config: ConfigFile = DEFAULT_CONFIG, as_json: Json = False) -> None:
    """List the runs and studies, newest first."""
    from sgpo import api

    with live_status(lambda: "Reading the store"):
        runs, studies = api.runs(config)
    if as_json:
        print_json([run.model_dump(mode="json", exclude={"candidates"}) for run in runs])
        return
    if runs:
        print_table(("run", "status", "verdict", "gain", "rounds", "tokens", ""), map(_row, runs))
    else:
        say("There is no run yet. Start one with `sgpo run`.")
    if studies:
        rows = [
            (study.id, study.name, "finished" if study.status == "finished" else "unfinished")
            for study in studies
        ]
        say()
        print_table(("study", "name", "status"), rows)


def _row(run: "Summary") -> tuple[object, ...]:
    gain = None if run.gain is None else f"{run.gain:+.3f}"
    note = "simulated" if run.simulated else None
    return run.run, run.status, run.verdict, gain, run.rounds, f"{run.spent.tokens:,}", note
