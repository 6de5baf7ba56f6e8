"""The sum of the radii, if the packing is valid. It trusts nothing but the circles themselves.

Every float is an exact fraction, so there is no tolerance to exploit.
"""

import json
import sys
from fractions import Fraction
from itertools import combinations

Circle = tuple[Fraction, Fraction, Fraction]


def checked(output: str, number: int) -> list[Circle]:
    """Return the circles of a valid packing, or raise `ValueError` with what is wrong."""
    try:
        rows = [[value + 0.0 for value in row] for row in json.loads(output)]
        circles = [(Fraction(x), Fraction(y), Fraction(r)) for x, y, r in rows]
    except (ValueError, TypeError, OverflowError, RecursionError):
        raise ValueError("The output must be a JSON list of [x, y, radius].") from None
    if len(circles) != number:
        raise ValueError(f"There are {len(circles)} circles, and there must be {number}.")
    for index, (x, y, r) in enumerate(circles):
        if not 0 <= r <= min(x, y, 1 - x, 1 - y):
            raise ValueError(f"Circle {index} is not inside the unit square.")
    for (one, (x, y, r)), (other, (u, v, s)) in combinations(enumerate(circles), 2):
        if (x - u) ** 2 + (y - v) ** 2 < (r + s) ** 2:
            raise ValueError(f"Circles {one} and {other} overlap.")
    return circles


def picture(circles: list[Circle]) -> str:
    shapes = "".join(
        f'<circle cx="{x * 1.0:.5f}" cy="{1.0 - y:.5f}" r="{r * 1.0:.5f}"/>' for x, y, r in circles
    )
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="-.01 -.01 1.02 1.02" stroke-width=".003">'
        '<rect width="1" height="1" fill="#fff" stroke="#6b6b6b"/>'
        f'<g fill="#cfe5f2" stroke="#0072b2">{shapes}</g></svg>'
    )


def main() -> None:
    case = json.load(sys.stdin)
    try:
        circles = checked(case["output"], case["task"]["input"]["circles"])
    except ValueError as problem:
        print(json.dumps({"score": 0, "feedback": str(problem)}))
        return
    total = float(sum(r for _, _, r in circles))
    feedback = f"A valid packing, whose radii add up to {total:.6f}."
    print(json.dumps({"score": total, "feedback": feedback, "picture": picture(circles)}))


if __name__ == "__main__":
    main()
