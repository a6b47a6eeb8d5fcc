"""The plot of `quantile_effects`: both arms with their data, and the contrast with its intervals and band."""

from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, LogLocator, NullLocator
from scipy.special import expit, logit

from tailcause._types import Array
from tailcause.data.rows import value_text
from tailcause.quantiles.result import QuantileEffects
from tailcause.quantiles.tail import continued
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
        ticks = {10.0**-k: f"{10.0**-k:g}" for k in range(1, 16)} | {0.5: "0.5"}
        ticks |= {1 - 10.0**-k: f"0.{'9' * k}" if k <= 4 else f"1 − {10.0**-k:g}" for k in range(1, 16)}
        shown = sorted(p for p in ticks if low <= logit(p) <= high)
        if len(shown) < 3:
            ticks = {p: value_text(p) for p in np.unique(result.quantiles)}
            shown = list(ticks)
        shown = shown[:: -(1 + len(shown) // (8 if high < 10 else 5))]
        panel.set_xticks(logit(shown), [ticks[p] for p in shown])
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
            rarer = np.log(expit(-sign * start) / expit(-sign * along))
            curve = sign * continued(sign * tail.from_value, rarer, tail.scale, tail.shape, tail.logarithmic)
            panel.plot(along, curve, "--", color=colour, linewidth=1.2)
        beside = place + (0.06 if treated else -0.06)
        _bars(panel, beside, table[f"{role}_lower"], table[f"{role}_upper"], color=colour, linewidth=1.5)
        panel.plot(beside, table[role], "o", color=colour, markeredgecolor="white", label=literal(name, 24))
    panel.plot([], [], ".", color=GREY, markersize=3, label="weighted data" + ", at its quantiles" * bool(result.tail))
    if len(result.tails):
        panel.plot([], [], "--", color=GREY, label="extrapolation")
    _draw_in(panel, np.median(np.abs(result.y[result.y != 0])))
    panel.legend(frameon=False, fontsize=9, loc="upper left")
    panel.set_ylabel(literal(result.outcome, 36))
    panel.set_title(f"Each arm's {result.quantity}", loc="left", fontsize=11)


def _draw_in(panel: Any, typical: float) -> None:
    if typical < (reach := np.abs(panel.get_ylim()).max()) / LONG_TAIL:
        panel.set_yscale("asinh", linear_width=typical)
        powers = 10.0 ** np.arange(np.ceil(np.log10(typical)), np.log10(reach) + 1)
        panel.yaxis.set_major_locator(FixedLocator([*-powers[::-1], 0, *powers], nbins=12))
        panel.yaxis.set_minor_locator(NullLocator())
        panel.yaxis.set_major_formatter("{x:,.7g}")
        panel.autoscale()


def _dots(y: Array, weights: Array) -> tuple[Array, Array]:
    """Values at their weighted plotting positions, thinned in the middle and kept whole at the ends."""
    order = np.argsort(y)
    place = logit(np.clip(np.cumsum(weights[order]) - weights[order] / 2, 0.5 / len(y), 1 - 0.5 / len(y)))
    kept = np.unique(np.searchsorted(place[:-1], np.linspace(place[0], place[-1], DOTS)))
    return place[kept], y[order][kept]


def _effects(panel: Any, result: QuantileEffects) -> None:
    place, ratio, far = logit(result.quantiles), result.comparison == "ratio", result.extrapolated
    panel.axhline(int(ratio), color=GREY, linewidth=1)
    _bars(panel, place, result.band_lower, result.band_upper, color=SKY, linewidth=5, alpha=0.5, label="joint band")
    _bars(panel, place, result.ci_lower, result.ci_upper, color=BLUE, label=f"{100 * result.level:g}% interval")
    panel.plot(place[~far], result.estimate[~far], "o", color=BLUE)
    if far.any():
        panel.plot(place[far], result.estimate[far], "o", color=BLUE, markerfacecolor="white", label="extrapolated")
    panel.margins(x=0.1)
    low, high = panel.dataLim.intervaly
    if ratio and high > 3 * low:
        panel.set_yscale("log")
        panel.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        panel.yaxis.set_minor_locator(NullLocator())
        panel.yaxis.set_major_formatter("{x:g}")
        panel.autoscale()
    if not ratio and (sizes := np.maximum(np.abs(result.ci_lower), np.abs(result.ci_upper))).any():
        _draw_in(panel, sizes[sizes > 0].min())
    panel.legend(frameon=False, fontsize=9)
    panel.set_ylabel(literal(f"{result.comparison.capitalize()} in {result.outcome}", 36))
    panel.set_title("Treated against control", loc="left", fontsize=11)


def _bars(panel: Any, place: Array, lower: Any, upper: Any, **style: Any) -> None:
    """A limit that is not finite runs to the edge of the panel, and has no say in where that is."""
    ends = np.array([lower, upper])
    finite = np.isfinite(ends)
    panel.update_datalim(np.column_stack([np.broadcast_to(place, ends.shape)[finite], ends[finite]]))
    far = 1e3 * np.abs(ends[finite]).max(initial=1)
    heights = np.vstack([np.clip(ends, -far, far), np.full(len(place), np.nan)]).T.ravel()
    panel.add_artist(Line2D(np.repeat(place, 3), heights, solid_capstyle="butt", **style))
