"""A comparison in words: for the terminal, and for a pull request."""

import shlex

from sgpo.common.text import count, trim
from sgpo.gate.outcome import Outcome, TaskOutcome
from sgpo.report.markdown import code, fenced, table
from sgpo.report.summary_text import SIMULATED, cost_text, narrow_text, set_aside_rows

MOST_TASKS = 20
HEADLINES = {
    "regression": "Regression: the new version is really worse",
    "must-pass": "Regression: a must-pass task got worse, and did again when rerun",
    "improvement": "No regression: the new version is better",
    "no regression": "No regression shows",
    "same files": "No regression: both versions have the same files",
}


def figures(outcome: Outcome) -> list[tuple[str, str]]:
    """Return (label, text) rows on the scores and the cost."""
    base, new, (low, high) = outcome.base, outcome.new, outcome.interval
    rows = [(n, f"{s.name} ({s.snapshot[:8]})") for n, s in (("Base", base), ("New", new))]
    if base.score is None or new.score is None:
        return rows
    lines = [
        f"{base.score:.3f} → {new.score:.3f} on {outcome.split}: {outcome.difference:+z.3f} "
        f"(95% interval {low:+z.3f} to {high:+z.3f})",
        f"of {count(len(outcome.tasks), 'task')}, {len(outcome.broken):,} broke and "
        f"{len(outcome.fixed):,} got better",
    ]
    if outcome.passed and low < 0:
        lines.append(f"a drop of up to {-low:.3f} is not ruled out")
    rows.append(("Score", "\n".join(lines)))
    if outcome.failed_must_pass:
        rows.append(("Must pass", trim(", ".join(outcome.failed_must_pass), 500)))
    if base.crashed or new.crashed:
        rows.append(("Crashed", f"{base.crashed:,} → {count(new.crashed, 'rollout')}"))
    if cost := outcome.cost:
        change = f"{cost.baseline:,.0f} → {cost.incumbent:,.0f} tokens a rollout"
        if cost.unit == "usd":
            change = (
                f"${1e3 * cost.baseline:,.3f} → ${1e3 * cost.incumbent:,.3f} for 1,000 rollouts"
            )
        rows.append(("Cost", f"{change} ({cost.change:+z.0%})"))
    rows += [*set_aside_rows(outcome.unscored), ("Spent", cost_text(outcome.spent))]
    return rows + [("Warning", warning) for warning in outcome.warnings]


def broken_tasks(outcome: Outcome) -> list[TaskOutcome]:
    """Return the tasks that broke: first the must-pass ones, and then the worst."""
    broken = (
        t for t in outcome.tasks if t.change == "broken" or t.task in outcome.failed_must_pass
    )
    return sorted(broken, key=lambda task: not task.must_pass)


def inspect_command(outcome: Outcome, task: TaskOutcome) -> str:
    versions = (
        w for side in (outcome.base, outcome.new) for w in ("--snapshot", side.snapshot[:8])
    )
    return shlex.join(["sgpo", "inspect", task.task.removeprefix("#"), *versions])


def pull_request(outcome: Outcome) -> str:
    """Return Markdown. Whatever a model or a user wrote is in code, where it stays text."""
    parts = [f"## {HEADLINES[outcome.verdict]}", fenced(narrow_text([], figures(outcome)).strip())]
    if broken := broken_tasks(outcome):
        rows = (
            (
                code(trim(task.task, 100)) + (" (must pass)" if task.must_pass else ""),
                f"{task.base:.2f} → {task.new:.2f}",
                *map(code, (task.input, task.output, task.feedback)),
            )
            for task in broken[:MOST_TASKS]
        )
        worst = f", the worst {MOST_TASKS}" if len(broken) > MOST_TASKS else ""
        parts.append(f"### Tasks that broke{worst}")
        parts.append(table(("task", "score", "input", "new output", "feedback"), rows))
    return "\n\n".join([*parts, *([f"*{SIMULATED}*"] if outcome.simulated else [])])
