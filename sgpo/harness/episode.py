"""An episode of the built-in runtime in an environment, an action at a time.

Actions are plain lines, so that a model needs no tool calling.
"""

import json
import re
from collections.abc import Callable
from typing import Any, TextIO

from sgpo.harness.memory import ACTIONS, Memory

RECENT_STEPS = 6  # that an agent sees, unless its `history` says otherwise


class Episode:
    def __init__(
        self, task: str, world: TextIO, memory: Memory, trace: Callable[..., None], history: int
    ) -> None:
        self._task, self._world, self._memory, self._trace = task, world, memory, trace
        self._history, self._steps = history, list[str]()
        self._now, self._over = "", False

    def play(self, decide: Callable[[str], str], limit: int) -> None:
        self._observe("start")
        while not self._over and len(self._steps) < limit:
            *before, action = _lines(decide(self._prompt(limit)))
            self._trace(state=self._now, action=action)
            for line in before if self._memory.mode == "always" else ():  # there it is free
                if re.match(r"[a-z]+ |\w+:", line):  # and "Note that..." is only prose
                    self._remembered(line)
            # The environment counts a step that went on memory, too.
            sent = None if (recollection := self._remembered(action)) else action
            self._world.write(json.dumps({"action": sent}) + "\n")
            self._world.flush()
            self._observe(sent)
            self._steps.append(f"> {action}\n{recollection or self._now}")

    def _remembered(self, line: str) -> str | None:
        found = re.match(r"(\w+)(?:[:\s]+(.*))?$", line)
        if not found or found[1].lower() not in self._memory.actions:
            return None
        return self._memory.do(found[1].lower(), found[2] or "")

    def _observe(self, action: str | None) -> None:
        line = self._world.readline()
        said = _parsed(line)
        self._over = not line or bool(said.get("done"))
        if action is None:
            return
        self._now, facts = str(said.get("observation", "")), said.get("facts")
        facts = facts if isinstance(facts, dict) else {action: self._now}
        self._memory.learn({name: str(fact) for name, fact in facts.items()})
        if said.get("milestone"):
            self._trace(milestone=str(said["milestone"]))

    def _prompt(self, limit: int) -> str:
        recent = "\n".join(self._steps[max(len(self._steps) - self._history, 0) :])
        return (
            f"<task>\n{self._task.strip()}\n</task>\n{self._offer()}"
            f"{self._memory.shown(f'{self._now} {self._aim()}')}<recent>\n{recent}\n</recent>\n"
            f"<now>\n{self._now}\n</now>\n"
            f"This is step {len(self._steps) + 1} of at most {limit}. "
            "End your reply with one action, on a line of its own."
        )

    def _aim(self) -> str:
        return next(iter(self._memory.plan), self._task)

    def _offer(self) -> str:
        if not (actions := self._memory.actions):
            return ""
        free = self._memory.mode == "always"
        terms = (
            "These are free, on lines before your action" if free else "Each of these costs a step"
        )
        lines = (f"{name} {ACTIONS[name][0]}: {ACTIONS[name][1]}\n" for name in actions)
        return f"<memory>\n{terms}.\n{''.join(lines)}</memory>\n"


def _lines(reply: str) -> list[str]:
    """Without the marks that models put around an action."""
    lines = (line.replace("**", "").strip(" \t\r`>") for line in reply.split("\n"))
    return [re.sub(r"(?i)^action:\s*", "", line) for line in lines if line] or [""]


def _parsed(line: str) -> dict[str, Any]:
    """A line that is no such object is an observation as it stands."""
    try:
        said = json.loads(line)
    except ValueError:
        said = None
    known = isinstance(said, dict) and said.keys() & {"observation", "done"}
    return said if known else {"observation": line.strip()}
