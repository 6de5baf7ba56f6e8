"""The guest as a subprocess. It confines nothing: the host's files are visible."""

import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from functools import partial

from sgpo.sandbox.job import Traits

_HARMLESS = ("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR")


def trusted_environment() -> dict[str, str]:
    """Return the environment for the user's own commands, with sgpo's Python on the path."""
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), os.path.dirname(sys.executable)])
    return {**os.environ, "PATH": path, "SGPO_PYTHON": sys.executable}


def scrubbed_environment() -> dict[str, str]:
    """Return the few variables that a harness may see. None is a secret."""
    return {name: value for name, value in trusted_environment().items() if name in _HARMLESS}


class LocalSandbox:
    """A `Sandbox` whose guests are subprocesses with the given environment."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self.traits = Traits("local", "local", [sys.executable, "-I", "-X", "utf8"])

    def start(self) -> "_Process":
        return _Process([*self.traits.python, "-m", "sgpo.sandbox.guest"], self._env)

    def close(self) -> None:
        """Do nothing, as it holds nothing open."""


class _Process:
    def __init__(self, command: list[str], env: Mapping[str, str]) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, start_new_session=True
        )
        assert self._process.stdin
        assert self._process.stdout
        assert self._process.stderr
        self._input, self._output = self._process.stdin, self._process.stdout
        self._errors, self._stderr = self._process.stderr, b""
        self._closing = threading.Lock()

    def chunks(self) -> Iterator[bytes]:
        return iter(partial(self._output.read1, 65_536), b"")  # type: ignore[attr-defined]

    def send(self, data: bytes) -> None:
        self._input.write(data)
        self._input.flush()

    def close(self) -> None:
        with self._closing:
            if self._errors.closed:
                return
            # The end of its input lets the guest clean up; one that is stuck is killed.
            stuck = threading.Timer(5, self._process.kill)
            stuck.start()
            with contextlib.suppress(OSError):
                self._input.close()
            self._process.wait()
            stuck.cancel()
            with self._errors, self._output:
                self._stderr = self._errors.read()

    def stderr_tail(self) -> str:
        self.close()
        return self._stderr.decode(errors="replace")[-1_000:].strip()
