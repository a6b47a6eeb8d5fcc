"""Plots of the single tail techniques."""

from functools import singledispatch
from typing import Any

import numpy as np

from tailcause.data.rows import value_text
from tailcause.extremes.blocks import BlockMaxima, Peaks
from tailcause.extremes.causal import CausalTail
from tailcause.extremes.densities import from_gumbel
from tailcause.extremes.estimates import TailEstimate
from tailcause.extremes.hill import Hill
from tailcause.extremes.mle import gumbel_variate
from tailcause.extremes.thresholds import ThresholdChoice, ThresholdTable
from tailcause.report.forest import forest, height_for
from tailcause.report.style import BLUE, GREY, INK, RED, Plot, literal, new_figure
from tailcause.report.tails import LEGEND, MOST_POINTS, band, mark_threshold, observed


@singledispatch
def draw(result: Any) -> Plot:
    """For a GEV or GPD fit, its return levels over the data and its quantile plot. The rest are registered below."""
    figure, (levels, quantiles) = new_figure(1, 2, size=(9.5, 4))
    values, name = result.fits.samples[0], literal(result.name)
    periods = np.geomspace(1.1 * result.n / len(values), 10 * result.n, 25)
    curve = result.return_level(periods)
    band(levels, curve.table, "period", "estimate", f"{100 * curve.level:g}% {curve.interval}")
    maxima, sign = result.fits.model.maxima, result.fits.model.sign
    observed(levels, values, result.n, sign)
    levels.set(xlabel=f"return period ({'blocks' if maxima else 'observations'})", ylabel=name)
    levels.legend(**LEGEND, loc="upper left" if sign > 0 else "lower left")

    from_end = np.geomspace(1, len(values), 3 * MOST_POINTS).round().astype(int)
    ranks = np.union1d(from_end, len(values) + 1 - from_end)
    heights = from_gumbel(gumbel_variate(ranks / (len(values) + 1), maxima), result.shape)
    fitted = result.loc + sign * result.scale * heights
    quantiles.plot(fitted, sign * values[-ranks], "o", color=INK, markersize=3)
    quantiles.axline((fitted[-1], fitted[-1]), slope=1, color=BLUE, linewidth=1)
    quantiles.set(xlabel="fitted quantile", ylabel="observed quantile")
    return figure


@draw.register
def _estimate(result: TailEstimate) -> Plot:
    table = result.table
    keys = table.iloc[:, : table.columns.get_loc("estimate")]
    if keys.shape[1] == 1 and len(table) > 1:
        figure, panel = new_figure()
        band(panel, table.sort_values(result.given), result.given, "estimate")
        panel.set(xlabel=result.given, ylabel=result.quantity, xscale="log" if result.given == "period" else "linear")
        return figure
    figure, panel = new_figure(size=(7.5, height_for(len(table))))
    names = [value_text(line) for line in keys.itertuples(index=False, name=None)]
    forest(panel, names, *table[["estimate", "ci_lower", "ci_upper"]].to_numpy().T)
    panel.set(xlabel=result.quantity, ylabel=literal(" / ".join(keys.columns)))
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
def _causal(result: CausalTail) -> Plot:
    figure, panel = new_figure(size=(7.5, 2.2))
    x, y = (literal(name, 20) for name in result.names)
    panel.barh(
        [1, 0], [result.estimate, result.reverse], color=BLUE, height=0.5, tick_label=[f"{x} → {y}", f"{y} → {x}"]
    )
    panel.axvline(0.5, color=INK, linestyle="--", linewidth=1)
    panel.set(xlim=(0, 1), xlabel="causal tail coefficient (0.5 under independence)")
    return figure
