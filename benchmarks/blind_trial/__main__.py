"""A blind trial of the prompts that ask for a diagnosis and for edits, on ten planted faults.

Each fault gets one round. A request that has no reply yet is written to FOLDER/requests, and a
model that sees nothing else answers it in FOLDER/replies, under the same name. So it takes three
runs: for the diagnoses, for the edits, and for FOLDER/patches, which another model grades.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import tomlkit

from sgpo import api
from tests.support.provider import Provider, Reply

HERE = Path(__file__).parent
FIRST_WORDS = {"You are diagnosing": "diagnosis", "You are improving": "edit"}
Fault = dict[str, Any]


def write_project(folder: Path, fault: Fault, url: str) -> None:
    (harness := folder / "harness").mkdir()
    shutil.copy(HERE / "app.py", harness)
    tools, tasks = fault["tools"], fault["tasks"]
    texts = fault["agents"] | {n: {"description": tool["description"]} for n, tool in tools.items()}
    places = [*fault["agents"], *(f"{name}.description" for name in tools)]
    (harness / "prompts.json").write_text(json.dumps(texts, indent=1))
    written = {
        "parameters": {name: tool["parameters"] for name, tool in tools.items()},
        "conversations": {task["input"].strip(): task["conversations"] for task in tasks},
    }
    (harness / "written.json").write_text(json.dumps(written))
    rows = [{"input": t["input"], "target": t["target"], "split": "optimisation"} for t in tasks]
    for split, size in (("validation", 2), ("test", 10)):  # the grader stands in for these
        rows += [{"input": f"{split} {n}", "target": "none", "split": split} for n in range(size)]
    (folder / "tasks.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    settings = {
        "version": 1,
        "harness": {
            "path": "harness",
            "agents": [f"prompts.json:{place}" for place in places],
            "command": f"{sys.executable} -IS app.py",
        },
        "tasks": {"path": "tasks.jsonl"},
        "scorer": {"kind": "contains"},
        "models": {
            "agent": {"name": "openai/agent", "base_url": url},
            "proposer": {"name": "openai/proposer", "base_url": url, "context_tokens": 128_000},
        },
        "search": {"schedule": [2], "admission": "full", "replays": 1},
        "release": {"replays": 1},
        "sandbox": {"kind": "local", "concurrency": 2},
    }
    (folder / "sgpo.toml").write_text(tomlkit.dumps(settings))


def answer(folder: Path, fault: Fault, request: dict[str, Any]) -> Reply:
    if request["model"] == "agent":
        return _as_written(fault, request["messages"][1:])
    prompt = request["messages"][-1]["content"]
    kind = next(kind for words, kind in FIRST_WORDS.items() if prompt.startswith(words))
    name = f"{kind}-{sha256(prompt.encode()).hexdigest()[:8]}.md"
    if (folder / "replies" / name).exists():
        return Reply((folder / "replies" / name).read_text(encoding="utf-8"))
    is_due = kind == "diagnosis" or "<gradient>" in prompt
    if is_due and "Your last reply could not be used" not in prompt:
        (folder / "requests" / name).write_text(prompt, encoding="utf-8")
    return Reply("")


def _as_written(fault: Fault, so_far: list[dict[str, Any]]) -> Reply:
    def said(messages: list[dict[str, Any]]) -> list[Any]:
        return [(message.get("content"), message.get("tool_calls")) for message in messages]

    chats = (chat["messages"] for task in fault["tasks"] for chat in task["conversations"])
    reply = next(m[len(so_far)] for m in chats if said(m[: len(so_far)]) == said(so_far))
    tokens = len(json.dumps(so_far)) // 4, len(json.dumps(reply)) // 4
    return Reply(reply.get("content"), tool_calls=reply.get("tool_calls"), usage=tokens)


def patches(project: Path, fault: Fault) -> str:
    """Run the first round, and return each valid edit as the texts before and after it."""
    summary = api.run(project, rounds=1, prefect=False)

    def texts(snapshot: str) -> dict[str, Any]:
        show = "--git-dir=.sgpo/snapshots", "show", f"{snapshot}:prompts.json"
        return dict(json.loads(subprocess.check_output(["git", *show], cwd=project)))

    parts = [f"# The fault\n{fault['fault']}"]
    valid = [c for c in summary["candidates"] if c["outcome"] != "invalid"]
    for number, candidate in enumerate(valid, 1):
        before, after = texts(candidate["parent"]), texts(candidate["snapshot"])
        for name in (name for name in before if before[name] != after[name]):
            parts.append(f"# Edit {number}: {name}\n{before[name]}\n## becomes\n{after[name]}")
    return "\n\n".join(parts) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder, provider = parser.parse_args().folder, Provider()  # type: ignore[no-untyped-call]
    for name in ("requests", "replies", "patches"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for fault in map(json.loads, (HERE / "faults.jsonl").read_text(encoding="utf-8").splitlines()):
        provider.answer = partial(answer, folder, fault)
        with tempfile.TemporaryDirectory() as project:
            write_project(Path(project), fault, provider.url)
            text = patches(Path(project), fault)
        (folder / "patches" / f"{fault['name']}.md").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
