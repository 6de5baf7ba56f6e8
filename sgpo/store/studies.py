"""A study as it is stored. Each of its runs has rows of its own, apart from the project's."""

from collections.abc import Iterator
from typing import Any, Literal

from sgpo.store.records import Moment, Record, Status


class Phase(Record):
    """A stretch of a study's run, on one family of tasks."""

    family: str | None  # None for all the tasks
    rounds: int | None  # None for the condition's own search.rounds


class StudyRun(Record):
    """One condition on one seed, in one order of the phases. It has a run for each phase."""

    condition: str
    seed: int
    order: int = 0

    @property
    def name(self) -> str:
        name = f"{self.condition}/{self.seed}"
        return f"{name}/reversed" if self.order else name


class Outcome(Record):
    """One `StudyRun`'s scores on the test split."""

    entrant: StudyRun
    baseline: float
    step: float = 0  # the least by which a score was seen able to move
    steps: dict[str, float] = {}  # the same, for each measure that is a metric
    scores: dict[str, float]  # by measure
    metrics: dict[str, float] = {}
    domains: dict[str, float] = {}  # each one's gain


class Forecast(Record):
    """What was expected before any search."""

    runs: int
    candidates: int
    rollouts: int
    tokens: int
    usd: float | None
    minutes: float
    covered: float  # the share of that which the budget pays for, up to 1
    deviation: float  # of the difference between two conditions on one seed
    deviation_from: str | None  # an earlier study; None where it is assumed
    smallest_difference: float
    set_by_month: list[str] = []  # the caps whose shares are of what the month had left
    sampled_edits: int = 0  # that were tried, to learn what a round costs


class Study(Record):
    """A comparison of conditions over paired seeds: its plan, its budget and its outcomes."""

    id: str
    name: str
    question: str
    started_at: Moment
    status: Status | Literal["planned"] = "planned"
    plan: str  # names what is compared, and how
    basis: str  # names the tasks, the scorer and the models
    simulated: bool
    conditions: dict[str, dict[str, Any]]  # each one's overrides of sgpo.toml
    baselines: dict[str, str]
    seeds: int
    orders: list[list[Phase]]
    measures: list[str]
    parallel: int
    span: float  # of the scorer's range
    caps: dict[str, float]  # on the whole study
    shares: dict[str, float]  # on each StudyRun
    forecast: Forecast | None = None
    equal_tokens: int | None = None
    outcomes: list[Outcome] = []
    warnings: list[str] = []
    error: str | None = None

    def study_runs(self) -> Iterator[StudyRun]:
        """Yield the planned runs seed by seed, so that a pair meets the provider close in time."""
        for seed in range(self.seeds):
            for order in range(len(self.orders)):
                yield from (StudyRun(condition=c, seed=seed, order=order) for c in self.conditions)

    def place(self, run: StudyRun) -> str:
        """Return the name under which one run's rows are kept apart from the project's."""
        return f"{self.id}/{run.name}"
