"""Four coding agents at once against one at a time: mini-swe-agent, Docker, and slow replies."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import tomlkit

from benchmarks.figures import print_table
from benchmarks.slow_model import SGPO, slow_model

CANDIDATES = 4
COMMANDS = [
    "cat solve.py",
    "echo 'print(twice)' >solve.py",
    ".sgpo/try",
    'echo "print(2 * int(input()))  # $SGPO_SEED" >solve.py',
    ".sgpo/try",
    "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT",
]


def scripted(request: dict[str, Any]) -> dict[str, Any]:
    if "tools" not in request:
        return {"content": "It does not double."}
    step = sum(message["role"] == "tool" for message in request["messages"])
    function = {"name": "bash", "arguments": json.dumps({"command": COMMANDS[step]})}
    return {"tool_calls": [{"id": f"call_{step}", "type": "function", "function": function}]}


def measure(image: str, reply_seconds: float, lanes: int) -> tuple[float, float]:
    """The seconds from the agents' first call to their last reply, and of the whole run."""
    with tempfile.TemporaryDirectory() as name, slow_model(reply_seconds, scripted) as model:
        folder = Path(name)
        (folder / "solve.py").write_text("print(input())\n")
        rows = (f"{n},{2 * n}\n" for n in range(1, 21))
        (folder / "tasks.csv").write_text("".join(["input,target\n", *rows]))
        settings = {
            "version": 1,
            "harness": {"code": ["solve.py"], "command": "python3 solve.py"},
            "tasks": {"path": "tasks.csv"},
            "models": {"proposer": {"name": "openai/slow", "base_url": model.url}},
            "proposer": {"kind": "agent", "tasks": 2},
            "search": {"rounds": 1, "proposals": CANDIDATES, "admission": "full", "replays": 1},
            "sandbox": {"kind": "docker", "image": image, "concurrency": lanes},
        }
        (folder / "sgpo.toml").write_text(tomlkit.dumps(settings))
        began = time.monotonic()
        subprocess.run([SGPO, "run", "--no-prefect"], cwd=folder, check=True, stdout=sys.stderr)
        _diagnosis, *calls = sorted(model.arrivals)
        assert len(calls) == CANDIDATES * len(COMMANDS)
        return calls[-1] + reply_seconds - calls[0], time.monotonic() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", required=True)
    parser.add_argument("--seconds", type=float, default=5, help="for each reply")
    options = parser.parse_args()
    one, four = (measure(options.image, options.seconds, lanes) for lanes in (1, CANDIDATES))
    rows = [
        (what, f"{slow:.0f} s", f"{fast:.0f} s", f"{slow / fast:.2f}")
        for what, slow, fast in zip(("the agents' work", "the whole run"), one, four, strict=True)
    ]
    print_table(("", "one at a time", "four at once", "ratio"), rows)


if __name__ == "__main__":
    main()
