"""The `gym-policy` example with the `tune` proposer: held-out return, on five seeds."""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.real_run import SGPO

# Random play and the best policy, as EvoPolicyGym publishes them.
PUBLISHED = {
    "Acrobot-v1": (-499.16, -84.69),
    "MountainCarContinuous-v0": (-33.36, 98.77),
    "MiniGrid-DoorKey-16x16-v0": (0, 0.986),
}


def summary_of(folder: Path, name: str, seed: int) -> dict[str, Any]:
    """A seed has its own episodes, and its own search."""

    def do(*words: str | Path) -> str:
        return subprocess.run(
            words, cwd=folder, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    if not (kept := folder / "summary.json").exists():
        folder.mkdir(parents=True)
        do(SGPO, "init", "--example", "gym-policy")
        do(sys.executable, "use_env.py", name, "--draw", str(seed))
        kept.write_text(do(SGPO, "run", "--no-prefect", "--json", "--seed", str(seed)))
    return dict(json.loads(kept.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the runs; finished ones are not repeated")
    parser.add_argument("--environments", nargs="+", choices=PUBLISHED, default=[*PUBLISHED][:2])
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    options = parser.parse_args()
    for name in options.environments:
        (random, best), returns = PUBLISHED[name], []
        for seed in options.seeds:
            summary = summary_of(options.folder.resolve() / f"{name}-{seed}", name, seed)
            line = f"{name}, seed {seed}: {summary['verdict']}"
            if test := summary["test"]:
                returns.append(test["incumbent"])
                line += f", held-out return {test['baseline']:.1f} to {test['incumbent']:.1f}"
                line += f", {(test['incumbent'] - random) / (best - random):.0%} of the way"
            print(line, flush=True)
        if returns:
            mean = statistics.fmean(returns)
            share = (mean - random) / (best - random)
            print(f"{name}: mean of {len(returns)} tested, {mean:.1f}, {share:.0%} of the way")


if __name__ == "__main__":
    main()
