"""Which of the user's rows were used, and what the user calls them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.frames import resolve
from tailcause.errors import InputError

NUMBERING = "Rows are numbered"
"""How the reader's note on row numbers starts. It is worth showing only where rows go by those numbers."""


def value_text(value: Any) -> str:
    """A label or a level as the user would write it: 3 for 3.0, and a date without its midnight."""
    if isinstance(value, np.datetime64 | datetime):
        return str(pd.Timestamp(value)).removesuffix(" 00:00:00")
    if isinstance(value, float | np.floating):
        return f"{value:.15g}"
    if isinstance(value, tuple):
        return " / ".join(value_text(part) for part in value)
    return str(value)


def rows_text(labels: Iterable[Any], most: int = 5) -> str:
    """For example "row 7", "rows 7 and 9" or "rows 1, 2, 3, 4, 5 and 20 more"."""
    every = list(labels)
    names = [value_text(label) for label in every[:most]]
    if len(every) > most:
        names.append(f"{len(every) - most:,} more")
    if len(names) < 2:
        return f"row {names[0]}" if names else "no rows"
    return f"rows {', '.join(names[:-1])} and {names[-1]}"


def labels_of(index: pd.Index) -> Array:
    """An index as numbers, dates or text, which can all be saved."""
    if isinstance(index.dtype, np.dtype) and index.dtype.kind in "iufM":
        return index.to_numpy(copy=True)
    if pd.api.types.infer_dtype(index, skipna=False) == "string" and not index.hasnans:
        return index.to_numpy(dtype=object, copy=True)
    return np.array([value_text(label) for label in index], dtype=object)


@dataclass(frozen=True, eq=False)
class Rows:
    """The link between the rows that were fitted and the rows that the user gave."""

    labels: Array
    """One per input row: the pandas index, or else the position from 0."""
    kept: Array
    """The positions of the rows that were used, in the order in which they were fitted."""
    indexed: bool = False
    """Whether the labels are the user's own, so that a later Series must carry the same."""

    @classmethod
    def of(cls, n: int, index: pd.Index | None = None) -> Rows:
        """All of `n` rows."""
        return cls(np.arange(n) if index is None else labels_of(index), np.arange(n), index is not None)

    def keep(self, mask: Array) -> Rows:
        """Only those of the kept rows that `mask`, or a list of positions, picks."""
        return Rows(self.labels, self.kept[mask], self.indexed)

    def expand(self, values: Array, fill: Any = np.nan) -> Array:
        """Values for the kept rows, spread back over the input's rows."""
        values = np.asarray(values)
        kind = object if values.dtype.kind in "OU" else np.result_type(values, fill)
        full = np.full((len(self.labels), *values.shape[1:]), fill, dtype=kind)
        full[self.kept] = values
        return full

    def label(self, i: int | np.integer) -> str:
        """The label of kept row `i`."""
        return value_text(self.labels[self.kept[i]])

    def first(self, mask: Array) -> int:
        """Of the kept rows where `mask` holds, the one that the user meets first."""
        return int(np.where(mask, self.kept, len(self.labels)).argmin())

    def text(self, positions: Array) -> str:
        """These kept rows by label, in input order, as in "rows 7 and 9"."""
        return rows_text(self.labels[np.sort(self.kept[positions])])

    def take(self, column: Any, data: Any = None, name: str = "column") -> pd.Series:
        """A further column (array, Series or name), on the kept rows and indexed by their labels."""
        given = resolve(column, data, name)
        series = given.only()
        if len(series) != len(self.labels):
            raise InputError(
                f"{series.name!r} has {len(series):,} rows, but the data had {len(self.labels):,}. "
                "Give one entry for each row of the input, including any that were left out."
            )
        if self.indexed and given.index is not None and not pd.Index(labels_of(given.index)).equals(self.index):
            raise InputError(
                f"The index of {series.name!r} differs from that of the data, in its labels or its order. "
                "Align it with .reindex() or .loc[], or pass .to_numpy() if position is what you mean."
            )
        return series.set_axis(self.index).iloc[self.kept]

    @property
    def index(self) -> pd.Index:
        """The labels of all input rows, for a frame of per-row results."""
        return pd.Index(self.labels)
