"""One Gymnasium episode, played over standard input and output. This runs on the host.

It sends a description of the spaces, and then a flat list of numbers for each observation. It
expects an action in return. The seed, the state and the rewards never leave it.
"""

import contextlib
import json
import math
import os
import sys
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import FilterObservation, FlattenObservation


def make(name: str) -> gymnasium.Env[Any, Any]:
    """Return the environment with this id, with each observation as a flat array."""
    with contextlib.redirect_stdout(sys.stderr):  # some libraries greet
        if not name.startswith(("MiniGrid", "BabyAI")):
            return FlattenObservation(gymnasium.make(name))
        # The mission is text. What is left is the direction, one-hot, and the view.
        grid = gymnasium.make(f"minigrid:{name}")
        return FlattenObservation(FilterObservation(grid, ["direction", "image"]))


def described(space: spaces.Space[Any]) -> dict[str, Any]:
    """Return a space as JSON: its number of choices, or its bounds, with None for no bound."""
    if isinstance(space, spaces.Discrete):
        return {"choices": int(space.n)}
    if not isinstance(space, spaces.Box):
        raise SystemExit(f"Only Discrete and Box actions are supported, and this has {space}.")
    ends = {"low": space.low, "high": space.high}
    return {
        name: [value if abs(value) < 1e30 else None for value in bounds.ravel().tolist()]
        for name, bounds in ends.items()
    }


def action_in(line: str, space: Any) -> Any:
    """Return the action in a line of JSON. Raise `ValueError` or `TypeError` if it is illegal."""
    action = json.loads(line)
    if isinstance(space, spaces.Discrete):
        return int(space.start) + range(space.n).index(action)
    values = np.array(action, dtype=space.dtype).reshape(space.shape)
    if not math.isfinite(values.sum()):
        raise ValueError(line)
    return values.clip(space.low, space.high)


def main() -> None:
    episode = json.loads(Path(os.environ["SGPO_TASK"]).read_text())["metadata"]
    env, total, steps, over = make(episode["environment"]), 0.0, 0, False
    about = {"observations": env.observation_space, "actions": env.action_space}
    print(json.dumps({name: described(space) for name, space in about.items()}))
    observation, _ = env.reset(seed=episode["seed"])
    while not over:
        print(json.dumps(observation.tolist()), flush=True)
        try:
            action = action_in(sys.stdin.readline(1_000_000), env.action_space)
        except (ValueError, TypeError):
            raise SystemExit(
                f"Step {steps + 1} got no action that fits {env.action_space}."
            ) from None
        observation, reward, ended, cut, _ = env.step(action)
        total, steps, over = total + float(reward), steps + 1, ended or cut
    Path(os.environ["SGPO_RESULT"]).write_text(json.dumps({"return": total, "steps": steps}))


if __name__ == "__main__":
    main()
