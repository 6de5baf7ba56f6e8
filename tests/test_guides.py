"""Each guide's `sh` blocks, word for word. The test sets only what its `console` block exports."""

import csv
import json
import os
import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import docker
import pytest

from tests.support.provider import tool_call
from tests.support.services import missing

pytestmark = pytest.mark.xdist_group("prefect")
ROOT = Path(__file__).parents[1]
RULE = "Reply with the queue name alone."
with (ROOT / "harness_targets/sgpo_targets/intents/tasks.csv").open() as file:
    LABELS = dict(csv.reader(file))


def chatty(request):
    """Knows every answer, and wraps it in words until it is told not to."""
    if "messages" not in request:  # its server has no Responses endpoint, so sgpo translates
        return None
    first, last = request["messages"][0]["content"], request["messages"][-1]
    if target := re.search(r'<request operation="\w+" targets="([^"]+)"', first):
        return f'<append target="{target[1]}">{RULE}</append>'
    if request["messages"][0]["role"] == "user":
        return "The reply holds more than the name."
    if request.get("tools"):
        return tool_call("transfer_to_sorter" if last["role"] == "tool" else "list_queues")
    label = LABELS[request["messages"][1]["content"]]
    return label if RULE in first else f"That is one for {label}."


@pytest.fixture
def follow(tmp_path, provider, image, prefect_server):
    def follow(guide, image=image):
        script = "".join(
            re.findall(r"```sh\n(.*?)```", (ROOT / "docs/guides" / guide).read_text(), re.S)
        )
        provider.answer = chatty
        identity = {
            f"GIT_{who}_{what}": "a@b.c"
            for who in ("AUTHOR", "COMMITTER")
            for what in ("NAME", "EMAIL")
        }
        env = os.environ | identity | prefect_server.env | {
            "MODEL": "openai/mock", "OPENAI_BASE_URL": provider.url, "OPENAI_API_KEY": "none",
            "SGPO_IMAGE": image,
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        }  # fmt: skip
        script += "git diff --quiet\nsgpo show --json >../summary\ngit diff HEAD $(git branch --list 'sgpo/*') >../patch"
        done = subprocess.run(
            ["bash", "-ec", script], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert json.loads((tmp_path / "summary").read_text())["verdict"] == "confirmed"
        return done.stdout, (tmp_path / "patch").read_text()

    return follow


@pytest.fixture
def image_with_the_sdk(image, uv, tmp_path):
    """A build may have no way to a package index, so the base image has the SDK already."""
    with closing(docker.from_env()) as client:
        asking = ["python3", "-c", "import sys; print('%d.%d' % sys.version_info[:2])"]
        version = (
            client.containers.run(image, asking, remove=True, network_mode="none").decode().strip()
        )
        context = tmp_path / "base"
        pinned = f"openai-agents=={__import__('agents').__version__}"
        flags = [
            "--quiet",
            "--compile-bytecode",
            "--link-mode=copy",
            "--python-platform=linux",
            f"--python-version={version}",
        ]
        subprocess.run(
            [uv, "pip", "install", *flags, f"--target={context}/site", pinned], check=True
        )
        (context / "Dockerfile").write_text(
            f"FROM {image}\nCOPY site /site\nENV PYTHONPATH=/site\n"
        )
        built, _ = client.images.build(path=str(context), rm=True)
        yield built.id
        for child in client.images.list("sgpo-harness"):
            if any(layer["Id"] == built.id for layer in child.history()):
                client.images.remove(child.id)


def test_the_agents_sdk_guide(follow, image_with_the_sdk):
    said, patch = follow("agents-sdk.md", image_with_the_sdk)
    assert "Sorter (app.py)" in said
    assert "held the prompt" not in said  # both agents were recognised in the trace
    changed = [line for line in patch.splitlines() if line.startswith(("+ ", "- "))]
    assert changed[1] == changed[0].replace("-", "+", 1).replace('in."', f'in.\\n{RULE}"')


def test_the_guide_for_another_language(follow, image):
    probe = ["docker", "run", "--rm", "--network=none", image, "perl", "-MHTTP::Tiny", "-e1"]
    if subprocess.run(probe, capture_output=True).returncode:
        missing(f"{image} lacks Perl's standard library")
    said, patch = follow("any-language.md")
    assert "gpt-4o-mini → openai/mock (models.agent)" in said
    assert f"+{RULE}" in patch
