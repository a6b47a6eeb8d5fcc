"""The base of every result."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from tailcause._types import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INTERNAL = {"internal": True}
"""Field metadata: saved with the result, but left out of `to_dict()` and `--json`."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result(ABC):
    """An immutable answer.

    Fields hold only None, numbers, text, NumPy arrays, data frames, tuples, dicts with text keys, and the package's
    frozen dataclasses of the same, so that any result can be saved without pickle.
    """

    diagnostics: dict[str, Any] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    """Each gives the value seen, why it matters and what to do."""
    notes: tuple[str, ...] = ()
    """What was done to the data: rows left out, blanks imputed, the level that counts as treated."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The options that reproduce this result."""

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
        parts = [part if isinstance(part, str) else part.to_string(index=False) for part in self.details()]
        return "\n\n".join([self.headline(), *parts, *self.notes, *(f"Warning: {text}" for text in self.warnings)])

    def plot(self) -> "Figure":
        from tailcause.report.plots import draw

        return draw(self)

    def report(self, path: str | PathLike[str]) -> None:
        from tailcause.report.page import write_report

        write_report(self, path)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.headline()}>"
