"""The four panels of the tail diagnostics, and the parts that the other tail plots share."""

from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.extremes.diagnostics import TailDiagnostics
from tailcause.report.style import BLUE, GREY, INK, ORANGE, RED, SKY, Plot, literal, new_figure

MOST_POINTS = 300
LEGEND = {"fontsize": 8, "edgecolor": "none", "framealpha": 0.9}


def band(panel: Any, table: pd.DataFrame, x: str, y: str, label: str | None = None) -> None:
    """A line and its interval. The view follows the line, so that one huge or infinite limit cannot flatten it."""
    table = table[np.isfinite(table[y].astype(float))]
    if table.empty:
        panel.text(0.5, 0.5, "Nothing could be estimated", ha="center", color=GREY, transform=panel.transAxes)
        return
    line, limits = table[y].to_numpy(), table[["ci_lower", "ci_upper"]].to_numpy()
    widths = np.diff(limits)[np.isfinite(np.diff(limits))]
    room = max(np.ptp(line), 1.5 * np.median(widths) if len(widths) else 0) or 1.0
    low, high = (
        max(np.nanmin([*limits[:, 0], *line]), line.min() - room),
        min(np.nanmax([*limits[:, 1], *line]), line.max() + room),
    )
    margin = 0.06 * (high - low) or room
    panel.fill_between(
        table[x], *limits.clip(low - 1e3 * room, high + 1e3 * room).T, color=SKY, alpha=0.3, linewidth=0, label=label
    )
    panel.plot(table[x], line, color=BLUE, marker="o" if len(table) == 1 else None)
    panel.set_ylim(low - margin, high + margin)


def observed(panel: Any, rising: Array, total: int, sign: int = 1) -> None:
    """The largest of `total` values at their empirical return periods, thinned where they would overlap."""
    ranks = np.unique(np.geomspace(1, len(rising), MOST_POINTS).round().astype(int))
    at_periods(panel, (total + 1) / ranks, sign * rising[-ranks])


def at_periods(panel: Any, periods: Array, values: Array) -> None:
    panel.plot(periods, values, "o", color=INK, markersize=2.5, alpha=0.7, label="observed")
    low, high = min(panel.get_ylim()[0], values.min()), max(panel.get_ylim()[1], values.max())
    panel.set_ylim(low - 0.02 * (high - low), high + 0.02 * (high - low))
    panel.set_xscale("log")
    # Across several orders of magnitude, a straight axis would show the last point and nothing else.
    if values.min() > 0 and high > 100 * values.min():
        panel.set(yscale="log", ylim=(values.min() / 1.5, high * 1.5))


def mark_threshold(panel: Any, threshold: float) -> None:
    if np.isfinite(threshold):
        panel.axvline(threshold, color=RED, linewidth=1.2, label="threshold")


def _histogram(panel: Any, result: TailDiagnostics) -> None:
    counts, edges = result.bin_counts[1:-1], result.bin_edges[1:-1]
    panel.stairs(counts, edges, fill=True, color=SKY)
    panel.set(yscale="log", ylim=(0.5, 10 * counts.max()), ylabel="count")
    cutoffs = [cutoff for cutoff in result.cutoffs if edges[0] < cutoff < edges[-1]]
    for i, cutoff in enumerate(cutoffs):
        panel.axvline(cutoff, color=ORANGE, linestyle="--", linewidth=1.2, label=None if i else "median ± 3 MAD")
    mark_threshold(panel, result.threshold)
    beyond = result.n - counts.sum()
    panel.set_title("Histogram" + (f" ({beyond:,} more beyond the axis)" if beyond else ""), fontsize=10)
    if cutoffs or np.isfinite(result.threshold):
        panel.legend(**LEGEND, loc="upper left" if result.tail == "lower" else "upper right")


def _return_levels(panel: Any, result: TailDiagnostics) -> None:
    table = result.return_levels
    band(panel, table, "period", "estimate", f"{100 * result.settings['level']:g}% bootstrap")
    if len(table):
        kind = "profile" if result.level_fit.method == "mle" else "fiducial"
        for column, label in (("default_lower", kind), ("default_upper", None)):
            panel.plot(table["period"], table[column], color=BLUE, linestyle=":", linewidth=1, label=label)
        observed(panel, result.top.values[-result.n_exceedances :], result.n, result.sign)
        panel.legend(**LEGEND, loc="upper right" if result.tail == "lower" else "lower right")
    panel.set_title("Return level", fontsize=10)


def draw(result: TailDiagnostics) -> Plot:
    figure, ((histogram, excess), (stability, levels)) = new_figure(2, 2, size=(9.5, 7.2))
    name = literal(f"|{result.name}|" if result.tail == "absolute" else result.name)
    shape = f"\nshape {result.shape:.2f} ({result.shape_lower:.2f} to {result.shape_upper:.2f})"
    title = f"{result.tail.capitalize()} tail of {literal(result.name, 25)}: {result.regime}"
    figure.suptitle(title + (shape if result.n_exceedances else ""), fontsize=11)
    _histogram(histogram, result)
    histogram.set_xlabel(name)
    for panel, table, column, title in (
        (excess, result.mean_excess, "mean_excess", "Mean excess (rises for a heavy tail)"),
        (stability, result.stability, "shape", "Stability (level where the GPD holds)"),
    ):
        band(panel, table, "threshold", column)
        mark_threshold(panel, result.threshold)
        panel.set(xlabel="threshold", ylabel=column.replace("_", " "))
        panel.set_title(title, fontsize=10)
        if column == "shape" and result.shape > 0.7 and table["threshold"].min() > 0:
            panel.set_xscale("log")
        if result.tail == "lower":
            panel.invert_xaxis()  # so that further out is to the right, as the titles assume
    stability.axhline(0, color=GREY, linewidth=0.8)
    stability.set_ylim(min(stability.get_ylim()[0], -0.05), max(stability.get_ylim()[1], 0.05))
    _return_levels(levels, result)
    levels.set(xlabel="return period (observations)", ylabel=name)
    return figure
