"""The command that sets a project up."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sgpo.cli.options import Json
from sgpo.cli.terminal import print_json, say


def init(
    example: Annotated[str, Option(metavar="NAME", help="The example to copy, such as agentx.")],
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where to put it.")] = Path(),
    as_json: Json = False,
) -> None:
    """Write an example harness, with its tasks and its sgpo.toml."""
    from sgpo.setup.example import copy_example

    files = copy_example(example, folder)
    if as_json:
        print_json({"config": str(folder / "sgpo.toml"), "files": files})
        return
    say(f"Wrote the {example} example to {folder.resolve()} ({len(files)} files).")
    say("Next: " + f"cd {shlex.quote(str(folder))} && " * (folder != Path()) + "sgpo run")
