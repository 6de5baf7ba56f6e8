"""The proposer seam: whatever writes an edit's content."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from sgpo.edits.evidence import Case
from sgpo.edits.invalid import Invalid
from sgpo.harness.layout import Harness
from sgpo.harness.tree import Tree
from sgpo.store.records import Objection, Request, Target


class Repair(NamedTuple):
    reply: str
    error: str


@dataclass(frozen=True)
class ProposalInput:
    parent: Harness
    level: int
    request: Request
    targets: Sequence[Target]  # those of the request that the proposer must write
    gradient: str
    cases: Sequence[Case]  # from the optimisation split, worst first
    seed: int
    objections: Sequence[Objection] = ()
    repair: Repair | None = None
    snapshot: str | None = None  # the parent's


class Proposal(NamedTuple):
    outcome: Tree | Invalid
    reply: str = ""
    tokens: int = 0


class Proposer(Protocol):
    def propose(self, brief: ProposalInput) -> Proposal: ...
