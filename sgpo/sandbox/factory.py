"""Which sandbox a configuration gets."""

from sgpo.common.logs import get_logger
from sgpo.config import Config
from sgpo.errors import InputError
from sgpo.sandbox.container import DockerSandbox
from sgpo.sandbox.images import ImageRecipe
from sgpo.sandbox.job import Sandbox, SandboxDown
from sgpo.sandbox.local import LocalSandbox, scrubbed_environment

log = get_logger(__name__)


def open_sandbox(
    config: Config, project: str, recipe: ImageRecipe | None, lease: str, holds_written_code: bool
) -> Sandbox:
    """`holds_written_code` says that a snapshot in the store has code from a proposer."""
    if config.sandbox.kind != "local":
        try:
            return DockerSandbox(config.sandbox, project, recipe, config.mounts, lease)
        except SandboxDown as problem:
            if config.sandbox.kind == "docker" or holds_written_code or _may_run_model_text(config):
                raise InputError(
                    f"{problem} Start Docker, or set sandbox.image to an image that it has. "
                    'To run unconfined, knowingly, set sandbox.kind = "local".'
                ) from None
            log.warning(
                f"{problem} Using the local sandbox: nothing that a model writes can execute here."
            )
    return LocalSandbox(scrubbed_environment())


def _may_run_model_text(config: Config) -> bool:
    """The built-in runtime only looks things up. Any other command might execute a reply."""
    kinds, models = config.proposer.kinds, config.models
    if config.scorer.kind == "tests":
        return True
    if kinds == {"tune"} and not (models.agent or models.routes):
        return False  # it changes only numbers, and the harness can call no model
    return bool(config.harness.command or config.harness.code or kinds & {"command", "agent"})
