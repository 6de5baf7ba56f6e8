"""The plot of true gain against cost."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

# From Okabe and Ito's palette, which is safe for colour blindness.
STYLES = {
    "sgpo": ("sgpo (race)", "#0072B2", "-"),
    "gepa": ("gepa 0.1.4, greedy", "#D55E00", "o"),
    "paper": ("the paper's rule", "#555555", "--"),
}
Connection = tuple[Sequence[int], np.ndarray]  # the costs, and a row of gains for each seed


def plot_gain_against_cost(panels: Mapping[str, Mapping[str, Connection]], file: Path) -> None:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    all_axes = figure.subplots(1, len(panels), sharey=True)
    for axes, (title, lines) in zip(all_axes, panels.items(), strict=True):
        for name, (costs, gains) in lines.items():
            label, colour, style = STYLES[name]
            middle, margin = gains.mean(0), 1.96 * gains.std(0, ddof=1) / len(gains) ** 0.5
            if style == "o":
                axes.errorbar(
                    costs, middle, margin, fmt=style, color=colour, label=label, capsize=3
                )
            else:
                axes.plot(costs, middle, style, color=colour, label=label)
                axes.fill_between(costs, middle - margin, middle + margin, color=colour, alpha=0.15)
        axes.set(title=title, xlabel="rollouts, with the release test", xlim=0)
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.spines[["top", "right"]].set_visible(False)
    all_axes[0].set(ylabel="true gain, on a scale of 0 to 1", ylim=0)
    all_axes[-1].legend(frameon=False, loc="upper right")
    figure.suptitle("Synthetic worlds: the mean of four kinds of edit, with 95% intervals")
    figure.savefig(file, dpi=130)
