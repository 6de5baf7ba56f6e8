"""The arguments that commands share."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sgpo.errors import InputError

DEFAULT_CONFIG = Path("sgpo.toml")
ConfigFile = Annotated[Path, Option("--config", "-c", metavar="PATH", help="The sgpo.toml to use.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document, and nothing else.")]
RunName = Annotated[
    str | None, Argument(metavar="RUN", help="A run's id. By default the latest run.")
]
NoPrefect = Annotated[bool, Option("--no-prefect", help="Run the same steps without Prefect.")]
Markdown = Annotated[bool, Option("--markdown", help="Print the text of a pull request.")]


class Split(StrEnum):
    optimisation = "optimisation"
    validation = "validation"
    test = "test"


def require_one_form(as_json: bool, markdown: bool) -> None:
    if as_json and markdown:
        raise InputError("--json and --markdown each take all of standard output. Keep one.")


def with_config(command: str, config: Path) -> str:
    """Return an sgpo command as the user must type it, with `-c` if it needs one."""
    return command if config == DEFAULT_CONFIG else f"{command} -c {shlex.quote(str(config))}"
