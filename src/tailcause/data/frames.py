"""Arrays, Series, names and frames (pandas, Polars or Arrow), all turned into named pandas columns."""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tailcause.data.options import nearest, quoted
from tailcause.errors import InputError


@dataclass(frozen=True)
class Columns:
    """The columns given for one argument."""

    argument: str
    series: list[pd.Series]
    index: pd.Index | None
    """The user's row labels; None where the input has none, so that it is paired by position."""
    named: bool
    """False where the names were made up from the argument's."""

    def only(self) -> pd.Series:
        if len(self.series) != 1:
            raise InputError(f"{self.argument} has {len(self.series):,} columns, but must be a single column.")
        return self.series[0]


def name_key(name: Any) -> str:
    """What two spellings of a name share when they differ only in letter case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split())


def find_column(names: Sequence[Any], wanted: Any) -> int:
    """The position of a column: by its exact name, or else ignoring letter case and spacing."""
    found = [i for i, name in enumerate(names) if str(name) == str(wanted)]
    found = found or [i for i, name in enumerate(names) if name_key(name) == name_key(wanted)]
    if len(found) > 1:
        raise InputError(f"{len(found)} columns are named {str(wanted)!r}. Rename or remove all but one.")
    if not found:
        parts = [part.strip() for part in re.split("[,+]", str(wanted))]
        several = set(parts) <= set(map(str, names))
        hint = f" For several columns, give a list: {parts}." if several else nearest(wanted, names)
        raise InputError(f"There is no column {str(wanted)!r}.{hint} The columns are {quoted(names)}.")
    return found[0]


def is_frame(value: Any) -> bool:
    return isinstance(value, Mapping) or hasattr(value, "columns")


def as_frame(data: Any) -> pd.DataFrame:
    """A pandas, Polars or Arrow table, or a dict of columns, as a pandas frame."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping):
        parts = [Columns(repr(name), [c], c.index, True) for name, c in data.items() if isinstance(c, pd.Series)]
        shared_index(parts)
        try:
            return pd.DataFrame({name: [c] if np.isscalar(c) else c for name, c in data.items()})
        except ValueError as error:
            raise InputError(f"The dict's columns do not make a table: {error}.") from error
    if hasattr(data, "columns") and hasattr(data, "to_pandas"):
        return data.to_pandas()
    if isinstance(data, np.ndarray) and data.dtype.names:
        return pd.DataFrame(data)
    remedy = "Read the file first, with tailcause.read_table(path)." if isinstance(data, str | os.PathLike) else ""
    raise InputError(
        f"data is a {type(data).__name__}, but must be a pandas, Polars or Arrow table, or a dict of columns. {remedy}"
    )


def resolve(values: Any, data: Any, argument: str) -> Columns:
    """The columns that an argument stands for. A name or a list of names is looked up in `data`."""
    if isinstance(values, str):
        return _by_name([values], data, argument)
    if isinstance(values, list | tuple | pd.Index) and all(isinstance(item, str) for item in values):
        # Text with one entry per row is a column of values, unless every entry is the name of a column.
        frame = None if data is None else as_frame(data)
        if not len(values) or (frame is not None and (len(values) != len(frame) or set(values) <= set(frame))):
            return _by_name(list(values), frame, argument, labelled=isinstance(data, pd.DataFrame))
    if is_frame(values):
        frame = as_frame(values)
        series = [_named(column, name) for name, column in frame.items()]
        return Columns(argument, series, frame.index if isinstance(values, pd.DataFrame) else None, True)
    if isinstance(values, pd.Series | pd.Index) or hasattr(values, "to_pandas"):
        column = pd.Series(values.to_pandas() if hasattr(values, "to_pandas") else values)
        named = column.name not in (None, "")
        index = column.index if isinstance(values, pd.Series) else None
        return Columns(argument, [_named(column, column.name if named else argument)], index, named)
    return Columns(argument, _from_array(values, argument), None, False)


def shared_index(parts: Iterable[Columns]) -> pd.Index | None:
    """The row labels of arguments that must describe the same rows, in the same order."""
    given = [part for part in parts if part.series]
    for part in given[1:]:
        if len(part.series[0]) != len(given[0].series[0]):
            raise InputError(
                f"{given[0].argument} has {len(given[0].series[0]):,} rows but {part.argument} has "
                f"{len(part.series[0]):,}. Give one entry per row in each, or give column names with data=."
            )
    labelled = [(part.argument, part.index) for part in given if part.index is not None]
    for argument, index in labelled[1:]:
        if not index.equals(labelled[0][1]):
            raise InputError(
                f"The indexes of {labelled[0][0]} and {argument} differ, in their labels or their order, so pairing "
                "them by position could mix up the rows. Align them with .reindex() or .loc[], or pass "
                ".to_numpy() if position is what you mean."
            )
    return labelled[0][1] if labelled else None


def _named(column: pd.Series, name: Any) -> pd.Series:
    return column if isinstance(name, str) and column.name == name else column.rename(str(name))


def _by_name(names: list[str], data: Any, argument: str, labelled: bool | None = None) -> Columns:
    if not names:
        return Columns(argument, [], None, True)
    if data is None:
        raise InputError(f"{argument} is the name {names[0]!r}, but there is no table to find it in. Pass data=.")
    frame = as_frame(data)
    available = list(frame.columns)
    positions = dict.fromkeys(find_column(available, name) for name in names)
    series = [_named(frame.iloc[:, position], available[position]) for position in positions]
    labelled = isinstance(data, pd.DataFrame) if labelled is None else labelled
    return Columns(argument, series, frame.index if labelled else None, True)


def _from_array(values: Any, argument: str) -> list[pd.Series]:
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return [pd.Series(values, name=argument)]
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan)
    if hasattr(values, "toarray"):
        values = values.toarray()
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"The rows of {argument} differ in length. Give every row the same columns.") from error
    if array.dtype.kind == "U":
        array = np.asarray(values, dtype=object)  # or a list's numbers and NaNs would be turned into text
    if array.ndim not in (1, 2):
        seen = repr(values) if array.ndim == 0 else f"an array of shape {array.shape}"
        raise InputError(f"{argument} is {seen[:80]}, but must have one entry per row, or be a column's name.")
    if array.ndim == 1 or array.shape[1] == 1:
        return [pd.Series(array.reshape(-1), name=argument, copy=False)]
    index = pd.RangeIndex(len(array))
    return [pd.Series(column, index, name=f"{argument}{j}", copy=False) for j, column in enumerate(array.T)]
