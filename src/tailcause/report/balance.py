"""Love's plot: each covariate's imbalance before and after adjustment."""

import numpy as np

from tailcause.report.forest import height_for
from tailcause.report.style import BLUE, GREY, ORANGE, Plot, literal, new_figure
from tailcause.results.balance import USUAL_LIMIT, Balance

MOST_LINES = 30


def draw(result: Balance) -> Plot:
    table = result.worst(MOST_LINES).sort_values("before", key=abs, ascending=False, kind="stable")
    names = [": ".join(parts) for parts in table.filter(["covariate", "arm", "dose"]).to_numpy()]
    lines = np.arange(len(table))
    figure, panel = new_figure(size=(7.5, 0.6 + height_for(len(table))))
    panel.axvspan(-USUAL_LIMIT, USUAL_LIMIT, color=GREY, alpha=0.15, linewidth=0)
    panel.axvline(0, color=GREY, linewidth=1)
    panel.hlines(lines, table["before"], table["after"], color=GREY, linewidth=0.8)
    panel.scatter(table["before"], lines, facecolor="white", edgecolor=ORANGE, linewidth=1.5, zorder=3, label="Before")
    panel.scatter(table["after"], lines, color=BLUE, s=24, zorder=4, label=f"After {result.adjustment}")
    panel.set_yticks(lines, [literal(name, 28) for name in names])
    panel.set_ylim(len(table) - 0.4, -0.6)
    panel.grid(axis="y", visible=False)
    shown = f"; the worst {len(table)} of {len(result.table):,}" * (len(table) < len(result.table))
    panel.set_xlabel(f"{result.measure.capitalize()} (shaded to ±{USUAL_LIMIT}{shown})")
    panel.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, fontsize=9)
    return figure
