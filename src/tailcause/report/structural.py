"""The plot of a structural fit: how the effect varies, whether the family fits, and return-level curves."""

from typing import Any

import numpy as np
from scipy import special

from tailcause.report.style import BLUE, GREY, INK, ORANGE, PURPLE, RED, Plot, literal, new_figure
from tailcause.structural.result import StructuralResult

MAX_POINTS = 2000


def draw(result: StructuralResult) -> Plot:
    panels = [_effects] if result.curves is None else [_record, _return_curves]
    if result.residuals is not None:
        panels.append(_quantiles)
    if len(result.periods) > 1 and (result.curves is None or result.target != "return_level"):
        panels.insert(0, _return_levels)
    figure, axes = new_figure(1, len(panels), size=(max(4.3 * len(panels), 6), 3.9), squeeze=False)
    for panel, ax in zip(panels, axes.flat, strict=True):
        panel(ax, result)
    return figure


def _effects(ax: Any, result: StructuralResult) -> None:
    column = min(1, len(result.theta_names) - 1)
    values = result.theta_hat[result.scores.rows.kept, column]
    if np.ptp(values) > 1e-9 * np.abs(values).max():
        ax.hist(values, bins=min(40, len(values) // 6 + 3), color=BLUE, alpha=0.75)
        ax.set(ylabel="Rows", title="How the effect varies")
    else:
        ax.axvline(values[0], color=BLUE, linewidth=4, label="Every row")
        ax.axvline(0, color=GREY, linewidth=1, linestyle=":")
        ax.margins(x=0.3)
        ax.set(yticks=[], title="A constant effect")
    if result.target == "beta":
        ax.axvspan(
            result.ci_lower, result.ci_upper, color=ORANGE, alpha=0.35, label=f"{100 * result.level:g}% interval"
        )
        ax.axvline(result.estimate, color=INK, linewidth=1.2, label="Average")
        ax.legend(frameon=False, fontsize=9)
    ax.set_xlabel("β(X), the slope in the treatment" if column else "θ(X)")
    ax.locator_params(axis="x", nbins=6)


def _record(ax: Any, result: StructuralResult) -> None:
    curves = result.curves
    assert curves is not None
    (t, y), (along, *lines) = curves.record, curves.trends
    if curves.arms is not None:
        ax.set_xticks([along[0], along[-1]], [literal(arm, 20) for arm in curves.arms])
        t = t + np.ptp(along) * np.random.default_rng(0).uniform(-0.1, 0.1, len(t))
    ax.plot(t, y, "o", color=INK, markersize=3, markeredgewidth=0, alpha=min(0.7, 10 / np.sqrt(len(t))))
    unit = "blocks" if result.span == "block" else "peaks"
    for period, line, style in zip(curves.SHOWN, lines, (":", "--", "-"), strict=True):
        ax.plot(along, line, style, color=BLUE, linewidth=1.3, label=f"1 in {period} {unit}")
    ax.set(xlabel=literal(curves.treatment), ylabel=literal(result.outcome))
    ax.set_title("The record" + ", at average covariates" * bool(result.predictor.encoder.covariates))
    ax.legend(frameon=False, fontsize=9)


def _return_curves(ax: Any, result: StructuralResult) -> None:
    curves = result.curves
    assert curves is not None
    asked = result.to_frame().assign(treatment=curves.names[0]) if result.levels is None else result.levels
    for name, levels, observed, colour in zip(curves.names, curves.levels, curves.observed, (BLUE, RED), strict=False):
        ax.fill_between(curves.periods, *levels[:, 1:].T, color=colour, alpha=0.15, linewidth=0)
        ax.plot(curves.periods, levels[:, 0], color=colour, label=literal(name, 30))
        ax.plot(*observed, "o", color=colour, markersize=2.5)
        if result.target == "return_level":
            own = asked[asked["treatment"] == name]
            ax.vlines(own["period"], own["ci_lower"], own["ci_upper"], color=colour, linewidth=2.5, alpha=0.7)
    shown = np.r_[curves.levels[:, :, 0].ravel(), curves.observed[:, 1].ravel()]
    if result.target == "exceedance":
        shown = np.r_[shown, result.settings["threshold"]]
        ax.axhline(shown[-1], color=PURPLE, linewidth=1.2, label="the threshold")
    low, high = np.nanmin(shown), np.nanmax(shown)
    ax.set_ylim(np.clip(ax.get_ylim(), low - 0.3 * (high - low), high + 0.3 * (high - low)))
    ax.set(xscale="log", xlabel=f"Return period, in {result.span}s", ylabel=literal(result.outcome))
    ax.xaxis.set_major_formatter("{x:,.10g}")
    ax.set_title(f"Return levels, with {100 * result.level:g}% bands")
    ax.legend(frameon=False, fontsize=9)


def _quantiles(ax: Any, result: StructuralResult) -> None:
    assert result.residuals is not None
    n = int(np.count_nonzero(~np.isnan(result.residuals)))
    # Every point in the two tails, and an even selection between them.
    ranks = np.unique(np.r_[:200, np.linspace(0, n - 1, MAX_POINTS), n - 200 : n].astype(int).clip(0, n - 1))
    order = np.argsort(result.residuals)[ranks]
    quantile = (lambda p: -np.log(-np.log(p))) if result.residual_scale == "Gumbel" else special.ndtri
    low, expected, high = (quantile(special.betaincinv(ranks + 1, n - ranks, p)) for p in (0.025, 0.5, 0.975))
    ax.fill_between(expected, low, high, color=GREY, alpha=0.25, linewidth=0, label="Pointwise 95% range")
    ax.plot(expected, expected, color=GREY, linewidth=1)
    outside = result.outside_range[result.scores.rows.kept][order]
    ax.scatter(expected[~outside], result.residuals[order][~outside], s=9, color=BLUE)
    if outside.any():
        held = np.clip(result.residuals[order][outside], low[0] - 1, high[-1] + 1)
        ax.scatter(expected[outside], held, marker="x", color=RED, label="Outside the range (not to scale)")
    ax.set(xlabel=f"Standard {result.residual_scale} quantile", ylabel="Residual quantile")
    ax.set_title(f"QQ plot of the {literal(result.family)} fit")
    ax.legend(frameon=False, fontsize=9, loc="upper left")


def _return_levels(ax: Any, result: StructuralResult) -> None:
    table = result.to_frame().assign(treatment="Estimate") if result.levels is None else result.levels
    for (name, curve), colour in zip(table.groupby("treatment", sort=False), (BLUE, ORANGE), strict=False):
        curve = curve.sort_values("period")
        ax.fill_between(curve["period"], curve["ci_lower"], curve["ci_upper"], color=colour, alpha=0.2, linewidth=0)
        ax.plot(curve["period"], curve["estimate"], marker="o", markersize=4, color=colour, label=literal(name, 30))
    ax.set(xscale="log", xlabel=f"Return period, in {result.span}s", ylabel=literal(result.outcome))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set_title(result.target.replace("_", " ").capitalize())
    ax.legend(frameon=False, fontsize=9)
