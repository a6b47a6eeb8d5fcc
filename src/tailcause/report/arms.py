"""The plot of several arms: each against the control, and the mean under each."""

import numpy as np

from tailcause.heterogeneous.arms_result import ArmsResult
from tailcause.report.cate import draw_levels
from tailcause.report.forest import forest, height_for
from tailcause.report.style import GREY, SKY, Plot, literal, new_figure


def draw(result: ArmsResult) -> Plot:
    figure, (effects, levels) = new_figure(1, 2, size=(9.5, 1 + height_for(len(result.arms) + 1)))
    ratio = result.comparison == "ratio"
    effects.axvline(int(ratio), color=GREY, linewidth=1)
    effects.hlines(np.arange(len(result.arms)), result.band_lower, result.band_upper, color=SKY, linewidth=1.2)
    forest(effects, result.arms, result.estimate, result.ci_lower, result.ci_upper)
    effects.set_xlabel(literal(f"{'Ratio of' if ratio else 'Effect on'} {result.outcome}", 36))
    effects.set_title(f"Against {literal(result.control, 24)}; thin lines hold jointly", loc="left", fontsize=11)
    levels.set_title(draw_levels(levels, result), loc="left", fontsize=11)
    return figure
