"""Thirty nights under one real `sgpo serve`, back to back: what they leave behind."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import docker
import httpx
import psutil

from benchmarks.figures import print_table
from benchmarks.slow_model import SGPO, slow_model, write_project
from sgpo.config import load_config
from sgpo.project import Project
from sgpo.sandbox.container import LABEL
from sgpo.store.records import Look, Rollout

MARK = "SGPO_BENCHMARK_FOLDER"  # inherited by every process of ours, however it detaches


def processes(folder: Path) -> list[psutil.Process]:
    everyone = psutil.process_iter(["environ"])
    return [p for p in everyone if (p.info["environ"] or {}).get(MARK) == str(folder)]


def kilobytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) // 1_000


def ask(api: httpx.Client, method: str, path: str, body: object = None) -> Any:
    """A server whose SQLite is busy answers 503, and Prefect's own client tries again too."""
    responses = (api.request(method, path, json=body) for _ in range(20))
    return next(r for r in responses if r.status_code != 503).raise_for_status().json()


def spend_night(api: httpx.Client, folder: Path) -> None:
    (deployment,) = ask(api, "POST", "/deployments/filter")
    start = {"state": {"type": "SCHEDULED"}}
    night = ask(api, "POST", f"/deployments/{deployment['id']}/create_flow_run", start)
    while not night["end_time"]:
        time.sleep(1)
        night = ask(api, "GET", f"/flow_runs/{night['id']}")
    assert night["state_type"] == "COMPLETED", night["state"]
    psutil.wait_procs([p for p in processes(folder) if "prefect.engine" in p.cmdline()], 60)


def state(folder: Path, file: Path) -> list[object]:
    with Project(load_config(file)) as project, closing(docker.from_env()) as engine:
        own = {"label": f"{LABEL}={project.database.project}"}
        containers = len(engine.api.containers(all=True, filters=own))
        stored = [len(project.database.find(kind)) for kind in (Look, Rollout)]
    living = processes(folder)
    files = sum(process.num_fds() for process in living)
    sizes = (f"{kilobytes(place):,}" for place in (file.parent / ".sgpo", folder / "tmp"))
    return [containers, len(living), files, *stored, *sizes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", required=True)
    parser.add_argument("--nights", type=int, default=30)
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as name, slow_model(0) as model:
        folder = Path(name)
        for part in ("harness", "tmp"):
            (folder / part).mkdir()
        file = write_project(
            folder / "harness",
            model,
            tasks=8,
            search={"rounds": 1, "proposals": 1, "schedule": [1]},
            budget={"rollouts": 70},
            release={"replays": 1},
            sandbox={"kind": "docker", "image": options.image, "concurrency": 2},
            store={"keep_days": 0},  # a night here is over in seconds
            nightly={"cron": "0 0 29 2 *"},
        )
        env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT")}
        env |= {MARK: name, "PREFECT_HOME": f"{name}/prefect", "TMPDIR": f"{name}/tmp"}
        env |= {"PREFECT_RUNNER_POLL_FREQUENCY": "1"}
        command = [str(SGPO), "serve", "-c", str(file), "--port", "0"]
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as service:
            try:
                assert service.stdout
                url = service.stdout.readline().split()[-1]
                user, password = (folder / "prefect/sgpo-password").read_text().strip().split(":")
                with httpx.Client(base_url=f"{url}/api", auth=(user, password), timeout=60) as api:
                    for night in range(1, options.nights + 1):
                        spend_night(api, folder)
                        if night == 1 or night % 10 == 0:
                            rows.append([night, len(model.arrivals), *state(folder, file)])
                            print(rows[-1], file=sys.stderr)
            finally:
                service.terminate()
        psutil.wait_procs(processes(folder), 15)
        rows.append(["stopped", len(model.arrivals), *state(folder, file)])
        size = sum(part.stat().st_size for part in folder.glob("prefect/prefect.db*"))
        print(f"Prefect's own database: {size // 1_000:,} KB")
    headers = ("night", "calls so far", "containers", "processes", "open files", "looks")
    print_table((*headers, "rollouts kept", "KB in .sgpo", "KB of temporary files"), rows)


if __name__ == "__main__":
    main()
