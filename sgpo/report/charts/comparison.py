"""The charts of a comparison: curves, seeds, domains, and what archives held."""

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
    """Each condition's mean over its seeds, in a band of one standard error."""
    runs = defaultdict[str, dict[int, list[list[Timeline]]]](lambda: defaultdict(list))
    for entrant, phases in comparison.courses.items():
        if phases and all(course.rounds for course in phases):
            runs[entrant.condition][entrant.seed].append(phases)

    def draw(canvas: Canvas) -> None:
        (axes,) = canvas.stacked(1)
        for (name, seeds), colour, dash in zip(runs.items(), cycle(SERIES), cycle(DASHES)):
            longest = max((phases for own in seeds.values() for phases in own), key=len)
            starts = [0, *accumulate(course.planned_rounds for course in longest)]
            for phase in range(len(longest)):
                courses = [[p[phase] for p in own if p[phase:]] for own in seeds.values()]
                x, rows = _series([own for own in courses if own], by_tokens)
                _band(axes, x + starts[phase], rows, colour, dash, canvas.label(name))
            for shift in starts[1:-1]:
                axes.axvline(shift + 0.5, color=GREY, linewidth=0.8)
        axes.set_ylabel("score on validation")
        axes.grid(axis="y")
        canvas.counts_along(axes, "tokens" if by_tokens else "round")
        canvas.legend()

    return Chart("Estimated score on validation, ± one standard error", simulated, 3.6, draw)


def _series(seeds: list[list[Timeline]], by_tokens: bool) -> tuple[np.ndarray, np.ndarray]:
    """The places, and a row of scores for each seed. A run that has ended keeps its last."""
    courses = [course for own in seeds for course in own]
    x = np.arange(max(len(course.rounds) for course in courses) + 1.0)
    if by_tokens:
        x = np.linspace(0, max(course.tokens[-1] for course in courses), GRID_POINTS)

    def at(course: Timeline) -> np.ndarray:
        places = course.tokens if by_tokens else range(len(course.scores))
        return np.array(course.scores, float)[np.searchsorted(places, x, side="right") - 1]

    return x, np.array([np.mean([at(course) for course in own], axis=0) for own in seeds])


def _band(axes: Axes, x: np.ndarray, rows: np.ndarray, colour: str, dash: str, label: str) -> None:
    mean = rows.mean(axis=0)
    axes.plot(x, mean, dash, color=colour, label=label, linewidth=1.8, zorder=3)
    if len(rows) > 1:
        error = rows.std(axis=0, ddof=1) / np.sqrt(len(rows))
        axes.fill_between(x, mean - error, mean + error, color=colour, alpha=0.12, linewidth=0)


def seeds_chart(comparison: Comparison, simulated: bool, measure: str) -> Chart:
    scores, label = by_seed(comparison.outcomes, measure), measure_of(measure).label

    def draw(canvas: Canvas) -> None:
        axes = canvas.rows(list(scores))
        for seed in {seed for own in scores.values() for seed in own}:
            x = [own.get(seed, np.nan) for own in scores.values()]
            axes.plot(x, range(len(x)), color="#D0D0D0", linewidth=0.8)
        for row, (own, colour, marker) in enumerate(
            zip(scores.values(), cycle(SERIES), cycle(MARKERS))
        ):
            axes.plot(list(own.values()), [row] * len(own), marker, color=colour, alpha=0.75)
        means = [np.mean(list(own.values())) for own in scores.values()]
        axes.plot(means, range(len(means)), "|", color="black", ms=18, mew=2, label="mean")
        axes.set_xlabel(label)
        canvas.legend()

    return Chart(f"Each seed's {label}", simulated, rows_inches(len(scores), 0.34), draw)


