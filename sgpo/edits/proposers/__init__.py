"""The proposer seam: whatever writes an edit's content."""

from collections.abc import Collection, Sequence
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
class Brief:
    parent: Harness
    level: int
    request: Request
    targets: Sequence[Target]  # those of the request that the proposer must write
    gradient: str
    cases: Sequence[Case]  # from the optimisation split, worst first
    seed: int
    objections: Sequence[Objection] = ()
    repair: Repair | None = None


class Draft(NamedTuple):
    outcome: Tree | Invalid
    reply: str = ""
    tokens: int = 0


class Proposer(Protocol):
    @property
    def operations(self) -> Collection[str]: ...

    @property
    def repairs(self) -> bool:
        """Whether an error message could lead it to a better second attempt."""

    def propose(self, brief: Brief) -> Draft: ...
