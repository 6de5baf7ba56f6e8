"""What a rollout costs beyond its model calls, by the way in and by the size of the snapshot.

One worker runs in Docker, and the model answers at once.
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path
from typing import Any

import tomlkit

from benchmarks.figures import print_table
from benchmarks.slow_model import slow_model
from sgpo import api
from sgpo.evaluation.evaluator import trials
from sgpo.evaluation.resources import open_resources
from sgpo.harness.tree import with_text

PACKAGES = "langchain-openai\nlanggraph\nfastapi\nuvicorn\n"
APP = """\
import sys
from typing import TypedDict

from fastapi import FastAPI
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph

system = open("prompt.md").read()
prompt = ChatPromptTemplate.from_messages([("system", system), ("human", "{text}")])
chain = prompt | ChatOpenAI(model="gpt-4o-mini")


class State(TypedDict):
    text: str


def ask(state):
    return {"text": chain.invoke(state).content}


graph = StateGraph(State).add_node(ask).add_edge(START, "ask").compile()
app = FastAPI()


@app.post("/")
def answer(state: dict):
    return graph.invoke(state)["text"]


if __name__ == "__main__":
    print(answer({"text": sys.stdin.read()}))
"""
BODY = '{"text": "{input}"}'
WAYS = {
    "command": {"command": "python3 app.py"},
    "function": {"function": "app:answer", "body": BODY},
    "server": {"server": "uvicorn app:app --port $SGPO_PORT", "body": BODY},
}
FILES, FILE_BYTES = 10_000, 5_000


def rollout_seconds(
    folder: Path, harness: dict[str, str], sandbox: dict[str, str], tasks: int
) -> list[float]:
    """Return the time of each rollout but the first two. Two snapshots take turns."""
    (folder / "prompt.md").write_text("Answer the question.")
    rows = ({"input": f"Question {number}", "target": "yes"} for number in range(4 * tasks))
    (folder / "tasks.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with slow_model(0, lambda _: {"content": "yes"}) as model:
        settings: dict[str, Any] = {
            "version": 1,
            "harness": {"agents": ["prompt.md"], **harness},
            "tasks": {"path": "tasks.jsonl"},
            "models": {"agent": {"name": "openai/instant", "base_url": model.url}},
            "sandbox": {"kind": "docker", "concurrency": 1, **sandbox},
        }
        (folder / "sgpo.toml").write_text(tomlkit.dumps(settings))
        with api.open_project(folder) as project, open_resources(project, "eval") as resources:
            baseline = project.snapshot_baseline()
            edited = with_text(project.own_harness.tree, "prompt.md", "Answer it briefly.")
            snapshots = baseline, project.snapshots.commit(edited, baseline, "edit")
            batch = [
                trial
                for number, task in enumerate(project.splits.optimisation[: tasks + 2])
                for trial in trials(snapshots[number % 2], [task], [0])
            ]
            results = resources.evaluator.evaluate(batch, "validation")
    if errors := [result.rollout.error for result in results if result.rollout.error]:
        raise SystemExit(errors[0])
    return [result.rollout.cost.seconds for result in results[2:]]


def langchain(way: str, image: str) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "app.py").write_text(APP)
        Path(folder, "requirements.txt").write_text(PACKAGES)
        sandbox = {"image": image, "requirements": "requirements.txt"}
        return rollout_seconds(Path(folder), WAYS[way], sandbox, 6 if way == "command" else 60)


def with_files(files: int, image: str) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        for number in range(files):
            (file := Path(folder, "data", str(number % 100), str(number))).parent.mkdir(
                parents=True, exist_ok=True
            )
            file.write_text(str(number).ljust(FILE_BYTES))
        return rollout_seconds(
            Path(folder), {"command": "cat prompt.md >out"}, {"image": image}, 200
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", required=True)
    image = parser.parse_args().image
    times = {f"LangGraph, as a {way}": langchain(way, image) for way in WAYS}
    times |= {f"a shell command, beside {n:,} files": with_files(n, image) for n in (0, FILES)}
    rows = (
        (name, f"{statistics.median(t):.3f}", f"{max(t):.3f}", len(t)) for name, t in times.items()
    )
    print_table(["harness", "median seconds", "most", "rollouts"], rows)


if __name__ == "__main__":
    main()
