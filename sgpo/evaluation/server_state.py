"""Finds out whether a server remembers earlier requests, by asking the same in two orders."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

from sgpo.models.calls import Call
from sgpo.sandbox.job import Result
from sgpo.tasks.task import Task

PROBE_TASKS = 3
# Positions in the tasks, for each of two fresh copies. None is a pause, in which a late call shows.
_ORDERS = ((0, 1, 2, None, 0), (2, 1, 0))
PAUSE_SECONDS = 1
# Times, durations and random ids differ between any two requests, and show no memory.
_VOLATILE = re.compile(r"\d+(?:[:.]\d+)+|[0-9a-f]{8}[0-9a-f-]*|\d{10,}", re.I)


class Exchange(NamedTuple):
    """One request to the server: how it ended, and the model calls that it made."""

    result: Result
    calls: list[Call]


def find_state(
    tasks: Sequence[Task], ask: Callable[[Task, int], Exchange], sleep: Callable[[float], None]
) -> str | None:
    """Return the sign that the server carries state, "" if that is unknown, or None if it does not.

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