def domains_chart(comparison: Comparison, simulated: bool) -> Chart:
    conditions = comparison.conditions
    domains = sorted({domain for own in conditions for domain in own.domains})[:MOST_ROWS]
    gains = np.array([[own.domains.get(d, np.nan) for own in conditions] for d in domains])
    largest = np.nanmax(abs(gains)) or 1

    def draw(canvas: Canvas) -> None:
        (axes,) = canvas.stacked(1)
        axes.pcolormesh(
            np.arange(len(conditions)), np.arange(len(domains)), gains,
            cmap=_GAINS, vmin=-1.5 * largest, vmax=1.5 * largest, edgecolors="white", linewidth=2,
        )  # fmt: skip
        canvas.name_rows(axes, [domain or "no domain" for domain in domains])
        names = [canvas.label(own.name) for own in conditions]
        crowded = max(map(len, names)) * len(names) > (28 if canvas.narrow else 85)
        axes.set_xticks(range(len(names)), names, rotation=90 * crowded)
        canvas.figure.set_figheight(
            canvas.figure.get_figheight() + crowded * 0.07 * max(map(len, names))
        )
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
        axes.spines[:].set_visible(False)
        size = 8 if canvas.narrow and len(names) > 4 else None
        for (row, column), gain in np.ndenumerate(gains):
            if not np.isnan(gain) and len(names) <= (7 if canvas.narrow else 16):
                axes.text(column, row, f"{gain:+z.2f}", ha="center", va="center", size=size)

    return Chart("Gain by domain and condition", simulated, rows_inches(len(domains), 0.33), draw)


def archive_chart(name: str, phases: Sequence[Timeline], scale: tuple[float, float]) -> Chart:
    """A row for each slot, coloured by the score of what it held."""
    lanes, held = archive_slots(phases)
    step = -(-len(held) // MOST_COLUMNS)
    shown, rounds = held[step - 1 :: step], np.arange(step, len(held) + 1, step)
    scores = [
        [own[lane].standing.score if lane in own else np.nan for own in shown] for lane in lanes
    ]
    arrivals = [
        (number, lanes.index(lane))
        for number, before, after in zip(rounds, [{}, *shown], shown, strict=False)
        for lane, entry in after.items()
        if lane not in before or before[lane].snapshot != entry.snapshot
    ]

    def draw(canvas: Canvas) -> None:
        (axes,) = canvas.stacked(1)
        edges = np.append(0, rounds) + 0.5, np.arange(len(lanes) + 1) - 0.5
        mesh = axes.pcolormesh(*edges, scores, cmap="cividis", vmin=scale[0], vmax=scale[1])
        axes.hlines(edges[1], edges[0][0], edges[0][-1], color="white", linewidth=2)
        size = 5 if len(shown) < 40 else 2.5
        x, y = zip(*arrivals, strict=True)
        axes.plot(x, y, "o", mfc="white", mec="black", ms=size, mew=size / 6)
        canvas.name_rows(axes, lanes)
        canvas.counts_along(axes, "round")
        canvas.figure.colorbar(mesh, label="score", ticks=MaxNLocator(3), aspect=12, pad=0.02)

    inches = rows_inches(max(len(lanes), 3), 0.22)
    return Chart(f"The archive of {name}", phases[0].run.simulated, inches, draw)


def archive_slots(phases: Sequence[Timeline]) -> tuple[list[str], list[dict[str, Entry]]]:
    """The slots' names, and what they held after each round. A random sample's are numbered."""
    held, places = [], dict[str, str]()
    for state in (closed.archive for course in phases for closed in course.rounds):
        slots = state.slots if state else {}
        if state and state.policy == "random":
            places = {snapshot: place for snapshot, place in places.items() if snapshot in slots}
            numbers = (f"slot {number}" for number in range(1, len(slots) + 1))
            free = [place for place in numbers if place not in places.values()]
            places |= zip(sorted(slots.keys() - places.keys()), free, strict=False)
            slots = {place: slots[snapshot] for snapshot, place in places.items()}
        held.append(slots)
    return list(dict.fromkeys(lane for own in held for lane in own)), held
