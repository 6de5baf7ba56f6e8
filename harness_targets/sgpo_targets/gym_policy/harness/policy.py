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
moments: dict[int, tuple[int, float, float]] = {}  # of each value: count, mean, squared deviations


def reset(description: dict[str, Any]) -> None:
    """Before each episode. It describes the observations, and the actions."""
    spaces.update(description)
    moments.clear()


def act(observation: Any) -> Any:
    inputs = [*features(observation), 1]
    outputs = [sum(w * x for w, x in zip(row, inputs, strict=True)) for row in WEIGHTS]
    if "choices" in (actions := spaces["actions"]):
        return outputs.index(max(outputs))
    ranges = zip(outputs, actions["low"], actions["high"], strict=True)
    return [low + (high - low) * (1 + min(max(out, -1), 1)) / 2 for out, low, high in ranges]


def features(observation: Any) -> list[float]:
    """Where there are more values than weights, they share."""
    scaled = [standardised(place, value) for place, value in enumerate(observation)]
    width = len(WEIGHTS[0]) - 1
    return [sum(scaled[n::width]) / len(scaled[n::width]) for n in range(width)]


def standardised(place: int, value: float) -> float:
    """In standard deviations from its mean in this episode so far, so that no unit matters."""
    count, before, squares = moments.get(place, (0, value, 0))
    mean = before + (value - before) / (count + 1)
    squares += (value - before) * (value - mean)
    moments[place] = count + 1, mean, squares
    return (value - mean) / (math.sqrt(squares / (count + 1)) or 1)
