"""The commands that set a project up: init and check."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sgpo.cli.options import DEFAULT_CONFIG, ConfigFile, Json
from sgpo.cli.terminal import live_status, print_facts, print_json, say
from sgpo.common.text import count, duration, percent
from sgpo.errors import InputError

if TYPE_CHECKING:
    from sgpo.setup.findings import Checkup


def init(
    folder: Annotated[
        Path | None, Argument(metavar="[DIR]", help="The harness's folder; by default this one.")
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    example: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Copy an example: agentx, intents, long-errand, circle-packing or gym-policy.",
        ),
    ] = None,
    tasks: Annotated[Path | None, Option(metavar="FILE", help="The file of tasks.")] = None,
    command: Annotated[str | None, Option(metavar="CMD", help="Runs your harness once.")] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="Any litellm model name.")] = None,
    as_json: Json = False,
) -> None:
    """Find the agents, the tasks and a likely scorer, and write sgpo.toml."""
    from sgpo.setup.init import initialise

    file = (folder or Path()) / config
    guesses = initialise(file, example, tasks, command, model)
    if as_json:
        print_json({"config": str(file), "guesses": {g.name: g.value for g in guesses}})
        return
    if example:
        say(f"Wrote the {example} example to {file.parent.resolve()}", "bold")
    else:
        say(f"Wrote {file} with these guesses. Correct any that are wrong.", "bold")
    rows = [
        (
            g.name,
            (json.dumps(g.value, ensure_ascii=False) if g.value else "not set")
            + f"  # {g.why}" * bool(g.why),
        )
        for g in guesses
    ]
    step = f"cd {shlex.quote(str(file.parent))} && " * (file.parent != Path())
    step += ("sgpo run" if example else "sgpo check") + f" -c {file.name}" * (
        file.name != "sgpo.toml"
    )
    print_facts([*rows, ("Next", step)])


def check(
    config: ConfigFile = DEFAULT_CONFIG,
    offline: Annotated[bool, Option("--offline", help="Only read files.")] = False,
    as_json: Json = False,
) -> None:
    """Try the set-up on one task, and estimate a run's cost, before money is spent."""
    from sgpo.config import load_config
    from sgpo.project import Project
    from sgpo.setup.checkup import check_project

    with Project(load_config(config)) as project, live_status(lambda: "Checking"):
        checkup = check_project(project, offline)
    if as_json:
        print_json(checkup.model_dump(mode="json"))
    else:
        step = ("sgpo check" if offline else "sgpo run") + f" -c {config}" * (
            config != DEFAULT_CONFIG
        )
        print_facts(_facts(checkup) + [("Next", step)] * (not checkup.problems))
    if checkup.problems:
        raise InputError("\n".join(checkup.problems))


def _facts(checkup: "Checkup") -> list[tuple[str, str]]:
    from sgpo.report.summary_text import SIMULATED, cost_text

    splits = ", ".join(f"{number:,} {split}" for split, number in checkup.tasks.items())
    rows = [
        ("Agents", "\n".join(f"{agent.name} ({agent.path})" for agent in checkup.agents)),
        ("Code", "\n".join(checkup.code)),
        ("Tasks", splits if checkup.tasks["test"] else "a single problem; no test split applies"),
        ("Sandbox", checkup.sandbox),
    ]
    if checkup.smallest_gain and checkup.next_level:
        lines = [
            f"{count(checkup.looks, 'look')} so far; the next may take a "
            f"{percent(checkup.next_level)} risk of a false gain",
            f"the smallest pass/fail gain that it can confirm is {checkup.smallest_gain:.3f}",
            f"with typical noise, it takes about {checkup.likely_gain:.2f}",
        ]
        rows.append(("Test", "\n".join(lines)))
    if checkup.configured:
        asked = [f"{use.requested} → {use.model} ({use.section})" for use in checkup.models]
        used = {use.section for use in checkup.models}
        routes = asked + [f"{m} ({s})" for s, m in checkup.configured.items() if s not in used]
        rows.append(("Models", "\n".join([*routes, *[SIMULATED] * checkup.simulated])))
    if checkup.scores and checkup.spent:
        scores = ", ".join(f"{score:.3g}" for score in checkup.scores)
        rows.append(("Trial", f"scored {scores}; {cost_text(checkup.spent)}"))
    if estimate := checkup.estimate:
        dollars = "" if estimate.usd is None else f", ${estimate.usd:,.2f}"
        whole = f"{estimate.tokens:,} tokens{dollars}, {duration(estimate.minutes * 60)}"
        rows.append(
            ("Estimate", f"{count(estimate.rounds, 'round')} within the budget: about {whole}")
        )
    return [row for row in rows if row[1]] + [("Warning", warning) for warning in checkup.warnings]
