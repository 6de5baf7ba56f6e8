"""The score curve: every candidate, and the incumbent, round by round."""

import io
import math
from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sgpo.report.summary import Summary
from sgpo.store.records import Round

BLUE, GREY = "#0072B2", "#777777"


def score_curve(summary: Summary, rounds: Sequence[Round]) -> bytes:
    """As a PNG."""
    figure = Figure(figsize=(7.5, 3.6), layout="constrained")
    axes = figure.subplots()
    if (baseline := summary.validation.baseline) is not None:
        axes.axhline(baseline, color=GREY, linestyle="--", linewidth=1, label="your version")
    if scores := {closed.number: closed.score for closed in rounds if closed.score is not None}:
        axes.plot(list(scores), list(scores.values()), color=BLUE, label="incumbent")
    # One edit that breaks the harness would otherwise flatten the curve.
    line = [baseline or 0, *scores.values()]
    floor = min(line) - (max(line) - min(line) or math.inf)
    if far := [c.round for c in summary.candidates if c.score is not None and c.score < floor]:
        axes.plot(far, [floor] * len(far), "v", color=GREY, label="off the scale", markersize=5)
    for outcome, colour, marker in (("admitted", BLUE, "o"), ("rejected", GREY, "x")):
        own = [c for c in summary.candidates if c.outcome == outcome]
        if points := [(c.round, c.score) for c in own if c.score is not None and c.score >= floor]:
            x, y = zip(*points, strict=True)
            axes.plot(x, y, marker, color=colour, label=outcome, markersize=5)
    simulated = " (simulated model)" * summary.simulated
    axes.set(xlabel="round", ylabel="score", xlim=(0.5, max(summary.rounds, 1) + 0.5))
    axes.set_title(f"Estimated score on validation{simulated}", loc="left")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.spines[["top", "right"]].set_visible(False)
    if axes.lines:
        figure.legend(loc="outside right center", frameon=False)
    figure.savefig(image := io.BytesIO(), format="png", dpi=110)
    return image.getvalue()
