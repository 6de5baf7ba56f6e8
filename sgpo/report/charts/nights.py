"""One harness's score and spending, night by night."""

from collections.abc import Sequence

import numpy as np
from matplotlib.ticker import FuncFormatter, MaxNLocator

from sgpo.report.charts import BLUE, GREY, ORANGE, Canvas, Chart, short_number
from sgpo.store.records import Run, Spending


def nights_chart(runs: Sequence[Run], spent: Sequence[Spending]) -> Chart:
    """Chart the score, the tested gain and the spending of some runs, given oldest first."""
    nights, size = np.arange(len(runs)), 6 if len(runs) < 45 else 3
    unit = "tokens" if any(spending.tokens for spending in spent) else "rollouts"

    def date(night: float, _: object) -> str:
        return f"{runs[int(night)].started_at.astimezone():%d %b}" if night in nights else ""

    def draw(canvas: Canvas) -> None:
        scores, gains, costs = canvas.stacked(3, 2, 2)
        before, after = np.array([(r.baseline_score, r.incumbent_score) for r in runs], float).T
        scores.plot(nights, before, "s--", color=GREY, ms=size - 2, label="your version")
        scores.plot(nights, after, "o-", color=BLUE, ms=size - 2, label="incumbent")
        gains.axhline(0, color="black", linewidth=0.8)
        for night, run in enumerate(runs):
            if test := run.test:
                colour, marker = (BLUE, "D") if run.verdict == "confirmed" else (ORANGE, "v")
                gains.vlines(night, *test.interval, color=colour, linewidth=size / 4)
                gains.plot(night, test.gain, marker, color=colour, ms=size, label=run.verdict)
        costs.bar(nights, [getattr(spending, unit) for spending in spent], 0.7, color=GREY)
        costs.yaxis.set_major_formatter(FuncFormatter(short_number))
        costs.xaxis.set_major_locator(
            MaxNLocator(4 if canvas.narrow else 10, integer=True, min_n_ticks=1)
        )
        costs.xaxis.set_major_formatter(FuncFormatter(date))
        costs.set_xlim(-0.7, len(runs) - 0.3)
        scores.set_title("Score on validation")
        gains.set_title("Gain on the test split, where it was tested")
        costs.set_title(unit.capitalize())
        for axes in (scores, gains, costs):
            axes.grid(axis="y")
        canvas.legend()

    return Chart("Score and spending, night by night", any(r.simulated for r in runs), 6, draw)
