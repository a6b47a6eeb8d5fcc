"""The one reader: a file as people save it, to a frame of numbers, dates and text."""

import os
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tailcause.data.columns import as_text
from tailcause.data.delimited import read_text
from tailcause.data.frames import find_column, name_key
from tailcause.data.kinds import typed_column
from tailcause.data.options import check_choice, quoted, refuse_unused
from tailcause.data.rows import NUMBERING, value_text
from tailcause.data.sheets import read_workbook
from tailcause.data.spelling import Cells, Spelling
from tailcause.data.typed import read_arrow, read_stata
from tailcause.data.unpacking import kind_of, unpacked
from tailcause.errors import InputError


def read_table(
    source: str | os.PathLike[str] | IO[bytes],
    columns: Sequence[str] | None = None,
    *,
    sheet: str | int | None = None,
    label: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    encoding: str | None = None,
    missing: Sequence[str | float] = (),
    categorical: Sequence[str] = (),
    exact_levels: bool = False,
) -> pd.DataFrame:
    """Read delimited text (which may be compressed), a workbook, Parquet, Arrow or Stata, from a path or a stream.

    columns: those to read, matched ignoring letter case and spacing, and returned under the names given here. The
        header is the first row that holds them. If left out, every column is read.
    sheet: a name, or a number from 1. If left out, the first sheet that holds the columns.
    label: the column that names the rows. If left out, they are numbered from 1.
    decimal, date_order: "." or ",", and "dmy" or "mdy". Needed only where the file leaves them open.
    encoding: the code page of a text that is not in UTF-8, UTF-16 or Windows-1252.
    missing: further codes for a blank, such as -9999.
    categorical: columns whose numbers are codes.
    exact_levels: keep apart levels that differ only in letter case or spacing, such as the genotypes AA and Aa.

    `attrs["notes"]` of the frame says what was passed over or merged, and how its rows relate to those of the file.
    """
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    if date_order is not None:
        check_choice("date_order", date_order, ("dmy", "mdy"))
    wanted = list(dict.fromkeys(_listed(columns)))
    needed = list(dict.fromkeys(wanted and wanted + _listed(label)))
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "The input"
    spelling = Spelling(decimal, date_order, tuple(map(value_text, _listed(missing))))
    with unpacked(source, name, len(needed)) as file:
        cells = _cells(file, needed, name, spelling, None if sheet is None else str(sheet), encoding, label)
    pa.default_memory_pool().release_unused()
    raw, notes = cells.columns, cells.notes
    labels = None if label is None else as_text(raw[list(raw)[find_column(list(raw), label)]])
    read = {column: typed_column(raw.pop(column), cells, exact_levels) for column in wanted or list(raw)}
    table = pd.DataFrame(read, copy=False)
    for column in _listed(categorical):
        if name_key(column) not in map(name_key, table):
            raise InputError(f"{column!r} is called categorical, but is not among the columns used: {quoted(table)}.")
        found = table.columns[find_column(list(table), column)]
        if not isinstance(table[found].dtype, pd.CategoricalDtype):
            table[found] = as_text(table[found]).astype("category")
    if labels is not None:
        table.index = pd.Index(labels.fillna("no. " + table.index.to_series().astype(labels.dtype))).rename(None)
        notes = [note for note in notes if not note.startswith(NUMBERING)]
    table.attrs["notes"] = tuple(notes)
    pa.default_memory_pool().release_unused()  # or the text of a large file would count against the fit's memory
    return table


def _listed(items: Any) -> list[Any]:
    return [] if items is None else [items] if np.isscalar(items) else list(items)


def _cells(
    file: IO[bytes],
    wanted: list[str],
    name: str,
    spelling: Spelling,
    sheet: str | None,
    encoding: str | None,
    label: str | None,
) -> Cells:
    kind = kind_of(file)
    if kind != "workbook":
        refuse_unused(f"to {name}, which is not a workbook", sheet=sheet)
    if kind == "text":
        return read_text(file, wanted, name, spelling, encoding, label)
    refuse_unused(f"to {name}, which is not a text file", encoding=encoding)
    if kind in ("gzip", "bzip2", "xz"):
        raise InputError(f"{name} is compressed twice. Unpack it, and give the table.")
    try:
        if kind == "workbook":
            return read_workbook(file, wanted, name, spelling, sheet)
        if kind == "Stata":
            return read_stata(file, wanted, name, spelling)
        return read_arrow(file, wanted, name, spelling, parquet=kind == "Parquet")
    except InputError, MemoryError:
        raise
    except Exception as error:  # each format's library has errors of its own for a damaged file
        stray = ", or hold a stray cell far from the table" * (kind == "workbook")
        raise InputError(
            f"{name} starts like a {kind} file, but cannot be read as one ({error}). "
            f"It may be cut short or protected by a password{stray}: save it again."
        ) from error
