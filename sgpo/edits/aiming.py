"""Edit requests that are aimed at the diagnosis's causes, within what the round permits."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from sgpo.edits.diagnosis import Cause
from sgpo.store.records import Request


def aimed_requests(causes: Sequence[Cause], feasible: Mapping[str, list[Request]]) -> list[Request]:
    """Return requests for the causes, best first: one for each cause, and then a second for each.

    Args:
        causes: The costliest first.
        feasible: Every request that the round permits, by operation.
    """
    turns = zip_longest(*(_fitting(cause, feasible) for cause in causes))
    return [request for turn in turns for request in turn if request]


def _fitting(cause: Cause, feasible: Mapping[str, list[Request]]) -> Iterator[Request]:
    """Yield a request for each of the cause's operations that can reach a suspect."""
    for operation in dict.fromkeys(cause.operations):
        options = [request for request in feasible.get(operation, ()) if _suspects(request, cause)]
        if options:
            best = min(options, key=lambda request: _distance(request, cause))
            yield best.replace(cause=cause.text, cases=cause.cases)


def _suspects(request: Request, cause: Cause) -> list[int]:
    """Return the rank of each suspect that a request touches. Rerouting touches them all."""
    if not cause.agents or request.operation in ("reroute", "consolidate"):
        return [0]
    targets = request.targets[:1] if request.operation == "remove_agent" else request.targets
    touched = {request.after, *(name for target in targets for name in (target.name, target.path))}
    return [rank for rank, name in enumerate(cause.agents) if name in touched]


def _distance(request: Request, cause: Cause) -> tuple[int, ...]:
    ranks = _suspects(request, cause)
    return -len(ranks), min(ranks), len(request.targets)
