"""`sgpo init`."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sgpo.cli.options import DEFAULT_CONFIG, Json, with_config
from sgpo.cli.terminal import print_facts, print_json, say

if TYPE_CHECKING:
    from sgpo.setup.init import Guess


def command(
    folder: Annotated[
        Path | None, Argument(metavar="DIR", help="The harness's folder. By default this one.")
    ] = None,
    config: Annotated[
        Path, Option("--config", "-c", metavar="PATH", help="The file to write, inside DIR.")
    ] = DEFAULT_CONFIG,
    example: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Copy an example: agentx, intents, long-errand, circle-packing or gym-policy.",
        ),
    ] = None,
    tasks: Annotated[Path | None, Option(metavar="FILE", help="The file of tasks.")] = None,
    command: Annotated[
        str | None, Option(metavar="CMD", help="The command that runs your harness on one task.")
    ] = None,
    model: Annotated[
        str | None,
        Option(metavar="NAME", help="The model, by its litellm name, such as openai/gpt-4o-mini."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Write sgpo.toml. It finds your agents, your tasks and a likely scorer."""
    from sgpo import api

    file = (folder or Path()) / config
    guesses = api.init(file, example=example, tasks=tasks, command=command, model=model)
    if as_json:
        print_json({"config": str(file), "guesses": {g.name: g.value for g in guesses}})
        return
    if example:
        say(f"Wrote the {example} example to {file.parent.resolve()}", "bold")
    else:
        say(f"Wrote {file} with these guesses. Correct any that are wrong.", "bold")
    next_step = with_config("sgpo run" if example else "sgpo check", Path(file.name))
    if file.parent != Path():
        next_step = f"cd {shlex.quote(str(file.parent))} && {next_step}"
    print_facts([*map(_row, guesses), ("Next", next_step)])


def _row(guess: "Guess") -> tuple[str, str]:
    value = json.dumps(guess.value, ensure_ascii=False) if guess.value else "not set"
    return guess.name, f"{value}  # {guess.why}" if guess.why else value
