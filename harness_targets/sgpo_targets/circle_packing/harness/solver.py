"""Packs circles into the unit square. Reads {"circles": N}, and prints [[x, y, radius], ...].

From random places, the circles grow and push each other apart. The push stiffens as time goes on,
and a random shake dies down.
"""

import json
import math
import random
import sys

GROWTH = 0.001  # sgpo:tune 0.00001 0.01
PUSH = 0.1  # sgpo:tune 0.005 0.5
MOMENTUM = 0.5  # sgpo:tune 0 0.99
FINAL_GROWTH = 0.1  # sgpo:tune 0.00001 1
SHAKE = 0.001  # sgpo:tune 0.00001 0.1
COOLING = 1.0  # sgpo:tune 0.2 20
RESTARTS = 1  # sgpo:tune 1 10

# sgpo:keep
STEPS = 4_000  # for all the restarts together
# sgpo:end

Circle = list[float]


def relaxed(number: int, steps: int, rng: random.Random) -> list[Circle]:
    circles = [[rng.random(), rng.random(), 0.0] for _ in range(number)]
    speeds = [[0.0, 0.0, 0.0] for _ in circles]
    for step in range(steps):
        time = step / steps
        growth, shake = GROWTH * FINAL_GROWTH**time, SHAKE * (1 - time) ** COOLING
        for circle, speed, force in zip(circles, speeds, forces(circles), strict=True):
            speed[0] = MOMENTUM * speed[0] + PUSH * force[0]
            speed[1] = MOMENTUM * speed[1] + PUSH * force[1]
            speed[2] = MOMENTUM * speed[2] + PUSH * force[2] + growth
            circle[0] = min(max(circle[0] + speed[0] + shake * (rng.random() - 0.5), 0), 1)
            circle[1] = min(max(circle[1] + speed[1] + shake * (rng.random() - 0.5), 0), 1)
            circle[2] = min(max(circle[2] + speed[2], 0), 0.5)
    return circles


def forces(circles: list[Circle]) -> list[Circle]:
    """On each centre and radius, from the walls and from overlaps."""
    found: list[Circle] = []
    for x, y, r in circles:
        left, right, low, high = max(r - x, 0), max(x + r - 1, 0), max(r - y, 0), max(y + r - 1, 0)
        own = [left - right, low - high, -(left + right + low + high)]
        for (u, v, s), other in zip(circles, found, strict=False):
            if abs(x - u) < r + s and (gap := math.hypot(x - u, y - v) or 1e-9) < r + s:
                overlap = r + s - gap
                along, up = overlap * (x - u) / gap, overlap * (y - v) / gap
                own[:] = own[0] + along, own[1] + up, own[2] - overlap
                other[:] = other[0] - along, other[1] - up, other[2] - overlap
        found.append(own)
    return found


def fitted(circles: list[Circle]) -> list[Circle]:
    """Each radius becomes the largest that fits: first after a shrink, then after the others."""

    def room(own: Circle, share: bool) -> float:
        x, y, r = own
        limits = [x, y, 1 - x, 1 - y]
        for other in (other for other in circles if other is not own):
            gap = math.hypot(x - other[0], y - other[1])
            limits.append(gap * r / (r + other[2] or 1) if share else gap - other[2])
        return max(min(limits) - 1e-12, 0)

    circles = [[*own[:2], room(own, share=True)] for own in circles]
    for own in circles:
        own[2] = room(own, share=False)
    return circles


def main() -> None:
    number, rng = json.load(sys.stdin)["circles"], random.Random(0)
    packings = (fitted(relaxed(number, STEPS // RESTARTS, rng)) for _ in range(RESTARTS))
    print(json.dumps(max(packings, key=lambda packing: sum(r for _, _, r in packing))))


if __name__ == "__main__":
    main()
