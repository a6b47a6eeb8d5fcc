"""Delimited text. Its first lines settle the dialect and the header, and the wanted columns are then streamed."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from itertools import chain
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from charset_normalizer import from_bytes
from pyarrow import csv as arrow_csv

from tailcause._types import Array
from tailcause.data.columns import is_text
from tailcause.data.frames import name_key
from tailcause.data.grids import HEAD, Grid, Row, find_header, width_of
from tailcause.data.limits import MAX_LINE, check_lines
from tailcause.data.spelling import USUAL_BLANKS, WHOLE, Cells, Plain, Spelling, text_series
from tailcause.data.unpacking import PIECE, pieces
from tailcause.errors import InputError

BLOCK = 1 << 21
"""Characters parsed at a time, for every 16 columns read."""
_ONE_COLUMN = "\x1f"
_SAY_ENCODING = "Give its code page with --encoding (encoding= in read_table), such as cp1251, cp850 or shift_jis."


def read_text(
    file: IO[bytes], wanted: Sequence[str], name: str, spelling: Spelling, encoding: str | None, label: str | None
) -> Cells:
    """Each column comes as text, unless it is all plain numbers or dates. The `label` is always text."""
    sample, n_lines = b"", 0
    for piece, lines in pieces(file, name, len(wanted)):
        sample, n_lines = piece if not sample or sample.isascii() and not piece.isascii() else sample, lines
    code_page = encoding or _code_page(sample)

    def read(names: Sequence[str], verbatim: Sequence[str]) -> tuple[_Text, dict[str, pd.Series | None]]:
        with _decoded(file, name, code_page, "strict" if encoding else "replace") as stream:
            text = _Text(stream, wanted, name, spelling)
            check_lines(n_lines, len(text.grid.positions), name)
            return text, text.columns(names or list(text.grid.positions), set(map(name_key, verbatim)))

    text, columns = read(wanted, [] if label is None else [label])
    if again := [column for column, series in columns.items() if series is None]:
        columns |= read(again, again)[1]
    cells = Cells(columns, text.spelling, text.notes + text.grid.notes())
    if not encoding and not sample.isascii() and code_page != "utf_16":
        _check_letters(cells, name, code_page)
    return cells


def _code_page(sample: bytes) -> str:
    end = sample.rfind(b"\n") if len(sample) == PIECE else -1
    whole = sample[: end + end % 2] or sample  # ends between two characters, in UTF-16 too
    # Nearly any bytes are valid Windows-1252, and a table is too unlike prose to score, so that one comes last.
    readings = from_bytes(whole, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf)
    return min((reading.encoding for reading in readings), key=lambda page: page == "cp1252", default="utf_8")


def _check_letters(cells: Cells, name: str, code_page: str) -> None:
    """Letters that could not be decoded matter only in the columns that are used."""
    texts = {column: text for column, text in cells.columns.items() if is_text(text)}
    for column, text in texts.items():
        if (lost := text.str.contains("\ufffd", regex=False)).any():
            raise InputError(
                f"Column {column!r} has {text[lost].iloc[0][:60]!r} in row {lost.idxmax():,}, so {name} is not in "
                f"UTF-8, UTF-16 or Windows-1252 throughout. {_SAY_ENCODING}"
            )
    if code_page == "cp1252" and any(text.str.contains("[^\t-~]").any() for text in texts.values()):
        cells.notes.insert(0, "Read the text as Windows-1252. If its letters look wrong, give --encoding.")


@contextmanager
def _decoded(file: IO[bytes], name: str, encoding: str, errors: str) -> Iterator[IO[str]]:
    file.seek(0)
    try:
        stream = io.TextIOWrapper(file, encoding, errors)
    except LookupError:
        raise InputError(f"encoding is {encoding!r}, which is not known. {_SAY_ENCODING}") from None
    longest = csv.field_size_limit(MAX_LINE)
    try:
        yield stream
    except UnicodeError:
        raise InputError(f"{name} is not text in {encoding}. {_SAY_ENCODING}") from None
    except csv.Error as error:
        raise InputError(f"{name} cannot be split into cells ({error}). Look for an unclosed quotation mark.") from None
    finally:
        csv.field_size_limit(longest)
        stream.detach()


def _split(lines: Iterator[str] | list[str], delimiter: str) -> Any:
    tidy = (line.strip().removeprefix("# ") for line in lines) if delimiter == " " else lines
    return csv.reader(tidy, delimiter=delimiter, skipinitialspace=True)


def _delimiter(lines: list[str], wanted: Sequence[str]) -> str:
    """Each line is split alone here: under a wrong delimiter, a quotation might never close."""

    def rows(mark: str) -> list[Row]:
        return [next(_split([line], mark), []) for line in lines]

    @cache
    def score(mark: str) -> tuple[int, int]:
        return find_header(rows(mark), wanted)[0]

    text = "".join(lines)
    best = max([_ONE_COLUMN, *(mark for mark in "\t;|," if mark in text)], key=score)
    if best == _ONE_COLUMN and text.startswith('"') and _has_row_names(rows(" "), lines, " "):
        return " "
    # Titles and names hold spaces too, so spaces part the columns only when nothing else does.
    return " " if score(best)[1] <= 1 < score(" ")[1] and score(" ")[0] > score(best)[0] else best


def _has_row_names(head: list[Row], lines: list[str], delimiter: str) -> bool:
    """Whether each row starts with a name for which the header has no cell, as R's write.table leaves it."""
    names = [row[0] for row in head[1:] if row]
    if not names or len(names) != len(set(names)) or {len(row) for row in head[1:] if row} != {len(head[0]) + 1}:
        return False
    quoted, numbered = all(line.startswith('"') for line in lines[:2]), all(name.isdigit() for name in names)
    if not any(width_of(row[-1:]) for row in head[1:]):
        return False  # only a separator at the end of each row
    if len(head[0]) == 1:  # or else the delimiter may be part of a cell, as in 1,5 or 1 200
        return quoted and (numbered or delimiter == " ") or numbered and delimiter not in ", "
    return quoted or numbered and delimiter != ","


