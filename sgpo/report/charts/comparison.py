"""The charts of a comparison: curves, seeds, domains, and what archives held."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator

from sgpo.report.charts import BLUE, DASHES, GREY, MARKERS, RED, SERIES, Canvas, Chart, rows_inches
from sgpo.report.charts.rows import MOST_ROWS
from sgpo.report.comparison import Comparison
from sgpo.report.differences import by_seed, measure_of
from sgpo.report.timeline import Timeline
from sgpo.store.records import Entry

GRID_POINTS, MOST_COLUMNS = 120, 200
_GAINS = LinearSegmentedColormap.from_list("gains", [RED, "white", BLUE])


def curves_chart(comparison: Comparison, simulated: bool, by_tokens: bool) -> Chart:
    """Chart each condition's mean score over its seeds, in a band of one standard error."""
    runs = defaultdict[str, dict[int, list[list[Timeline]]]](lambda: defaultdict(list))
    for study_run, phases in comparison.timelines.items():
        if phases and all(timeline.rounds for timeline in phases):
            runs[study_run.condition][study_run.seed].append(phases)

    def draw(canvas: Canvas) -> None:
        (axes,) = canvas.stacked(1)
        for (name, seeds), colour, dash in zip(runs.items(), cycle(SERIES), cycle(DASHES)):
            longest = max((phases for of_seed in seeds.values() for phases in of_seed), key=len)
            starts = [0, *accumulate(timeline.planned_rounds for timeline in longest)]
            for phase in range(len(longest)):
                timelines = [
                    [p[phase] for p in of_seed if phase < len(p)] for of_seed in seeds.values()
                ]
                x, rows = _series([of_seed for of_seed in timelines if of_seed], by_tokens)
                _band(axes, x + starts[phase], rows, colour, dash, canvas.label(name))
            for shift in starts[1:-1]:
                axes.axvline(shift + 0.5, color=GREY, linewidth=0.8)
        axes.set_ylabel("score on validation")
        axes.grid(axis="y")
        canvas.counts_along(axes, "tokens" if by_tokens else "round")
        canvas.legend()

    return Chart("Estimated score on validation, ± one standard error", simulated, 3.6, draw)


