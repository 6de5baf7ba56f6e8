"""The user's environment for one rollout. It runs on the host, where the harness cannot reach it.

The harness's one connection is joined to its standard streams, and it alone writes the result.
"""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import IO

from sgpo.common.text import redact, trim
from sgpo.config import Config
from sgpo.models.failures import TransientFailure
from sgpo.models.gateway import EX_TEMPFAIL
from sgpo.sandbox.job import Channel, Stream
from sgpo.sandbox.local import trusted_environment
from sgpo.tasks.task import Task

CHUNK = 65_536
GRACE_SECONDS = 30  # to write its result once the harness has ended


class Environment(contextlib.ExitStack):
    """One episode of `environment.command`, started when the harness connects."""

    def __init__(self, config: Config, task: Task, seed: int) -> None:
        super().__init__()
        self._config, self._task, self._seed = config, task, seed
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="sgpo-")))
        self._process: subprocess.Popen[bytes] | None = None
        self._lock, self._open = threading.Lock(), True
        self.channel = Channel(self._serve, {"SGPO_ENVIRONMENT": "{address}"})
        self.callback(self._end)

    def outcome(self) -> tuple[bytes, str | None]:
        """Return its result, or what went wrong as the end of a sentence about the harness."""
        with self._lock:
            self._open = False
        if not self._process:
            return b"", "never connected to $SGPO_ENVIRONMENT"
        try:
            status = self._process.wait(GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            return b"", "ended, and its environment did not"
        said = redact((self._folder / "errors").read_text(errors="replace")).strip()
        if status == EX_TEMPFAIL:
            raise TransientFailure(
                f"Something that the environment needs is down: {trim(said, 1_500)}"
            )
        if status:
            return b"", f"met an environment that exited with status {status}: {trim(said, 1_500)}"
        with (self._folder / "result").open("rb") as file:
            result = file.read(self._config.sandbox.output_bytes)
        return result, None if result.strip() else "left the environment without a result"

    def _serve(self, stream: Stream) -> None:
        with self._lock:
            if not self._open:  # a second try would be a look at the episode's future
                return
            self._open, self._process = False, (process := self._start())
        assert process.stdin
        assert process.stdout
        threading.Thread(target=_feed, args=(stream, process.stdin), daemon=True).start()
        with process.stdout:
            while chunk := os.read(process.stdout.fileno(), CHUNK):
                stream.write(chunk)

    def _start(self) -> subprocess.Popen[bytes]:
        (self._folder / "task").write_text(json.dumps(self._task.document))
        (self._folder / "result").touch()
        files = {f"SGPO_{name.upper()}": str(self._folder / name) for name in ("task", "result")}
        with (self._folder / "errors").open("wb") as errors:
            return subprocess.Popen(
                self._config.environment.command or "",
                shell=True,
                cwd=self._config.folder,
                env=trusted_environment() | files | {"SGPO_SEED": str(self._seed)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
            )

    def _end(self) -> None:
        with self._lock:
            self._open = False
        if self._process and self._process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


def _feed(stream: Stream, pipe: IO[bytes]) -> None:
    with contextlib.suppress(OSError), pipe:
        while chunk := stream.read(CHUNK):
            pipe.write(chunk)
            pipe.flush()
