"""What `sgpo check` reports."""

from sgpo.store.records import Record, Spending, Target


class ModelUse(Record):
    requested: str
    section: str
    model: str


class Estimate(Record):
    tokens_a_rollout: int
    tokens_a_round: int
    rounds: int  # that the budget pays for, up to search.rounds
    tokens: int
    usd: float | None
    minutes: float


class Checkup(Record):
    agents: list[Target]
    code: list[str]
    tasks: dict[str, int]
    test_groups: int
    smallest_gain: float | None  # that the test split can confirm, for pass/fail scores
    likely_gain: float  # that it would confirm four times in five
    looks: int  # that count against the test split
    next_level: float | None  # None once the split is worn
    sandbox: str
    simulated: bool
    configured: dict[str, str]  # each section's model
    models: list[ModelUse] = []  # those that the harness asked for
    scores: list[float] = []
    estimate: Estimate | None = None
    spent: Spending | None = None
    warnings: list[str]
    problems: list[str] = []  # each would stop or spoil a run
