"""Wall time against the model-bound limit: calls of one second, 16 at once, Docker and Prefect."""

import argparse
import json
import math
import random
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import tomlkit

from benchmarks.figures import print_table
from benchmarks.synthetic.worlds import FIRST_LINE, SPLITS, World

SGPO = Path(sys.executable).with_name("sgpo")
CALL_SECONDS, LANES = 1, 16
RELAY = "Pass it on."
WORLD = World("help and break", "pass/fail", 1_000)


class SlowModel(ThreadingHTTPServer):
    """Plays the world, its diagnosis and its proposer, and notes when each call came."""

    daemon_threads, request_queue_size = True, 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.arrivals: list[float] = []


class _Handler(BaseHTTPRequestHandler):
    server: SlowModel

    def do_POST(self) -> None:
        self.server.arrivals.append(arrived := time.monotonic())
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = {"role": "assistant", "content": _answer(request)}
        choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
        usage = {"prompt_tokens": 90, "completion_tokens": 10, "total_tokens": 100}
        reply = json.dumps({"id": "slow", "choices": choices, "usage": usage}).encode()
        time.sleep(max(arrived + CALL_SECONDS - time.monotonic(), 0))
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


def _answer(request: dict[str, Any]) -> str:
    first, *rest = (message["content"] for message in request["messages"])
    if first.strip() == RELAY:
        return str(rest[0])
    if rest:
        prompt = "".join(f"{line}\n" for line in first.splitlines() if line)
        return "yes" if WORLD.score(prompt, int(rest[0].split()[0]), request["seed"]) else "no"
    edit = f'<append target="prompt">add_rule {random.Random(request["seed"]).random()}</append>'
    return edit if "<request " in first else "It fails too often."


def _write_harness(folder: Path, agents: int) -> None:
    """The entry agent answers, once the others have passed the task along."""
    others = [f"relay{number}" for number in range(1, agents)]
    for name, text in {"prompt": FIRST_LINE, **dict.fromkeys(others, RELAY)}.items():
        (folder / f"{name}.md").write_text(text)
    handoffs = {"prompt": others} if others else {}
    (folder / "routing.yaml").write_text(json.dumps({"entry": "prompt", "handoffs": handoffs}))


def measure(image: str, admission: str, agents: int, rounds: int) -> list[str]:
    with tempfile.TemporaryDirectory() as name, SlowModel() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        folder, url = Path(name), f"http://127.0.0.1:{model.server_port}/v1"
        _write_harness(folder, agents)
        rows = [f"{n},yes,{split}\n" for split, tasks in SPLITS.items() for n in tasks]
        (folder / "tasks.csv").write_text("".join(["input,target,split\n", *rows]))
        settings = {
            "version": 1,
            "harness": {"agents": ["*.md"], "routing": "routing.yaml"},
            "tasks": {"path": "tasks.csv"},
            "models": {"agent": {"name": "openai/slow", "base_url": url, "simulated": True}},
            "search": {"admission": admission, "rounds": rounds, "schedule": [1], "reuse": False},
            "release": {"every": 1},
            "sandbox": {"kind": "docker", "image": image, "concurrency": LANES},
        }
        (folder / "sgpo.toml").write_text(tomlkit.dumps(settings))
        began = time.monotonic()
        subprocess.run([SGPO, "run"], cwd=folder, check=True, stdout=sys.stderr)
        wall, arrivals = time.monotonic() - began, sorted(model.arrivals)
        model.shutdown()
    limit = len(arrivals) * CALL_SECONDS / LANES
    working = arrivals[-1] + CALL_SECONDS - arrivals[0]
    # Calls that are sent together form a wave. Steps such as the diagnosis make thin ones.
    waves, wave_began = 0, -math.inf
    for arrival in arrivals:
        if arrival >= wave_began + CALL_SECONDS:
            waves, wave_began = waves + 1, arrival
    return [
        *(
            admission,
            str(agents),
            str(rounds),
            f"{len(arrivals):,}",
            f"{limit:.0f} s",
            f"{wall:.0f} s",
        ),
        *(f"{wall / limit:.2f}", f"{working / limit:.2f}", f"{len(arrivals) / waves:.1f}"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", required=True)
    image = parser.parse_args().image
    headers = (
        "admission",
        "calls a rollout",
        "rounds",
        "calls",
        "limit",
        "wall",
        "ratio",
        "without start and end",
    )
    rows = [measure(image, *row) for row in (("race", 1, 5), ("full", 1, 2), ("race", 4, 2))]
    print_table((*headers, "calls a wave"), rows)


if __name__ == "__main__":
    main()
