"""The rows of the store, as frozen values."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

Status = Literal["running", "finished", "paused", "interrupted", "failed"]
Verdict = Literal["confirmed", "unconfirmed", "unchanged"]
Event = dict[str, Any]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Spent(Record):
    tokens: int = 0
    usd: float = 0
    rollouts: int = 0
    seconds: float = 0


class Spending(Record):
    tokens: int
    usd: float | None  # None unless every model that was called has a price
    rollouts: int
    seconds: float
    tokens_by_purpose: dict[str, int]


class Cost(Record):
    """What a rollout or a score took; or, for a snapshot, the mean of both together."""

    tokens: float = 0
    usd: float = 0
    seconds: float = 0
    largest_tokens: int = 0  # of one rollout
    reserved_tokens: int = 0  # the largest reservation of one call
    reserved_usd: float = 0


class Rollout(Record):
    key: str
    account: str  # the run, evaluation or check that paid for it
    tree: str
    task: str
    seed: int
    made_at: datetime
    output: str
    changes: str | None = None  # of a task's workspace: a commit on top of the workspace's own
    error: str | None  # why the harness did not finish
    trace: list[Event]
    cost: Cost


class Score(Record):
    rollout: str
    scorer: str
    value: float
    feedback: str
    metrics: dict[str, float]
    cost: Cost


class Standing(Record):
    """A snapshot's scores on validation."""

    score: float
    domains: dict[str, float]
    basis: str  # names the tasks, scorer and model; scores on another basis do not compare


class Entry(Record):
    snapshot: str
    category: str
    standing: Standing


class ArchiveState(Record):
    policy: str = ""
    slots: dict[str, Entry] = {}
    seen: list[str] = []  # the niches that have had their draw for a slot
    offers: int = 0


class TestResult(Record):
    __test__ = False  # not one for pytest to collect

    tasks: int
    groups: int
    baseline: float
    incumbent: float
    gain: float
    interval: tuple[float, float]
    confidence: float
    p_value: float
    tasks_needed: int | None
    regressed: list[str]  # must-pass tasks
    metrics: dict[str, tuple[float, float]]  # baseline, incumbent


class Run(Record):
    id: str
    started_at: datetime
    status: Status = "running"
    settings: dict[str, dict[str, Any]]  # what a resumed run keeps, whatever the file says by then
    lineage: str  # the first of the runs that this one continues
    generation: int = 0
    simulated: bool
    baseline: str
    incumbent: str
    archive: ArchiveState = ArchiveState()
    baseline_score: float | None = None
    incumbent_score: float | None = None
    baseline_cost: Cost | None = None
    incumbent_cost: Cost | None = None
    characters: tuple[int, int]  # of all prompts: baseline, incumbent
    rounds_done: int = 0
    stopped_by: str | None = None
    verdict: Verdict | None = None
    test: TestResult | None = None
    warnings: list[str] = []
    error: str | None = None


class Objection(Record):
    """A reviewer's refusal of one admitted edit."""

    run: str
    snapshot: str
    made_at: datetime
    edit: str
    added: str
    reason: str


class Round(Record):
    run: str
    number: int
    level: int
    parent: str
    parent_source: Literal["incumbent", "archive"]
    sample: int  # how many optimisation tasks the parent ran
    gradient: str
    # These describe the round's end.
    score: float | None = None
    tokens: int | None = None
    archive: ArchiveState | None = None


class Target(Record):
    name: str
    path: str


class Request(Record):
    """Under the `sgpo` method scope and operation are None, and the targets are only allowed."""

    scope: str | None = None
    operation: str | None = None
    targets: list[Target] = []
    after: str | None = None  # the agent that a new one follows

    @property
    def names(self) -> list[str]:
        return [target.name for target in self.targets]

    def __str__(self) -> str:
        return f"{self.operation} {', '.join(self.names)}" if self.operation else "free edit"


class Candidate(Record):
    run: str
    round: int
    slot: int
    request: Request
    stage: Literal["requested", "generated", "checked", "evaluated", "done"] = "requested"
    reply: str = ""
    repaired: str | None = None  # the fault of the first attempt
    snapshot: str | None = None
    tree: str | None = None  # set once the static checks pass, which makes the tree "tried"
    cost: Cost | None = None
    standing: Standing | None = None
    gain: float | None = None
    outcome: Literal["admitted", "rejected", "invalid"] | None = None
    fault: str | None = None
    reason: str = ""
