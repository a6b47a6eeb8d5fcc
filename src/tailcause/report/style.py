"""What every plot shares. Nothing here touches pyplot or Matplotlib's global settings."""

import io
import textwrap
from typing import Any

from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

# Okabe and Ito's colours, which stay distinct under colour blindness.
BLUE = "#0072B2"
ORANGE = "#E69F00"
RED = "#D55E00"
GREEN = "#009E73"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
GREY = "#8A8F98"
INK = "#22262C"
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY)


class Plot(Figure):
    """A figure that a notebook can show although pyplot never saw it."""

    def png(self, dpi: int = 110) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=dpi, facecolor="white", bbox_inches="tight")
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        return self.png()


def new_figure(
    rows: int = 1, cols: int = 1, *, size: tuple[float, float] | None = None, **subplots: Any
) -> tuple[Plot, Any]:
    """A figure and its axes, as `Figure.subplots` returns them. `size` is in inches."""
    default = (7.5 if cols == 1 else 9.0, 4.2 if rows == cols == 1 else 3.3 * rows + 0.2)
    figure = Plot(figsize=size or default, layout=ConstrainedLayoutEngine(h_pad=0.08, w_pad=0.06))
    axes = figure.subplots(rows, cols, **subplots)
    for panel in figure.axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.spines[["left", "bottom"]].set_color(GREY)
        panel.tick_params(color=GREY, labelsize=9)
        panel.grid(color="#E8EAED", linewidth=0.6)
        panel.set_axisbelow(True)
        panel.set_prop_cycle(color=COLOURS)
    return figure, axes


def literal(text: Any, width: int = 40) -> str:
    """A user's text for a label: never read as mathematics, and wrapped to at most two lines."""
    lines = textwrap.wrap(str(text), width, max_lines=2, placeholder="…")
    return "\n".join(lines).replace("$", r"\$")
