"""`sgpo compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from sgpo.cli.options import (
    DEFAULT_CONFIG,
    ConfigFile,
    Json,
    Markdown,
    Split,
    require_one_form,
    with_config,
)
from sgpo.cli.terminal import live_status, print_facts, print_json, say

if TYPE_CHECKING:
    from sgpo.gate.outcome import Outcome

REGRESSION_STATUS = 3


def command(
    base: Annotated[str, Argument(metavar="BASE", help="A git revision, or a snapshot.")],
    new: Annotated[
        str | None, Argument(metavar="NEW", help="Another. By default your files.")
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    split: Annotated[
        Split, Option(metavar="NAME", help="The tasks: validation or optimisation.")
    ] = Split.validation,
    markdown: Markdown = False,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write JUnit XML.")] = None,
    as_json: Json = False,
) -> None:
    """Compare two versions, and exit with 3 if the new one is worse."""
    from sgpo import api
    from sgpo.gate.junit import write_junit
    from sgpo.gate.wording import pull_request

    require_one_form(as_json, markdown)
    outcome = api.compare(config, base, new, split.value, live_status)
    if as_json:
        print_json(outcome.model_dump(mode="json"))
    elif markdown:
        print(pull_request(outcome))
    else:
        _print(outcome, config)
    if junit:
        write_junit(outcome, junit)
    if not outcome.passed:
        raise Exit(REGRESSION_STATUS)


def _print(outcome: "Outcome", config: Path) -> None:
    from sgpo.common.text import trim
    from sgpo.gate.wording import HEADLINES, MOST_TASKS, broken_tasks, figures, inspect_command
    from sgpo.report.summary_text import SIMULATED

    say(HEADLINES[outcome.verdict], "bold" if outcome.passed else "bold red")
    if outcome.simulated:
        say(SIMULATED, "yellow")
    rows = figures(outcome)
    if broken := broken_tasks(outcome):
        width = max(len(task.task) for task in broken[:MOST_TASKS])
        lines = [
            f"{task.task:<{width}}  {task.base:.2f} → {task.new:.2f}  "
            f"{'(must pass) ' if task.must_pass else ''}{trim(' '.join(task.input.split()), 70)}"
            for task in broken[:MOST_TASKS]
        ]
        lines += [f"and {len(broken) - MOST_TASKS:,} more"] if broken[MOST_TASKS:] else []
        advice = with_config(inspect_command(outcome, broken[0]), config)
        rows += [("Broke", "\n".join(lines)), ("Next", advice)]
    print_facts(rows)
