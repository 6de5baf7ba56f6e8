"""A Pydantic AI agent behind FastAPI, from `sgpo init` to a branch, on a real small model.

It runs in Docker and under Prefect, on a seeded sample of Banking77. The app knows nothing of sgpo,
and one line of the configuration is not `init`'s.
"""

import argparse
import csv
import json
import os
import shlex
import subprocess
import time
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path

from benchmarks.real_run import ROOT, SGPO, draw_intents, row
from sgpo.sandbox.server import run_server

ONE_LINE = 'proposer.kind = "examples"\n'  # a model this small cannot write edits
APP = """\
from typing import Literal

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic_ai import Agent, NativeOutput


class Message(BaseModel):
    text: str


class Sorted(BaseModel):
    intent: Literal{labels}


app = FastAPI()
agent = Agent(
    "openai-chat:{model}",
    instructions="Say which intent the bank customer's message has.",
    output_type=NativeOutput(Sorted),
    model_settings={{"temperature": 0}},
)


@app.post("/sort")
async def sort(message: Message) -> Sorted:
    async with agent.run_stream(message.text) as result:
        return await result.get_output()
"""


def write_app(folder: Path, banking77: Path, model: str) -> None:
    folder.mkdir(parents=True)
    draw_intents(banking77, folder / "cases.csv")
    with (folder / "cases.csv").open(encoding="utf-8", newline="") as file:
        labels = sorted({case["category"] for case in csv.DictReader(file)})
    (folder / "main.py").write_text(APP.format(model=model, labels=json.dumps(labels)))
    agents = f"pydantic-ai-slim[openai]=={version('pydantic-ai-slim')}"
    (folder / "requirements.txt").write_text(f"fastapi\nuvicorn\n{agents}\n")
    identity = ["-c", "user.name=demo", "-c", "user.email=demo@localhost"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Sort messages"]):
        subprocess.run(["git", *identity, *step], cwd=folder, check=True, capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder for the app")
    parser.add_argument("--image", required=True)
    parser.add_argument("--banking77", type=Path, required=True, metavar="TRAIN_CSV")
    parser.add_argument("--model", default="smollm2:360m")
    parser.add_argument("--rounds", default="1")
    parser.add_argument("--url", help="of a server that is up, without /v1")
    options = parser.parse_args()
    write_app(options.folder, options.banking77, options.model)

    def sgpo(*arguments: str) -> None:
        began = time.monotonic()
        subprocess.run([SGPO, *arguments], cwd=options.folder, check=True)
        print(f"`sgpo {arguments[0]}` took {time.monotonic() - began:.0f} s", flush=True)

    serve = shlex.join([str(ROOT / "scripts/real_model.sh"), "serve"])
    with nullcontext(options.url) if options.url else run_server(serve, ROOT, "Ollama") as url:
        os.environ.update(
            OPENAI_BASE_URL=f"{url}/v1", OPENAI_API_KEY="none", SGPO_IMAGE=options.image
        )
        sgpo("init", "--model", f"openai/{options.model}")
        config = options.folder / "sgpo.toml"
        config.write_text(ONE_LINE + config.read_text())
        sgpo("check")
        sgpo("run", "--rounds", options.rounds)
    summary = json.loads(subprocess.check_output([SGPO, "show", "--json"], cwd=options.folder))
    print("\n| seed | verdict | test accuracy | gain | interval | tokens | minutes |")
    print("|---" * 7 + "|", row(0, summary), sep="\n")
    if summary["verdict"] == "confirmed":
        sgpo("promote")


if __name__ == "__main__":
    main()
