"""The scorer that adds a task's own assertions and rubric to the configured one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from sgpo.common.text import redact, trim
from sgpo.config import Config
from sgpo.evaluation.grades import Grade
from sgpo.evaluation.scorers import Scorer, scorer_error
from sgpo.evaluation.scorers.assertions import complaint_about
from sgpo.evaluation.scorers.checks import Checks
from sgpo.models.usage import UsageScope
from sgpo.store.records import Rollout
from sgpo.tasks.assertions import JUDGED, SET, Assertion
from sgpo.tasks.task import Task


class _Part(NamedTuple):
    share: float  # from 0 to 1
    feedback: str
    weight: float = 1


@dataclass(frozen=True)
class OwnChecksScorer:
    """Gives the weighted mean of a task's checks, among which the configured scorer weighs 1."""

    config: Config
    checks: Checks
    configured: Scorer
    judge: Scorer | None

    def grade(self, task: Task, rollout: Rollout, usage: UsageScope) -> Grade:
        if not (assertions := self.checks.own(task)):
            return self.configured.grade(task, rollout, usage)
        grade, parts = Grade(0), []
        if self.checks.kind_fits(task):
            grade = self.configured.grade(task, rollout, usage)
            parts.append(_Part(self._share(grade), grade.feedback))
        share, feedback, _ = _mean(parts + self._parts(assertions, task, rollout, usage))
        low, high = self.config.scorer.range
        value = (1 - share) * low + share * high
        return replace(grade, value=value, feedback=trim(redact(feedback), 4_000))

    def _parts(
        self, assertions: Sequence[Assertion], task: Task, rollout: Rollout, usage: UsageScope
    ) -> list[_Part]:
        return [self._part(one, task, rollout, usage) for one in assertions if one.weight]

    def _part(self, assertion: Assertion, task: Task, rollout: Rollout, usage: UsageScope) -> _Part:
        if assertion.type == SET:
            share, feedback, _ = _mean(self._parts(assertion.value, task, rollout, usage))
        elif assertion.type == JUDGED:
            assert self.judge
            alone = replace(task, target=None, metadata={"rubric": assertion.value})
            grade = self.judge.grade(alone, rollout, usage)
            share = self._share(grade)
            feedback = f"By the rubric {trim(assertion.value, 200)!r}: {grade.feedback}"
        else:
            try:
                complaint = complaint_about(rollout.output, assertion)
            except ValueError as error:
                raise scorer_error(self.config, task, f"{error}.") from None
            return _Part(0 if complaint else 1, complaint, assertion.weight)
        if assertion.threshold is not None and share >= assertion.threshold - 1e-9:
            share = 1
        if assertion.negated:
            share, feedback = 1 - share, f"The answer fails `{assertion}`."
        return _Part(share, feedback if share < 1 else "", assertion.weight)

    def _share(self, grade: Grade) -> float:
        return (grade.value - self.config.scorer.range[0]) / self.config.scorer.span


def _mean(parts: Sequence[_Part]) -> _Part:
    share = sum(part.share * part.weight for part in parts) / sum(part.weight for part in parts)
    return _Part(share, " ".join(part.feedback for part in parts if part.feedback))
