"""The charts of code edits: what each kind brought, and what it did to the code."""

from matplotlib.ticker import MaxNLocator

from sgpo.report.charts import BLUE, GREY, ORANGE, Canvas, Chart
from sgpo.report.timeline import Timeline
from sgpo.store.records import Candidate

KINDS = {"structural": ("s", ORANGE), "tuning": ("o", BLUE)}


def best_chart(timeline: Timeline) -> Chart:
    """Chart the best validation score so far, and the kind of edit that set each record."""
    budget, places = timeline.spending
    best, records = [timeline.scores[0] or timeline.run.baseline_score or 0], list[Candidate]()
    for closed in timeline.rounds:
        edits = [c for c in timeline.candidates if c.round == closed.number and c.standing]
        leader = max(edits, key=_score, default=None)
        if leader and _score(leader) > best[-1]:
            records.append(leader)
        best.append(max(best[-1], _score(leader)) if leader else best[-1])

    def draw(canvas: Canvas) -> None:
        (axes,) = canvas.stacked(1)
        axes.step(places, best, where="post", color=GREY, label="best so far")
        for kind, (marker, colour) in KINDS.items():
            if edits := [c for c in records if c.code and c.code.kind == kind]:
                x, y = [places[c.round] for c in edits], list(map(_score, edits))
                axes.plot(x, y, marker, color=colour, label=f"by a {kind} edit")
        axes.set_ylabel("score on validation")
        axes.grid(axis="y")
        canvas.counts_along(axes, budget)
        canvas.legend()

    return Chart("The best validation score so far", timeline.run.simulated, 2.8, draw)


def shape_chart(timeline: Timeline) -> Chart:
    """Chart the code's lines and nesting depth after each edit."""

    def draw(canvas: Canvas) -> None:
        panels = canvas.stacked(1, 1)
        for axes, measure in zip(panels, ("lines", "depth"), strict=True):
            for kind, (marker, colour) in KINDS.items():
                edits = [c for c in timeline.candidates if c.code and c.code.kind == kind]
                for won, face in ((False, "none"), (True, colour)):
                    points = [
                        (c.round, getattr(c.code, measure))
                        for c in edits
                        if (c.outcome == "admitted") == won
                    ]
                    if points:
                        name = f"{kind}, admitted" if won else kind
                        axes.plot(
                            *zip(*points, strict=True), marker, mec=colour, mfc=face, label=name
                        )
            low, high = axes.get_ylim()
            axes.set(
                ylabel=measure,
                ylim=(max(min(low, (low + high) / 2 - 1.5), 0), max(high, (low + high) / 2 + 1.5)),
            )
            axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
            axes.grid(axis="y")
        canvas.counts_along(panels[-1], "round")
        canvas.legend()

    return Chart("The code's size and depth after each edit", timeline.run.simulated, 3.2, draw)


def _score(candidate: Candidate) -> float:
    assert candidate.standing
    return candidate.standing.score
