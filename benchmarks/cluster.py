"""Rollouts a second on one Dask worker and on four, each in a container, with a slow model.

The workers share no files with sgpo. They do share this machine's Docker engine.
"""

import argparse
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import docker
from distributed import Client

from benchmarks.figures import print_table
from benchmarks.slow_model import SGPO, ending, slow_model, write_project
from sgpo import api

ROOT = Path(__file__).resolve().parents[1]
THREADS, SOCKET = 4, "/var/run/docker.sock"
KILL_AT_CALL = 100


def build_image() -> str:
    lines = subprocess.check_output([ROOT / "scripts/stack_images.sh"], text=True).split()
    images = dict(line.split("=") for line in lines)
    flags = ["--network", images.get("SGPO_BUILD_NETWORK", "default")]
    flags += ["--build-arg", f"PYTHON_IMAGE={images.get('PYTHON_IMAGE', 'python:3.12-slim')}"]
    command = ["docker", "build", "-f", "deploy/Dockerfile", "-t", images["SGPO_STACK_IMAGE"]]
    subprocess.run([*command, *flags, "."], cwd=ROOT, check=True, stdout=sys.stderr)
    return images["SGPO_STACK_IMAGE"]


@contextmanager
def cluster(image: str, size: int) -> Iterator[tuple[str, list[Any]]]:
    """The scheduler's address, and the workers' containers, on a network with no way out."""
    with ExitStack() as cleanup:
        engine = cleanup.enter_context(closing(docker.from_env()))
        network = engine.networks.create(f"sgpo-bench-{secrets.token_hex(4)}", internal=True)
        cleanup.callback(network.remove)

        def start(command: str, **options: Any) -> Any:
            script = f'exec dask {command} --no-dashboard --host "$(hostname -i)"'
            container = engine.containers.run(
                image,
                ["sh", "-c", script],
                network=network.name,
                detach=True,
                user=1000,
                **options,
            )
            cleanup.callback(container.remove, force=True)
            container.reload()
            return container

        networks = start("scheduler").attrs["NetworkSettings"]["Networks"]
        address = f"tcp://{networks[network.name]['IPAddress']}:8786"
        access = {"volumes": [f"{SOCKET}:{SOCKET}"], "group_add": [os.stat(SOCKET).st_gid]}
        workers = [start(f"worker {address} --nthreads {THREADS}", **access) for _ in range(size)]
        with Client(address, timeout=120) as client:
            client.wait_for_workers(size, timeout=180)
        yield address, workers


def measure(
    worker_image: str, image: str, call_seconds: float, size: int, kill: bool
) -> tuple[list[Any], list[object]]:
    with (
        tempfile.TemporaryDirectory() as name,
        slow_model(call_seconds) as model,
        cluster(worker_image, size) as (address, workers),
    ):
        write_project(
            folder := Path(name),
            model,
            search={"rounds": 1, "schedule": [1], "admission": "full", "replays": 2, "sample": 16},
            release={"every": 1, "replays": 1},
            sandbox={"kind": "docker", "image": image, "concurrency": 4 * THREADS},
            cluster={"address": address},
        )
        with subprocess.Popen([SGPO, "run", "--no-prefect"], cwd=folder, stdout=sys.stderr) as run:
            while kill and len(model.arrivals) < KILL_AT_CALL and run.poll() is None:
                time.sleep(0.1)
            if kill:
                workers[0].kill()
        assert run.returncode == 0
        spent: Any = api.show(folder)["spent"]
        return [spent["rollouts"], spent["seconds"]], ending(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", required=True)
    parser.add_argument("--call-seconds", type=float, default=6)
    options = parser.parse_args()
    setting = build_image(), options.image, options.call_seconds
    cases = {"1": (1, False), "4": (4, False), "4, one killed": (4, True)}
    results = {name: measure(*setting, *case) for name, case in cases.items()}
    (first_rollouts, first_seconds), first_ending = results["1"]
    print_table(
        ("workers", "rollouts", "seconds", "a second", "times one worker", "same ending"),
        (
            (
                *(name, rollouts, f"{seconds:.0f}", f"{rollouts / seconds:.2f}"),
                f"{rollouts / seconds / (first_rollouts / first_seconds):.2f}",
                "yes" if end == first_ending else "no",
            )
            for name, ((rollouts, seconds), end) in results.items()
        ),
    )


if __name__ == "__main__":
    main()
