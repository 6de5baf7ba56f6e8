"""Which sandbox a configuration gets."""

from sgpo.common.logs import get_logger
from sgpo.config import Config
from sgpo.errors import InputError
from sgpo.sandbox.container import DockerSandbox
from sgpo.sandbox.job import Sandbox, SandboxDown
from sgpo.sandbox.local import LocalSandbox, scrubbed_environment
from sgpo.sandbox.recipes import ImageRecipe

log = get_logger(__name__)


class NoEngine(InputError):
    """Docker is needed, and has no engine or no image."""


def open_sandbox(
    config: Config, project: str, recipe: ImageRecipe | None, lease: str, holds_written_code: bool
) -> Sandbox:
    """Return the sandbox that `sandbox.kind` asks for.

    "auto" falls back to a local process only where nothing that a model wrote could execute.

    Args:
        config: The project's configuration.
        project: The project's id, with which containers are labelled.
        recipe: How to build the image, if it is to be built.
        lease: The caller's lease, by which the containers can be found if it is killed.
        holds_written_code: Whether a snapshot in the store has code from a proposer.

    Raises:
        NoEngine: Docker is needed, and has no engine or no image.
        InputError: The image cannot be built.
    """
    if config.sandbox.kind != "local":
        try:
            return DockerSandbox(config.sandbox, project, recipe, config.mounts, lease)
        except SandboxDown as problem:
            if config.sandbox.kind == "docker" or holds_written_code or _may_run_model_text(config):
                raise NoEngine(
                    f"{problem} Start Docker, or set sandbox.image to an image that it has. "
                    'To run unconfined, knowingly, set sandbox.kind = "local".'
                ) from None
            log.warning(
                f"{problem} Using the local sandbox: nothing that a model writes can execute here."
            )
    return LocalSandbox(scrubbed_environment())


def _may_run_model_text(config: Config) -> bool:
    """Return whether any command might execute a model's text. The built-in runtime does not."""
    kinds, models = config.proposer.kinds, config.models
    if config.scorer.kind == "tests":
        return True
    if kinds == {"tune"} and not (models.agent or models.routes):
        return False  # it changes only numbers, and the harness can call no model
    return bool(config.harness.entry or config.harness.code or kinds & {"command", "agent"})
