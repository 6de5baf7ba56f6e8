"""A synthetic world as a model behind HTTP, and a project that calls it."""

import contextlib
import json
import random
import sys
import threading
import time
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit

from benchmarks.synthetic.worlds import FIRST_LINE, SPLITS, World
from sgpo import api
from sgpo.config import load_config
from sgpo.project import Project

SGPO = Path(sys.executable).with_name("sgpo")
RELAY = "Pass it on."
WORLD = World("help and break", "pass/fail", 1_000)
CALL_TOKENS = 100
Script = Callable[[dict[str, Any]], dict[str, Any]]  # from a request to the reply's message


class Call(NamedTuple):
    began: float
    ended: float
    split: str | None  # of its task; None for a diagnosis or a proposal


class SlowModel(ThreadingHTTPServer):
    """Notes each call. With no script it plays the world, its diagnosis and its proposer.

    A call's duration is log-normal, with `seconds` as its mean and `sigma` as its shape.
    """

    daemon_threads, request_queue_size = True, 128

    def __init__(self, seconds: float, script: Script | None = None, sigma: float = 0) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.arrivals, self.calls = list[float](), list[Call]()
        self._seconds, self._sigma, self._rng = seconds, sigma, random.Random(0)
        self.script: Script = script or (lambda request: {"content": _answer(request)})
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def draw_seconds(self) -> float:
        return self._seconds * self._rng.lognormvariate(-(self._sigma**2) / 2, self._sigma)

    def handle_error(self, *_: object) -> None:
        """A caller that is killed hangs up."""


@contextlib.contextmanager
def slow_model(
    seconds: float, script: Script | None = None, sigma: float = 0
) -> Iterator[SlowModel]:
    with SlowModel(seconds, script, sigma) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        try:
            yield model
        finally:
            model.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: SlowModel
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True  # as providers keep connections

    def do_POST(self) -> None:
        self.server.arrivals.append(arrived := time.monotonic())
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = {"role": "assistant", **self.server.script(request)}
        choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
        usage = {"prompt_tokens": CALL_TOKENS - 10, "completion_tokens": 10}
        reply = json.dumps({"id": "slow", "choices": choices, "usage": usage}).encode()
        due = arrived + self.server.draw_seconds()
        self.server.calls.append(Call(arrived, due, _split_of(request)))
        time.sleep(max(due - time.monotonic(), 0))
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


def _split_of(request: dict[str, Any]) -> str | None:
    task = str(request["messages"][-1].get("content")).strip()
    return next((name for name, own in SPLITS.items() if task.isdigit() and int(task) in own), None)


def _answer(request: dict[str, Any]) -> str:
    first, *rest = (message["content"] for message in request["messages"])
    if first.strip() == RELAY:
        return str(rest[0])
    if rest:
        prompt = "".join(f"{line}\n" for line in first.splitlines() if line)
        return "yes" if WORLD.score(prompt, int(rest[0].split()[0]), request["seed"]) else "no"
    edit = f'<append target="prompt">add_rule {random.Random(request["seed"]).random()}</append>'
    return edit if "<request " in first else "It fails too often."


def write_project(
    folder: Path, model: SlowModel, agents: int = 1, tasks: int = 60, **sections: Any
) -> Path:
    """Write a project whose entry agent answers once the other agents have passed the task along.

    No split has more than `tasks` tasks.
    """
    others = [f"relay{number}" for number in range(1, agents)]
    for name, text in {"prompt": FIRST_LINE, **dict.fromkeys(others, RELAY)}.items():
        (folder / f"{name}.md").write_text(text)
    handoffs = {"prompt": others} if others else {}
    (folder / "routing.yaml").write_text(json.dumps({"entry": "prompt", "handoffs": handoffs}))
    rows = [f"{n},yes,{split}\n" for split, own in SPLITS.items() for n in own[:tasks]]
    (folder / "tasks.csv").write_text("".join(["input,target,split\n", *rows]))
    agent = {"name": "openai/slow", "base_url": model.url, "simulated": True, "max_tokens": 100}
    settings = {
        "version": 1,
        "harness": {"agents": ["*.md"], "routing": "routing.yaml"},
        "tasks": {"path": "tasks.csv"},
        "models": {"agent": agent},
        **sections,
    }
    (folder / "sgpo.toml").write_text(tomlkit.dumps(settings))
    return folder / "sgpo.toml"


def ending(folder: Path) -> list[object]:
    """Return the parts of the latest run's result that must not depend on a kill."""
    summary = api.show(folder)
    with Project(load_config(folder)) as project:
        patch = project.snapshots.patch(summary["baseline"], summary["incumbent"])
    return [summary["candidates"], summary["verdict"], summary["test"], patch]
