"""The proposer seam: whatever writes an edit's content."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from sgpo.edits.evidence import Background, Case
from sgpo.edits.invalid import Invalid
from sgpo.harness.layout import Harness
from sgpo.harness.tree import Tree
from sgpo.store.records import Objection, Request, Target


class Repair(NamedTuple):
    """A first attempt that failed a static check, and the check's message."""

    reply: str
    error: str


@dataclass(frozen=True)
class ProposalInput:
    """All that a proposer may know when it writes one edit."""

    parent: Harness
    level: int  # the round's permission level
    request: Request
    targets: Sequence[Target]  # those of the request that the proposer must write
    gradient: str
    cases: Sequence[Case]  # from the optimisation split, the most telling first
    seed: int
    objections: Sequence[Objection] = ()
    repair: Repair | None = None
    snapshot: str | None = None  # the parent's
    background: Background = field(default_factory=Background)


class Proposal(NamedTuple):
    """The edited tree or the reason why there is none, with the model's reply and its cost."""

    outcome: Tree | Invalid
    reply: str = ""
    tokens: int = 0
    title: str = ""  # the proposer's own


class Proposer(Protocol):
    """Writes the content of edits."""

    def propose(self, brief: ProposalInput) -> Proposal:
        """Write one edit. Several threads may call this at once.

        A proposer that cannot write the edit returns `Invalid` as the outcome. It need not check
        its tree, since the search does.

        Raises:
            CapReached: The budget ended.
            Outage: The model or the sandbox is down.
        """
