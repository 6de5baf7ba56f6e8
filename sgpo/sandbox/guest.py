"""The program inside a sandbox. It uses the standard library alone.

It runs one job at a time in a fresh folder, enforces the job's limits, and relays the job's
connections over its own standard streams. When those close, the host is gone, and it ends.
"""

import contextlib
import itertools
import os
import selectors
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from sgpo.harness.tree import REGULAR
from sgpo.sandbox import guest_files, guest_processes, wire

CHUNK = 65_536
STDERR_BYTES = 8_192
MAX_CONNECTIONS = 256
WRITABLE = ("/tmp", "/dev/shm", "/dev/mqueue")  # all that a job in a container can write to
_numbers = itertools.count()


class Host:
    """The guest's connection to sgpo, over standard input and output."""

    def __init__(self) -> None:
        self._decoder = wire.Decoder()

    def receive(self) -> list[wire.Frame]:
        """Wait for input, and return the frames that it completes. Exit if the host is gone."""
        if not (chunk := os.read(0, CHUNK)):
            raise SystemExit
        return list(self._decoder.feed(chunk))

    def send(self, kind: str, payload: bytes = b"", **fields: Any) -> None:
        sys.stdout.buffer.write(wire.encode(kind, payload, **fields))
        sys.stdout.buffer.flush()


class RunningJob:
    """One job, from its start until it exits or meets a limit."""

    def __init__(self, host: Host, job: wire.Header, wakeups: int) -> None:
        self.host, self.job = host, job
        self.deadline = time.monotonic() + job["timeout_seconds"]
        self.limit: str | None = None
        self.stdout, self.stderr, self.written = bytearray(), bytearray(), 0
        self.connections: dict[int, socket.socket] = {}
        self.closing = contextlib.ExitStack()
        self.events = self.closing.enter_context(selectors.DefaultSelector())
        self._watch(0, self._from_host)
        self._watch(wakeups, partial(os.read, wakeups, CHUNK))

    def run(self, root: str, stdin: bytes) -> int:
        """Run the command under `root`, end all that it started, and return its exit status."""
        with self.closing:
            try:
                process = self._start(root, stdin)
            except (OSError, ValueError) as error:
                self.stderr += str(error).encode()
                return 127
            try:
                while process.poll() is None and not self.limit:
                    for key, _ in self.events.select(min(0.2, self.deadline - time.monotonic())):
                        key.data()
                    self._check_limits(f"{root}/trace")
            finally:
                guest_processes.end_all(process.pid)
                for connection in self.connections.values():
                    connection.close()
            for pipe, kept in ((process.stdout, self.stdout), (process.stderr, self.stderr)):
                while self._read_output(pipe, kept) and not self.limit:
                    pass
            return -signal.SIGKILL if process.returncode is None else process.returncode

    def _start(self, root: str, stdin: bytes) -> subprocess.Popen[bytes]:
        command, folder = self.job["command"], self.job["folder"]
        if isinstance(command, str):
            has_shell = os.path.exists("/bin/sh")
            command = ["/bin/sh", "-c", command] if has_shell else shlex.split(command)
        env = dict(os.environ)
        if not folder:  # a trusted command keeps the user's own home
            env |= {"HOME": f"{root}/home", "TMPDIR": f"{root}/tmp", "SGPO_TRACE": f"{root}/trace"}
            env["SGPO_HARNESS"] = f"{root}/work"
        if self.job["workspace"]:
            env["SGPO_WORKSPACE"] = f"{root}/workspace"
        for channel, variables in self.job["channels"].items():
            listener = self.closing.enter_context(socket.create_server(("127.0.0.1", 0)))
            self._watch(listener, partial(self._accept, listener, channel))
            address = f"127.0.0.1:{listener.getsockname()[1]}"
            for name, template in variables.items():
                value = template.replace("{address}", address)
                if name.startswith("~/"):
                    guest_files.write_files([(name[2:], REGULAR, value.encode())], f"{root}/home")
                else:
                    env[name] = value
        env |= self.job["env"]
        forked = guest_processes.forked(command, env) if self.job["fork"] else None
        with tempfile.TemporaryFile(dir=root) as source:
            source.write(stdin)
            source.seek(0)
            process = subprocess.Popen(
                command,
                cwd=folder or f"{root}/work",
                env=env,
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
                preexec_fn=forked,
            )
        guest_processes.prefer_for_oom_kill(process.pid)
        for pipe, kept in ((process.stdout, self.stdout), (process.stderr, self.stderr)):
            assert pipe
            os.set_blocking(self.closing.enter_context(pipe).fileno(), False)
            self._watch(pipe, partial(self._read_output, pipe, kept))
        return process

    def _watch(self, source: Any, react: Callable[[], object]) -> None:
        self.events.register(source, selectors.EVENT_READ, react)

    def _unwatch(self, source: Any) -> None:
        with contextlib.suppress(KeyError, ValueError):
            self.events.unregister(source)

    def _check_limits(self, trace: str) -> None:
        with contextlib.suppress(OSError):
            if os.lstat(trace).st_size > self.job["output_bytes"]:
                self.limit = "output"
        if time.monotonic() >= self.deadline:
            self.limit = self.limit or "time"

    def _read_output(self, pipe: Any, kept: bytearray) -> bool:
        try:
            chunk = os.read(pipe.fileno(), CHUNK)
        except BlockingIOError:
            return False
        if not chunk:
            self._unwatch(pipe)
        kept += chunk
        self.written += len(chunk)
        del self.stderr[:-STDERR_BYTES]
        # Logs may be chatty, and only their end is kept, so they get more room than the answer.
        allowed = self.job["output_bytes"]
        if len(self.stdout) > allowed or self.written > 20 * allowed:
            del self.stdout[allowed:]
            self.limit = "output"
        return bool(chunk)

    def _accept(self, listener: socket.socket, channel: str) -> None:
        connection, _ = listener.accept()
        if len(self.connections) >= MAX_CONNECTIONS:
            connection.close()
            return
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        number = next(_numbers)
        self.connections[number] = connection
        self._watch(connection, partial(self._to_host, number, connection))
        self.host.send("open", id=number, channel=channel)

    def _to_host(self, number: int, connection: socket.socket) -> None:
        try:
            chunk = connection.recv(CHUNK)
        except OSError:
            chunk = b""
        if not chunk:
            self._unwatch(connection)
        self.host.send("data" if chunk else "close", chunk, id=number)

    def _from_host(self) -> None:
        for header, payload in self.host.receive():
            if header["kind"] == "kill":
                self.limit = "killed"
            elif connection := self.connections.get(header["id"]):
                with contextlib.suppress(OSError):  # the job hung up, or reads nothing
                    connection.settimeout(max(0.001, self.deadline - time.monotonic()))
                    connection.sendall(payload)
                if header["kind"] == "close":
                    self._unwatch(connection)
                    self.connections.pop(header["id"]).close()


