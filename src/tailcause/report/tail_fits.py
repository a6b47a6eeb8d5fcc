"""Plots of the single tail techniques."""

from functools import singledispatch
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.data.rows import value_text
from tailcause.extremes.batch import ABOVE, BELOW, POINT, TRUNCATED
from tailcause.extremes.blocks import BlockMaxima, Peaks
from tailcause.extremes.causal import CausalTail
from tailcause.extremes.densities import from_gumbel
from tailcause.extremes.estimates import TailEstimate
from tailcause.extremes.fits import Fits
from tailcause.extremes.gauges import AnnualPeaks
from tailcause.extremes.hill import Hill
from tailcause.extremes.mle import gumbel_variate
from tailcause.extremes.risk_sets import cumulative_hazard, plotting_positions
from tailcause.extremes.spans import Span
from tailcause.extremes.thresholds import ThresholdChoice, ThresholdTable
from tailcause.report.forest import forest, height_for
from tailcause.report.style import BLUE, GREY, INK, ORANGE, RED, Plot, literal, new_figure
from tailcause.report.tails import LEGEND, MOST_POINTS, at_periods, band, mark_threshold

MOST_BOUNDS = 6


def _positions(fits: Fits) -> tuple[Array, Array]:
    """Each exact value's empirical chance of being passed by one of those fitted, and the values; thinned."""
    values, bounds = fits.samples[0], (fits.samples.bounds or (np.empty((0, 4)),))[0]
    chances = plotting_positions(values, bounds)
    if bounds[:, TRUNCATED].sum() == fits.samples.sizes[0]:  # only the model says how much lies below them all
        least = bounds[bounds[:, TRUNCATED] > 0, POINT][:1] - fits.samples.origins
        chances = chances * np.exp(-cumulative_hazard(least, fits.theta[0], fits.model.maxima))
    from_end = np.geomspace(1, len(values), 3 * MOST_POINTS).round().astype(int)
    shown = np.union1d(from_end - 1, len(values) - from_end)
    return chances[shown], fits.model.own(values[shown])


def _mark_bounds(panel: Any, fits: Fits) -> None:
    """The commonest points that censored values are known only to pass, or only to stop short of."""
    for bounds in fits.samples.bounds or ():
        counts = bounds[:, ABOVE] + bounds[:, BELOW]
        points = fits.model.own(bounds[np.argsort(-counts)[: min(np.count_nonzero(counts), MOST_BOUNDS)], POINT])
        for i, point in enumerate(points):
            panel.axhline(point, color=ORANGE, linestyle=":", linewidth=1, label=None if i else "censored at")


@singledispatch
def draw(result: Any) -> Plot:
    """For a GEV or GPD fit, its return levels over the data and its quantile plot. The rest are registered below."""
    figure, (levels, quantiles) = new_figure(1, 2, size=(9.5, 4))
    fits, name = result.fits, literal(result.name)
    maxima, sign, rate = fits.model.maxima, fits.model.sign, fits.samples.rate[0]
    chances, values = _positions(fits)
    span = Span.of(fits, None)
    periods = 1 / (rate * chances * span.counts[0])
    if maxima:  # a period's maximum is that of all its blocks
        periods = 1 / span.chance(chances, np.zeros(len(chances), dtype=int))[0]
    shortest = 1.1 if maxima else 1.1 / (rate * span.counts[0])
    curve = result.return_level(np.geomspace(shortest, 10 * max(result.n / span.counts[0], periods[-1]), 25))
    band(levels, curve.table, "period", "estimate", f"{100 * curve.level:g}% {curve.interval}")
    at_periods(levels, periods, values)
    _mark_bounds(levels, fits)
    levels.set(xlabel=f"return period ({span.name}s)", ylabel=name)
    levels.legend(**LEGEND, loc="upper left" if sign > 0 else "lower left")

    fitted = result.loc + sign * result.scale * from_gumbel(gumbel_variate(chances, maxima), result.shape)
    quantiles.plot(fitted, values, "o", color=INK, markersize=3)
    quantiles.axline((fitted[0], fitted[0]), slope=1, color=BLUE, linewidth=1)
    quantiles.set(xlabel="fitted quantile", ylabel="observed quantile")
    return figure


