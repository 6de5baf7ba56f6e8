"""Charts. Each is drawn for a phone and for a desk, since text that is scaled down is unreadable.

Colours are Okabe and Ito's, and none carries a meaning alone: a shape, a dash or a label does too.
"""

import io
import math
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from sgpo.common.text import printable, redact, trim

BLUE, ORANGE, GREEN, RED, PINK, SKY = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
)
BLACK, GREY, PALE = "#000000", "#6B6B6B", "#D9D9D9"
SERIES = (BLUE, ORANGE, BLACK, SKY, RED, GREEN, PINK)
DASHES = ("-", "--", ":", "-.")
MARKERS = "os^DvPX"
WIDE_INCHES, NARROW_INCHES = 9.4, 3.7
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # the browser's fonts have every script
    "svg.hashsalt": "sgpo",
    "text.parse_math": False,
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titlesize": "medium",
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-9, 12),
    "grid.color": "#EBEBEB",
    "legend.frameon": False,
}
_drawing = threading.Lock()  # the style is global


@dataclass(frozen=True)
class Chart:
    """A drawing that is made only when it is saved, at the width that is asked for."""

    title: str
    simulated: bool
    inches: float  # high, without its legend
    draw: Callable[["Canvas"], None]

    def svg(self, narrow: bool) -> bytes:
        """Draw it for a page: at a phone's width if `narrow`, and otherwise at a desk's."""
        note = "Simulated model" if self.simulated else ""
        return self._render(narrow, note, format="svg", metadata={"Date": None, "Creator": None})

    def png(self) -> bytes:
        """Draw it wide and with its title, to stand alone."""
        title = f"{self.title} (simulated model)" if self.simulated else self.title
        return self._render(False, title, format="png", dpi=100)

    def _render(self, narrow: bool, heading: str, **options: Any) -> bytes:
        with _drawing, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            width = NARROW_INCHES if narrow else WIDE_INCHES
            height = self.inches + 0.25 if heading else self.inches
            figure = Figure(figsize=(width, height), layout="constrained")
            self.draw(Canvas(figure, narrow))
            if heading:
                figure.suptitle(heading, x=0.005, ha="left", size="medium", color=GREY)
            figure.savefig(image := io.BytesIO(), **options)
        return image.getvalue()


@dataclass(frozen=True)
class Canvas:
    """The figure that a chart draws on, with the layouts that charts share."""

    figure: Figure
    narrow: bool

    def stacked(self, *heights: float) -> list[Axes]:
        """Add panels of these relative heights, which share their horizontal axis."""
        grid = self.figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)
        return list(grid[:, 0])

    def rows(self, labels: Sequence[str]) -> Axes:
        """Add one panel with a named row for each label, from the top down."""
        (axes,) = self.stacked(1)
        self.name_rows(axes, labels)
        axes.grid(axis="x")
        axes.xaxis.set_major_locator(MaxNLocator(4 if self.narrow else 8, steps=[1, 2, 5, 10]))
        return axes

    def name_rows(self, axes: Axes, labels: Sequence[str]) -> None:
        axes.set_yticks(range(len(labels)), list(map(self.label, labels)))
        axes.set_ylim(len(labels) - 0.5, -0.5)
        axes.tick_params(axis="y", length=0)

    def label(self, text: str) -> str:
        """Return text from a user or a model as a safe label, of at most two short lines."""
        lines = (" ".join(line.split()) for line in printable(redact(text)).split("\n", 1))
        return "\n".join(trim(line, 21 if self.narrow else 44) for line in lines)

    def counts_along(self, axes: Axes, label: str) -> None:
        """Label the horizontal axis, and give it short ticks at whole numbers."""
        axes.set_xlabel(label)
        ticks = MaxNLocator(
            4 if self.narrow else 10, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]
        )
        axes.xaxis.set(major_locator=ticks, major_formatter=FuncFormatter(short_number))

    def legend(self) -> None:
        """Add a legend below the panels, and make the figure taller to hold it."""
        found = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in self.figure.axes)
        if not (handles := {label: handle for pairs in found for handle, label in pairs}):
            return
        fitting = (42 if self.narrow else 115) // (max(map(len, handles)) + 6)
        columns = max(1, min(fitting, len(handles)))
        rows = math.ceil(len(handles) / columns)
        self.figure.set_figheight(self.figure.get_figheight() + 0.22 * rows)
        self.figure.legend(
            handles.values(), handles, loc="outside lower center", ncols=columns, columnspacing=1.2
        )


def short_number(number: float, _: object = None) -> str:
    """Return a number as in "9,500", "12k" or "1.2M". It also serves as a tick formatter."""
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e4, "k")):
        if abs(number) >= size:
            return f"{number / (1e3 if letter == 'k' else size):.3g}{letter}"
    return f"{number:,.0f}"


def rows_inches(rows: int, each: float = 0.27) -> float:
    """Return the height of a chart with so many rows."""
    return 0.65 + each * rows
