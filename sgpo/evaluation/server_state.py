"""Finds out whether a server remembers earlier requests."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

from sgpo.common.text import as_text, normalise
from sgpo.models.calls import Call
from sgpo.models.protocols import text_of
from sgpo.sandbox.job import Result
from sgpo.tasks.task import Task

PROBE_TASKS = 3
# Positions in the tasks, for each of two fresh copies. None is a pause, in which a late call shows.
_ORDERS = ((0, 1, 2, None, 0), (2, 1, 0))
PAUSE_SECONDS = 1
# Times, durations and random ids differ between any two requests, and show no memory.
_VOLATILE = re.compile(
    r"\d?\d:\d\d(?::\d\d)?(?:\.\d+)?|\b1\d{9}(?:\d{3}|\.\d+)?\b|\d+\.\d{4,}"
    r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=\d*[a-f])[0-9a-f]{16,}",
    re.I,
)
RECENT_TASKS, LEAST_INPUT_CHARACTERS = 64, 6


class Exchange(NamedTuple):
    """One request to the server: how it ended, and the model calls that it made."""

    result: Result
    calls: list[Call]


class RecentInputs:
    """The inputs that a server has lately been sent, to notice one in a later task's calls."""

    def __init__(self) -> None:
        self._inputs = deque[str](maxlen=RECENT_TASKS)
        self._harmless: set[str] = set()  # a fresh copy sends them too, for instance as examples

    def note(self, task: Task) -> None:
        texts = task.input.values() if isinstance(task.input, dict) else [task.input]
        longest = normalise(max(map(as_text, texts), key=len, default=""))
        if len(longest) >= LEAST_INPUT_CHARACTERS:
            self._inputs.append(longest)

    def found_in(self, calls: list[Call], task: Task) -> set[str]:
        """Return the other tasks' inputs that these calls hold."""
        sent = normalise(" ".join(text_of(message) for call in calls for message in call.messages))
        own = normalise(task.input_text)
        return {
            text for text in [*self._inputs] if text in sent and text not in own
        } - self._harmless

    def allow(self, inputs: set[str]) -> None:
        self._harmless |= inputs


def find_state(
    tasks: Sequence[Task], ask: Callable[[Task, int], Exchange], sleep: Callable[[float], None]
) -> str | None:
    """Ask the same tasks in two orders, and return the sign that the server carries state.

    That is "" if nothing could be compared, and None if it carries none.

    Args:
        tasks: Different tasks, which proposers may see.
        ask: Posts a task to the copy with that number, always with one seed. Calls that are the
            same then get the same replies, and are paid for once.
        sleep: Waits for so many seconds.
    """
    seen = defaultdict[int, list[Exchange]](list)
    for copy, order in enumerate(_ORDERS):
        for position in order:
            if position is None:
                sleep(PAUSE_SECONDS)
                continue
            exchange = ask(tasks[position % len(tasks)], copy)
            if exchange.result.state or exchange.result.limit:
                return exchange.result.state or ""
            if not exchange.result.start_seconds:  # a start may make calls of its own
                seen[position].append(exchange)
    pairs = [pair for exchanges in seen.values() for pair in combinations(exchanges, 2)]
    if not all(_alike(*pair) for pair in pairs):
        return "what it does for a task depends on the tasks that came before"
    return None if pairs else ""


def _alike(one: Exchange, other: Exchange) -> bool:
    ours, theirs = ([json.dumps([c.messages, c.tools]) for c in e.calls] for e in (one, other))
    if sorted(ours) == sorted(theirs):
        answers = (e.result.stdout.decode(errors="replace") for e in (one, other))
        return len({_VOLATILE.sub("", answer) for answer in answers}) == 1
    # From the first call that differs, the replies differ too, so later calls say nothing.
    first = next((call for call in ours if call not in theirs), None)
    rivals = {_VOLATILE.sub("", call) for call in theirs if call not in ours}
    return first is not None and _VOLATILE.sub("", first) in rivals
