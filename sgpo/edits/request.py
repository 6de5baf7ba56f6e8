"""The edit request: a feasible category, then its targets, both drawn at random and by no model."""

import itertools
from collections.abc import Callable, Collection, Mapping
from random import Random
from statistics import fmean

from sgpo.edits.operations import VOCABULARY, Category
from sgpo.errors import InputError
from sgpo.harness.code.numbers import tunable_numbers
from sgpo.harness.layout import Harness
from sgpo.store.records import Request, Target

LARGEST_GROUP = 5  # more would not fit the limit on changed lines
_FOR_DESCRIPTIONS = ("add_rule", "rewrite", "prune")  # all that suits a tool's or a field's


def draw_request(
    harness: Harness,
    level: int,
    operations: Collection[str],
    rng: Random,
    weigh: Callable[[list[str]], list[float]] | None = None,
    shares: Mapping[str, float] | None = None,
) -> Request:
    """Draw a feasible operation, and then its targets.

    Args:
        harness: The parent.
        level: The round's permission level, from 1 to 3.
        operations: The operations that may be drawn.
        rng: The source of every draw.
        weigh: Gives the feasible operations their weights. By default they are equal.
        shares: Each agent's probability of being a target. By default they are equal.

    Returns:
        The request, which is a free one if no operation is feasible.
    """
    options = feasible_requests(harness, level, operations, rng)
    feasible = list(options)
    if not feasible:  # a parent may have lost the numbers that were all there was to edit
        return free_request(harness, level)
    operation = rng.choices(feasible, weigh(feasible))[0] if weigh else rng.choice(feasible)
    requests = options[operation]
    if not shares:
        return rng.choice(requests)
    weights = [
        fmean([shares[n] for n in (*request.names, request.after or "") if n in shares] or [1])
        for request in requests
    ]
    return rng.choices(requests, weights)[0]


def feasible_requests(
    harness: Harness, level: int, operations: Collection[str], rng: Random
) -> dict[str, list[Request]]:
    """Return every request that a level permits, by operation. `rng` draws the groups of agents."""
    permitted = [c for c in VOCABULARY.values() if c.level <= level and c.operation in operations]
    options = {c.operation: _requests(harness, level, c, rng) for c in permitted}
    return {operation: requests for operation, requests in options.items() if requests}


def free_request(harness: Harness, level: int) -> Request:
    """Return a request with no category, whose targets are all that the level allows."""
    files = (_routing(harness) if level == 3 else []) + _code(harness) + _bank(harness)
    return Request(targets=_agents(harness, _allowed(harness, level)) + files)


def _requests(harness: Harness, level: int, category: Category, rng: Random) -> list[Request]:
    """Return every way to apply a category, which is none if it is infeasible."""
    names = harness.instructing

    def request(targets: list[Target], after: str | None = None) -> Request:
        return Request(
            scope=category.scope, operation=category.operation, targets=targets, after=after
        )

    match category.scope, category.operation:
        case "single", _:
            able = harness.agents if category.operation in _FOR_DESCRIPTIONS else names
            return [request(_agents(harness, [n])) for n in _allowed(harness, level) if n in able]
        case "code", "tune":
            return [request([file]) for file in _code(harness) if is_tunable(harness, file.path)]
        case "code", _:
            return [request([file]) for file in _code(harness)]
        case "memory", _:
            return [request(_bank(harness))] if harness.config.bank_path else []
        case "pair", _:
            return [request(_agents(harness, pair)) for pair in harness.pairs()]
        case "group", _:
            sizes = range(3, min(len(names), LARGEST_GROUP) + 1)
            groups = (sorted(rng.sample(names, size), key=names.index) for size in sizes)
            return [request(_agents(harness, group)) for group in groups]
        case _, "add_agent":
            # The built-in runtime calls only what its routing file names.
            routable = harness.config.entry or harness.routing
            newcomers = ((name, new_agent(harness, name)) for name in names if routable)
            return [
                request([new, *(_routing(harness) or _agents(harness, [after]))], after)
                for after, new in newcomers
                if new
            ]
        case _, "remove_agent":
            return [
                request(_agents(harness, [name]) + _references(harness, name))
                for name in names
                if _removable(harness, name)
            ]
    has_choice = not harness.routing or len(names) > 2
    return [request(_routing(harness))] if harness.routing_path and has_choice else []


def new_agent(harness: Harness, after: str) -> Target | None:
    """Return the name and path of an agent to follow `after`, or None if no file may be added.

    It is named for its place, since targets are fixed before anything is known of its job.
    """
    stem = "after-" + "".join(c if c.isalnum() or c == "_" else "-" for c in after)
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    name = next(name for name in names if name not in harness.agents)
    path = harness.path_for(name)
    return Target(name=name, path=path) if path else None


def _removable(harness: Harness, name: str) -> bool:
    needed = {harness.designated, harness.routing.entry if harness.routing else None}
    agent = harness.agents[name]
    # A file that the configuration names outright, or that holds several agents, has to stay.
    return name not in needed and not agent.place and agent.path not in harness.config.agents


def _references(harness: Harness, name: str) -> list[Target]:
    """Return where an agent is called from: the routing file, or else its callers' prompts."""
    if harness.routing:
        return _routing(harness) if any(name in edge for edge in harness.pairs()) else []
    return _routing(harness) or _agents(harness, harness.mentions_of(name))


def _allowed(harness: Harness, level: int) -> list[str]:
    return [name for name in harness.agents if level > 1 or name == harness.designated]


def is_tunable(harness: Harness, path: str) -> bool:
    """Return whether a code file has a number to tune."""
    try:
        return bool(tunable_numbers(path, harness.code[path]))
    except InputError:  # a proposer's broken marker; the user's own were checked before the run
        return False


def _code(harness: Harness) -> list[Target]:
    return [Target(name=path, path=path) for path in harness.code]


def _bank(harness: Harness) -> list[Target]:
    path = harness.config.bank_path
    return [Target(name=path, path=path)] if path else []


def _agents(harness: Harness, names: Collection[str]) -> list[Target]:
    return [Target(name=name, path=harness.agents[name].path) for name in names]


def _routing(harness: Harness) -> list[Target]:
    path = harness.routing_path
    return [Target(name=path, path=path)] if path else []
