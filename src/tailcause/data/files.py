"""The one reader: a file as people save it, to a frame of numbers, dates and text."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tailcause.data.columns import as_text, interpret
from tailcause.data.frames import find_column, name_key
from tailcause.data.grids import HEAD, Cells, find_header, read_grid, read_text
from tailcause.data.limits import check_size
from tailcause.data.options import check_choice, nearest, quoted, refuse_unused
from tailcause.data.rows import NUMBERING, Rows, value_text
from tailcause.data.spelling import Spelling, as_plain_floats, compact_dates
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
    missing: Sequence[str | float] = (),
    categorical: Sequence[str] = (),
) -> pd.DataFrame:
    """Read delimited text (which may be compressed), a workbook, Parquet, Arrow or Stata, from a path or a stream.

    columns: those to read, matched ignoring letter case and spacing, and returned under the names given here. The
        header is the first row that holds them. If left out, every column is read.
    sheet: a name, or a number from 1. If left out, the first sheet that holds the columns.
    label: the column that names the rows. If left out, they are numbered from 1.
    decimal, date_order: "." or ",", and "dmy" or "mdy". Needed only where the file leaves them open.
    missing: further codes for a blank, such as -9999.
    categorical: columns whose numbers are codes.

    `attrs["notes"]` of the frame says how its rows relate to those of the file.
    """
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    if date_order is not None:
        check_choice("date_order", date_order, ("dmy", "mdy"))
    wanted = list(dict.fromkeys(_listed(columns)))
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "The input"
    cells = _cells(unpacked(source, name), list(dict.fromkeys(wanted and wanted + _listed(label))), sheet, name)
    raw, notes = cells.table, cells.notes
    raw.index = pd.RangeIndex(1, len(raw) + 1)
    spelling = Spelling(decimal, date_order, cells.delimiter, cells.others)
    codes = [value_text(code) for code in _listed(missing)]
    table = pd.DataFrame({column: _typed(raw[column], spelling, codes, cells.typed) for column in wanted or raw})
    for column in _listed(categorical):
        if name_key(column) not in map(name_key, table):
            raise InputError(f"{column!r} is called categorical, but is not among the columns used: {quoted(table)}.")
        found = table.columns[find_column(list(table), column)]
        table[found] = as_text(table[found]).astype("category")
    if label is not None:
        labels = as_text(raw.iloc[:, find_column(list(raw), label)])
        table.index = pd.Index(labels.fillna("no. " + raw.index.to_series().astype(labels.dtype))).rename(None)
        notes = [note for note in notes if not note.startswith(NUMBERING)]
    table.attrs["notes"] = tuple(notes)
    del cells, raw
    pa.default_memory_pool().release_unused()  # or the text of a large file would count against the fit's memory
    return table


def _listed(items: Any) -> list[Any]:
    return [] if items is None else [items] if np.isscalar(items) else list(items)


@contextmanager
def _readable(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each format's library has errors of its own for a damaged file
        raise InputError(
            f"{name} starts like a {kind} file, but cannot be read as one ({error}). "
            "It may be cut short or protected by a password: save it again."
        ) from error


def _cells(raw: bytes, wanted: list[str], sheet: str | int | None, name: str) -> Cells:
    kind = kind_of(raw)
    if kind != "workbook":
        refuse_unused(f"to {name}, which is not a workbook", sheet=sheet)
    if kind == "text":
        return read_text(raw, wanted, name)
    with _readable(name, kind):
        if kind == "workbook":
            return _read_workbook(raw, wanted, sheet, name)
        if kind == "Parquet":
            from pyarrow.parquet import read_metadata

            size = read_metadata(io.BytesIO(raw))
            check_size(size.num_rows, len(wanted))
        frame = {"Parquet": pd.read_parquet, "Arrow": pd.read_feather, "Stata": pd.read_stata}[kind](io.BytesIO(raw))
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    frame = frame[(frame.notna() & ~frame.isin([""])).any(axis=1)]
    if frame.empty:
        raise InputError(f"{name} has no rows.")
    names = [str(column) for column in frame]
    table = pd.DataFrame({column: frame.iloc[:, find_column(names, column)] for column in wanted or names})
    return Cells(table, frame.head(HEAD), [f"{NUMBERING} from 1."], typed=True)


def _read_workbook(raw: bytes, wanted: list[str], sheet: str | int | None, name: str) -> Cells:
    book = pd.ExcelFile(io.BytesIO(raw), engine="calamine")
    sheets = [str(title) for title in book.sheet_names]

    def rows(title: str, count: int | None = None) -> list[Any]:
        grid = pd.read_excel(book, title, header=None, dtype=object, na_filter=False, nrows=count)
        return grid.fillna("").to_numpy().tolist()

    rivals = sheets if sheet is None else [_find_sheet(sheets, str(sheet), name)]
    if len(rivals) > 1:
        scores = {title: find_header(rows(title, HEAD), wanted)[0] for title in sheets}
        ranks = {title: (found, min(cells, 1 if found else 2)) for title, (found, cells) in scores.items()}
        rivals = [title for title in sheets if ranks[title] == max(ranks.values())]
    cells = read_grid(rows(rivals[0]), wanted, f"Sheet {rivals[0]!r} of {name}", "sheet row")
    if len(rivals) > 1:
        cells.notes.insert(0, f"Read the sheet {rivals[0]!r}, not {quoted(rivals[1:])}; --sheet chooses another.")
    return cells


def _find_sheet(sheets: list[str], sheet: str, name: str) -> str:
    numbered = {str(number): title for number, title in enumerate(sheets, 1)}
    known = numbered | {name_key(title): title for title in sheets}
    if name_key(sheet) not in known:
        raise InputError(f"{name} has no sheet {sheet!r}.{nearest(sheet, sheets)} Its sheets are {quoted(sheets)}.")
    return sheet if sheet in sheets else known[name_key(sheet)]


def _typed(column: pd.Series, spelling: Spelling, missing: list[str], typed: bool) -> pd.Series:
    """Numbers, dates or text. A stray cell stays, for the fit to name. In a `typed` file, text of digits is text."""
    if column.dtype == np.float32:  # Stata's 1.58 is 1.5800000429 when merely widened
        column = pd.Series(pa.array(column).cast(pa.string()), column.index, "string[pyarrow]", column.name).astype(
            float
        )
    if column.dtype.kind in "iu" and (column.abs() > 2**53).any():
        return column
    if column.dtype.kind not in "biufmM":
        column = _plain_text(column, spelling, missing)
        # Codes such as 007, and those too long for a float, would lose what tells them apart.
        # A date such as 20200413 is still read as one.
        if column.str.fullmatch(r"(?:0\d+|\d{16,})").any() or (typed and column.str.fullmatch(r"\d{1,7}|\d{9,}").all()):
            return column
        if (floats := as_plain_floats(column)) is not None:
            column = floats
    try:
        column = interpret(column, Rows.of(len(column)))
    except InputError:
        return column
    if column.dtype != np.float64:
        return column
    column = compact_dates(column.mask(column.isin(pd.to_numeric(pd.Series(missing), errors="coerce"))))
    whole = column.dtype == np.float64 and ((column.abs() <= 2**53) & (column == column.round())).all()
    return column.astype(np.int64) if whole else column


def _plain_text(column: pd.Series, spelling: Spelling, missing: list[str]) -> pd.Series:
    """A sheet's column can mix typed cells with text; only the text has a spelling to undo."""
    typed = pd.Series(dtype="string[pyarrow]")
    if not isinstance(column.dtype, pd.StringDtype):
        column = column.astype(object)
        written = column.map(lambda cell: isinstance(cell, str))
        typed = column[~written].dropna().map(lambda cell: str(cell).removesuffix(".0")).astype(typed.dtype)
        column = column.where(written)
    text = as_text(column)
    text = spelling.plain(text.mask(text.isin(missing)))
    return text.fillna(typed) if len(typed) else text
