"""The edits that lead from a run's baseline to its incumbent, and why each was made."""

from sgpo.edits.change import compare
from sgpo.edits.operations import instruction_for
from sgpo.project import Project
from sgpo.store.history import confirmed_since
from sgpo.store.records import Candidate, Objection, Record, Round, Run

REBUILT_FROM = "\n\nRebuilt from "  # in the message of an edit that outlived a rejected one
TRAILER = "Sgpo-Run: "  # in the message of a promoted result


class Edit(Record):
    """One step from the baseline towards the incumbent, and the evidence for it."""

    number: int
    edit: str
    snapshot: str
    origin: str  # the snapshot that was replayed
    round: int
    request: str  # what the proposer was asked for
    gradient: str
    reason: str


def edits_of(project: Project, run: Run) -> list[Edit]:
    """Return the edits that lead from a run's baseline to its incumbent, oldest first."""
    database, edits = project.database, []
    chain = project.snapshots.chain(run.baseline, run.incumbent)
    for number, (snapshot, message) in enumerate(chain, 1):
        edit, _, origin = message.strip().partition(REBUILT_FROM)
        replayed = [c for c in database.find(Candidate, snapshot=origin or snapshot) if c.standing]
        candidate = max(replayed, key=lambda candidate: candidate.run == run.id)
        reason = candidate.reason
        if candidate.outcome != "admitted":
            reason = f"kept in the archive, and built on ({reason})"
        if candidate.merge:
            reason = f"first made on another snapshot, and merged; {reason}"
        (made, *_) = (
            database.find(Candidate, snapshot=candidate.merge.source)
            if candidate.merge
            else [candidate]
        )
        gradient = (
            made.request.cause or database.one(Round, run=made.run, number=made.round).gradient
        )
        edits.append(
            Edit(
                number=number,
                edit=edit,
                snapshot=snapshot,
                origin=origin or snapshot,
                round=candidate.round,
                request=instruction_for(candidate.request),
                gradient=gradient,
                reason=reason,
            )
        )
    return edits


def includes_result(project: Project, run: Run, earlier: Run) -> bool:
    """Return whether an earlier run's result is still part of this one's, on any baseline."""
    if earlier.lineage != run.lineage or earlier.generation >= run.generation:
        return False
    theirs = edit_origins(project, earlier)
    return bool(theirs) and theirs[-1] in edit_origins(project, run)


def included_confirmed_runs(project: Project, run: Run) -> list[Run]:
    """Return the runs that first confirmed each result which this one includes, oldest first."""
    if not (origins := edit_origins(project, run)):
        return []
    first: dict[str, Run] = {}
    for earlier in confirmed_since(project.database, run.lineage, origins[0]):
        if not earlier.release or earlier.release.look == "spent" or earlier.verification:
            first.setdefault(earlier.incumbent if earlier.verification else earlier.id, earlier)
    return [earlier for earlier in first.values() if includes_result(project, run, earlier)]


def edit_origins(project: Project, run: Run) -> list[str]:
    """Return the snapshot in which each of a run's edits was first made, before any rebuilding."""
    chain = project.snapshots.chain(run.baseline, run.incumbent)
    return [message.strip().partition(REBUILT_FROM)[2] or commit for commit, message in chain]


def brings_back(project: Project, baseline: str, snapshot: str, objection: Objection) -> bool:
    """Return whether a snapshot descends from a refused edit, or adds the same text."""
    chain = project.snapshots.chain(baseline, snapshot)
    descends = any(objection.snapshot in commit + message for commit, message in chain)
    return descends or compare(*map(project.harness, (baseline, snapshot))).repeats(objection)
