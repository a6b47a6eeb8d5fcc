"""Contours of the response to two doses, in slices of a third if there is one."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from tailcause._types import Array
from tailcause.dose.result import DoseResponse
from tailcause.report.dose_rows import draw_rows
from tailcause.report.style import INK, RED, Plot, literal, new_figure


def draw(result: DoseResponse) -> Plot:
    other = ("Inliers", result.inliers) if result.method == "mean" else ("All rows", result.all_rows)
    layers = [
        (f"Headline ({result.method})", result.estimate, "viridis"),
        (other[0], other[1].estimate, "viridis"),
        ("Standard error", result.se, "magma_r"),
    ]
    seen, names = result.observed, [literal(name, 24) for name in result.treatments]
    if len(names) == 2:
        figure, axes = new_figure(2, 2, size=(9, 7.2))
        slices, panels = [("", np.ones(len(result.grid), dtype=bool))], [axes.ravel()[:3]]
        draw_rows(axes[1, 1], seen.dose[:, 0], seen.dose[:, 1], result.outliers[seen.rows.kept])
        axes[1, 1].set_title("Where the doses lie", fontsize=10)
    else:
        slices = _slices(result.grid[:, 2], names[2])
        figure, panels = new_figure(len(slices), 3, size=(11, 3.1 * len(slices)), squeeze=False)
    for (where, chosen), row in zip(slices, panels, strict=True):
        for (title, values, colours), panel in zip(layers, row, strict=True):
            _layer(
                panel, result.grid[chosen, :2], values[chosen], Normalize(np.nanmin(values), np.nanmax(values)), colours
            )
            lacking = result.grid[chosen & ~result.supported]
            panel.plot(lacking[:, 0], lacking[:, 1], "x", color=RED, markersize=4)
            panel.set_title(title + where, fontsize=10)
    for panel in np.ravel(axes if len(names) == 2 else panels):
        panel.set(xlabel=names[0], ylabel=names[1])
    marks = "" if result.supported.all() else "\n(crosses lack support)"
    figure.suptitle(literal(f"Average {result.outcome}") + marks, fontsize=11)
    return figure


def _slices(third: Array, name: str) -> list[tuple[str, Array]]:
    """A low, a middle and a high value of a lattice; or everything at once, if the points are scattered."""
    levels = np.unique(third)
    if len(third) < 4 * len(levels):
        return [(f"\nat each point's own {name}", np.ones(len(third), dtype=bool))]
    shown = levels[np.unique(np.round(np.array([0.15, 0.5, 0.85]) * (len(levels) - 1)).astype(int))]
    return [(f"\n{name} = {level:.4g}", third == level) for level in shown]


def _layer(panel: Axes, points: Array, values: Array, norm: Normalize, colours: str) -> None:
    """Contours where the points form a lattice, and coloured dots where they do not."""
    (xs, column), (ys, row) = (np.unique(axis, return_inverse=True) for axis in points.T)
    table = np.full((len(ys), len(xs)), np.nan)
    table[row, column] = values
    known = values[np.isfinite(values)]
    if min(table.shape) > 2 and table.size == len(points) and len(np.unique(known)) > 3:
        drawn = panel.contourf(xs, ys, table, levels=10, cmap=colours, norm=norm)
        panel.contour(drawn, colors=INK, linewidths=0.3)
        panel.figure.colorbar(drawn, ax=panel)
    else:
        panel.figure.colorbar(
            panel.scatter(points[:, 0], points[:, 1], c=values, cmap=colours, norm=norm, s=70), ax=panel
        )
