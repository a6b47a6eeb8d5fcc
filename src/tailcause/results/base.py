"""The base of every result."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields, is_dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.results.plain import plain
from tailcause.results.text import table_cells

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INTERNAL = {"internal": True}
"""Field metadata: saved with the result, but left out of `to_dict()` and `--json`."""


def unsaved(loss: str) -> dict[str, str]:
    """Field metadata for a user's own object, which no file can hold. Saving warns with `loss`; it loads as None."""
    return {"unsaved": loss}


def _read_only(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        view = value.view()  # so that whoever made the array can still write to it
        view.flags.writeable = False
        return view
    if type(value) is tuple:
        return tuple(_read_only(item) for item in value)
    if type(value) is dict:
        return {key: _read_only(item) for key, item in value.items()}
    if is_dataclass(value):
        for each in fields(value):
            if "unsaved" not in each.metadata:
                object.__setattr__(value, each.name, _read_only(getattr(value, each.name)))
    return value


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result(ABC):
    """An immutable answer.

    Fields hold only None, numbers, text, NumPy arrays, data frames, tuples, dicts with text keys, and the package's
    frozen dataclasses of the same, so that any result can be saved without pickle.
    """

    plot_module: ClassVar[str]
    """The module of `tailcause.report` whose `draw(result)` makes this result's plot."""
    json_properties: ClassVar[tuple[str, ...]] = ()
    """Properties that `to_dict()` gives beside the fields."""

    diagnostics: dict[str, Any] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    """Each gives the value seen, why it matters and what to do."""
    notes: tuple[str, ...] = ()
    """What was done to the data: rows left out, blanks imputed, the level that counts as treated."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The options that reproduce this result."""

    def __post_init__(self) -> None:
        _read_only(self)

    @abstractmethod
    def headline(self) -> str:
        """The answer in one sentence."""

    @abstractmethod
    def details(self) -> list[str | pd.DataFrame]:
        """The paragraphs and small tables that follow the headline."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """The estimates as a table."""

    def notable_rows(self) -> dict[str, pd.DataFrame]:
        """Influential or rejected rows by label, under a title each."""
        return {}

    def tail_values(self) -> Array | None:
        """The residuals whose tail the report shows."""
        return None

    def summary(self) -> str:
        """The answer, its tables, what was done to the data, and any warnings."""
        parts = [part if isinstance(part, str) else table_cells(part).to_string(index=False) for part in self.details()]
        notes = ["\n".join(self.notes)] if self.notes else []
        return "\n\n".join([self.headline(), *parts, *notes, *(f"Warning: {text}" for text in self.warnings)])

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain JSON values, with None for what is not a finite number."""
        return {"headline": self.headline(), **plain(self)}

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file that `tailcause.load` reads back."""
        from tailcause.results.storage import save

        save(self, path)

    def plot(self) -> "Figure":
        """The main plot, as a Matplotlib figure that pyplot does not track."""
        from tailcause.report.plots import draw

        return draw(self)

    def report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML page."""
        from tailcause.report.page import write_report

        write_report(self, path)

    def _repr_html_(self) -> str:
        from tailcause.report.page import notebook_view

        return notebook_view(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.headline()}>"
