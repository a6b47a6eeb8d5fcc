"""A plot as two images for a page: as it was drawn, and restacked for a phone."""

import base64
import textwrap
from dataclasses import dataclass

from matplotlib.text import Text

from tailcause.report.style import Plot

PHONE_INCHES = 4.4
PANEL_INCHES = 3.3
DPI = 150


@dataclass(frozen=True)
class Picture:
    """Data addresses, so that the page needs no other file."""

    wide: str
    narrow: str | None
    description: str

    @classmethod
    def of(cls, figure: Plot, description: str, *, phone: bool) -> Picture:
        wide = _address(figure)
        return cls(wide, _address(_restacked(figure)) if phone else None, description)


def _address(figure: Plot) -> str:
    return "data:image/png;base64," + base64.b64encode(figure.png(DPI)).decode()


def _restacked(figure: Plot) -> Plot:
    """The same figure, changed in place so that its panels form one narrow column."""
    panels = [axes for axes in figure.axes if axes.get_subplotspec() is not None and axes.get_visible()]
    places = list(dict.fromkeys(axes.get_subplotspec() for axes in panels))  # twin axes share a place
    height = figure.get_figheight()
    if any(place is not None and place.get_gridspec().ncols > 1 for place in places):
        rows = max(place.get_gridspec().nrows for place in places if place is not None)
        column = figure.add_gridspec(len(places), 1)
        for axes in panels:
            axes.set_subplotspec(column[places.index(axes.get_subplotspec())])
            axes.tick_params(labelbottom=True, labelleft=axes.yaxis.get_ticks_position() != "right")
        height = len(places) * max(PANEL_INCHES, 0.8 * height / rows)
    figure.set_size_inches(PHONE_INCHES, height)
    for text in figure.texts:
        _rewrap(text, 42)
    for axes in panels:
        for title in axes.get_children():
            if isinstance(title, Text) and title not in axes.texts:
                _rewrap(title, 40)
        _rewrap(axes.xaxis.label, 44)
        for text in legend.get_texts() if (legend := axes.get_legend()) else ():
            _rewrap(text, 40)
    return figure


def _rewrap(text: Text, width: int) -> None:
    if any(len(line) > width for line in text.get_text().split("\n")):
        text.set_text(textwrap.fill(text.get_text(), width))
