"""What the host asks of a sandbox, and what comes back."""

import io
import queue
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from sgpo.common.text import redact, trim
from sgpo.errors import Outage
from sgpo.harness.tree import Tree

_MAX_QUEUED_CHUNKS = 2_048  # of at most 64 KB each


class SandboxDown(Outage):
    """The sandbox itself failed, which says nothing about the command in it."""


class Connection(Protocol):
    """The standard streams of one running guest."""

    def chunks(self) -> Iterator[bytes]: ...
    def send(self, data: bytes) -> None: ...
    def close(self) -> None:
        """Ends the guest and all it started. Safe from any thread, and more than once."""

    def stderr_tail(self) -> str: ...


@dataclass(frozen=True)
class Traits:
    """What the author of a job must know of the sandbox."""

    kind: str
    identity: str  # changes whenever the same command could behave differently in it
    python: list[str]  # starts the guest's interpreter, which can import the built-in runtime
    places: Mapping[Path, str] = field(default_factory=dict)

    def mounted(self, source: Path) -> str:
        """Where a job finds one of the host's paths that the sandbox was given to mount."""
        return self.places.get(source, str(source))


class Sandbox(Protocol):
    traits: Traits

    def start(self) -> Connection: ...
    def close(self) -> None: ...


class JobRunner(Protocol):
    """Runs jobs in sandboxes, on this machine or on others."""

    traits: Traits

    def run(self, job: "Job") -> "Result": ...
    def close(self) -> None:
        """Ends every job, and its `run` raises Halted. Safe from any thread, and more than once."""


class Stream(io.RawIOBase):
    """The host's end of one connection that a job opened."""

    def __init__(self, send: Callable[[str, bytes], None]) -> None:
        self._send = send
        self._inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._rest = b""
        self.hung_up = False

    def deliver(self, chunk: bytes) -> None:
        """An empty chunk ends the stream, and so does a flood that nobody reads."""
        if not self.hung_up:
            self.hung_up = not chunk or self._inbox.qsize() > _MAX_QUEUED_CHUNKS
            self._inbox.put(b"" if self.hung_up else chunk)

    def kill_job(self) -> None:
        self._send("kill", b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._rest or (b"" if self.hung_up and self._inbox.empty() else self._inbox.get())
        size = min(len(buffer), len(chunk))
        buffer[:size], self._rest = chunk[:size], chunk[size:]
        return size

    def write(self, data: Any) -> int:
        self._send("data", bytes(data))
        return len(data)


@dataclass(frozen=True)
class Channel:
    """A service outside the sandbox. `{address}` in a variable becomes its address inside."""

    serve: Callable[[Stream], None]
    variables: Mapping[str, str]


@dataclass(frozen=True)
class Job:
    command: str | Sequence[str]  # a string goes to the shell
    stdin: bytes
    timeout_seconds: float
    output_bytes: int
    files: Tree = field(default_factory=dict)
    workspace: Tree | None = None  # a second folder, at $SGPO_WORKSPACE
    folder: Path | None = None  # run there, and not in a copy of `files`: for trusted commands
    env: Mapping[str, str] = field(default_factory=dict)
    channels: Mapping[str, Channel] = field(default_factory=dict)
    collect_bytes: int = 0  # if set, the workspace, or else the copy, comes back, up to this size
    fork: bool = False  # the command is a module of our own, which a copy of the guest may run
    alone: bool = False  # in a guest that no other job has used or will use


@dataclass(frozen=True)
class Result:
    status: int
    limit: str | None  # "time", "output", or "killed" by the host
    stdout: bytes
    stderr: bytes
    trace: bytes
    files: Tree

    def failure(self, job: Job) -> str | None:
        """Why the command did not finish well, as the end of a sentence about it."""
        if self.limit == "time":
            return f"was ended at its time limit of {job.timeout_seconds:g} seconds"
        if self.limit == "output":
            return f"was ended for output beyond its limit of {job.output_bytes:,} bytes"
        if self.status == 0 and not self.limit:
            return None
        said = trim(redact(self.stderr.decode(errors="replace")).strip(), 1_500)
        if self.status in (-signal.SIGKILL, 128 + signal.SIGKILL):
            return f"was killed, probably at its memory limit{': ' * bool(said)}{said}"
        return f"exited with status {self.status}{': ' * bool(said)}{said}"
