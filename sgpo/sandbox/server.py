"""A trusted server on the host that lives exactly as long as sgpo needs it."""

import os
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
_SUPERVISOR = """
trap : TERM
exec 3<&0
(trap '' TERM; read -r _ <&3; kill 0; sleep 10; kill -9 0) >/dev/null 2>&1 &
sh -c "$0" </dev/null 3<&-
kill -9 0
"""


@contextmanager
def run_server(
    command: str,
    folder: Path,
    name: str,
    env: Mapping[str, str] | None = None,
    host: str = "127.0.0.1",
    port: int = 0,
) -> Iterator[str]:
    """Run a shell command as a server for the length of the block, and yield its URL.

    Ctrl-C does not reach the server, and it ends even if sgpo is killed.

    Args:
        command: Must listen on `SGPO_HOST` and `SGPO_PORT`.
        folder: Its working directory.
        name: What to call it in messages.
        env: Variables to add to the user's own.
        host: The address to listen on.
        port: The port to listen on, or 0 for any free one.

    Raises:
        InputError: The port is taken, or the server ended or did not listen in time.
    """
    port = _free_port(name, host, port)
    address = {"SGPO_HOST": host, "SGPO_PORT": str(port)}
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            ["/bin/sh", "-c", _SUPERVISOR, command],
            cwd=folder,
            env={**trusted_environment(), **(env or {}), **address},
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as server,
    ):
        deadline = time.monotonic() + START_SECONDS
        while not _listening(host, port):
            if server.poll() is not None or time.monotonic() > deadline:
                output.seek(0)
                raise InputError(
                    f"{name} did not start listening on SGPO_PORT. "
                    f"It said: {output.read().decode(errors='replace')[-1_000:]}"
                )
            time.sleep(0.05)
        yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _free_port(name: str, host: str, port: int) -> int:
    """Return a port that is free, so that no other program's server is taken for this one."""
    try:
        with socket.create_server((host, port), family=_family(host)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise InputError(
            f"{name} cannot listen on {host}:{port}: {os.strerror(error.errno or 0)}. "
            "Choose another address or port."
        ) from None


def _listening(host: str, port: int) -> bool:
    with socket.socket(_family(host)) as probe:
        return probe.connect_ex((host, port)) == 0


def _family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET
