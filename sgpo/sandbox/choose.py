"""Which sandbox a configuration gets."""

from sgpo.config import Config
from sgpo.errors import InputError
from sgpo.logs import get_logger
from sgpo.sandbox.container import DockerSandbox
from sgpo.sandbox.images import Recipe
from sgpo.sandbox.job import Sandbox, SandboxDown
from sgpo.sandbox.local import LocalSandbox, scrubbed_environment

log = get_logger(__name__)


def choose_sandbox(config: Config, project: str, recipe: Recipe | None, visit: str) -> Sandbox:
    if config.sandbox.kind != "local":
        try:
            return DockerSandbox(config.sandbox, project, recipe, config.mounts, visit)
        except SandboxDown as problem:
            if config.sandbox.kind == "docker" or _may_run_model_text(config):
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
    commands = (config.harness.command, config.proposer.command, config.scorer.kind == "tests")
    return any(commands) or bool(config.harness.code)
