"""The scorer seam: a comparison, milestones, a judge model, or the user's own command."""

import json
from dataclasses import dataclass, replace
from typing import Any, Protocol

from sgpo.common.json_values import json_values
from sgpo.common.seeds import digest
from sgpo.common.templates import render
from sgpo.common.text import redact, trim
from sgpo.config import Config
from sgpo.errors import SgpoError
from sgpo.evaluation.grades import Grade, milestone_grade, read_grade
from sgpo.evaluation.matching import MATCHES
from sgpo.evaluation.runner import Runner
from sgpo.evaluation.workspaces import Workspaces
from sgpo.models.budget import Budget
from sgpo.models.clients import model_identity
from sgpo.models.failures import Rejected
from sgpo.models.gateway import Gateway
from sgpo.models.gateway.variables import JUDGE_VARIABLES
from sgpo.models.meter import Meter
from sgpo.models.usage import UsageScope
from sgpo.sandbox.job import Job, JobRunner
from sgpo.store.records import Rollout
from sgpo.tasks.milestones import milestones_for
from sgpo.tasks.task import Task

JUDGE_TRIES = 3
DEFAULT_RUBRIC = "The answer is correct and complete, and does what the task asks."


class Scorer(Protocol):
    """Grades the rollouts that did not crash."""

    def grade(self, task: Task, rollout: Rollout, usage: UsageScope) -> Grade:
        """Return a grade within the scorer's range, with any model calls booked to `usage`.

        Raises:
            ScorerError: It cannot grade this rollout. That is never a score.
            Outage: Its model or its sandbox is down.
        """


class ScorerError(SgpoError):
    """The scorer failed on a task."""

    def __init__(self, config: Config, task: Task, problem: str) -> None:
        name = config.scorer.command or config.scorer.kind
        super().__init__(
            redact(f"The scorer `{name}` failed on task {task.id}: {problem}\n")
            + "Nothing was scored. Correct the scorer or the task, and go on: rollouts are kept."
        )


@dataclass(frozen=True)
class MatchScorer:
    """Compares the output with the task's target."""

    config: Config

    def grade(self, task: Task, rollout: Rollout, usage: UsageScope) -> Grade:
        scorer = self.config.scorer
        try:
            share, feedback = MATCHES[scorer.kind](scorer, task, rollout.output)
        except ValueError as error:
            raise ScorerError(self.config, task, f"{error}.") from None
        return Grade(scorer.range[0] + share * scorer.span, feedback)


@dataclass(frozen=True)
class MilestoneScorer:
    """Counts the milestones in the output. What a harness claims in its trace earns nothing."""

    config: Config

    def grade(self, task: Task, rollout: Rollout, usage: UsageScope) -> Grade:
        declared = milestones_for(task, self.config.scorer)
        met = {own.name for own in declared if own.pattern and own.pattern.search(rollout.output)}
        return milestone_grade(declared, met, *self.config.scorer.range)


@dataclass(frozen=True)
class RubricScorer:
    """Has the judge model grade the output by a rubric."""

    config: Config
    judge: Meter

    def grade(self, task: Task, rollout: Rollout, usage: UsageScope) -> Grade:
        low, high = self.config.scorer.range
        rubric = task.metadata.get("rubric") or self.config.scorer.rubric or DEFAULT_RUBRIC
        output = trim(rollout.output, self.judge.prompt_tokens)
        prompt = render(
            "sgpo.evaluation", "judge", rubric=rubric, task=task, output=output, low=low, high=high
        )
        for attempt in range(JUDGE_TRIES):
            try:
                reply, ending = self.judge.ask(prompt, rollout.seed ^ attempt, usage)
                if (
                    ending == "length"
                ):  # a grade in half a reply may be one that it was about to revise
                    raise ValueError(self.judge.why_cut)
                return read_grade([None, *json_values(reply)][-1], low, high)
            except Rejected as error:
                raise ScorerError(self.config, task, f"the judge refused it: {error}") from None
            except ValueError as error:
                problem = f"{error}. The judge replied {trim(reply, 200)!r}."
        raise ScorerError(self.config, task, problem)


