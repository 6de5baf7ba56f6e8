"""The simulated runner. It knows only what its prompt shows, and nothing of the town."""

import re
from random import Random

HABIT, ASKED = 0.3, 0.95  # how often it uses a memory action: by itself, and when its prompt asks
SLIP, CAREFUL_SLIP, HASTY_SLIP = 0.08, 0.03, 0.16  # how often it wanders off instead
FALSE_NOTE = 0.1
PLACES = ("mill", "forge", "quay", "school", "orchard", "tower", "market", "chapel")


def section(prompt: str, name: str) -> str:
    found = re.search(rf"<{name}>(.*?)</{name}>", prompt, re.S)
    return found[1] if found else ""


class Runner:
    """Reads one step's prompt, and chooses that step's action."""

    def __init__(self, rules: str, prompt: str, rng: Random) -> None:
        self.rules, self.rng = rules.lower(), rng
        self.offer, self.recent, self.now = (
            section(prompt, n) for n in ("memory", "recent", "now")
        )
        self.legs = re.findall(r"(\w+) to the \w+ at the (\w+)", section(prompt, "task"))
        self.plan, self.free = section(prompt, "plan"), "free" in self.offer
        self.seen = "".join(section(prompt, n) for n in ("experience", "known", "recent", "now"))
        self.place, self.load = re.findall(r"at the (\w+), carrying (.*)", self.now)[-1]
        self.from_the_start = (
            int(re.findall(r"step (\d+)", prompt)[-1]) <= self.recent.count("> ") + 1
        )

    def reply(self) -> str:
        asides, done = self.asides(), self.delivered()
        if asides and not self.free:
            return asides[0]
        slip = CAREFUL_SLIP if "check" in self.rules else SLIP
        if self.rng.random() < (HASTY_SLIP if "hurry" in self.rules else slip):
            action = f"go {self.rng.choice(PLACES)}"
        elif done is None:
            action = "track" if self.uses("track") else "read list"
        else:
            action = self.deliver(*self.legs[done]) if self.legs[done:] else self.finish()
        return "\n".join([*asides, action])

    def uses(self, action: str) -> bool:
        """Draw whether it uses a memory action. One that is free is used as if asked for."""
        chance = ASKED if self.free or re.search(rf"\b{action}\b", self.rules) else HABIT
        return f"\n{action} " in self.offer and self.rng.random() < chance

    def asides(self) -> list[str]:
        """Return memory actions for fresh news: a note of where a thing is, or a new plan."""
        if not self.recent.strip().endswith(self.now.strip()) and self.recent.strip():
            return []  # it has spent a step on this news already
        if (told := re.search(r"The (\w+) is kept at the (\w+)", self.now)) and self.uses("note"):
            place = self.rng.choice(PLACES) if self.rng.random() < FALSE_NOTE else told[2]
            return [f"note The {told[1]} is kept at the {place}."]
        if ("Delivered" in self.now or not self.recent.strip()) and self.uses("commit"):
            left = [f"deliver {item}" for item, _ in self.legs[self.delivered() :]]
            return [f"commit {'; '.join(left or ['go home'])}"]
        return []

    def delivered(self) -> int | None:
        """Return how many deliveries it can tell are done, or None if it has lost track."""
        items = [item for item, _ in self.legs]
        if counts := re.findall(r"(?i)delivered: (\d+)", self.seen):
            return max(map(int, counts))
        if carried := [n for n, item in enumerate(items) if item in self.load]:
            return carried[0]
        if self.from_the_start:
            return 0
        if "go home" in self.plan:
            return len(items)
        # A plan may be stale, and then it fetches a thing twice.
        planned = re.search(r"deliver (\w+)", self.plan)
        return items.index(planned[1]) if planned else None

    def deliver(self, item: str, address: str) -> str:
        if item in self.load:
            return self.at(address, f"give {item}")
        places = re.findall(rf"{item}(?: is|:) kept at the (\w+)", self.seen)
        if places := [place for place in places if f"no {item} at the {place}" not in self.seen]:
            return self.at(places[-1], f"take {item}")
        if self.place != "square" and f"> recall {item}" not in self.recent and self.uses("recall"):
            return f"recall {item}"
        return self.at("square", f"ask {item}")

    def finish(self) -> str:
        if words := re.findall(r"word(?: is|:) (\w+)", self.seen):
            return self.at("home", f"say {words[-1]}")
        return "track word" if self.uses("track") else self.at(self.legs[0][1], "ask word")

    def at(self, place: str, action: str) -> str:
        return action if self.place == place else f"go {place}"
