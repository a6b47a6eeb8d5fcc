"""The base of every result."""

import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields, is_dataclass
from os import PathLike
from typing import Any, ClassVar

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from tailcause._types import Array
from tailcause.results.finding import Finding
from tailcause.results.plain import plain
from tailcause.results.text import table_cells
from tailcause.results.writing import write_csv
lazy from tailcause.report.page import notebook_view, write_report
lazy from tailcause.report.plots import draw
lazy from tailcause.results.storage import save

INTERNAL: dict[str, bool] = {"internal": True}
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
    if is_dataclass(value) and not isinstance(value, Result | type):
        _freeze(value)
    return value


def _freeze(record: Any) -> None:
    for each in fields(record):
        if "unsaved" not in each.metadata:
            object.__setattr__(record, each.name, _read_only(object.__getattribute__(record, each.name)))


def _versions() -> dict[str, str]:
    loaded = (sys.modules.get(name) for name in ("tailcause", "numpy", "scipy", "pandas", "sklearn", "jax"))
    found = {module.__name__: module.__version__ for module in loaded if module and hasattr(module, "__version__")}
    return {**found, "python": sys.version.split()[0]}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result(ABC):
    """An immutable answer.

    Fields hold only None, numbers, text, NumPy arrays, data frames, tuples, dicts with text keys, and the package's
    frozen dataclasses of the same, so that any result can be saved without pickle.
    """

    plot_module: ClassVar[str]
    """The module of `tailcause.report` whose `draw(result)` makes this result's plot."""
    json_properties: ClassVar[tuple[str, ...]] = ()
    """Properties that `to_dict()` gives beside the fields and `warnings`."""

    diagnostics: dict[str, Any] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    """The reasons why the answer may mislead, each with a stable `code`."""
    notes: tuple[str, ...] = ()
    """What was done to the data: rows left out, blanks imputed, the level that counts as treated."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The options that reproduce this result."""
    versions: dict[str, str] = field(default_factory=_versions, metadata=INTERNAL)
    """Of the software at the time of the fit, which a loaded result may have outlived."""

    def __post_init__(self) -> None:
        _freeze(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        _freeze(self)  # arrays that cross between processes arrive writable

    @property
    def warnings(self) -> tuple[str, ...]:
        """The text of each finding."""
        return tuple(each.text for each in self.findings)

    @abstractmethod
    def headline(self) -> str:
        """The answer in one sentence."""

    @abstractmethod
    def details(self) -> list[str | pd.DataFrame]:
        """The paragraphs and small tables that follow the headline."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """The estimates as a table."""

    def remarks(self) -> list[str]:
        """Sentences that follow the details in the summary, for what the page gives a section of its own."""
        return []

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
        warnings = [f"Warning: {text}" for text in self.warnings]
        return "\n\n".join([self.headline(), *parts, *self.remarks(), *notes, *warnings])

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain JSON values, with None for what is not a finite number."""
        return {"headline": self.headline(), **plain(self)}

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Write `to_frame()` so that a spreadsheet reads every label as text, never as a formula."""
        write_csv(self.to_frame(), path)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file that `tailcause.load` reads back."""
        save(self, path)

    def plot(self) -> Figure:
        """The main plot, as a Matplotlib figure that pyplot does not track."""
        return draw(self)

    def report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML page."""
        write_report(self, path)

    def _repr_html_(self) -> str:
        return notebook_view(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.headline()}>"
