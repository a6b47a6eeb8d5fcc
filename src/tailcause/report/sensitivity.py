"""The plot of how far a missed confounder could move an estimate."""

import numpy as np
from matplotlib.ticker import PercentFormatter

from tailcause.inference.sensitivity import strength
from tailcause.report.style import BLUE, GREY, INK, RED, Plot, new_figure
from tailcause.results.sensitivity import Sensitivity


def draw(result: Sensitivity) -> Plot:
    widest = max(result.robustness_value, result.outcome_share, result.treatment_share, 0.02)
    shares = np.linspace(0, min(1.5 * widest, (1 + widest) / 2, 0.999), 120)
    outcome, treatment = np.meshgrid(shares, shares)
    side = 1 if result.null > result.estimate else -1
    bound = result.estimate + side * result.max_bias * strength(outcome, treatment, result.correlation)

    figure, panel = new_figure(size=(7.5, 5.0))
    panel.clabel(panel.contour(outcome, treatment, bound, colors=GREY, linewidths=0.8, linestyles="solid"), fontsize=9)
    panel.contour(outcome, treatment, bound, [result.null], colors=RED, linewidths=2, linestyles="solid")
    panel.plot(*[result.robustness_value] * 2, "o", color=RED, label=f"Moves the estimate to {result.null:g}")
    panel.plot(*[result.robustness_value_ci] * 2, "s", color=BLUE, label="The interval reaches it")
    panel.plot(result.outcome_share, result.treatment_share, "^", color=INK, label="The stated confounder")
    panel.set_title(f"{'Upper' if side > 0 else 'Lower'} bound on the effect", loc="left")
    panel.set_xlabel("Share of the outcome's remaining variation")
    panel.set_ylabel("Share of the treatment's")
    for axis in (panel.xaxis, panel.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    panel.legend(loc="upper right", fontsize=9, framealpha=1)
    return figure
