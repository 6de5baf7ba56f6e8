"""The funnel of a run's milestones, and the blame that its rounds gave out."""

from collections import Counter, defaultdict

from sgpo.report.tables import Table
from sgpo.report.tasks import TaskChange
from sgpo.report.timeline import Timeline

STATUSES = ("passed", "failed", "blocked")


def funnel_table(changes: list[TaskChange], side: int) -> Table:
    """Count how often each milestone passed, failed or was blocked.

    Args:
        changes: Each task's rollouts. One that crashed has all its milestones blocked.
        side: 0 for the baseline's rollouts, and 1 for the result's.
    """
    tallies = defaultdict[str, Counter[str]](Counter)
    named = [(_milestone_names(change), change) for change in changes]
    for names, change in sorted(named, key=lambda pair: -len(pair[0])):
        for name in names:
            tallies[name].update(a.milestones.get(name, "blocked") for a in change.attempts[side])
    rows = [(name, *(tally[status] for status in STATUSES)) for name, tally in tallies.items()]
    name = ("milestones-before", "milestones-after")[side]
    return Table(name, [("milestone", ""), *((status, ",") for status in STATUSES)], rows)


def _milestone_names(change: TaskChange) -> list[str]:
    attempts = (attempt for side in change.attempts for attempt in side)
    return list(dict.fromkeys(name for attempt in attempts for name in attempt.milestones))


def blame_table(timeline: Timeline) -> Table:
    """Return each agent's share of the lost score, and how many edits went to it."""
    losses = Counter[str]()
    for opened in timeline.rounds:
        losses.update(opened.blame.losses if opened.blame else {})
    edits = [c for c in timeline.candidates if c.request.operation]
    rows = [
        (
            agent,
            loss / losses.total(),
            sum(agent in c.request.names for c in edits),
            sum(agent in c.request.names for c in edits if c.outcome == "admitted"),
        )
        for agent, loss in losses.most_common()
        if loss
    ]
    return Table(
        "blame",
        [("agent", ""), ("share of the loss", ".0%"), ("edits", ","), ("admitted", ",")],
        rows,
    )
