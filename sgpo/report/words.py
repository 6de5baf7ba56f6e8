"""A summary in a few plain lines: the verdict, what changed, the gain and the cost."""

from collections import Counter

from sgpo.report.summary import Summary
from sgpo.store.records import Spending
from sgpo.text import count, duration

SIMULATED = "Simulated model: these figures say nothing about a real one."
_ENDINGS = {"rounds": "", "invalid": ", ended by invalid proposals"}


def headline(summary: Summary) -> str:
    test = summary.test
    if summary.verdict is None:
        return f"{summary.status}, after {count(summary.rounds, 'round')}"
    if summary.objections and summary.verdict == "unchanged":
        return "unchanged: a reviewer refused its edits"
    if summary.objections:
        return "unconfirmed: a reviewer refused an edit, and the rest has not been tested"
    if summary.verdict == "unchanged" and all(c.score is None for c in summary.candidates):
        return "unchanged: no candidate got as far as a score"
    if summary.verdict == "unchanged":
        return "unchanged: no edit beat your version"
    if summary.verdict == "confirmed":
        return "confirmed: the gain holds on tasks that the search never saw"
    if test and test.regressed:
        return f"unconfirmed: must-pass tasks got worse ({', '.join(test.regressed[:5])})"
    if test and test.interval[0] > 0:
        return (
            f"unconfirmed: the gain is real, but not above release.min_gain ({summary.min_gain:g})"
        )
    if not test:
        return "unconfirmed: better on validation, and not tested"
    return "unconfirmed: better on validation, but the test split does not show it"


def facts(summary: Summary) -> list[tuple[str, str]]:
    rows = []
    if summary.edits:
        size = summary.prompt_characters
        rows.append(("Changed", "\n".join(f"{e.number}. {e.edit}" for e in summary.edits)))
        rows.append(("Prompts", f"{size.baseline:,.0f} → {size.incumbent:,.0f} characters"))
    rows += [("Refused", f"{o.edit}: {o.reason}") for o in summary.objections]
    if test := summary.test:
        low, high = test.interval
        lines = [
            f"{test.baseline:.3f} → {test.incumbent:.3f} on {count(test.tasks, 'task')}: gain "
            f"{test.gain:+.3f} ({test.confidence:.0%} interval {low:+.3f} to {high:+.3f})",
            *(
                f"{name} {before:.2f} → {after:.2f}"
                for name, (before, after) in test.metrics.items()
            ),
        ]
        if test.tasks_needed:
            lines.append(f"about {count(test.tasks_needed, 'test task')} would settle it")
        rows.append(("Test", "\n".join(lines)))
    before, after = summary.validation.baseline, summary.validation.incumbent
    if before is not None:
        moved = f" → {after:.3f}" if summary.edits and after is not None else ""
        rows.append(("Validation", f"{before:.3f}{moved}"))
    return [*rows, ("Search", _search(summary)), ("Cost", cost(summary.spent))]


def cost(spent: Spending) -> str:
    dollars = [] if spent.usd is None else [f"${spent.usd:,.{2 if spent.usd >= 0.1 else 4}f}"]
    amounts = [count(spent.tokens, "token"), *dollars, count(spent.rollouts, "rollout")]
    return ", ".join([*amounts, duration(spent.seconds)])


def next_command(summary: Summary, listed: bool) -> tuple[str, str]:
    """What to type, and why. `listed` says that the candidates have just been shown."""
    if summary.status == "running":
        return f"sgpo resume {summary.run}", "continues it, if its process was killed"
    if summary.status == "failed" and summary.validation.baseline is None:
        return "sgpo run", "starts again, once the cause is corrected"
    if summary.status != "finished":
        return f"sgpo resume {summary.run}", "continues it; nothing that was paid for is lost"
    if summary.verdict == "confirmed":
        return f"sgpo promote {summary.run}", "puts it on a branch; `sgpo diff` prints the patch"
    if summary.objections and summary.edits:
        return "sgpo run --rounds 0", "tests what is left"
    if summary.verdict == "unconfirmed":
        return "sgpo run", "builds on this result, and `sgpo diff` prints its patch"
    if listed or not summary.candidates:
        return "sgpo run", "searches further"
    return f"sgpo show {summary.run} --candidates", "says why each candidate failed"


def _search(summary: Summary) -> str:
    outcomes = Counter(candidate.outcome for candidate in summary.candidates)
    tally = ", ".join(f"{outcomes[name]} {name}" for name in ("admitted", "rejected", "invalid"))
    stopped_by = summary.stopped_by or "rounds"
    ending = _ENDINGS.get(stopped_by, f", ended by the cap on {stopped_by}")
    return f"{count(summary.rounds, 'round')}{ending}: {tally}"
