"""Whole runs of a project that calls no model, and what is pinned of them.

Only the command line and SQL are used, so the same file records any version of sgpo:

    python -m tests.golden.runs summaries   # after a change that is meant to alter results
    python -m tests.golden.runs keys        # voids every stored rollout, so hardly ever
    python -m tests.golden.runs paused      # a store that later versions must resume
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import tomlkit

HERE = Path(__file__).parent
RUNS = {
    "robust-race": {
        "search": {"method": "robust", "rounds": 3, "schedule": [1, 2]}, "budget": {"rollouts": 260},
    },
    "aimed-race": {"search": {"rounds": 3, "schedule": [1, 2]}, "budget": {"rollouts": 260}},
    "sgpo-full": {"search": {"method": "sgpo", "admission": "full", "replays": 2, "rounds": 2}},
    "islands-blame-full": {
        "search": {
            "method": "robust", "archive": "islands", "islands": 2, "migration": 1,
            "targeting": "blame", "admission": "full", "replays": 1, "rounds": 4, "schedule": [1, 3],
        },
    },
}  # fmt: skip
PAUSED = "robust-race"
PINNED = ("verdict", "stopped_by", "baseline", "incumbent", "validation", "test", "archive")
OF_A_CANDIDATE = ("round", "operation", "targets", "parent", "snapshot", "outcome", "reason")
# The provider is "down" from the 190th rollout on, which is in the third round's race.
OUTAGE = '#!/bin/sh\necho >> "$0.calls"\n[ "$(wc -l < "$0.calls")" -ge 190 ]\n'


def write_project(folder, name):
    shutil.copytree(HERE / "project", folder, ignore=shutil.ignore_patterns("__pycache__"))
    settings = {
        "version": 1,
        "harness": {"path": "harness", "command": "sh app.sh", "agents": ["prompts/*.md"]},
        "tasks": {"path": "tasks.csv"},
        "proposer": {"kind": "command", "command": "python3 -IS edit.py", "files": ["edit.py"]},
        "release": {"replays": 1, "every": 1},
        "sandbox": {"kind": "local", "concurrency": 3},
        "outages": {"wait_seconds": 0},
        **RUNS[name],
    }
    settings["search"] = {"proposals": 2, **settings["search"]}
    (folder / "sgpo.toml").write_text(tomlkit.dumps(settings))
    return folder


def in_a_process(folder, *arguments, **env):
    command = [sys.executable, "-c", "from sgpo.cli import main; main()", *arguments, "--json"]
    done = subprocess.run(command, cwd=folder, env=os.environ | env, stdout=subprocess.PIPE)
    return json.loads(done.stdout)


def pinned(summary):
    """Rounded, since the last digits of the race's algebra differ between machines."""
    kept = {key: summary[key] for key in PINNED}
    kept["rollouts"] = summary["spent"]["rollouts"]
    kept["candidates"] = [{key: c[key] for key in OF_A_CANDIDATE} for c in summary["candidates"]]
    return json.loads(json.dumps(kept), parse_float=lambda text: round(float(text), 6))


def query(folder, statement):
    (file,) = (folder / ".sgpo").glob("*.db")
    with closing(sqlite3.connect(file)) as store:
        return [list(row) for row in store.execute(statement)]


def keys_of(folder):
    """What later runs find stored work by: rollouts' keys and seeds, and two fingerprints."""
    rollouts = query(folder, "SELECT purpose, task, seed, key FROM rollouts ORDER BY 1, 2, 3, 4")
    scores = query(folder, "SELECT DISTINCT json_extract(standing, '$.basis') FROM candidates")
    return {
        "validation": sorted(basis for (basis,) in scores if basis),
        "tested pair": query(folder, "SELECT pair FROM looks")[0],
        "rollouts": [" ".join(map(str, row)) for row in rollouts],
    }


def expected(name):
    return json.loads((HERE / f"{name}.json").read_text())


def record(what, scratch):
    if what == "paused":
        (outage := scratch / "outage").write_text(OUTAGE)
        outage.chmod(0o755)
        folder, path = write_project(scratch / "run", PAUSED), f"{scratch}:{os.environ['PATH']}"
        assert in_a_process(folder, "run", "--no-prefect", PATH=path)["status"] == "paused"
        shutil.rmtree(folder / ".sgpo/logs")
        with tarfile.open(HERE / "paused.tar.xz", "w:xz") as archive:
            archive.add(folder / ".sgpo", ".sgpo")
        ending = pinned(in_a_process(folder, "resume", "--no-prefect"))
        (HERE / "resumed.json").write_text(json.dumps(ending, indent=1) + "\n")
        return
    folders = {name: write_project(scratch / name, name) for name in RUNS}
    found = {name: pinned(in_a_process(f, "run", "--no-prefect")) for name, f in folders.items()}
    if what == "keys":
        found = keys_of(folders["sgpo-full"])
    (HERE / f"{what}.json").write_text(json.dumps(found, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        record(sys.argv[1], Path(name))
