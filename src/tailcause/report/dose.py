"""The plot of a dose-response curve: both curves with the band, the rows, and the dose's support."""

import numpy as np
from matplotlib.axes import Axes

from tailcause._types import Array
from tailcause.data.scaling import bin_edges
from tailcause.dose.result import DoseResponse
from tailcause.report import dose_surface
from tailcause.report.dose_rows import draw_rows
from tailcause.report.style import BLUE, GREEN, GREY, ORANGE, RED, Plot, literal, new_figure
from tailcause.robust.basis import FEW_LEVELS


def draw(result: DoseResponse) -> Plot:
    if len(result.treatments) > 1:
        return dose_surface.draw(result)
    seen = result.observed
    heights = [3.6, 2.4, 1.5, *([] if seen.time is None else [2.0])]
    figure, axes = new_figure(len(heights), size=(7.5, sum(heights)), height_ratios=heights)
    dose, rejected = seen.dose[:, 0], result.outliers[seen.rows.kept]
    curves = _curves(result)
    _draw_curves(axes[0], result, curves)
    draw_rows(axes[1], dose, seen.adjusted, rejected)
    for _, values, colour in curves:
        _line(axes[1], result, values, color=colour, linewidth=1.5)
    axes[1].set(title="The rows, adjusted for covariates", ylabel=literal(result.outcome, 24))

    # A stray dose would squeeze the curve into a corner.
    low, high = min(np.quantile(dose, 0.01), result.grid.min()), max(np.quantile(dose, 0.99), result.grid.max())
    near = dose[(dose >= 1.5 * low - high / 2) & (dose <= 1.5 * high - low / 2)]
    low, high = min(low, near.min()), max(high, near.max())
    _draw_support(axes[2], result, near)
    for panel in axes[:3]:
        panel.set(xlim=(low - 0.03 * (high - low), high + 0.03 * (high - low)), xlabel=literal(result.treatments[0]))
    if seen.time is not None:
        draw_rows(axes[3], seen.time, seen.residuals, rejected)
        axes[3].set(title="Residuals in time", ylabel="residual")
    return figure


def _curves(result: DoseResponse) -> list[tuple[str, Array, str]]:
    """The estimate first."""
    both = [("inliers", result.inliers.estimate, BLUE), ("all rows", result.all_rows.estimate, ORANGE)]
    both = both[::-1] if result.method == "mean" else both
    for index, (_, values, _) in enumerate(both):
        if np.array_equal(values, result.estimate, equal_nan=True):
            return [both[index], both[1 - index]]
    return [("mean without the errors" if result.method == "mean" else result.method, result.estimate, GREEN), *both]


def _is_discrete(result: DoseResponse) -> bool:
    return len(np.unique(result.observed.dose)) <= FEW_LEVELS or len(result.grid) == 1


def _line(panel: Axes, result: DoseResponse, values: Array, **style: object) -> None:
    order = np.argsort(result.grid)
    marks = {"marker": "o", "linestyle": "none"} if _is_discrete(result) else {}
    panel.plot(result.grid[order], values[order], **{**style, **marks})  # type: ignore[arg-type]


def _draw_curves(panel: Axes, result: DoseResponse, curves: list[tuple[str, Array, str]]) -> None:
    order, (name, _, colour) = np.argsort(result.grid), curves[0]
    level = f"{100 * result.level:g}%"
    for lower, upper, alpha, label in (
        (result.band_lower, result.band_upper, 0.15, f"{level} band"),
        (result.ci_lower, result.ci_upper, 0.3, f"{level} intervals"),
    ):
        if _is_discrete(result):
            panel.vlines(result.grid, lower, upper, color=colour, alpha=alpha, linewidth=8, label=label)
        else:
            ends = lower[order], upper[order]
            panel.fill_between(result.grid[order], *ends, color=colour, alpha=alpha, linewidth=0, label=label)
    low, high = np.nanmin(result.band_lower), np.nanmax(result.band_upper)
    room = 3 * (high - low)
    _line(panel, result, result.estimate, color=colour, linewidth=2, label=f"{name} (estimate)")
    for name, values, colour in curves[1:]:
        if np.nanmin(values) < low - room or np.nanmax(values) > high + room:
            name += " (off scale, see below)"
            values = np.where((values > low - room / 6) & (values < high + room / 6), values, np.nan)
        _line(panel, result, values, color=colour, linewidth=1.5, linestyle="--", label=name)
    panel.set(title="Average outcome at each dose", ylabel=literal(result.outcome, 34))
    panel.legend(fontsize=8, framealpha=0.8)


def _draw_support(panel: Axes, result: DoseResponse, dose: Array) -> None:
    panel.hist(dose, bins=bin_edges(dose, dose.min(), dose.max(), 60).tolist(), color=GREY)
    lacking = result.grid[~result.supported]
    if len(lacking):
        panel.plot(lacking, np.zeros(len(lacking)), "x", color=RED, clip_on=False, label="lacks support")
        panel.legend(fontsize=8, framealpha=0.8)
    panel.set(title="Where the doses lie", ylabel="rows")