@dataclass(frozen=True)
class CommandScorer:
    """Runs the user's own command on the host."""

    config: Config
    judge: Meter | None
    host: JobRunner
    budget: Budget
    workspaces: Workspaces

    def grade(self, task: Task, rollout: Rollout, usage: UsageScope) -> Grade:
        scorer = self.config.scorer
        case = {"task": task.document, "output": rollout.output, "trace": rollout.trace}
        if rollout.changes:
            case["files"] = self.workspaces.changed_texts(rollout.changes)
        job = Job(
            command=scorer.command or "",
            stdin=json.dumps(case).encode(),
            timeout_seconds=scorer.timeout_seconds,
            output_bytes=self.config.sandbox.output_bytes,
            folder=self.config.folder,
        )
        gateway = Gateway(lambda _: self.judge, usage, self.config.budget.rollout_calls)
        result = gateway.run(self.host, job, self.budget, JUDGE_VARIABLES if self.judge else {})
        if failure := gateway.failure(result, job):
            raise ScorerError(self.config, task, f"it {failure}")
        printed = result.stdout.decode(errors="replace").strip()
        try:
            return read_grade(_last_json(printed), *scorer.range)
        except ValueError as error:
            problem = f"{error}. It printed {trim(printed, 200)!r}."
            raise ScorerError(self.config, task, problem) from None


@dataclass(frozen=True)
class HiddenTestsScorer:
    """Runs hidden tests on what the harness wrote, in a sandbox with no model and no network."""

    config: Config
    pool: JobRunner
    budget: Budget
    runner: Runner

    def grade(self, task: Task, rollout: Rollout, usage: UsageScope) -> Grade:
        scorer = self.config.scorer
        job = Job(
            command=scorer.command or "",
            stdin=b"",
            timeout_seconds=scorer.timeout_seconds,
            output_bytes=self.config.sandbox.output_bytes,
            files=self.runner.workspaces.under_test(str(rollout.changes), task.hidden_tests),
            env=self.runner.sandbox_resources.env,
        )
        result = Gateway(lambda _: None, usage, 0).run(self.pool, job, self.budget, {})
        if not (failure := result.failure(job)):
            return Grade(scorer.range[1])
        if result.status in (126, 127) and not self._starts(job, task):
            raise ScorerError(self.config, task, f"it {failure}")
        printed = trim(redact(result.stdout.decode(errors="replace")).strip(), 2_000)
        return Grade(scorer.range[0], f"The tests {failure}\n{printed}".strip())

    def _starts(self, job: Job, task: Task) -> bool:
        """Return whether the command starts on the untouched workspace, so is not itself wrong."""
        workspaces = self.runner.workspaces
        files = workspaces.under_test(workspaces.id(task.workspace), task.hidden_tests)
        return self.pool.run(replace(job, files=files)).status not in (126, 127)


def make_scorer(
    config: Config, judge: Meter | None, pool: JobRunner, budget: Budget, runner: Runner
) -> Scorer:
    """Return the scorer that `[scorer]` configures."""
    if config.scorer.kind == "command":
        return CommandScorer(config, judge, pool, budget, runner.workspaces)
    if config.scorer.kind == "tests":
        return HiddenTestsScorer(config, pool, budget, runner)
    if config.scorer.kind == "milestones":
        return MilestoneScorer(config)
    if config.scorer.kind != "rubric":
        return MatchScorer(config)
    assert judge
    return RubricScorer(config, judge)


def scorer_identity(config: Config) -> str:
    """Return a digest that changes whenever the same rollout might get another score."""
    scorer, models = config.scorer, config.models
    scripts = config.script_digest(scorer.command)
    judge = (
        ""
        if scorer.kind in (*MATCHES, "milestones")
        else model_identity(config, models.judge or models.agent)
    )
    return digest(scorer.model_dump(mode="json", exclude={"timeout_seconds"}), scripts, judge)


def _last_json(printed: str) -> Any:
    """Parse all of the output or else its last line, since scripts often print as they go."""
    for text in (printed, printed.rpartition("\n")[2]):
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            continue
    return None
