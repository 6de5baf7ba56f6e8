"""The `[proposer]` section."""

from typing import Literal, Self

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from sgpo.config.section import Section, Text, check_command

ProposerKind = Literal["model", "examples", "command", "agent", "tune"]


class ProposerConfig(Section):
    """What [writes the edits](method.md#proposers)."""

    kind: ProposerKind = "model"
    """The proposer for every operation that `operations` does not name."""
    operations: dict[str, ProposerKind] = {}
    """Operations that another kind of proposer takes, such as `{ tune = "tune" }`."""
    command: Text | None = None
    """The command of the `command` kind, or your own [coding agent](code.md#a-coding-agent) for the
    `agent` kind."""
    files: list[Text] = []
    """Files that are put in the command's working copy. They are never part of a patch."""
    rollouts: NonNegativeInt = 32
    """The rollouts that `agent` and `tune` may spend on their own tries, for one candidate."""
    tasks: PositiveInt = 3
    """The number of tasks on which one such try is scored."""
    tokens: PositiveInt = 300_000
    """The tokens that a coding agent may spend on one candidate."""
    timeout_seconds: PositiveFloat = 1_800
    """The time that a coding agent may take for one candidate."""
    history: bool = False
    """Whether a coding agent also gets the run's attempts and rollouts as a SQLite file."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if "agent" not in self.kinds or "command" in self.kinds:
            check_command("command" if "command" in self.kinds else self.kind, self.command)
        return self

    @property
    def kinds(self) -> set[ProposerKind]:
        return {self.kind, *self.operations.values()}

    @property
    def agent_command(self) -> str | None:
        return None if "command" in self.kinds else self.command

    def kind_for(self, operation: str | None) -> ProposerKind:
        return self.operations.get(operation or "", self.kind)
