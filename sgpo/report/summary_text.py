"""A summary in a few plain lines: the verdict, what changed, the gain and the cost."""

import textwrap
from collections import Counter, defaultdict

from sgpo.common.text import count, duration, percent, trim
from sgpo.report.summary import Summary
from sgpo.store.records import NO_TEST_SPLIT, Release, Spending, TestResult, Verification

SIMULATED = "Simulated model: these figures say nothing about a real one."
NARROW = 72
_ENDINGS = {"rounds": "", "invalid": ", ended by invalid proposals"}


def headline(summary: Summary) -> str:
    """Return a run's verdict with its reason, or its status if it has no verdict yet."""
    test = summary.test
    if summary.verdict is None:
        return f"{summary.status}, after {count(summary.rounds, 'round')}"
    if summary.objections and summary.verdict == "unchanged":
        return "unchanged: a reviewer refused its edits"
    if summary.objections:
        return "unconfirmed: a reviewer refused an edit, and the rest has not been tested"
    if summary.verdict == "unchanged" and not summary.candidates:
        return "unchanged: no edit was proposed"
    if summary.verdict == "unchanged" and all(c.score is None for c in summary.candidates):
        return "unchanged: no candidate got as far as a score"
    if summary.verdict == "unchanged":
        beat = "was cheaper and no worse than" if summary.goal == "cost" else "beat"
        return f"unchanged: no edit {beat} your version"
    if verification := summary.verification:
        return f"{summary.verdict}: {_verified(verification, summary.min_gain)}"
    if summary.goal == "cost" and not (test and test.regressed):
        return f"{summary.verdict}: {_cost_finding(test)}"
    if summary.verdict == "confirmed":
        return "confirmed: the gain holds on tasks that the search never saw"
    if test and test.regressed:
        return f"unconfirmed: must-pass tasks got worse ({', '.join(test.regressed[:5])})"
    if test and test.p_value <= test.level and test.costs_too_much(summary.max_cost_increase):
        return "unconfirmed: the gain is real, but costs more than release.max_cost_increase allows"
    if test and test.p_value <= test.level:
        return (
            f"unconfirmed: the gain is real, but not above release.min_gain ({summary.min_gain:g})"
        )
    tested = "the test split shows no sure gain" if test else "not tested"
    if (summary.validation.incumbent or 0) <= (summary.validation.baseline or 0):
        return f"unconfirmed: no longer ahead on validation, and {tested}"
    return f"unconfirmed: better on validation, but {tested}"


def _cost_finding(test: TestResult | None) -> str:
    if not test:
        return "cheaper on validation, but not tested"
    if not test.cost or test.cost.p_value > test.level:
        return "the test split shows no sure saving"
    if test.p_value > test.level:
        return f"cheaper, but the test split does not rule out a loss of {test.max_loss:g}"
    return "cheaper, and no worse, on tasks that the search never saw"


def _verified(verification: Verification, min_gain: float) -> str:
    if not verification.reproduced:
        return "run again from scratch, it scored differently, so the problem is not deterministic"
    if verification.gain > min_gain:
        return "the gain was verified again from scratch"
    return f"the gain is not above release.min_gain ({min_gain:g})"


def gain_phrase(summary: Summary) -> str | None:
    """Return the gain and what it was measured on, or None if it was not tested."""
    if verification := summary.verification:
        return f"{verification.gain:+.4g} on its single problem"
    if summary.goal == "cost" and summary.test and summary.test.cost:
        return f"{summary.test.cost.change:+.0%} in cost on held-out tasks"
    return f"{summary.test.gain:+.3f} on held-out tasks" if summary.test else None


def subject_line(summary: Summary) -> str:
    """Return the verdict and the gain, short enough for a notification's subject."""
    line: str = summary.verdict or summary.status
    if gain := gain_phrase(summary):
        line += f", {gain}"
    return f"{line} (simulated)" if summary.simulated else line


def plain_text(summary: Summary) -> str:
    """Return the whole summary as narrow plain text, ending with the command to run next."""
    opening = [f"Run {summary.run} is {headline(summary)}"]
    if summary.simulated:
        opening.append(SIMULATED)
    step = ("Next", next_command(summary, listed=False)[0])
    return narrow_text(opening, [*summary_rows(summary), *problem_rows(summary), step])


