"""A scatter of rows, with the rejected ones marked."""

import numpy as np
from matplotlib.axes import Axes

from tailcause._types import Array
from tailcause.report.style import GREY, RED

MOST_POINTS = 10_000


def draw_rows(panel: Axes, x: Array, y: Array, rejected: Array) -> None:
    for chosen, label, marker, colour in ((~rejected, "inlier", ".", GREY), (rejected, "outlier", "x", RED)):
        rows = np.flatnonzero(chosen)
        if len(rows):
            # Thinning keeps the two most extreme, which set the scale.
            shown = np.union1d(rows[:: -(-len(rows) // MOST_POINTS)], rows[[y[rows].argmin(), y[rows].argmax()]])
            name = f"{label} ({len(rows):,})"
            panel.plot(x[shown], y[shown], marker, color=colour, markersize=4, alpha=0.6, label=name, rasterized=True)
    panel.legend(fontsize=8, framealpha=0.8)
