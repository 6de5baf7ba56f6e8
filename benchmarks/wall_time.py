"""Wall time against the model-bound limit: calls of one second, 16 at once, Docker and Prefect."""

import argparse
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.figures import print_table
from benchmarks.slow_model import SGPO, slow_model, write_project

CALL_SECONDS, LANES = 1, 16


def measure(image: str, admission: str, agents: int, rounds: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder, slow_model(CALL_SECONDS) as model:
        write_project(
            Path(folder),
            model,
            agents,
            search={"admission": admission, "rounds": rounds, "schedule": [1], "reuse": False},
            release={"every": 1},
            sandbox={"kind": "docker", "image": image, "concurrency": LANES},
        )
        began = time.monotonic()
        subprocess.run([SGPO, "run"], cwd=folder, check=True, stdout=sys.stderr)
        wall, arrivals = time.monotonic() - began, sorted(model.arrivals)
    limit = len(arrivals) * CALL_SECONDS / LANES
    working = arrivals[-1] + CALL_SECONDS - arrivals[0]
    # Calls that are sent together form a wave. Steps such as the diagnosis make thin ones.
    waves, wave_began = 0, -math.inf
    for arrival in arrivals:
        if arrival >= wave_began + CALL_SECONDS:
            waves, wave_began = waves + 1, arrival
    return [
        *(
            admission,
            str(agents),
            str(rounds),
            f"{len(arrivals):,}",
            f"{limit:.0f} s",
            f"{wall:.0f} s",
        ),
        *(f"{wall / limit:.2f}", f"{working / limit:.2f}", f"{len(arrivals) / waves:.1f}"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", required=True)
    image = parser.parse_args().image
    headers = (
        "admission",
        "calls a rollout",
        "rounds",
        "calls",
        "limit",
        "wall",
        "ratio",
        "without start and end",
    )
    rows = [measure(image, *row) for row in (("race", 1, 5), ("full", 1, 2), ("race", 4, 2))]
    print_table((*headers, "calls a wave"), rows)


if __name__ == "__main__":
    main()
