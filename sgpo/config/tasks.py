"""The `[tasks]` and `[environment]` sections."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from sgpo.config.section import Section, Text


class TasksConfig(Section):
    """The [tasks](tasks.md) on which the harness is scored."""

    path: Text
    """The task file."""
    input: Text | Annotated[list[Text], Field(min_length=1)] | None = None
    """The column, or list of columns, that the harness is given. By default it is guessed."""
    sheet: Text | None = None
    """The sheet of a workbook that holds the tasks. By default it is guessed."""
    target: Text | None = None
    """The column that holds the right answer. By default it is guessed."""
    splits: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (50, 25, 25)
    """The relative sizes of the optimisation, validation and test splits."""
    single: bool = False
    """Whether the file holds [one deterministic problem](code.md#a-single-problem), with nothing to
    hold out."""


class EnvironmentConfig(Section):
    """A trusted [environment](code.md#an-environment) that the harness acts in."""

    command: Text | None = None
    """The command that runs the environment for one rollout."""