def problem_rows(summary: Summary, with_error: bool = True) -> list[tuple[str, str]]:
    """Return (label, text) rows for a run's warnings and, if wanted, its error."""
    rows = [("Warning", warning) for warning in summary.warnings]
    return [*rows, ("Error", summary.error)] if summary.error and with_error else rows


def narrow_text(opening: list[str], rows: list[tuple[str, str]]) -> str:
    """Lay out opening lines and labelled rows, wrapped for Prefect's page and for a chat."""
    lines = (
        f"{'' if number else label:<12}{line}"
        for label, text in rows
        for number, line in enumerate(_wrapped(text, NARROW - 12))
    )
    return "\n".join([*_wrapped("\n".join(opening), NARROW), "", *lines])


def _wrapped(text: str, width: int) -> list[str]:
    return [part for line in text.splitlines() for part in textwrap.wrap(line, width)]


def summary_rows(summary: Summary) -> list[tuple[str, str]]:
    """Return (label, text) rows on what changed, how it scored, and what it cost."""
    rows = []
    if summary.edits:
        size = summary.prompt_characters
        rows.append(("Changed", "\n".join(f"{e.number}. {e.edit}" for e in summary.edits)))
        if size.baseline:
            rows.append(("Prompts", f"{size.baseline:,.0f} → {size.incumbent:,.0f} characters"))
    if summary.builds_on:
        rows.append(("Includes", f"the confirmed result of run {summary.builds_on[-1]}"))
    if summary.carried and (kept := len(summary.carried.kept)):
        rows.append(
            ("Carried", f"{count(kept, 'pending edit')}, applied again to your new version")
        )
    rows += [("Refused", f"{o.edit}: {o.reason}") for o in summary.objections]
    if test := summary.test:
        rows.append(("Test", "\n".join(_test_lines(test))))
    if found := summary.verification:
        scores = f"{found.baseline:.7g} → {found.incumbent:.7g}"
        rows.append(("Verified", f"{scores}, in {count(found.rollouts, 'fresh rollout')} of each"))
    if single := summary.release and summary.release.reason == NO_TEST_SPLIT:
        rows.append(("Test", NO_TEST_SPLIT))
    rows += set_aside_rows(summary.unscored)
    if sizes := summary.sampled:
        tasks = f"{sizes.validation:,} validation tasks and {count(sizes.test, 'test task')}"
        rows.append(
            ("Sampled", f"the budget allowed {tasks}, with {count(sizes.replays, 'replay')}")
        )
    if cheats := summary.faults.get("cheat"):
        rows.append(
            ("Cheats", f"{count(cheats, 'candidate')} flagged, and neither admitted nor archived")
        )
    if worse := [
        f"{name or 'no domain'}: {before:.3f} → {after:.3f} on {'test' if test else 'validation'}"
        for name, (before, after) in summary.worse_domains.items()
    ]:
        rows.append(("Worse", "\n".join(worse)))
    tokens = summary.tokens_per_rollout
    if summary.edits and tokens.baseline and tokens.incumbent is not None:
        change = f"{tokens.baseline:,.0f} → {tokens.incumbent:,.0f}"
        rows.append(
            ("Tokens", f"{change} a rollout ({tokens.incumbent / tokens.baseline - 1:+.0%})")
        )
    if test and test.cost and test.cost.unit == "usd":
        change = f"${1_000 * test.cost.baseline:,.3f} → ${1_000 * test.cost.incumbent:,.3f}"
        rows.append(("Dollars", f"{change} for 1,000 rollouts ({test.cost.change:+.0%})"))
    if summary.edits and summary.release and not single:
        rows.append(("Look", _look(summary.release, test)))
    before, after = summary.validation.baseline, summary.validation.incumbent
    if before is not None:
        moved = f" → {after:.3f}" if summary.edits and after is not None else ""
        rows.append(("Score" if single else "Validation", f"{before:.3f}{moved}{_strict(summary)}"))
    return [*rows, ("Search", _search(summary)), ("Cost", cost_text(summary.spent))]


def set_aside_rows(unscored: dict[str, str]) -> list[tuple[str, str]]:
    """Return a row that names the tasks which the judge declined, if there are any."""
    by_cause = defaultdict(list)
    for task, cause in unscored.items():
        by_cause[trim(" ".join(cause.split()), 200)].append(task)
    lines = [f"task {trim(', '.join(tasks), 200)}: {cause}" for cause, tasks in by_cause.items()]
    return [("Set aside", "\n".join(lines[:5]))] if lines else []


