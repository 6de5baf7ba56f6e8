"""The release test for the cost goal: the score is no worse, and the cost is lower.

Both tests must pass at the look's level, so together they take no more risk than one.
"""

import math
from collections.abc import Sequence
from functools import partial

from sgpo.common.significance import groups_for_margin, no_worse_test
from sgpo.common.text import count, percent
from sgpo.config import Config
from sgpo.search.release.holdout import HoldoutTest
from sgpo.search.release.looks import PowerEstimate
from sgpo.search.release.paired import Pair, analyse_pairs
from sgpo.store.records import Look, Release, Run, TestResult

LEAST_PROGRESS = 0.05  # of the baseline's cost, since the last look


class CostTest(HoldoutTest):
    """A look's "gain" on validation is here the share of the baseline's cost that is saved."""

    def _question(self) -> Sequence[object]:
        return "cost", self._settings.max_loss

    def _is_same_goal(self, look: Look) -> bool:
        return look.result.max_loss is not None

    def _estimate_power(self, run: Run) -> PowerEstimate:
        before, after = run.baseline_cost, run.incumbent_cost
        unit = "usd" if before and before.usd and not before.unpriced_tokens else "tokens"
        saving = 1 - getattr(after, unit) / getattr(before, unit) if before and after else 0
        power = super()._estimate_power(run)
        return power._replace(gain=saving)

    def _reason_to_wait(self, power: PowerEstimate, alpha: float) -> Release | None:
        if too_few := too_few_groups(self._project.config, power.groups, alpha):
            needed = groups_for_margin(self._settings.max_loss, alpha)
            tasks = math.ceil(needed * len(self._counted) / power.groups)
            return Release(look="none", reason=too_few, tasks_needed=tasks)
        last = power.gain_at_last_look
        is_news = last is None or power.gain > last + LEAST_PROGRESS
        if is_news or self._runs_left() <= 0:
            return None
        due = count(self._runs_left(), "run")
        reason = f"validation shows little progress since the last look; one is due in {due}"
        return Release(look="none", reason=reason)

    def _analyse(self, pairs: list[Pair], alpha: float, hoped_gain: float) -> TestResult | None:
        span = self._project.config.scorer.span
        margin = self._settings.max_loss * span
        compare = partial(no_worse_test, margin=margin)
        if not (result := analyse_pairs(pairs, self._counted, alpha, span, 0, compare)):
            return None
        room, doubt, needed = result.gain + margin, result.gain - result.interval[0], None
        if result.p_value > alpha and room > 0:
            needed = math.ceil(result.tasks * max(1.5 * doubt / room, 1.25) ** 2)
        return result.replace(max_loss=margin, tasks_needed=needed)


def too_few_groups(config: Config, groups: int, alpha: float) -> str | None:
    """Return why a test split could never show the margin, if so."""
    margin = config.release.max_loss
    if config.search.goal != "cost" or groups >= (needed := groups_for_margin(margin, alpha)):
        return None
    enough = math.ceil(100 * (1 - alpha ** (1 / groups))) / 100
    return (
        f"{count(groups, 'test group')} cannot show a loss below {percent(margin)}, even if all "
        f"agree; that takes {needed:,} groups, or a release.max_loss of {enough:g}"
    )
