"""At most one night for each sgpo.toml.

A night that waits out an outage leaves the run lock free, for commands by hand. This lock keeps
later nights from piling up behind it.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from sgpo.config import Config
from sgpo.errors import RunBlocked


@contextmanager
def night_lock(config: Config) -> Iterator[None]:
    """Hold the lock, or raise `RunBlocked`."""
    config.state_folder.mkdir(0o700, exist_ok=True)
    try:
        held = FileLock(config.state_folder / f"{config.file.name}.night").acquire(timeout=0)
    except Timeout:
        raise RunBlocked("An earlier night is at work, or is waiting out an outage.") from None
    with held:
        yield
