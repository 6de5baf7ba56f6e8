"""A small town, played over standard input and output. This runs on the host.

Where things are kept and where people live is the same on every errand. The word is not.
"""

import json
import os
import random
import sys
from typing import Any

KEPT = {
    "lamp": "chapel", "rope": "quay", "flour": "mill", "nails": "forge",
    "honey": "orchard", "ink": "school", "candle": "tower", "salt": "market",
    "ladder": "orchard", "kettle": "forge", "map": "school", "blanket": "tower",
}  # fmt: skip
HOMES = {
    "miller": "mill", "smith": "forge", "ferryman": "quay", "teacher": "school",
    "gardener": "orchard", "watchman": "tower", "grocer": "market", "sexton": "chapel",
}  # fmt: skip
PLACES = {"home", "square", *HOMES.values()}
WORDS = ("amber", "birch", "comet", "delta", "ember", "fable", "garnet", "heron", "iris", "juniper")


class Errand:
    """One episode: deliver each (item, person) leg in order, then say the word at home."""

    def __init__(self, legs: list[list[str]], word: str) -> None:
        self.legs, self.word, self.done = legs, word, 0
        self.place, self.carried = "home", set[str]()
        self.steps, self.misdelivered, self.finished = 0, False, False
        self.news: dict[str, Any] = {}

    @property
    def over(self) -> bool:
        """Whether the errand has ended. The limit allows 7 steps a delivery, where 4 would do."""
        return self.finished or self.misdelivered or self.steps >= 7 * len(self.legs) + 2

    def step(self, action: str | None) -> dict[str, Any]:
        """Take an action, and return the message for the runner. None is a step spent on memory."""
        self.steps, self.news = self.steps + 1, {"facts": {}}
        words = [w for w in (action or "").lower().strip(" .!").split() if w not in ("to", "the")]
        verb, noun = [*words, "", ""][:2]
        known = verb in ("go", "ask", "take", "give", "read", "say")
        return self.told(getattr(self, verb)(noun) if known else "That is no action.")

    def told(self, what: str) -> dict[str, Any]:
        load = " and ".join(sorted(self.carried)) or "nothing"
        here = f"You are at the {self.place}, carrying {load}."
        return {
            "observation": f"{what} {here}".strip(),
            "facts": {},
            **self.news,
            "done": self.over,
        }

    def go(self, place: str) -> str:
        if place not in PLACES:
            return f"The places are: {', '.join(sorted(PLACES))}."
        self.place = place
        return ""

    def ask(self, thing: str) -> str:
        if thing == "word" and self.done and self.place == HOMES[self.legs[0][1]]:
            return self._whisper()
        if thing not in KEPT or self.place != "square":
            return "Nobody here knows."
        self.news["facts"][thing] = f"kept at the {KEPT[thing]}"
        return f"The {thing} is kept at the {KEPT[thing]}."

    def take(self, item: str) -> str:
        if KEPT.get(item) != self.place:
            return f"There is no {item} at the {self.place}."
        self.carried.add(item)
        return f"You take the {item}."

    def give(self, item: str) -> str:
        if item not in self.carried or self.place not in HOMES.values():
            return "You cannot give that here."
        if [(item, self.place)] != [(i, HOMES[p]) for i, p in self.legs[self.done :][:1]]:
            self.misdelivered = True
            return f"That was the wrong delivery, and the {item} is lost."
        self.carried.remove(item)
        self.done += 1
        self.news["milestone"] = f"delivery {self.done}"
        self.news["facts"]["delivered"] = f"{self.done} of {len(self.legs)}"
        receipt = f"Delivered: {self.done} of {len(self.legs)}."
        return f"{receipt} {self._whisper()}" if self.done == 1 else receipt

    def read(self, _: str) -> str:
        return f"Delivered: {self.done} of {len(self.legs)}."

    def say(self, word: str) -> str:
        self.finished = (word, self.place, self.done) == (self.word, "home", len(self.legs))
        if not self.finished:
            return "Nothing happens."
        self.news["milestone"] = "home"
        return "The door opens."

    def _whisper(self) -> str:
        self.news["facts"]["word"] = self.word
        return f"The word is {self.word}."


def main() -> None:
    with open(os.environ["SGPO_TASK"], encoding="utf-8") as file:
        legs = json.load(file)["metadata"]["legs"]
    errand = Errand(legs, random.Random(os.environ["SGPO_SEED"]).choice(WORDS))
    print(json.dumps(errand.told("")), flush=True)
    while not errand.over and (line := sys.stdin.readline(100_000)):
        print(json.dumps(errand.step(json.loads(line)["action"])), flush=True)
    kept = ("done", "steps", "misdelivered", "finished")
    with open(os.environ["SGPO_RESULT"], "w", encoding="utf-8") as file:
        json.dump({name: getattr(errand, name) for name in kept}, file)


if __name__ == "__main__":
    main()
