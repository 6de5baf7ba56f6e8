"""The `[models]` section."""

from typing import Annotated, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from sgpo.config.section import Section, Text, Variable


class ModelConfig(Section):
    """One [model](models.md), and how to reach it."""

    name: Text
    """Any litellm model name, such as `openai/gpt-4o-mini`."""
    base_url: Annotated[str, Field(pattern="^https?://")] | None = None
    """The address of its server. By default it is the provider's."""
    api_key_env: Variable | None = None
    """The environment variable that holds its key. By default it is the provider's usual one."""
    max_tokens: PositiveInt = 1024
    """The most output tokens that one call may ask for."""
    context_tokens: PositiveInt = 16_000
    """The size of its context. Traces are trimmed to fit, keeping both ends."""
    timeout_seconds: PositiveFloat = 120
    """The time limit for one call."""
    retries: NonNegativeInt = 4
    """How often a failed call is tried again."""
    usd_per_million: tuple[NonNegativeFloat, NonNegativeFloat] | None = None
    """The prices of a million input and a million output tokens. By default they come from
    litellm's list. A cap in dollars needs them."""
    start: Text | None = None
    """A command that serves OpenAI's protocol on `SGPO_PORT`. sgpo starts it, and it ends with
    sgpo."""
    simulated: bool = False
    """Whether the model is a simulation. Every figure is then labelled so."""

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if self.start and self.base_url:
            raise ValueError("start and base_url both say where the model is; keep one")
        return self


class ModelsConfig(Section):
    """The [model](models.md) that plays each role."""

    agent: ModelConfig | None = None
    """The model that answers the harness."""
    proposer: ModelConfig | None = None
    """The model that diagnoses failures and writes edits. By default it is `agent`."""
    judge: ModelConfig | None = None
    """The model that grades by a rubric. By default it is `agent`."""
    reviewer: ModelConfig | None = None
    """A model that [reviews every patch](code.md#cheat-review) for cheating."""
    embedding: ModelConfig | None = None
    """The embedding model of [`admire`](long-tasks.md#blame). By default a local one runs."""
    routes: dict[str, ModelConfig] = {}
    """Further models for the harness, each under the name by which the harness asks for it."""

    @property
    def simulated(self) -> bool:
        return any(model.simulated for model in self.configured().values())

    def configured(self) -> dict[str, ModelConfig]:
        """Each model that the file sets, under the name of its section."""
        roles = {role: model for role, model in self if role != "routes"}
        routes = {f'routes."{name}"': model for name, model in self.routes.items()}
        return {f"models.{key}": model for key, model in (roles | routes).items() if model}
