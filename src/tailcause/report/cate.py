"""The plot of `cate`: both average effects, where the effect varies, its spread over the rows, and overlap."""

from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from tailcause.heterogeneous.result import CateResult
from tailcause.report.forest import forest
from tailcause.report.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, SKY, Plot, literal, new_figure

BINS = 40


def draw(result: CateResult) -> Plot:
    if len(result.modifiers):
        (figure, axes), fills = new_figure(2, 2), [_averages, _profile, _spread, _overlap]
    else:
        (figure, axes), fills = new_figure(1, 2, size=(9, 3)), [_averages, draw_levels]
    for panel, fill in zip(axes.ravel(), fills, strict=True):
        panel.set_title(fill(panel, result), loc="left", fontsize=11)
    return figure


def _effect_label(result: CateResult) -> str:
    return literal(f"Effect on {result.outcome}", 36)


def _averages(panel: Any, result: CateResult) -> str:
    answers = result.answers()
    equal = np.flatnonzero(answers["estimate"] == result.estimate)
    chosen = np.arange(len(answers)) == equal[-1 if result.method == "mean" else 0]
    names = [f"{name} (estimate)" if first else name for name, first in zip(answers["answer"], chosen, strict=True)]
    panel.axvline(int(ratio := result.comparison == "ratio"), color=GREY, linewidth=1)
    forest(panel, names, answers["estimate"], answers["ci_lower"], answers["ci_upper"], np.where(chosen, BLUE, ORANGE))
    panel.set_xlabel(literal(f"Ratio of {result.outcome}", 36) if ratio else _effect_label(result))
    return f"{'Ratio of the means' if ratio else 'Average effect'}, with {100 * result.level:g}% interval"


def draw_levels(panel: Any, result: Any) -> str:
    table = result.levels
    forest(panel, list(table["treatment"]), table["estimate"], table["ci_lower"], table["ci_upper"], GREEN)
    panel.set_xlabel(literal(result.outcome, 36))
    return "The mean under each arm"


def _profile(panel: Any, result: CateResult) -> str:
    bands = result.profile
    panel.axhline(result.difference[0], color=GREY, linewidth=1, linestyle="--")
    if len(bands):
        panel.plot(bands["value"], bands["model"], color=SKY, marker=".", label="model")
        panel.vlines(bands["value"], bands["ci_lower"], bands["ci_upper"], color=BLUE, linewidth=2.2)
        panel.plot(bands["value"], bands["estimate"], "o", color=BLUE, label="doubly robust")
        panel.margins(y=0.2)
        panel.legend(loc="upper center", ncols=2, frameon=False, fontsize=9)
    else:
        panel.text(0.5, 0.6, "too few rows to band", color=GREY, ha="center", transform=panel.transAxes)
    panel.set(xlabel=literal(result.modifiers["covariate"].iloc[0]), ylabel=_effect_label(result))
    clear = result.modifiers["p_value"].iloc[0] < 1 - result.level
    return "By the clearest modifier" if clear else "By the likeliest modifier (may be chance)"


def _spread(panel: Any, result: CateResult) -> str:
    effects = result.effects[result.scores.rows.kept]
    low, high = np.quantile(effects, [0.002, 0.998])
    # At least as wide as the interval, so that a constant effect looks constant.
    centre, se = result.difference
    margin = 1e-6 * abs(centre) + 0.05 * (high - low)
    limits = (min(low, centre - 2 * se) - margin, max(high, centre + 2 * se) + margin)
    panel.hist(np.clip(effects, low, high), BINS, range=limits, color=SKY)
    panel.axvline(centre, color=INK, linewidth=1, linestyle="--")
    panel.set(xlabel=_effect_label(result), ylabel="Rows")
    return "Estimated effect of each row"


def _overlap(panel: Any, result: CateResult) -> str:
    fitted, handles = np.isfinite(result.propensity), []
    limits = (0, min(1, 1.1 * result.propensity[fitted].max()))
    for arm, colour in ((fitted & ~result.treated, PURPLE), (result.treated, GREEN)):
        shares = np.full(arm.sum(), 1 / arm.sum())
        handles += panel.hist(
            result.propensity[arm], BINS, range=limits, weights=shares, histtype="stepfilled", color=colour, alpha=0.5
        )[2]
    labels = [literal(f"{result.treatment} = {arm}", 24) for arm in result.arms]
    if result.trimmed.any():
        kept = result.propensity[fitted & ~result.trimmed]
        spans = ((limits[0], kept.min()), (kept.max(), limits[1]))
        handles.append([panel.axvspan(*span, color=GREY, alpha=0.2, linewidth=0) for span in spans][0])
        labels.append("trimmed")
    panel.legend(handles, labels, frameon=False, fontsize=9)
    panel.set(xlabel="Chance of treatment", ylabel="Share of the arm")
    for axis in (panel.xaxis, panel.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return "Overlap"
