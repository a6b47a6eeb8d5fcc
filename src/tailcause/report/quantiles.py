"""The plot of `quantile_effects`: both arms with their data, and the contrast with its intervals and band."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.ticker import LogFormatter
from scipy.special import expit, logit

from tailcause._types import Array
from tailcause.extremes.densities import from_gumbel
from tailcause.quantiles.result import QuantileEffects
from tailcause.report.style import BLUE, GREEN, GREY, PURPLE, SKY, Plot, literal, new_figure

DOTS = 250
LONG_TAIL = 30
"""Values that reach this many times their typical size are drawn on a logarithmic scale."""


def draw(result: QuantileEffects) -> Plot:
    figure, (levels, effects) = new_figure(1, 2, size=(10.0, 4.2))
    _levels(levels, result)
    _effects(effects, result)
    for panel in (levels, effects):
        low, high = panel.get_xlim()
        ticks = [p for k in range(1, 16) for p in (10.0**-k, 1 - 10.0**-k)] + [0.5] + [0.25, 0.75] * int(high - low < 6)
        ticks = sorted(p for p in ticks if low <= logit(p) <= high)
        ticks = ticks[:: -(1 + len(ticks) // 8)] if len(ticks) > 1 else np.unique(result.quantiles)[:6].tolist()
        panel.set_xticks(logit(ticks), [f"{p:.15g}" for p in ticks])
        panel.set_xlabel("Probability")
    return figure


def _levels(panel: Any, result: QuantileEffects) -> None:
    table, place = result.table, logit(result.quantiles)
    for treated, role, colour in ((False, "control", PURPLE), (True, "treated", GREEN)):
        name, rows = f"{result.treatment} = {result.arms[treated]}", result.is_treated == treated
        panel.plot(*_dots(result.y[rows], result.weights[rows]), ".", color=colour, markersize=3, alpha=0.6)
        for tail in (line for line in result.tails.itertuples() if line.arm == name):
            sign = 1 if tail.tail == "upper" else -1
            start = logit(tail.from_quantile)
            along = np.linspace(start, sign * max((sign * place).max(), sign * start + 2.5))
            height = from_gumbel(np.log(expit(-sign * start) / expit(-sign * along)), tail.shape)
            panel.plot(along, tail.from_value + sign * tail.scale * height, "--", color=colour, linewidth=1.2)
        beside = place + (0.06 if treated else -0.06)
        _bars(panel, beside, table[f"{role}_lower"], table[f"{role}_upper"], color=colour, linewidth=1.5)
        panel.plot(beside, table[role], "o", color=colour, markeredgecolor="white", label=literal(name, 24))
    panel.plot([], [], ".", color=GREY, markersize=3, label="weighted data")
    if len(result.tails):
        panel.plot([], [], "--", color=GREY, label="extrapolation")
    typical = np.median(np.abs(result.y[result.y != 0]))
    if np.abs(panel.get_ylim()).max() > LONG_TAIL * typical:
        panel.set_yscale("asinh", linear_width=typical)
        panel.yaxis.set_major_formatter("{x:,.12g}")
    panel.legend(frameon=False, fontsize=9, loc="upper left")
    panel.set_ylabel(literal(result.outcome, 36))
    panel.set_title(f"Each arm's {result.quantity}", loc="left", fontsize=11)


def _dots(y: Array, weights: Array) -> tuple[Array, Array]:
    """Values at their weighted plotting positions, thinned in the middle and kept whole at the ends."""
    order = np.argsort(y)
    place = logit(np.clip(np.cumsum(weights[order]) - weights[order] / 2, 1e-12, 1 - 1e-12))
    kept = np.unique(np.searchsorted(place[:-1], np.linspace(place[0], place[-1], DOTS)))
    return place[kept], y[order][kept]


def _effects(panel: Any, result: QuantileEffects) -> None:
    place, ratio, far = logit(result.quantiles), result.comparison == "ratio", result.extrapolated
    if ratio:
        panel.set_yscale("log")
        panel.yaxis.set_major_formatter("{x:g}")
        panel.yaxis.set_minor_formatter(LogFormatter(labelOnlyBase=False, minor_thresholds=(2, 0.6)))
    panel.axhline(int(ratio), color=GREY, linewidth=1)
    _bars(panel, place, result.band_lower, result.band_upper, color=SKY, linewidth=5, alpha=0.5, label="joint band")
    _bars(panel, place, result.ci_lower, result.ci_upper, color=BLUE, label=f"{100 * result.level:g}% interval")
    panel.plot(place[~far], result.estimate[~far], "o", color=BLUE)
    if far.any():
        panel.plot(place[far], result.estimate[far], "o", color=BLUE, markerfacecolor="white", label="extrapolated")
    panel.margins(x=0.1)
    panel.legend(frameon=False, fontsize=9)
    panel.set_ylabel(literal(f"{result.comparison.capitalize()} in {result.outcome}", 36))
    panel.set_title("Treated against control", loc="left", fontsize=11)


def _bars(panel: Any, place: Array, lower: Any, upper: Any, **style: Any) -> None:
    """A limit that is not finite runs to the edge of the panel, and has no say in where that is."""
    ends = np.array([lower, upper])
    finite = np.isfinite(ends)
    panel.update_datalim(np.column_stack([np.broadcast_to(place, ends.shape)[finite], ends[finite]]))
    far = 1e3 * np.abs(ends[finite]).max(initial=1)
    segments = np.stack([np.broadcast_to(place, ends.shape), np.clip(ends, -far, far)], axis=2).transpose(1, 0, 2)
    panel.add_collection(LineCollection(list(segments), **style), autolim=False)
