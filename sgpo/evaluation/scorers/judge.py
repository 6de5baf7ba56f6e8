"""The scorer that has a model grade the output by a rubric."""

from dataclasses import dataclass, replace

from sgpo.common.templates import render
from sgpo.common.text import redact, trim
from sgpo.config import Config
from sgpo.errors import Unscorable
from sgpo.evaluation.grades import Grade
from sgpo.evaluation.scorers import scorer_error
from sgpo.evaluation.scorers.judge_replies import read_judgement
from sgpo.evaluation.scorers.list_targets import list_in
from sgpo.models.catalogue import UNKNOWN_WORST_TOKENS
from sgpo.models.failures import Rejected
from sgpo.models.meter import Meter
from sgpo.models.usage import UsageScope
from sgpo.store.records import Rollout
from sgpo.tasks.task import Task

JUDGE_TRIES = 3
DEFAULT_RUBRIC = "The answer is correct and complete, and does what the task asks."
# The bytes of UTF-8 that a token holds: in nearly any text, in prose, and in hardly any text.
FEW_BYTES, USUAL_BYTES, MANY_BYTES = 2, 4, 6
LEAST_OUTPUT_BYTES = 2_000
# Anthropic refuses `minimum` and `maximum`, so only the prompt gives the range.
SCHEMA = {
    "type": "object",
    "properties": {"feedback": {"type": "string"}, "score": {"type": "number"}},
    "required": ["feedback", "score"],
    "additionalProperties": False,
}
_CONTROL_TASK, _CONTROL_OUTPUT = Task("control", "Say OK."), "OK"


@dataclass(frozen=True)
class RubricScorer:
    """Has the judge model grade the output by a rubric."""

    config: Config
    judge: Meter

    def grade(self, task: Task, rollout: Rollout, usage: UsageScope) -> Grade:
        outputs = (self._fitted(task, rollout.output, room) for room in self._rooms())
        for output in dict.fromkeys(outputs):
            try:
                grade = self._ask(task, output, rollout, usage)
            except Rejected as error:  # providers word an overflow in too many ways to tell it
                if error.filtered:
                    raise Unscorable(f"the judge's content filter refused it: {error}") from None
                refusal = error
                continue
            if output == rollout.output:
                return grade
            note = "The output was too long for the judge, which saw only its two ends."
            return replace(grade, feedback=f"{note} {grade.feedback}".strip())
        self._require_sound_judge(task, usage)
        raise Unscorable(f"the judge's provider refused the request: {refusal}")

    def _rooms(self) -> tuple[int, int]:
        """Return how many bytes a prompt may have at first, and after a refusal.

        Only the provider can count tokens, so it gets whatever might fit. Ollama is not trusted
        with that, since it cuts a long prompt without a word.
        """
        provider, tokens = self.judge.provider(), self.judge.prompt_tokens
        if provider.config.context_tokens or provider.address.vendor.startswith("ollama"):
            return tokens * USUAL_BYTES, tokens * FEW_BYTES
        most = provider.published.input_tokens or UNKNOWN_WORST_TOKENS
        return most * MANY_BYTES, tokens * FEW_BYTES

    def _fitted(self, task: Task, output: str, prompt_bytes: int) -> str:
        """Return the output, without its middle if the prompt would otherwise be too long."""
        room = max(prompt_bytes - _size(self._prompt(task, "")), LEAST_OUTPUT_BYTES)
        return trim(output, len(output) * room // _size(output)) if _size(output) > room else output

    def _ask(self, task: Task, output: str, rollout: Rollout, usage: UsageScope) -> Grade:
        """Ask until a reply gives one score. The last try is free of the schema."""
        prompt = self._prompt(task, output, shortened=output != rollout.output)
        for attempt in range(JUDGE_TRIES):
            schema = SCHEMA if attempt < JUDGE_TRIES - 1 else None
            reply, ending = self.judge.ask(prompt, rollout.seed ^ attempt, usage, schema)
            if ending == "content_filter":
                raise Unscorable("the judge, or its content filter, declined to answer")
            if ending == "length":  # it may have been about to revise a score in half a reply
                problem = self.judge.why_cut
                continue
            try:
                return read_judgement(reply, *self.config.scorer.range)
            except ValueError as error:
                problem = f"{error}. The judge replied {trim(redact(reply), 200)!r}"
        if ending == "length":
            self._require_sound_judge(task, usage)
        raise Unscorable(f"no score in {JUDGE_TRIES} tries: {problem}")

    def _require_sound_judge(self, task: Task, usage: UsageScope) -> None:
        """Raise `ScorerError` if the smallest case fails too: the rollout is then not at fault."""
        try:
            _, ending = self.judge.ask(self._prompt(_CONTROL_TASK, _CONTROL_OUTPUT), 0, usage)
        except Rejected as error:
            raise scorer_error(self.config, task, f"the judge refused it: {error}") from None
        if ending == "length":
            raise scorer_error(self.config, task, f"{self.judge.why_cut}.")

    def _prompt(self, task: Task, output: str, shortened: bool = False) -> str:
        scorer = self.config.scorer
        return render(
            "sgpo.evaluation",
            "judge",
            rubric=task.rubric or scorer.rubric or DEFAULT_RUBRIC,
            task=task,
            list_target=list_in(task.target) and scorer.list_target,
            output=output,
            shortened=shortened,
            low=scorer.range[0],
            high=scorer.range[1],
        )


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
