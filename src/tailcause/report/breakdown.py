"""The plot of effects by group, or of a linear projection."""

import numpy as np

from tailcause.report.forest import forest, height_for
from tailcause.report.style import GREY, SKY, Plot, literal, new_figure
from tailcause.results.breakdown import Breakdown


def draw(result: Breakdown) -> Plot:
    """Slopes have different units, so they are drawn in standard errors, and without the intercept."""
    groups = result.kind == "group"
    shown = slice(0 if groups else 1, None)
    unit = 1.0 if groups else np.where(result.se > 0, result.se, np.nan)
    lines = (result.estimate, result.ci_lower, result.ci_upper, result.band_lower, result.band_upper)
    estimate, lower, upper, band_lower, band_upper = ((line / unit)[shown] for line in lines)
    figure, panel = new_figure(size=(7.5, height_for(len(estimate))))
    panel.axvline(0, color=GREY, linewidth=1)
    panel.hlines(np.arange(len(estimate)), band_lower, band_upper, color=SKY, linewidth=1)
    forest(panel, result.names[shown], estimate, lower, upper)
    what = "Effect" if groups else "Slope, in standard errors"
    panel.set_xlabel(f"{what} (thick: {100 * result.level:g}% interval; thin: all lines at once)")
    panel.set_ylabel(literal(", ".join(result.variables), 24) if groups else "")
    return figure
