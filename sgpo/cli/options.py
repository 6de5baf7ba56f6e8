"""The arguments that commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DEFAULT_CONFIG = Path("sgpo.toml")
ConfigFile = Annotated[Path, Option("--config", "-c", metavar="PATH", help="The sgpo.toml to use.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document, and nothing else.")]
RunName = Annotated[
    str | None, Argument(metavar="[RUN]", help="A run's id; the latest by default.")
]
NoPrefect = Annotated[bool, Option("--no-prefect", help="Call the same steps without Prefect.")]
