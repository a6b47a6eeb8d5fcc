"""A workbook's table: the sheet that holds the columns, and its cells as they were typed."""

import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import IO

import pandas as pd
from python_calamine import CalamineWorkbook, SheetTypeEnum
lazy from openpyxl import load_workbook

from tailcause.data.frames import name_key
from tailcause.data.grids import HEAD, Grid, Row, find_header
from tailcause.data.limits import check_size
from tailcause.data.options import nearest, quoted
from tailcause.data.spelling import Cells, Spelling
from tailcause.data.unpacking import PIECE
from tailcause.errors import InputError

CHUNK = 10_000


def read_workbook(file: IO[bytes], wanted: Sequence[str], name: str, spelling: Spelling, sheet: str | None) -> Cells:
    sheets, rows_of = _sparse_book(file) if _is_sparse(file) else _dense_book(file)
    rivals = sheets if sheet is None else [_find_sheet(sheets, sheet, name)]
    if len(rivals) > 1:
        scores = {title: find_header(list(islice(rows_of(title), HEAD)), wanted)[0] for title in sheets}
        ranks = {title: (found, min(cells, 1 if found else 2)) for title, (found, cells) in scores.items()}
        rivals = [title for title in sheets if ranks[title] == max(ranks.values())]
    rows = rows_of(rivals[0])
    head = list(islice(rows, HEAD))
    grid = Grid(head, wanted, f"Sheet {rivals[0]!r} of {name}", "sheet row")
    body, width = chain(head[grid.at + 1 :], rows), len(grid.header)
    columns: dict[str, list[object]] = {column: [] for column in grid.positions}
    others: list[Row] = []
    # What lies beside the table is no part of it.
    while chunk := [row and [*row[:width], *[""] * (width - len(row))] for row in islice(body, CHUNK)]:
        data = [chunk[i] for i in grid.take(len(chunk), chunk.__getitem__, range(len(chunk)))]
        check_size(grid.n_rows, len(columns))
        others = others or data[:HEAD]
        for column, at in grid.positions.items():
            columns[column] += [row[at] for row in data]
    notes = grid.notes()
    if len(rivals) > 1:
        notes.insert(0, f"Read the sheet {rivals[0]!r}, not {quoted(rivals[1:])}; --sheet chooses another.")
    series = {column: pd.Series(cells[: grid.n_rows], dtype=object) for column, cells in columns.items()}
    return Cells(series, replace(spelling, others=others), notes)


def _find_sheet(sheets: list[str], sheet: str, name: str) -> str:
    numbered = {str(number): title for number, title in enumerate(sheets, 1)}
    known = numbered | {name_key(title): title for title in sheets}
    if name_key(sheet) not in known:
        raise InputError(f"{name} has no sheet {sheet!r}.{nearest(sheet, sheets)} Its sheets are {quoted(sheets)}.")
    return sheet if sheet in sheets else known[name_key(sheet)]


def _is_sparse(file: IO[bytes]) -> bool:
    """Whether a sheet spans far more cells than it holds, as it does with one stray cell far away."""
    if not zipfile.is_zipfile(file):
        return False
    archive = zipfile.ZipFile(file)
    sheets = [each for each in archive.infolist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", each.filename)]
    return any(_span(archive.open(each)) > max(each.file_size, 1_000_000) for each in sheets)


def _span(xml: IO[bytes]) -> int:
    """At least the cells up to the farthest. The size that a sheet declares is often missing or wrong."""
    letters, rows, piece = {b"Z"}, 0, b""
    while more := xml.read(PIECE):
        piece = piece[-20:] + more
        letters.update(re.findall(rb' r="([A-Z]{2,3})\d', piece))
        rows = max([rows, *map(int, re.findall(rb'row r="(\d+)"', piece))])
    return rows * max(sum((letter - 64) * 26**place for place, letter in enumerate(name[::-1])) for name in letters)


def _dense_book(file: IO[bytes]) -> tuple[list[str], Callable[[str], Iterator[Row]]]:
    """Calamine is quick, but takes memory for every cell up to the farthest."""
    file.seek(0)
    book = CalamineWorkbook.from_filelike(file)

    def rows(title: str) -> Iterator[Row]:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # about merged cells, not used
            sheet = book.get_sheet_by_name(title)
        return sheet.iter_rows() if sheet.start else iter(())

    return [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet], rows


def _sparse_book(file: IO[bytes]) -> tuple[list[str], Callable[[str], Iterator[Row]]]:
    book = load_workbook(file, read_only=True, data_only=True)

    def rows(title: str) -> Iterator[Row]:
        book[title].reset_dimensions()
        return (["" if cell is None else cell for cell in row] for row in book[title].values)

    return [sheet.title for sheet in book.worksheets], rows
