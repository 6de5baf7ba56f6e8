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


def _connected(variable: str) -> IO[bytes]:
    host, _, port = os.environ.pop(variable).rpartition(":")
    return socket.create_connection((host, int(port))).makefile("rwb")  # type: ignore[return-value]


def _send(line: IO[bytes], message: Any) -> None:
    line.write(json.dumps(message).encode() + b"\n")
    line.flush()


def serve_shell() -> None:
    line = _connected("SGPO_SHELL")
    for order in line:
        _send(line, _executed(**json.loads(order)))


def _executed(command: str, seconds: float) -> dict[str, Any]:
    shell, trouble = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh", ""
    with tempfile.TemporaryFile() as said:  # a pipe would stay open for what it leaves running
        try:
            process = subprocess.Popen(
                [shell, "-c", command],
                stdin=subprocess.DEVNULL,
                stdout=said,
                stderr=said,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            return {"output": "", "returncode": 127, "exception_info": str(error)}
        try:
            process.wait(seconds)
        except subprocess.TimeoutExpired:
            trouble = f"The command was ended after {seconds:g} seconds."
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        size = said.seek(0, os.SEEK_END)
        said.seek(0)
        output = said.read(OUTPUT_BYTES)
        if size > 2 * OUTPUT_BYTES:
            output += b"\n[...]\n"
            said.seek(size - OUTPUT_BYTES)
        output += said.read(OUTPUT_BYTES)
    text = output.decode(errors="replace")
    return {"output": text, "returncode": process.wait(), "exception_info": trouble}


def try_out(paths: list[str]) -> None:
    os.chdir(os.environ["SGPO_HARNESS"])
    texts = {}
    for path in filter(os.path.isfile, paths):
        with open(path, encoding="utf-8", errors="replace", newline="") as file:
            texts[path] = file.read()
    _send(line := _connected("SGPO_TRY"), texts)
    print(json.loads(line.readline() or '"sgpo is ending this job."'))


if __name__ == "__main__":
    serve_shell() if sys.argv[1] == "shell" else try_out(sys.argv[2:])
