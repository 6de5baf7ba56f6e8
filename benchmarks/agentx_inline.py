"""`agentx` without processes or HTTP, so that thousands of rollouts take minutes.

The runtime, the simulated model and the scorer are called directly. The gateway, the meter and
all above them are the real ones, and a test holds that the tokens and the result are the same.
"""

import contextlib
import io
import json
import os
import runpy
import sys
import tempfile
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any
from unittest import mock

from sgpo.harness import runtime
from sgpo.models.calls import Request
from sgpo.models.failures import Rejected
from sgpo.models.protocols import Body
from sgpo.models.protocols.chat import CHAT
from sgpo.models.transport import Part, Parts
from sgpo.sandbox.guest_files import write_files
from sgpo.sandbox.job import Job, Result, Stream
from sgpo.sandbox.pool import Pool


@contextlib.contextmanager
def inline(folder: Path) -> Iterator[None]:
    """For a copy of the example, with `sandbox.concurrency = 1`."""
    with (
        tempfile.TemporaryDirectory() as copies,
        contextlib.chdir(folder),
        mock.patch.object(sys, "path", [str(folder / "simulated"), *sys.path]),
    ):
        model = runpy.run_path("simulated/__main__.py")["complete"]
        scorer = runpy.run_path("score.py")["main"]

        @lru_cache(maxsize=16)
        def loaded(files: tuple[Any, ...], paths: tuple[str, ...]) -> tuple[str, runtime.Runtime]:
            write_files(
                ((path, f.mode, f.data) for path, f in files), copy := tempfile.mkdtemp(dir=copies)
            )
            with contextlib.chdir(copy):
                return copy, runtime.Runtime(paths[0], list(paths[1:]))

        def run(_: Pool, job: Job) -> Result:
            if job.folder:
                return _scored(scorer, job)
            paths = job.command[job.command.index(runtime.__name__) + 1 :]
            return _rolled_out(*loaded(tuple(job.files.items()), tuple(paths)), job)

        def send(client: Any, address: Any, name: str, request: Request, seconds: float) -> Parts:
            reply = model(json.loads(json.dumps(request.body)))
            yield Part(200, {}, json.dumps(reply).encode())

        with (
            mock.patch.object(Pool, "run", run),
            mock.patch("sgpo.models.provider.send_directly", send),
            mock.patch(
                "sgpo.models.servers.run_server", lambda *_: contextlib.nullcontext("inline")
            ),
        ):
            yield


def _rolled_out(copy: str, agents: runtime.Runtime, job: Job) -> Result:
    gateway, trace = job.channels["models"].serve.__self__, list[Body]()  # type: ignore[attr-defined]

    def complete(request: Body) -> Any:
        sent = Request(CHAT, request["model"], json.loads(json.dumps(request)))
        return gateway.complete(sent, Stream(lambda *_: None)).body["choices"][0]["message"]

    with (
        contextlib.chdir(copy),
        mock.patch.multiple(runtime, _complete=complete, _trace=lambda **line: trace.append(line)),
    ):
        os.environ["SGPO_SEED"] = job.env["SGPO_SEED"]
        try:
            answer = agents.solve(job.stdin.decode())
        except Rejected as error:
            return Result(1, None, b"", str(error).encode(), b"", {})
    return Result(0, None, answer.encode(), b"", "\n".join(map(json.dumps, trace)).encode(), {})


def _scored(scorer: Any, job: Job) -> Result:
    with (
        mock.patch.object(sys, "stdin", io.BytesIO(job.stdin)),
        contextlib.redirect_stdout(io.StringIO()) as printed,
    ):
        scorer()
    return Result(0, None, printed.getvalue().encode(), b"", b"", {})
