"""A generic linear controller. It starts with every weight at zero, and knows no environment."""

import math
from typing import Any

# A row for each action, or for each of its dimensions. The last column is a bias.
WEIGHTS = [
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0],  # sgpo:tune -1 1
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0],  # sgpo:tune -1 1
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0],  # sgpo:tune -1 1
]

spaces: dict[str, Any] = {}


def reset(description: dict[str, Any]) -> None:
    """Before each episode. It describes the observations, and the actions."""
    spaces.update(description)


def act(observation: Any) -> Any:
    inputs = [*features(observation), 1]
    outputs = [sum(w * x for w, x in zip(row, inputs, strict=True)) for row in WEIGHTS]
    if "choices" in (actions := spaces["actions"]):
        return outputs.index(max(outputs))
    ranges = zip(outputs, actions["low"], actions["high"], strict=True)
    return [low + (high - low) * (1 + min(max(out, -1), 1)) / 2 for out, low, high in ranges]


def features(observation: Any) -> list[float]:
    """Scaled to lie within ±1. Where there are more values than weights, they share."""
    bounds = zip(spaces["observations"]["low"], spaces["observations"]["high"], strict=True)
    scaled = [
        math.tanh(value)
        if low is None or high is None
        else 2 * (value - low) / (high - low or 1) - 1
        for value, (low, high) in zip(observation, bounds, strict=True)
    ]
    width = len(WEIGHTS[0]) - 1
    return [sum(scaled[n::width]) / len(scaled[n::width]) for n in range(width)]
