"""A model server that sgpo starts itself, from `start` in a model's section."""

import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sgpo.errors import InputError
from sgpo.sandbox.local import trusted_environment

START_SECONDS = 120
# The shell waits for the end of a pipe that only sgpo holds, so the server ends even if sgpo is killed.
_TETHER = 'exec 3<&0; (read -r _ <&3; kill 0) >/dev/null 2>&1 & sh -c "$0" </dev/null 3<&-'


@contextmanager
def served(command: str, folder: Path, section: str) -> Iterator[str]:
    """Yields the base URL. The command is the user's own, and must listen on `SGPO_PORT`."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with (
        tempfile.TemporaryFile() as said,
        subprocess.Popen(
            ["/bin/sh", "-c", _TETHER, command],
            cwd=folder,
            env=trusted_environment() | {"SGPO_PORT": str(port)},
            stdin=subprocess.PIPE,
            stdout=said,
            stderr=said,
            start_new_session=True,
        ) as server,
    ):
        deadline = time.monotonic() + START_SECONDS
        while not _listening(port):
            if server.poll() is not None or time.monotonic() > deadline:
                said.seek(0)
                raise InputError(
                    f"{section}.start did not listen on SGPO_PORT. Correct the command. "
                    f"It said: {said.read().decode(errors='replace')[-1_000:]}"
                )
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}/v1"


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