def run_job(
    host: Host, job: wire.Header, stdin: bytes, trees: dict[str, wire.Frame], wakeups: int
) -> None:
    """Run one job in a fresh folder, wipe the folder, and send the result to the host."""
    root = tempfile.mkdtemp(prefix="sgpo-")
    try:
        for name in ("work", "workspace", "home", "tmp"):
            os.mkdir(f"{root}/{name}")
        guest_files.write_files([("trace", 0o100644, b"")], root)
        for place, (header, contents) in trees.items():
            guest_files.write_files(wire.unpack(header["index"], contents), f"{root}/{place}")
        running = RunningJob(host, job, wakeups)
        status = running.run(root, stdin)
        trace = guest_files.read_start(f"{root}/trace", job["output_bytes"])
        parts = [("stdout", 0, running.stdout), ("stderr", 0, running.stderr), ("trace", 0, trace)]
        try:
            if job["collect_bytes"]:
                folder = f"{root}/workspace" if job["workspace"] else f"{root}/work"
                parts += list(guest_files.collect(folder, job["collect_bytes"]))
        except (OverflowError, OSError, RecursionError):
            running.limit = "output"
    finally:
        clean = _wipe(root)
    index, payload = wire.pack((name, mode, bytes(content)) for name, mode, content in parts)
    host.send("done", payload, index=index, status=status, limit=running.limit, clean=clean)


def _wipe(root: str) -> bool:
    """Delete what a job left, and return whether all is gone. If not, the guest is retired."""
    try:
        if not guest_processes.in_container():
            guest_files.empty(root)
            os.rmdir(root)
            return True
        for folder in filter(os.path.isdir, WRITABLE):
            guest_files.empty(folder)
    except (OSError, RecursionError):
        return False
    tables = (guest_files.read_start(f"/proc/sysvipc/{t}", CHUNK) for t in ("msg", "sem", "shm"))
    return all(table.count(b"\n") <= 1 for table in tables)


def main() -> None:
    guest_processes.take_charge()
    wakeups, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # no job can then signal a container's guest
    host = Host()
    trees: dict[str, wire.Frame] = {}
    while True:
        for header, payload in host.receive():
            if header["kind"] == "files":
                trees[header["place"]] = header, payload
            elif header["kind"] == "job":
                run_job(host, header, payload, trees, wakeups)


if __name__ == "__main__":
    with contextlib.suppress(BrokenPipeError):
        main()
