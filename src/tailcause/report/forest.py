"""Estimates with their intervals, one to a line."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tailcause.report.style import BLUE, GREY, literal

MOST_LABELS = 40


def height_for(lines: int) -> float:
    """In inches."""
    return 1.5 + 0.28 * (lines if lines <= MOST_LABELS else MOST_LABELS / 2)


def forest(panel: Any, names: Sequence[Any], estimate: Any, lower: Any, upper: Any, colour: Any = BLUE) -> None:
    """The first line is at the top. Lines without an estimate say so, and an arrow ends one that leaves the axis."""
    lines, few = np.arange(len(names)), len(names) <= MOST_LABELS
    values = np.array([estimate, lower, upper], dtype=float)
    drawable = np.isfinite(values) & ((values > 0) | (panel.get_xscale() != "log"))
    panel.scatter(np.where(drawable, values, np.nan)[0], lines, color=colour, s=36 if few else 4, zorder=3)
    if (beyond := ~drawable & ~np.isnan(values)).any():
        panel.update_datalim([(each, 0) for each in values[drawable]])
        panel.autoscale_view()
        ends = panel.set_xlim(panel.get_xlim())
        for end, marker, open_ended in zip(ends, "<>", (beyond & (values <= 0), beyond & (values > 0)), strict=True):
            values[open_ended], at = end, lines[open_ended.any(axis=0)]
            panel.plot([end] * len(at), at, marker, color=GREY, ms=6 if few else 2, clip_on=False, in_layout=False)
    panel.hlines(lines, *values[1:], color=colour, linewidth=2.2 if few else 0.5, alpha=1 if few else 0.4)
    step = 1 if few else -(-2 * len(names) // MOST_LABELS)
    panel.set_yticks(lines[::step], [literal(name, 24) for name in names[::step]])
    panel.set_ylim(len(names) - 0.4, -0.6)
    panel.grid(axis="y", visible=False)
    for line in lines[np.isnan(np.asarray(estimate, dtype=float)) & few]:
        panel.text(0.02, line, "no estimate", color=GREY, va="center", transform=panel.get_yaxis_transform())
