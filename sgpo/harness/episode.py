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
    """One agent's play in an environment, which is sent a line for each step and answers with one.

    Args:
        task: The task's text.
        world: The connection to the environment.
        memory: The rollout's memory.
        trace: Appends its keyword arguments to the rollout's trace.
        history: How many recent steps each prompt shows.
    """

    def __init__(
        self, task: str, world: TextIO, memory: Memory, trace: Callable[..., None], history: int
    ) -> None:
        self._task, self._world, self._memory, self._trace = task, world, memory, trace
        self._history, self._steps = history, list[str]()
        self._observation, self._over = "", False

    def play(self, decide: Callable[[str], str], limit: int) -> None:
        """Take up to `limit` steps, asking `decide` for the reply to each step's prompt."""
        self._observe("start")
        while not self._over and len(self._steps) < limit:
            *before, action = _reply_lines(decide(self._prompt(limit)))
            self._trace(state=self._observation, action=action)
            if self._memory.mode == "always":  # memory actions are then free, before the action
                for line in before:
                    if re.match(r"[a-z]+ |\w+:", line):  # "Note that..." is only prose
                        self._run_memory_action(line)
            recollection = self._run_memory_action(action)
            sent = None if recollection else action  # a step spent on memory counts too
            self._world.write(json.dumps({"action": sent}) + "\n")
            self._world.flush()
            self._observe(sent)
            self._steps.append(f"> {action}\n{recollection or self._observation}")

    def _run_memory_action(self, line: str) -> str | None:
        found = re.match(r"(\w+)(?:[:\s]+(.*))?$", line)
        if not found or found[1].lower() not in self._memory.actions:
            return None
        return self._memory.do(found[1].lower(), found[2] or "")

    def _observe(self, action: str | None) -> None:
        line = self._world.readline()
        message = _parse_message(line)
        self._over = not line or bool(message.get("done"))
        if action is None:
            return
        self._observation, facts = str(message.get("observation", "")), message.get("facts")
        facts = facts if isinstance(facts, dict) else {action: self._observation}
        self._memory.learn({name: str(fact) for name, fact in facts.items()})
        if message.get("milestone"):
            self._trace(milestone=str(message["milestone"]))

    def _prompt(self, limit: int) -> str:
        recent = "\n".join(self._steps[max(len(self._steps) - self._history, 0) :])
        stores = self._memory.shown(f"{self._observation} {self._current_goal()}")
        return (
            f"<task>\n{self._task.strip()}\n</task>\n{self._memory_instructions()}"
            f"{stores}<recent>\n{recent}\n</recent>\n"
            f"<now>\n{self._observation}\n</now>\n"
            f"This is step {len(self._steps) + 1} of at most {limit}. "
            "End your reply with one action, on a line of its own."
        )

    def _current_goal(self) -> str:
        return next(iter(self._memory.plan), self._task)

    def _memory_instructions(self) -> str:
        if not (actions := self._memory.actions):
            return ""
        free = self._memory.mode == "always"
        terms = (
            "These are free, on lines before your action" if free else "Each of these costs a step"
        )
        lines = (f"{name} {ACTIONS[name][0]}: {ACTIONS[name][1]}\n" for name in actions)
        return f"<memory>\n{terms}.\n{''.join(lines)}</memory>\n"


def _reply_lines(reply: str) -> list[str]:
    """Return a reply's lines, without the Markdown that models put around an action."""
    lines = (line.replace("**", "").strip(" \t\r`>") for line in reply.split("\n"))
    return [re.sub(r"(?i)^action:\s*", "", line) for line in lines if line] or [""]


def _parse_message(line: str) -> dict[str, Any]:
    """Return the environment's JSON message. Any other line is taken as the observation."""
    try:
        message = json.loads(line)
    except ValueError:
        message = None
    known = isinstance(message, dict) and message.keys() & {"observation", "done"}
    return message if known else {"observation": line.strip()}
