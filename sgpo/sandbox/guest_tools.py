"""A coding agent's tools inside the sandbox. They use the standard library alone.

`shell` runs the commands that an agent on the host sends. `try FILE...` has the host score a
version of those files. Both speak JSON, one line each way.
"""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from typing import IO, Any

OUTPUT_BYTES = 8_000  # from each end


def _connect(variable: str) -> IO[bytes]:
    host, _, port = os.environ.pop(variable).rpartition(":")
    return socket.create_connection((host, int(port))).makefile("rwb")  # type: ignore[return-value]


def _send(connection: IO[bytes], message: Any) -> None:
    connection.write(json.dumps(message).encode() + b"\n")
    connection.flush()


def serve_shell() -> None:
    """Run each command that the host sends, and answer with its output and status."""
    connection = _connect("SGPO_SHELL")
    for request in connection:
        _send(connection, _execute(**json.loads(request)))


def _execute(command: str, seconds: float) -> dict[str, Any]:
    shell, problem = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh", ""
    with tempfile.TemporaryFile() as log:  # a pipe would stay open for what it leaves running
        try:
            process = subprocess.Popen(
                [shell, "-c", command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            return {"output": "", "returncode": 127, "exception_info": str(error)}
        try:
            process.wait(seconds)
        except subprocess.TimeoutExpired:
            problem = f"The command was ended after {seconds:g} seconds."
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        size = log.seek(0, os.SEEK_END)
        log.seek(0)
        output = log.read(OUTPUT_BYTES)
        if size > 2 * OUTPUT_BYTES:
            output += b"\n[...]\n"
            log.seek(size - OUTPUT_BYTES)
        output += log.read(OUTPUT_BYTES)
    text = output.decode(errors="replace")
    return {"output": text, "returncode": process.wait(), "exception_info": problem}


def try_out(paths: list[str]) -> None:
    """Send the files' texts to the host to be scored, and print its answer."""
    os.chdir(os.environ["SGPO_HARNESS"])
    texts = {}
    for path in filter(os.path.isfile, paths):
        with open(path, encoding="utf-8", errors="replace", newline="") as file:
            texts[path] = file.read()
    _send(connection := _connect("SGPO_TRY"), texts)
    print(json.loads(connection.readline() or '"sgpo is ending this job."'))


if __name__ == "__main__":
    if sys.argv[1] == "shell":
        serve_shell()
    else:
        try_out(sys.argv[2:])
