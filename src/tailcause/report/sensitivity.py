"""The plot of how far a missed confounder could move an estimate."""

import numpy as np
from matplotlib.ticker import PercentFormatter

from tailcause.inference.sensitivity import strength
from tailcause.report.style import BLUE, GREEN, GREY, INK, RED, Plot, literal, new_figure
from tailcause.results.sensitivity import Sensitivity


def draw(result: Sensitivity) -> Plot:
    marks = [] if result.benchmarks is None else list(result.benchmarks.itertuples())
    marked = (min(max(mark.outcome_share, mark.treatment_share), 0.55) for mark in marks)
    widest = max(result.robustness_value, result.outcome_share, result.treatment_share, 0.02, *marked)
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
    for mark in marks:
        place = min(mark.outcome_share, shares[-1]), min(mark.treatment_share, shares[-1])
        panel.plot(*place, "D", color=GREEN, clip_on=False)
        label = f"{result.times:g} × " * (result.times != 1) + literal(mark.covariate, 24)
        label += " (off the chart)" * (place != (mark.outcome_share, mark.treatment_share))
        side_of = "right" if place[0] > shares[-1] / 2 else "left"
        panel.annotate(label, place, xytext=(0, 6), textcoords="offset points", ha=side_of, color=GREEN, fontsize=9)
    panel.set_title(f"{'Upper' if side > 0 else 'Lower'} bound on the effect", loc="left")
    panel.set_xlabel("Share of the outcome's remaining variation")
    panel.set_ylabel("Share of the treatment's")
    for axis in (panel.xaxis, panel.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    panel.legend(loc="upper right", fontsize=9, framealpha=1)
    return figure
