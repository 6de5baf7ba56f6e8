"""The `[sandbox]` and `[cluster]` sections: where rollouts run."""

import os
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from sgpo.config.section import Section, Text, Variable


def default_image() -> str:
    """Return the image for a file that names none.

    `SGPO_IMAGE` serves machines that have a mirror, and no way to the public image.
    """
    return os.environ.get("SGPO_IMAGE") or "python:3.12-slim"


class SandboxConfig(Section):
    """The [sandbox](sandbox.md) in which rollouts run."""

    kind: Literal["auto", "docker", "local"] = "auto"
    """Where rollouts run. `local` confines nothing. `auto` is Docker, and falls back to `local`
    only where nothing that a model wrote can execute."""
    image: Text = Field(default_factory=default_image)
    """The Docker image. By default it is the variable `SGPO_IMAGE`, or else `python:3.12-slim`."""
    dockerfile: Text | None = None
    """A Dockerfile that builds the image, with the snapshot as its context."""
    requirements: Text | None = None
    """A requirements file, a `pyproject.toml` or a `uv.lock`, whose packages are installed on top
    of `image`."""
    env: list[Variable] = []
    """Environment variables that are passed through. Provider keys are refused."""
    mounts: dict[Text, Text] = {}
    """Large data to show read-only, as `{ "where it appears" = "where it is" }`."""
    hosts: list[Annotated[str, Field(pattern=r"^[\w.-]+(:\d{1,5})?$")]] = []
    """The only hosts that a rollout may reach, through an HTTP proxy."""
    timeout_seconds: PositiveFloat = 300
    """The time limit for one rollout. If it is not set, the models' `timeout_seconds` is added."""
    concurrency: Annotated[int, Field(ge=1, le=256)] = 8
    """How many rollouts, or candidates, run at once. Rate limits [lower it](models.md#outages) for
    a while."""
    memory_megabytes: Annotated[int, Field(ge=64)] = 2048
    """The memory limit for one rollout, in Docker."""
    processes: Annotated[int, Field(ge=8)] = 256
    """The most processes in one rollout, in Docker."""
    output_bytes: PositiveInt = 1_000_000
    """The most output from one rollout."""

    @model_validator(mode="after")
    def _one_recipe(self) -> Self:
        if self.dockerfile and self.requirements:
            raise ValueError("dockerfile and requirements both say how to build; keep one")
        return self


class ClusterConfig(Section):
    """Rollouts on [more than one machine](deployment.md#more-than-one-machine)."""

    address: Text | None = None
    """The address of a Dask scheduler. Without it, rollouts run on this machine."""