def _holds_rows(cell: str, delimiter: str, width: int) -> bool:
    """Whether a cell with line breaks has swallowed rows of the table, rather than being a paragraph."""
    swallowed = cell.rstrip("\n").split("\n")[1:]
    whole = [line for line in swallowed if line.count(delimiter) == width - 1 and re.search(r"\d", line)]
    return 2 * len(whole) >= len(swallowed) > 0


def _may_hold_codes(data: bytes, delimiter: str) -> bool:
    """Whether any cell starts as 007 and 0x1F do, which Arrow would take for whole numbers, or hides its start."""
    letters = np.frombuffer(data, np.uint8)
    starts = (letters == ord(delimiter)) | (letters == ord("\n"))
    if b'"' in data:
        starts |= letters == ord('"')
    padded = (letters[:-1] == ord("0")) & (letters[1:] >= ord("0")) & ~starts[1:]
    padded |= (letters[:-1] <= ord(" ")) & ~starts[:-1]
    return bool(padded[0] or (padded[1:] & starts[:-2]).any()) if len(padded) else False


@dataclass
class _Column:
    """A column as its blocks arrive. While they hold only plain numbers or dates, their text is not kept."""

    plain: Plain | None
    values: list[Array] = field(default_factory=list)
    last: list[pa.Array] = field(default_factory=list)
    """The blocks not yet converted. The latest always waits, since it may end in a footnote."""

    def add(self, block: pa.Array) -> None:
        self._convert()
        self.last.append(block)

    def _convert(self) -> None:
        if self.plain and self.last:
            if (values := self.plain.read(self.last[0])) is None:
                self.plain = None
            else:
                self.values.append(values)
                self.last.clear()

    def series(self, n_rows: int) -> pd.Series | None:
        """None if it turned out to need the text that was not kept."""
        if self.plain:
            self.last = [self.last[0][: max(n_rows - sum(map(len, self.values)), 0)]]
            self._convert()
        if self.plain:
            return pd.Series(np.concatenate(self.values)[:n_rows], copy=False)
        if self.values or any(block.type != pa.string() for block in self.last):
            return None
        return text_series(pa.chunked_array(self.last)[:n_rows])


