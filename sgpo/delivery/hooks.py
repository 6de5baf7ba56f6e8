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
    if not (command := getattr(config.nightly, name)):
        return
    guard_keys(config)
    seconds = config.nightly.timeout_seconds
    job = Job(command, stdin.encode(), seconds, OUTPUT_BYTES, folder=config.folder, env=env or {})
    with Pool(LocalSandbox(trusted_environment())) as pool:
        result = pool.run(job)
    if said := redact((result.stdout + result.stderr).decode(errors="replace")).strip():
        log.info(f"{name}: {trim(said, 4_000)}")
    if failure := result.failure(job):
        raise SgpoError(f"nightly.{name} {failure}\nCorrect it in {config.file}.")
