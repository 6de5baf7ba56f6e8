"""One rollout's memory: what is known, the plan, and a bank of experience that it only reads."""

import os
import re
from collections.abc import Callable

from sgpo.harness.bank import experiences, recall

MOST_SUBGOALS, MOST_FACTS = 8, 40
ACTIONS = {  # what each takes, and what it does
    "track": ("WORDS", "reads what is known so far; without words, all of it"),
    "commit": ("SUBGOAL; SUBGOAL", f"replaces your plan, of at most {MOST_SUBGOALS} subgoals"),
    "recall": ("WORDS", "gives the three most relevant experiences from earlier tasks"),
    "note": ("LESSON", "proposes a lesson for later tasks"),
}


class Memory:
    def __init__(self, mode: str, bank_path: str, trace: Callable[..., None]) -> None:
        self.mode, self._trace = mode, trace
        self._facts: dict[str, str] = {}
        self.plan: list[str] = []
        self._bank: list[str] = []
        if os.path.isfile(bank_path):
            with open(bank_path, encoding="utf-8") as file:
                self._bank = experiences(file.read())

    @property
    def actions(self) -> list[str]:
        """What is always shown need not be asked for."""
        return {"none": [], "on-demand": [*ACTIONS], "always": ["commit", "note"]}[self.mode]

    def learn(self, facts: dict[str, str]) -> None:
        """A newer fact replaces an older one of its name, and the oldest make room."""
        kept = {name: fact for name, fact in self._facts.items() if name not in facts}
        self._facts = dict([*(kept | facts).items()][-MOST_FACTS:])

    def do(self, action: str, words: str) -> str:
        self._trace(memory=action, **({"note": words} if action == "note" and words else {}))
        if action == "track":
            return self._known(words)
        if action == "recall":
            return _listed(recall(self._bank, words), "No experience fits.")
        if action == "commit":
            self.plan = [*filter(None, map(str.strip, re.split("[;\n]", words)))][:MOST_SUBGOALS]
            return _listed(self.plan, "The plan is empty.")
        return "Noted."

    def shown(self, situation: str) -> str:
        """The stores that need no asking. The plan is one, once there is any."""
        parts = {"plan": _listed(self.plan, "")}
        if self.mode == "always":
            parts["known"] = self._known("")
            parts["experience"] = _listed(recall(self._bank, situation), "")
        return "".join(f"<{name}>\n{text}\n</{name}>\n" for name, text in parts.items() if text)

    def _known(self, words: str) -> str:
        lines = [f"{name}: {fact}" for name, fact in self._facts.items()]
        fitting = [
            line for line in lines if any(w in line.casefold() for w in words.casefold().split())
        ]
        return _listed(fitting or lines, "Nothing is known yet.")


def _listed(lines: list[str], otherwise: str) -> str:
    return "\n".join(f"- {line}" for line in lines) or otherwise
