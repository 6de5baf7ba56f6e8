"""The funnel of a run's milestones, and the blame that its rounds gave out."""

from collections import Counter, defaultdict

from sgpo.report.tables import Table
from sgpo.report.tasks import TaskChange
from sgpo.report.timeline import Timeline

STATUSES = ("passed", "failed", "blocked")


def funnel_table(changes: list[TaskChange], side: int) -> Table:
    """Of the baseline's rollouts (0) or the result's (1). A crash blocks all of a task's."""
    tallies = defaultdict[str, Counter[str]](Counter)
    named = [
        (list(dict.fromkeys(n for own in c.attempts for a in own for n in a.milestones)), c)
        for c in changes
    ]
    for names, change in sorted(named, key=lambda pair: -len(pair[0])):
        for name in names:
            tallies[name].update(a.milestones.get(name, "blocked") for a in change.attempts[side])
    rows = [(name, *(own[status] for status in STATUSES)) for name, own in tallies.items()]
    name = ("milestones-before", "milestones-after")[side]
    return Table(name, [("milestone", ""), *((status, ",") for status in STATUSES)], rows)


def blame_table(course: Timeline) -> Table:
    losses = Counter[str]()
    for opened in course.rounds:
        losses.update(opened.blame.losses if opened.blame else {})
    edits = [c for c in course.candidates if c.request.operation]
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
