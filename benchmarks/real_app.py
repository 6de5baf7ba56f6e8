"""An ordinary Pydantic AI app that streams, from `sgpo init` to a verdict, on a real small model.

It runs in Docker and under Prefect, on a seeded sample of Banking77. The app knows nothing of sgpo.
"""

import argparse
import csv
import json
import shlex
import subprocess
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

import tomlkit

from benchmarks.real_run import ROOT, SGPO, banking77_sample, row

IMAGE = "sgpo-real-app:1"
APP = """\
import sys
from typing import Literal

from pydantic import BaseModel
from pydantic_ai import Agent, NativeOutput


class Sorted(BaseModel):
    intent: Literal{labels}


agent = Agent(
    "openai-chat:{model}",
    instructions="Say which intent the bank customer's message has.",
    output_type=NativeOutput(Sorted),
    model_settings={{"temperature": 0}},
)
print(agent.run_stream_sync(sys.stdin.read()).get_output().intent)
"""


def write_app(folder: Path, banking77: Path, model: str) -> None:
    folder.mkdir(parents=True)
    banking77_sample(banking77, folder / "cases.csv")
    with (folder / "cases.csv").open(encoding="utf-8", newline="") as file:
        labels = sorted({case["category"] for case in csv.DictReader(file)})
    (folder / "app.py").write_text(APP.format(model=model, labels=json.dumps(labels)))
    requirement = f"pydantic-ai-slim[openai]=={version('pydantic-ai-slim')}"
    (folder / "requirements.txt").write_text(requirement + "\n")


def build_image(base: str, requirements: Path, uv: str) -> str:
    """Return an image with the app's packages. A build may have no way to a package index."""
    asking = ["python3", "-c", "import sys; print('%d.%d' % sys.version_info[:2])"]
    python = subprocess.check_output(["docker", "run", "--rm", base, *asking], text=True).strip()
    with tempfile.TemporaryDirectory() as context:
        target = ["--target", f"{context}/site", "--python-version", python]
        subprocess.run([uv, "pip", "install", "--quiet", *target, "-r", requirements], check=True)
        steps = "COPY site /site\nRUN python3 -m compileall -q /site\nENV PYTHONPATH=/site"
        Path(context, "Dockerfile").write_text(f"FROM {base}\n{steps}\n")
        subprocess.run(["docker", "build", "--quiet", "--tag", IMAGE, context], check=True)
    return IMAGE


def complete_config(file: Path, image: str, rounds: int) -> None:
    """Add what `init` cannot know: how the local model is served, and how long to search."""
    config = tomlkit.parse(file.read_text()).unwrap()
    config["models"]["agent"]["start"] = shlex.join([str(ROOT / "scripts/real_model.sh"), "serve"])
    config["sandbox"] = {"kind": "docker", "image": image, "concurrency": 2}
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
    parser.add_argument("--uv", default="uv")
    options = parser.parse_args()
    write_app(options.folder, options.banking77, options.model)

    def sgpo(*arguments: str) -> None:
        began = time.monotonic()
        subprocess.run([SGPO, *arguments], cwd=options.folder, check=True)
        print(f"`sgpo {arguments[0]}` took {time.monotonic() - began:.0f} s", flush=True)

    sgpo("init", "--model", f"openai/{options.model}")
    image = build_image(options.image, options.folder / "requirements.txt", options.uv)
    complete_config(options.folder / "sgpo.toml", image, options.rounds)
    sgpo("check")
    sgpo("run")
    summary = json.loads(subprocess.check_output([SGPO, "show", "--json"], cwd=options.folder))
    print("\n| seed | verdict | test accuracy | gain | interval | tokens | minutes |")
    print("|---" * 7 + "|", row(0, summary), sep="\n")


if __name__ == "__main__":
    main()