@draw.register
def _estimate(result: TailEstimate) -> Plot:
    table = result.table
    quantity = f"{result.quantity} ({result.unit})" if result.unit and result.given != "period" else result.quantity
    given = f"period ({result.unit})" if result.given == "period" else result.given
    keys = table.iloc[:, : table.columns.get_loc("estimate")]
    if keys.shape[1] == 1 and len(table) > 1 and result.given != "layer":
        figure, panel = new_figure()
        band(panel, table.sort_values(result.given), result.given, "estimate")
        panel.set(xlabel=given, ylabel=quantity, xscale="log" if result.given == "period" else "linear")
        return figure
    figure, panel = new_figure(size=(7.5, height_for(len(table))))
    names = [value_text(line) for line in keys.itertuples(index=False, name=None)]
    forest(panel, names, *table[["estimate", "ci_lower", "ci_upper"]].to_numpy().T)
    panel.set(xlabel=quantity, ylabel=literal(" / ".join(keys.columns)))
    return figure


@draw.register
def _hill(result: Hill) -> Plot:
    figure, panel = new_figure()
    band(panel, result.path, "k", "estimate")
    panel.axvline(result.k, color=RED, linewidth=1.2)
    panel.set(xscale="log", xlabel="k, the number of largest values", ylabel=f"Hill's shape for {literal(result.name)}")
    return figure


@draw.register
def _thresholds(result: ThresholdTable) -> Plot:
    figure, panel = new_figure()
    band(panel, result.table, "threshold", result.quantity)
    if isinstance(result, ThresholdChoice):
        mark_threshold(panel, result.threshold)
    panel.set(xlabel=f"threshold for {literal(result.name)}", ylabel=result.quantity.replace("_", " "))
    return figure


@draw.register
def _peaks(result: Peaks) -> Plot:
    figure, panel = new_figure()
    blocks, table = isinstance(result, BlockMaxima), result.table
    where = table["block" if blocks else "row"]
    where = where if where.dtype.kind in "iufM" else np.arange(len(table))
    kept = table["complete"].to_numpy() if blocks else np.ones(len(table), dtype=bool)
    panel.plot(where[kept], table[result.extreme][kept], "o", color=BLUE, markersize=4)
    if not kept.all():
        panel.plot(where[~kept], table[result.extreme][~kept], "x", color=GREY, label="incomplete, left out")
        panel.legend(**LEGEND)
    word = "smallest" if result.minima else "largest"
    panel.set(xlabel="block" if blocks else "row", ylabel=f"{word} {literal(result.name)}")
    return figure


@draw.register
def _annual_peaks(result: AnnualPeaks) -> Plot:
    figure, panel = new_figure()
    table = result.table
    for rows, mark, colour, label in (
        (~table["censored"] & ~table["at_most"], "o", BLUE, "known"),
        (table["censored"], "^", ORANGE, "at least"),
        (table["at_most"], "_", GREY, "at most"),
    ):
        if rows.any():
            panel.plot(table["water_year"][rows], table["peak"][rows], mark, color=colour, markersize=4, label=label)
    panel.legend(**LEGEND)
    panel.set(xlabel="water year", ylabel="peak discharge")
    return figure


@draw.register
def _causal(result: CausalTail) -> Plot:
    figure, panel = new_figure(size=(7.5, 2.2))
    x, y = (literal(name, 20) for name in result.names)
    panel.barh(
        [1, 0], [result.estimate, result.reverse], color=BLUE, height=0.5, tick_label=[f"{x} → {y}", f"{y} → {x}"]
    )
    panel.axvline(0.5, color=INK, linestyle="--", linewidth=1)
    panel.set(xlim=(0, 1), xlabel="causal tail coefficient (0.5 under independence)")
    return figure
