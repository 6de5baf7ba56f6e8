"""A trusted server on the host that lives exactly as long as sgpo needs it."""

import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from sgpo.errors import InputError
from sgpo.sandbox.local import trusted_environment

START_SECONDS = 180
# The shell watches a pipe that only sgpo holds, so the server ends even if sgpo is killed.
# It is asked first, and has ten seconds to write what it holds.
_TETHER = """
trap : TERM
exec 3<&0
(trap '' TERM; read -r _ <&3; kill 0; sleep 10; kill -9 0) >/dev/null 2>&1 &
sh -c "$0" </dev/null 3<&-
kill -9 0
"""


@contextmanager
def served(
    command: str, folder: Path, name: str, env: Mapping[str, str] | None = None
) -> Iterator[str]:
    """Yields its URL. The command must listen on `SGPO_PORT`. Ctrl-C does not reach it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with (
        tempfile.TemporaryFile() as said,
        subprocess.Popen(
            ["/bin/sh", "-c", _TETHER, command],
            cwd=folder,
            env={**trusted_environment(), **(env or {}), "SGPO_PORT": str(port)},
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
                    f"{name} did not start listening on SGPO_PORT. "
                    f"It said: {said.read().decode(errors='replace')[-1_000:]}"
                )
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}"


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
