"""Merging: edits that were made on another snapshot join the round, applied to the incumbent.

A round admits one candidate, and an archive entry is as a rule behind the incumbent. Without
merging, a good runner-up would be lost, and a good edit to an archive entry could hardly win.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from sgpo.edits.change import compare
from sgpo.errors import InputError
from sgpo.harness.merge import Conflict
from sgpo.search.rebase import with_edit
from sgpo.search.spec import SearchSpec
from sgpo.search.state import RunState
from sgpo.search.steps.check import check_statically
from sgpo.search.steps.plan import Plan
from sgpo.store.records import Candidate, Merge, Round

REMEMBERED_CANDIDATES = 30  # among which a runner-up may wait for a level that permits it
MOST_EARLIER = 2  # edits from earlier rounds that join one round
KEPT_SHARE = 0.5  # of a measured gain that is expected again, since two edits may mend one thing
Check = Callable[[Plan, Candidate, Sequence[Candidate]], Candidate]


class _Source(NamedTuple):
    candidate: Candidate
    effect: float


def merge(
    spec: SearchSpec, state: RunState, check: Check, plan: Plan, candidates: list[Candidate]
) -> list[Candidate]:
    """Store and return the round's candidates, with the merged ones after them.

    A merge that conflicts, or fails a static check, is dropped and leaves no record.
    """
    number, incumbent = plan.round.number, state.run().incumbent
    onto = replace(
        plan, round=plan.round.replace(parent=incumbent), parent=state.harness(incumbent)
    )
    stored = {c.slot: c for c in state.candidates(number) if c.merge}
    own = [_Source(c, 0) for c in candidates if not c.fault and plan.round.parent != incumbent]
    everyone = list(candidates)
    for sources, most in ((own, len(own)), (_earlier(spec, state, plan.round), MOST_EARLIER)):
        limit = len(everyone) + most
        for source in sources:
            if len(everyone) == limit:
                break
            merged = _merged(spec, state, onto, source, len(everyone) + 1)
            if merged and all(merged.tree != other.tree for other in everyone):
                everyone.append(stored.get(merged.slot) or check(onto, merged, everyone))
    return everyone


def _earlier(spec: SearchSpec, state: RunState, round_: Round) -> Iterator[_Source]:
    """Yield the runners-up that have not been merged yet, best first, and the parent's own edit."""
    recent = state.earlier_candidates(round_.number, REMEMBERED_CANDIDATES)
    newest: dict[str, Candidate] = {}  # by the snapshot in which its edit was made
    for candidate in recent:
        newest.setdefault(_origin(candidate), candidate)
    waiting = (c for c in newest.values() if c.outcome == "rejected" and spec.is_enough(c.gain))
    for candidate in sorted(waiting, key=lambda candidate: -(candidate.gain or 0)):
        yield _Source(candidate, KEPT_SHARE * (candidate.gain or 0))
    if round_.parent_source != "archive":
        return
    for entry in state.database.find(Candidate, snapshot=round_.parent, outcome="rejected")[:1]:
        is_specialist = spec.config.search.archive == "domain"
        was_merged = newest.get(_origin(entry), entry) != entry
        if ((entry.gain or 0) > 0 or is_specialist) and not was_merged:
            yield _Source(entry, 0)


def _origin(candidate: Candidate) -> str:
    return candidate.merge.source if candidate.merge else str(candidate.snapshot)


def _merged(
    spec: SearchSpec, state: RunState, onto: Plan, source: _Source, slot: int
) -> Candidate | None:
    """Return the source's edit on the incumbent, if that is new there and passes the checks."""
    origin, incumbent = source.candidate, onto.round.parent
    before, after = (state.harness(s) for s in (state.parent_of(origin), str(origin.snapshot)))
    added = set(compare(before, after).added_text.splitlines())
    try:
        tree = with_edit(spec.config.harness, before.tree, after.tree, onto.parent.tree)
    except (Conflict, InputError):
        return None
    snapshot = state.snapshots.commit(tree, incumbent, origin.edit)
    if added and not compare(onto.parent, state.harness(snapshot)).added_text.strip():
        return None  # the incumbent has these lines already
    candidate = Candidate(
        run=state.id,
        round=onto.round.number,
        slot=slot,
        request=origin.request,
        stage="generated",
        proposer=origin.proposer,
        snapshot=snapshot,
        title=origin.title,
        merge=Merge(source=_origin(origin), onto=incumbent, effect=source.effect),
    )
    candidate = check_statically(spec, state, onto, candidate)
    return None if candidate.fault else candidate