def _strict(summary: Summary) -> str:
    before, after = summary.strict_completion.baseline, summary.strict_completion.incumbent
    moved = f" → {after:.0%}" if summary.edits and after is not None else ""
    return "" if before is None else f"; every milestone passed in {before:.0%}{moved}"


def _test_lines(test: TestResult) -> list[str]:
    low, high = test.interval
    lines = [
        f"{test.baseline:.3f} → {test.incumbent:.3f} on {count(test.tasks, 'task')}: gain "
        f"{test.gain:+.3f} ({percent(test.confidence)} interval {low:+.3f} to {high:+.3f})",
        *(f"{name} {before:.2f} → {after:.2f}" for name, (before, after) in test.metrics.items()),
    ]
    if test.declined:
        tasks = trim(", ".join(test.declined), 200)
        lines.append(
            f"the judge declined the result alone on {tasks}; the interval assumes the worst"
        )
    if test.max_loss is not None:
        lines.insert(1, f"no worse means that the interval stays above {-test.max_loss:g}")
    return lines + _what_would_settle(test.tasks_needed)


def _look(release: Release, test: TestResult | None) -> str:
    if not test:
        return "\n".join([f"none: {release.reason}", *_what_would_settle(release.tasks_needed)])
    following = f"; the next gets {percent(release.next_level)}" if release.next_level else ""
    return f"{release.reason}, with a {percent(test.level)} risk of a false gain{following}"


def _what_would_settle(tasks: int | None) -> list[str]:
    return [f"about {count(tasks, 'test task')} would settle it"] if tasks else []


def cost_text(spent: Spending) -> str:
    """Return what was spent, in one line."""
    dollars = [] if spent.usd is None else [f"${spent.usd:,.{2 if spent.usd >= 0.1 else 4}f}"]
    amounts = [count(spent.tokens, "token"), *dollars, count(spent.rollouts, "rollout")]
    parts = [", ".join([*amounts, duration(spent.seconds)])]
    if spent.reused_tokens:
        parts.append(f"{spent.reused_tokens:,} more tokens were reused")
    if spent.cut_replies:
        parts.append(f"max_tokens in sgpo.toml cut {count(spent.cut_replies, 'answer')} short")
    return "; ".join(parts)


def next_command(summary: Summary, listed: bool) -> tuple[str, str]:
    """Return the command to run next, and what it does.

    Args:
        summary: The run's summary.
        listed: Whether its candidates have just been shown, so that showing them is no advice.
    """
    if summary.status == "running":
        return f"sgpo show {summary.run}", "says how far it has got"
    if summary.status == "failed" and summary.validation.baseline is None:
        return "sgpo run", "starts again, once the cause is corrected"
    if summary.status != "finished":
        return f"sgpo resume {summary.run}", "continues it; nothing that was paid for is lost"
    if summary.verdict == "confirmed" and summary.branch:
        return f"git show {summary.branch}", "shows the edits and the evidence, for review"
    if summary.verdict == "confirmed":
        return f"sgpo promote {summary.run}", "puts it on a branch; `sgpo diff` prints the patch"
    if summary.objections and summary.edits:
        return "sgpo run --rounds 0", "tests what is left"
    if summary.verdict == "unconfirmed" and summary.release and summary.release.worn:
        return "sgpo run --rounds 0", "tests this result, once you have added tasks"
    if summary.verdict == "unconfirmed":
        return "sgpo run", "builds on this result, and `sgpo diff` prints its patch"
    if listed or not summary.candidates:
        return "sgpo run", "searches further"
    return f"sgpo show {summary.run} --candidates", "says why each candidate failed"


def _search(summary: Summary) -> str:
    outcomes = Counter(candidate.outcome for candidate in summary.candidates)
    tally = ", ".join(f"{outcomes[name]} {name}" for name in ("admitted", "rejected", "invalid"))
    if merges := sum(bool(c.merged_from) and c.outcome == "admitted" for c in summary.candidates):
        tally = tally.replace(" admitted", f" admitted ({merges} by merging)")
    stopped_by = summary.stopped_by or "rounds"
    ending = _ENDINGS.get(stopped_by, f", ended by the cap on {stopped_by}")
    return f"{count(summary.rounds, 'round')}{ending}: {tally}"
