"""The commands that only read: runs, show and diff."""

import sys
from typing import Annotated

from typer import Option

from sgpo.cli.options import DEFAULT_CONFIG, ConfigFile, Json, RunName
from sgpo.cli.terminal import out, print_json, print_table, say
from sgpo.common.text import printable


def runs(config: ConfigFile = DEFAULT_CONFIG, as_json: Json = False) -> None:
    """List the runs, newest first."""
    from sgpo.config import load_config
    from sgpo.project import Project
    from sgpo.report.summary import summarise
    from sgpo.store.history import all_runs, all_studies

    with Project(load_config(config)) as project:
        summaries = [summarise(project, run) for run in all_runs(project.database)]
        studies = all_studies(project.database)
    if as_json:
        print_json([s.model_dump(mode="json", exclude={"candidates"}) for s in summaries])
    elif not summaries:
        say("There is no run yet. Start one with `sgpo run`.")
    else:
        rows = (
            (
                *(
                    s.run,
                    s.status,
                    s.verdict,
                    None if s.gain is None else f"{s.gain:+.3f}",
                    s.rounds,
                ),
                *(f"{s.spent.tokens:,}", "simulated" * s.simulated),
            )
            for s in summaries
        )
        print_table(("run", "status", "verdict", "gain", "rounds", "tokens", ""), rows)
    if studies and not as_json:
        say()
        about = (
            (s.id, s.name, "finished" * (s.status == "finished") or "unfinished") for s in studies
        )
        print_table(("study", "name", "status"), about)


def show(
    name: RunName = None,
    config: ConfigFile = DEFAULT_CONFIG,
    candidates: Annotated[bool, Option("--candidates", help="List every candidate too.")] = False,
    as_json: Json = False,
) -> None:
    """Show a run's verdict, gain and cost."""
    from sgpo.cli.summaries import print_summary
    from sgpo.config import load_config
    from sgpo.project import Project
    from sgpo.report.summary import summarise
    from sgpo.store.history import find_run

    with Project(load_config(config)) as project:
        summary = summarise(project, find_run(project.database, name))
    print_summary(summary, config, as_json, candidates=candidates)


def diff(name: RunName = None, config: ConfigFile = DEFAULT_CONFIG, as_json: Json = False) -> None:
    """Print the baseline against the incumbent, as a patch for `git apply` in harness.path."""
    from sgpo.config import load_config
    from sgpo.project import Project
    from sgpo.store.history import find_run

    with Project(load_config(config)) as project:
        run = find_run(project.database, name)
        patch = project.snapshots.patch(run.baseline, run.incumbent)
    if as_json:
        about = run.model_dump(include={"baseline", "incumbent", "verdict"})
        print_json({"run": run.id, **about, "patch": patch.decode(errors="replace")})
    elif out.is_terminal:
        for line in printable(patch.decode(errors="replace")).splitlines():
            say(line, {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], ""))
    else:
        sys.stdout.buffer.write(patch)
