"""Points this example at a Gymnasium id, with new episodes and a blank controller."""

import argparse
import hashlib
import json
import re
from pathlib import Path
from typing import Any

import gymnasium
from environment import described, make

EPISODES = {"optimisation": 128, "validation": 16, "test": 32}
MOST_FEATURES = 8
RANGES = {"Acrobot": (-500, 0), "MountainCarContinuous": (-100, 100), "MiniGrid": (0, 1)}
HERE = Path(__file__).parent


def guessed_range(env: gymnasium.Env[Any, Any]) -> tuple[float, float]:
    """Return a range twice as wide as random play's returns, or as the return that solves it."""
    reach = abs((env.spec and env.spec.reward_threshold) or 1)
    for seed in range(5):
        env.reset(seed=seed)
        env.action_space.seed(seed)
        total, over = 0.0, False
        while not over:
            _, reward, ended, cut, _ = env.step(env.action_space.sample())
            total, over = total + float(reward), ended or cut
        reach = max(reach, abs(total))
    return -round(2 * reach), round(2 * reach)


def episodes(name: str, draw: int) -> str:
    """Return the task file. The policy gets only the input, which says nothing of the seed."""
    rows = []
    for number, split in enumerate(s for s, size in EPISODES.items() for _ in range(size)):
        seed = int(hashlib.sha256(f"{name} {draw} {number}".encode()).hexdigest()[:7], 16)
        row = {"input": f"{name}, episode {draw}-{number}", "split": split}
        rows.append(json.dumps(row | {"environment": name, "seed": seed}) + "\n")
    return "".join(rows)


def replace(file: Path, pattern: str, text: str) -> None:
    file.write_text(re.sub(pattern, text, file.read_text(encoding="utf-8"), count=1), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("id", help="such as MountainCarContinuous-v0 or MiniGrid-DoorKey-16x16-v0")
    parser.add_argument("--draw", type=int, default=0, help="another number gives other episodes")
    options = parser.parse_args()
    try:
        env = make(options.id)
    except gymnasium.error.Error as error:
        raise SystemExit(f"{error} Nothing was changed.") from None
    seen, actions = described(env.observation_space), described(env.action_space)
    row = f"    {[0.0] * (min(len(seen['low']), MOST_FEATURES) + 1)},  # sgpo:tune -1 1\n"
    weights = row * (actions.get("choices") or len(actions["low"]))
    ends = RANGES.get(options.id.partition("-")[0]) or guessed_range(env)
    replace(HERE / "harness/policy.py", r"(?ms)^WEIGHTS = \[.*?^\]", f"WEIGHTS = [\n{weights}]")
    replace(HERE / "sgpo.toml", r"(?m)^range = .*", f"range = {list(ends)}")
    (HERE / "episodes.jsonl").write_text(episodes(options.id, options.draw))
    print(f"{options.id}, with returns from {ends[0]} to {ends[1]}; scorer.range sets that.")
    print("Next: sgpo run --fresh")


if __name__ == "__main__":
    main()
