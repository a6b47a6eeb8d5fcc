"""Draws docs/overview.png, the README's picture."""

from pathlib import Path

import tailcause as tc
from benchmarks._study import FIRST_SEED
from tailcause.report.style import BLUE, GREY, INK, ORANGE, RED, new_figure

if __name__ == "__main__":
    figure, (left, right) = new_figure(1, 2, size=(10, 3.6))
    d = tc.datasets.maxima("frechet", seed=FIRST_SEED)
    floods = tc.structural_dml(d.Y, d.T, d.X, target="return_level", period=[2, 5, 10, 20, 50, 100])
    for (_, arm), name, colour in zip(
        floods.levels.groupby("treatment"), ("Untreated", "Treated"), (BLUE, ORANGE), strict=True
    ):
        left.fill_between(arm["period"], arm["ci_lower"], arm["ci_upper"], color=colour, alpha=0.25, linewidth=0)
        left.plot(arm["period"], arm["estimate"], color=colour, label=name)
    left.set(
        xscale="log", xlabel="Return period, years", ylabel="Flood peak", title="When the extremes are the question"
    )
    left.xaxis.set_major_formatter("{x:g}")

    d = tc.datasets.dose("sinusoidal_region", 0.15, 0.6, seed=FIRST_SEED)
    curve = tc.dose_response(d.Y, d.T, d.X, method="shift")
    right.scatter(d.T[~curve.outliers], d.Y[~curve.outliers], s=4, color=GREY, alpha=0.4)
    right.scatter(
        d.T[curve.outliers], d.Y[curve.outliers], s=10, marker="x", linewidths=0.7, color=RED, label="Rejected"
    )
    right.plot(curve.grid, curve.all_rows.estimate, color=ORANGE, label="All rows")
    right.plot(curve.grid, curve.estimate, color=BLUE, linewidth=2.5, label="Inliers")
    right.plot(curve.grid, d.curve(curve.grid), color=INK, linestyle="--", linewidth=1, label="Truth")
    right.set(xlabel="Dose", ylabel="Outcome", title="When the extremes are errors")
    for panel in (left, right):
        panel.legend(fontsize=9, loc="upper left")
    figure.savefig(Path(__file__).parents[1] / "docs" / "overview.png", dpi=100)