def _series(seeds: list[list[Timeline]], by_tokens: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the x values, and a row of scores for each seed. An ended run keeps its last."""
    timelines = [timeline for of_seed in seeds for timeline in of_seed]
    x = np.arange(max(len(timeline.rounds) for timeline in timelines) + 1.0)
    if by_tokens:
        x = np.linspace(0, max(timeline.tokens[-1] for timeline in timelines), GRID_POINTS)

    def at(timeline: Timeline) -> np.ndarray:
        places = timeline.tokens if by_tokens else range(len(timeline.scores))
        return np.array(timeline.scores, float)[np.searchsorted(places, x, side="right") - 1]

    return x, np.array(
        [np.mean([at(timeline) for timeline in of_seed], axis=0) for of_seed in seeds]
    )


def _band(axes: Axes, x: np.ndarray, rows: np.ndarray, colour: str, dash: str, label: str) -> None:
    mean = rows.mean(axis=0)
    axes.plot(x, mean, dash, color=colour, label=label, linewidth=1.8, zorder=3)
    if len(rows) > 1:
        error = rows.std(axis=0, ddof=1) / np.sqrt(len(rows))
        axes.fill_between(x, mean - error, mean + error, color=colour, alpha=0.12, linewidth=0)


def seeds_chart(comparison: Comparison, simulated: bool, measure: str) -> Chart:
    """Chart each seed's value of a measure, with a line that joins the runs of one seed."""
    scores, label = by_seed(comparison.outcomes, measure), measure_of(measure).label

    def draw(canvas: Canvas) -> None:
        axes = canvas.rows(list(scores))
        for seed in {seed for values in scores.values() for seed in values}:
            x = [values.get(seed, np.nan) for values in scores.values()]
            axes.plot(x, range(len(x)), color="#D0D0D0", linewidth=0.8)
        for row, (values, colour, marker) in enumerate(
            zip(scores.values(), cycle(SERIES), cycle(MARKERS))
        ):
            axes.plot(list(values.values()), [row] * len(values), marker, color=colour, alpha=0.75)
        means = [np.mean(list(values.values())) for values in scores.values()]
        axes.plot(means, range(len(means)), "|", color="black", ms=18, mew=2, label="mean")
        axes.set_xlabel(label)
        canvas.legend()

    return Chart(f"Each seed's {label}", simulated, rows_inches(len(scores), 0.34), draw)


def domains_chart(comparison: Comparison, simulated: bool) -> Chart:
    """Chart the gain in each domain and condition as a heat map."""
    conditions = comparison.conditions
    domains = sorted({domain for condition in conditions for domain in condition.domains})[
        :MOST_ROWS
    ]
    gains = np.array(
        [[condition.domains.get(d, np.nan) for condition in conditions] for d in domains]
    )
    largest = np.nanmax(abs(gains)) or 1

    def draw(canvas: Canvas) -> None:
        (axes,) = canvas.stacked(1)
        axes.pcolormesh(
            np.arange(len(conditions)), np.arange(len(domains)), gains,
            cmap=_GAINS, vmin=-1.5 * largest, vmax=1.5 * largest, edgecolors="white", linewidth=2,
        )  # fmt: skip
        canvas.name_rows(axes, [domain or "no domain" for domain in domains])
        names = [canvas.label(condition.name) for condition in conditions]
        crowded = max(map(len, names)) * len(names) > (28 if canvas.narrow else 85)
        axes.set_xticks(range(len(names)), names, rotation=90 if crowded else 0)
        if crowded:
            canvas.figure.set_figheight(canvas.figure.get_figheight() + 0.07 * max(map(len, names)))
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
        axes.spines[:].set_visible(False)
        size = 8 if canvas.narrow and len(names) > 4 else None
        for (row, column), gain in np.ndenumerate(gains):
            if not np.isnan(gain) and len(names) <= (7 if canvas.narrow else 16):
                axes.text(column, row, f"{gain:+z.2f}", ha="center", va="center", size=size)

    return Chart("Gain by domain and condition", simulated, rows_inches(len(domains), 0.33), draw)


def archive_chart(name: str, phases: Sequence[Timeline], scale: tuple[float, float]) -> Chart:
    """Chart an archive over time: a row for each slot, coloured by the score of what it held."""
    slots, held = archive_slots(phases)
    step = math.ceil(len(held) / MOST_COLUMNS)
    shown, rounds = held[step - 1 :: step], np.arange(step, len(held) + 1, step)
    scores = [
        [state[slot].standing.score if slot in state else np.nan for state in shown]
        for slot in slots
    ]
    arrivals = [
        (number, slots.index(slot))
        for number, before, after in zip(rounds, [{}, *shown], shown, strict=False)
        for slot, entry in after.items()
        if slot not in before or before[slot].snapshot != entry.snapshot
    ]

    def draw(canvas: Canvas) -> None:
        (axes,) = canvas.stacked(1)
        edges = np.append(0, rounds) + 0.5, np.arange(len(slots) + 1) - 0.5
        mesh = axes.pcolormesh(*edges, scores, cmap="cividis", vmin=scale[0], vmax=scale[1])
        axes.hlines(edges[1], edges[0][0], edges[0][-1], color="white", linewidth=2)
        size = 5 if len(shown) < 40 else 2.5
        x, y = zip(*arrivals, strict=True)
        axes.plot(x, y, "o", mfc="white", mec="black", ms=size, mew=size / 6)
        canvas.name_rows(axes, slots)
        canvas.counts_along(axes, "round")
        canvas.figure.colorbar(mesh, label="score", ticks=MaxNLocator(3), aspect=12, pad=0.02)

    inches = rows_inches(max(len(slots), 3), 0.22)
    return Chart(f"The archive of {name}", phases[0].run.simulated, inches, draw)


def archive_slots(phases: Sequence[Timeline]) -> tuple[list[str], list[dict[str, Entry]]]:
    """Return the slots' names, and what they held after each round.

    The slots of a random archive have no names of their own, so they are numbered.
    """
    held, places = [], dict[str, str]()
    for state in (closed.archive for timeline in phases for closed in timeline.rounds):
        slots = state.slots if state else {}
        if state and state.policy == "random":
            places = {snapshot: place for snapshot, place in places.items() if snapshot in slots}
            numbers = (f"slot {number}" for number in range(1, len(slots) + 1))
            free = [place for place in numbers if place not in places.values()]
            places |= zip(sorted(slots.keys() - places.keys()), free, strict=False)
            slots = {place: slots[snapshot] for snapshot, place in places.items()}
        held.append(slots)
    return list(dict.fromkeys(slot for contents in held for slot in contents)), held