class _Text:
    """One pass over a text."""

    def __init__(self, stream: IO[str], wanted: Sequence[str], name: str, spelling: Spelling) -> None:
        self._stream, self._name, self._line, self._width = stream, name, 0, 0
        lines, size = [self._readline().lstrip("\ufeff")], 0
        while len(lines) < HEAD and size < PIECE and (line := self._readline()):
            lines.append(line)
            size += len(line)
        self._delimiter = _delimiter([line.rstrip("\n") for line in lines], wanted)
        head, starts = self._rows("".join(lines))
        self.notes = []
        at = find_header(head, wanted)[1] if wanted else 0
        if head and _has_row_names(head[at:], lines[starts[at] - 1 :], self._delimiter):
            head[at] = ["", *head[at]]
            self.notes.append("The header is one cell short, so each line's first cell was taken for R's row name.")
        try:
            self.grid = Grid(head, wanted, name, "line")
        except InputError as error:
            if "".join(wanted).isascii() or str(error).isascii():
                raise
            raise InputError(
                f"{error} If their letters look wrong, the file's code page is the cause: give --encoding."
            ) from None
        self._head = head[self.grid.at + 1 :], starts[self.grid.at + 1 :]
        others = [row for row in self._head[0] if self.grid.is_data(row)]
        self.spelling = replace(spelling, delimiter=self._delimiter, others=others)

    def columns(self, names: Sequence[str], verbatim: set[str]) -> dict[str, pd.Series | None]:
        positions = [self.grid.positions[name] for name in names]
        columns = [
            _Column(None if name_key(name) in verbatim else self.spelling.plain_form(at))
            for name, at in zip(names, positions, strict=True)
        ]
        size = BLOCK * min(1 + len(names) // 16, 16)
        block = self._cells(*self._head, positions)
        while True:
            for column, cells in zip(columns, block, strict=True):
                column.add(cells)
            if not (text := self._checked(self._stream.read(size)) + self._readline()):
                return {name: columns.pop(0).series(self.grid.n_rows) for name in names}
            forms = [column.plain for column in columns]
            block = self._regular(text, positions, forms) or self._cells(*self._rows(text), positions)

    def _checked(self, text: str) -> str:
        if "\x00" in text:
            raise InputError(
                f"{self._name} is not a table that can be read: it holds NUL characters. Save it as CSV (UTF-8), "
                "Excel, Parquet or Stata."
            )
        return text.rstrip("\x1a")

    def _readline(self) -> str:
        return self._checked(self._stream.readline())

    def _regular(self, text: str, positions: list[int], forms: list[Plain | None]) -> list[pa.Array] | None:
        """The cells of a block in which every line is one row, as wide as the header. Arrow parses those."""
        mark, quoted = self._delimiter, '"' in text
        last = text[text.rfind("\n", 0, -1) + 1 :]
        if mark == " " or quoted and (f'{mark} "' in text or '  "' in text or last.count('"') % 2):
            return None
        data, plain = text.encode(), {at: form for at, form in zip(positions, forms, strict=True) if form}
        typed = {at: form for at, form in plain.items() if form.needs_no_text}
        if len(typed) < len(plain) and not _may_hold_codes(data, mark):
            typed = dict.fromkeys(plain, Plain(WHOLE)) | typed
        table = self._parsed(data, positions, typed) or (self._parsed(data, positions, {}) if typed else None)
        if table is None or quoted and len(table) != text.count("\n", 0, -1) + 1:
            return None
        self._line += len(table)
        if table["0"].type == pa.string():
            doubtful = pc.match_substring_regex(table["0"], self.grid.doubtful)
        else:
            doubtful = reduce(pc.and_, (cells.is_null() for cells in table.columns if cells.type != pa.string()))
        lines = cache(lambda: text.split("\n"))

        def row(i: int) -> Row:
            return next(_split([last if i == len(table) - 1 else lines()[i]], mark), [])

        kept = self.grid.take(len(table), row, np.flatnonzero(doubtful))
        columns = [table[str(at)].chunk(0) for at in positions]
        return columns if len(kept) == len(table) else [column.take(kept) for column in columns]

    def _parsed(self, data: bytes, positions: list[int], typed: dict[int, Plain]) -> pa.Table | None:
        """The first column and those wanted, named by position. None if a row or a `typed` cell does not fit."""
        names = [str(i) for i in range(len(self.grid.header))]
        quote = b'"' in data and '"'
        point = next((form.mark for form in typed.values() if form.mark), ".")
        types = {names[at]: pa.string() for at in (0, *positions)}
        types |= {names[at]: form.type for at, form in typed.items() if form.mark in (point, None)}
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
                arrow_csv.ParseOptions(
                    delimiter=self._delimiter,
                    quote_char=quote,
                    newlines_in_values=bool(quote),
                    ignore_empty_lines=False,
                ),
                arrow_csv.ConvertOptions(
                    check_utf8=False,
                    column_types=types,
                    include_columns=list(types),
                    null_values=[*USUAL_BLANKS, *self.spelling.missing],
                    decimal_point=point,
                ),
            ).combine_chunks()
        except pa.ArrowInvalid:
            return None
        largest = (pc.max(cells).as_py() or 0 for cells in table.columns if cells.type == WHOLE)
        return None if max(largest, default=0) >= 10**15 else table  # so long a number is a code

    def _rows(self, text: str) -> tuple[list[Row], list[int]]:
        """The rows of any block, and the line on which each starts. A last quotation is followed to its end."""
        lines = io.StringIO(text, newline="\n").readlines()
        reader = _split(chain(lines, iter(self._readline, "")), self._delimiter)
        rows: list[Row] = []
        starts: list[int] = []
        while (before := reader.line_num) < len(lines):
            rows.append(row := next(reader))
            starts.append(self._line + before + 1)
            if reader.line_num > before + 1 and any(_holds_rows(cell, self._delimiter, self._width) for cell in row):
                raise InputError(
                    f"A quotation mark on line {starts[-1]:,} of {self._name} is not closed, so the lines after it "
                    "run into one cell. Remove it or close it."
                )
            self._width = len(row) or self._width
        self._line += reader.line_num
        return rows, starts

    def _cells(self, rows: list[Row], starts: list[int], positions: list[int]) -> list[pa.Array]:
        """A short row lacks its last cells. Between spaces, though, there is no telling which cell it lacks."""
        width = len(self.grid.header)
        for row, start in zip(rows, starts, strict=True):
            too_long = len(row) > width and width_of(row[width:]) and not row[0].startswith("# ")
            if too_long or (self._delimiter == " " and 0 < len(row) < width):
                raise InputError(
                    f"Line {start:,} of {self._name} has {len(row):,} cells, but the header has {width:,}. Give every "
                    "column a name and a cell, and put quotation marks around a value that holds the separator."
                )
        doubtful = re.compile(self.grid.doubtful).match
        kept = self.grid.take(len(rows), rows.__getitem__, (i for i, r in enumerate(rows) if not r or doubtful(r[0])))
        data = [rows[i] for i in kept]
        return [pa.array([row[at] if at < len(row) else "" for row in data], pa.string()) for at in positions]
