"""The GitHub workflows: linted, and their scripts run on fresh clones against one Postgres."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.services import missing

ROOT = Path(__file__).parents[2]
WORKFLOWS = ROOT / "deploy/github"


@pytest.mark.service
def test_actionlint_accepts_them():
    own = shutil.which("actionlint", path=ROOT / ".tools/actionlint/bin")
    program = shutil.which("actionlint") or own or missing("actionlint is not installed")
    done = subprocess.run([program, *WORKFLOWS.glob("*.yml")], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.fixture
def runner(toy, tmp_path, postgres):
    """Runs a workflow's scripts in a new clone. `gh` only notes its arguments."""
    shutil.which("jq") or missing("jq is not installed")
    toy.one_edit().set(store={"project": "shop"}, release={"every": 1}).committed()
    toy.write(".git/bin/gh", f'#!/bin/sh\necho "$@" >>{tmp_path}/gh\n')
    (toy.folder / ".git/bin/gh").chmod(0o755)
    url, jobs = postgres.new_database(), iter(range(9))

    def runner(workflow, store=url):
        (temp := tmp_path / f"job-{next(jobs)}").mkdir()
        toy.git("clone", toy.folder, temp / "work")
        (job,) = yaml.safe_load((WORKFLOWS / workflow).read_text())["jobs"].values()
        env = os.environ | {
            "SGPO_STORE_URL": store, "RUNNER_TEMP": str(temp), "GITHUB_STEP_SUMMARY": f"{temp}/summary",
            "PATH": f"{toy.folder}/.git/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        }  # fmt: skip
        for step in (s for s in job["steps"] if "run" in s and s["name"] != "Install"):
            script = ["bash", "-eo", "pipefail", "-c", step["run"]]
            done = subprocess.run(
                script, cwd=temp / "work", env=env, capture_output=True, text=True
            )
            if done.returncode:
                break
        return done, temp

    return runner


def test_two_nights_open_one_pull_request_and_the_gate_stops_its_undoing(toy, runner, tmp_path):
    refused, _ = runner("sgpo-nightly.yml", store="")
    assert (refused.returncode, "Set this secret" in refused.stderr) == (1, True)
    nights = [runner("sgpo-nightly.yml") for _ in range(2)]
    assert [done.returncode for done, _ in nights] == [0, 0], nights
    first, second = (json.loads((temp / "summary.json").read_text()) for _, temp in nights)
    assert (second["incumbent"], second["release"]["look"]) == (first["incumbent"], "earlier")
    (opened,) = (tmp_path / "gh").read_text().splitlines()
    assert opened.startswith(f"pr create --head sgpo/{first['run']} --title Improve the harness")
    assert "+handle alpha" in (nights[0][1] / "body.md").read_text()

    toy.git("merge", f"sgpo/{first['run']}")
    toy.tasks({"input": f"alpha {n}", "target": "yes"} | ({"split": "validation"} if n > 31 else {}) for n in range(40))  # fmt: skip
    toy.write("harness/prompts/main.md", "Answer.\n")
    toy.git("commit", "-am", "Simplify the prompt")
    stopped, temp = runner("sgpo-gate.yml")
    assert (stopped.returncode, (temp / "sgpo.xml").exists()) == (3, True)
    assert (temp / "summary").read_text().startswith("## Regression")
