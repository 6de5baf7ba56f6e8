"""The team's own commands, `before_run` and `after_promote`. They are trusted, as a scorer is."""

from collections.abc import Mapping

from sgpo.common.logs import get_logger
from sgpo.common.text import redact, trim
from sgpo.config import Config
from sgpo.errors import SgpoError
from sgpo.models.clients import guard_keys
from sgpo.sandbox.job import Job
from sgpo.sandbox.local import LocalSandbox, trusted_environment
from sgpo.sandbox.pool import Pool

log = get_logger(__name__)
OUTPUT_BYTES = 10_000_000


def run_hook(
    config: Config, name: str, env: Mapping[str, str] | None = None, stdin: str = ""
) -> None:
    """Run one of the commands in `[nightly]` on the host, if it is set, and log its output.

    Args:
        config: Gives the command, its folder and its time limit.
        name: "before_run" or "after_promote".
        env: Variables to add to its environment.
        stdin: Its standard input.

    Raises:
        SgpoError: It failed, or reached its time limit.
    """
    if not (command := getattr(config.nightly, name)):
        return
    guard_keys(config)
    seconds = config.nightly.timeout_seconds
    job = Job(command, stdin.encode(), seconds, OUTPUT_BYTES, folder=config.folder, env=env or {})
    with Pool(LocalSandbox(trusted_environment())) as pool:
        result = pool.run(job)
    if output := redact((result.stdout + result.stderr).decode(errors="replace")).strip():
        log.info(f"{name}: {trim(output, 4_000)}")
    if failure := result.failure(job):
        raise SgpoError(f"nightly.{name} {failure}\nCorrect it in {config.file}.")
