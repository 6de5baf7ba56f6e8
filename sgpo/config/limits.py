"""The `[checks]` and `[budget]` sections: limits on an edit, and on what is spent."""

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from sgpo.config.section import Section


class ChecksConfig(Section):
    """The limits that every edit must keep to."""

    changed_lines: PositiveInt = 120
    """The most lines of prompts that one patch may change."""
    added_characters: PositiveInt = 6_000
    """The most characters that one patch may add to prompts."""
    growth_characters: NonNegativeInt | None = None
    """How much all prompts together may grow since the baseline. By default it is the baseline's
    size, or 12,000 if that is more."""
    code_lines: PositiveInt = 400
    """The most lines of code that one patch may change."""
    code_characters: PositiveInt = 20_000
    """The most characters that one patch may add to code."""
    code_growth_characters: NonNegativeInt = 60_000
    """How much all code together may grow since the baseline."""
    cheats: bool = True
    """Whether patches are held to the rules of the [cheat review](code.md#cheat-review)."""

    def of_a_patch(self, to_code: bool) -> tuple[int, int]:
        """Return the lines that one patch may change, and the characters that it may add."""
        if to_code:
            return self.code_lines, self.code_characters
        return self.changed_lines, self.added_characters


class BudgetConfig(Section):
    """The [caps](models.md#caps) on what is spent. The first that is reached ends the search."""

    tokens: PositiveInt = 20_000_000
    """The most tokens in one run, its release test included."""
    usd: PositiveFloat | None = None
    """The most dollars in one run, at list price."""
    rollouts: PositiveInt | None = None
    """The most rollouts in one run."""
    optimisation_rollouts: PositiveInt | None = None
    """The most rollouts on optimisation tasks in one run."""
    minutes: PositiveFloat | None = None
    """The most minutes that one run takes."""
    rollout_tokens: PositiveInt | None = None
    """The most tokens in one rollout. By default it is 10 times the baseline's largest, or 20,000
    if that is more."""
    rollout_calls: PositiveInt = 200
    """The most model calls in one rollout."""
    monthly_tokens: PositiveInt | None = None
    """The most tokens that all commands together spend in a calendar month."""
    monthly_usd: PositiveFloat | None = None
    """The most dollars that all commands together spend in a calendar month."""

    @property
    def has_monthly_cap(self) -> bool:
        return bool(self.monthly_tokens or self.monthly_usd)
