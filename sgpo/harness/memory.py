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
    """The three stores of one rollout.

    Args:
        mode: The value of `harness.memory`: "none", "on-demand" or "always".
        bank_path: The experience bank's file, which need not exist.
        trace: Appends its keyword arguments to the rollout's trace.
    """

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
        """The actions on offer. In "always" mode the stores are shown, so none is there to read."""
        return {"none": [], "on-demand": [*ACTIONS], "always": ["commit", "note"]}[self.mode]

    def learn(self, facts: dict[str, str]) -> None:
        """Add facts. A newer one replaces an older one of its name, and the oldest make room."""
        kept = {name: fact for name, fact in self._facts.items() if name not in facts}
        self._facts = dict([*(kept | facts).items()][-MOST_FACTS:])

    def do(self, action: str, words: str) -> str:
        """Carry out one of `ACTIONS`, trace it, and return the reply for the agent."""
        self._trace(memory=action, **({"note": words} if action == "note" and words else {}))
        if action == "track":
            return self._matching_facts(words)
        if action == "recall":
            return _bullets(recall(self._bank, words), "No experience fits.")
        if action == "commit":
            self.plan = [*filter(None, map(str.strip, re.split("[;\n]", words)))][:MOST_SUBGOALS]
            return _bullets(self.plan, "The plan is empty.")
        return "Noted."

    def shown(self, situation: str) -> str:
        """Return prompt text that shows the plan and, in "always" mode, the other stores."""
        parts = {"plan": _bullets(self.plan, "")}
        if self.mode == "always":
            parts["known"] = self._matching_facts("")
            parts["experience"] = _bullets(recall(self._bank, situation), "")
        return "".join(f"<{name}>\n{text}\n</{name}>\n" for name, text in parts.items() if text)

    def _matching_facts(self, words: str) -> str:
        lines = [f"{name}: {fact}" for name, fact in self._facts.items()]
        fitting = [
            line for line in lines if any(w in line.casefold() for w in words.casefold().split())
        ]
        return _bullets(fitting or lines, "Nothing is known yet.")


def _bullets(lines: list[str], otherwise: str) -> str:
    return "\n".join(f"- {line}" for line in lines) or otherwise
