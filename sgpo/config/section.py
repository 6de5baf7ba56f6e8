"""What every section of a TOML file shares."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Text = Annotated[str, Field(min_length=1)]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")]


class Section(BaseModel):
    """A table of settings that cannot change, and in which an unknown key is an error.

    The string below each field is that key's sentence in docs/configuration.md (`make docs`).
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def check_command(kind: str, command: str | None) -> None:
    """Raise `ValueError` unless a command is given exactly when this kind runs one."""
    runs_one = kind in ("command", "tests")
    if runs_one and not command:
        raise ValueError(f'kind = "{kind}" needs a command')
    if command and not runs_one:
        raise ValueError(f'command is unused while kind is "{kind}"; set kind = "command"')
