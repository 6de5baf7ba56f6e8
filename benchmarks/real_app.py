"""An ordinary Pydantic AI app that streams, from `sgpo init` to a verdict, on a real small model.

It runs in Docker and under Prefect, on a seeded sample of Banking77. The app knows nothing of sgpo.
"""

import argparse
import csv
import json
import shlex
import subprocess
import time
from importlib.metadata import version
from pathlib import Path

import tomlkit

from benchmarks.real_run import ROOT, SGPO, banking77_sample, row

APP = '''\
import sys

from pydantic_ai import Agent

agent = Agent(
    "openai:{model}",
    instructions="""Sort the bank customer's message into one of these intents:
{labels}
Reply with the intent alone.""",
    model_settings={{"temperature": 0, "max_tokens": 24}},
)

result = agent.run_stream_sync(sys.stdin.read())
for text in result.stream_text(delta=True):
    print(text, end="", flush=True)
'''


def write_app(folder: Path, banking77: Path, model: str) -> None:
    folder.mkdir(parents=True)
    banking77_sample(banking77, folder / "cases.csv")
    with (folder / "cases.csv").open(encoding="utf-8", newline="") as file:
        labels = sorted({case["category"] for case in csv.DictReader(file)})
    (folder / "app.py").write_text(APP.format(model=model, labels="\n".join(labels)))
    requirement = f"pydantic-ai-slim[openai]=={version('pydantic-ai-slim')}"
    (folder / "requirements.txt").write_text(requirement + "\n")


def complete_config(file: Path, image: str, rounds: int) -> None:
    """Add what `init` cannot know: how the local model is served, and how long to search."""
    config = tomlkit.parse(file.read_text()).unwrap()
    config["models"]["agent"]["start"] = shlex.join([str(ROOT / "scripts/real_model.sh"), "serve"])
    config["sandbox"] |= {"kind": "docker", "image": image, "concurrency": 2}
    config["proposer"] = {"kind": "examples"}
    config["search"] = {"rounds": rounds, "proposals": 2, "sample": 20}
    config["release"] = {"replays": 1}
    file.write_text(tomlkit.dumps(config))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder for the app")
    parser.add_argument("--image", required=True)
    parser.add_argument("--banking77", type=Path, required=True, metavar="TRAIN_CSV")
    parser.add_argument("--model", default="smollm2:360m")
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    write_app(options.folder, options.banking77, options.model)

    def sgpo(*arguments: str) -> None:
        began = time.monotonic()
        subprocess.run([SGPO, *arguments], cwd=options.folder, check=True)
        print(f"`sgpo {arguments[0]}` took {time.monotonic() - began:.0f} s", flush=True)

    sgpo("init", "--model", f"openai/{options.model}")
    complete_config(options.folder / "sgpo.toml", options.image, options.rounds)
    sgpo("check")
    sgpo("run")
    summary = json.loads(subprocess.check_output([SGPO, "show", "--json"], cwd=options.folder))
    print("\n| seed | verdict | test accuracy | gain | interval | tokens | minutes |")
    print("|---" * 7 + "|", row(0, summary), sep="\n")


if __name__ == "__main__":
    main()
