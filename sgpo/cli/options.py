"""The arguments that commands share."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DEFAULT_CONFIG = Path("sgpo.toml")
ConfigFile = Annotated[Path, Option("--config", "-c", metavar="PATH", help="The sgpo.toml to use.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document, and nothing else.")]
RunName = Annotated[
    str | None, Argument(metavar="RUN", help="A run's id. By default the latest run.")
]
NoPrefect = Annotated[bool, Option("--no-prefect", help="Run the same steps without Prefect.")]


def with_config(command: str, config: Path) -> str:
    """Return an sgpo command as the user must type it, with `-c` if it needs one."""
    return command if config == DEFAULT_CONFIG else f"{command} -c {shlex.quote(str(config))}"
