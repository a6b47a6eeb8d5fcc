"""The table inside a grid of cells, from delimited text or a sheet: below its titles and above its footnotes."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import pandas as pd
import pyarrow as pa
from charset_normalizer import from_bytes

from tailcause.data.columns import BLANKS, plural
from tailcause.data.frames import find_column, name_key
from tailcause.data.limits import check_size
from tailcause.data.rows import NUMBERING, value_text
from tailcause.errors import InputError

HEAD = 500
"""The header is looked for among this many rows."""
CHUNK_CELLS = 100_000
_ONE_COLUMN = "\x1f"
_NUMERIC = re.compile(r"[-+]?[\d.,]*\d(e[-+]?\d+)?", re.IGNORECASE)
_TOTAL = re.compile(r"(grand )?totals?:?|(sum|mean|average):?", re.IGNORECASE)
_WIDTH_CODE = re.compile(r"\d+[sdn]")  # the line that the US Geological Survey puts under its headers

Row = Sequence[Any]


@dataclass(frozen=True)
class Cells:
    """The columns asked for, as they were written."""

    table: pd.DataFrame
    others: pd.DataFrame
    """The first rows of every column, which may settle how numbers and dates are spelt."""
    notes: list[str]
    delimiter: str | None = None
    typed: bool = False
    """Whether the format declares each column's type, as Parquet and Stata do."""


def _filled(row: Row) -> list[str]:
    return [text for cell in row if (text := str(cell).strip()) and text.lower() not in BLANKS]


def _width(row: Row) -> int:
    return max((i + 1 for i, cell in enumerate(row) if str(cell).strip()), default=0)


def _names(row: Row) -> list[str]:
    names = [value_text(cell).strip() for cell in row]
    return [re.sub(r"^#\s+", "", names[0]), *names[1:]] if names else []  # numpy.savetxt comments its header out


def find_header(head: list[Row], wanted: Sequence[str]) -> tuple[tuple[int, int], int]:
    """How good the best header is, as (names found, cells), and its position.

    It is the first row that holds the names, unless a later one that holds them is fuller, as a title can repeat a
    name. Where no row holds any, it is the first row of words that is as wide as most.
    """
    keys = {name_key(name) for name in wanted}
    found = [len(keys.intersection(map(name_key, _names(row)))) for row in head] if keys else []
    widths = Counter(width for row in head if (width := _width(row)))
    if any(found):
        best = max(range(len(head)), key=lambda i: (found[i], _is_words(head[i]), min(_width(head[i]), _usual(widths))))
        return (found[best], _width(head[best])), best
    at = next((i for i, row in enumerate(head) if _width(row) >= _usual(widths)), 0)
    return (0, _width(head[at]) if head and _is_words(head[at]) else 0), at


def _usual(widths: Counter[int]) -> int:
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _is_words(row: Row) -> bool:
    return any(re.search(r"[^\W\d]", text) and not _NUMERIC.fullmatch(text) for text in _filled(row))


def _as_utf8(raw: bytes, name: str) -> bytes:
    # Nearly any bytes are valid Windows-1252, and a table is too unlike prose to score, so that one comes last.
    readings = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf)
    decoded = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    text = "" if decoded is None else str(decoded).lstrip("\ufeff").rstrip("\x1a")
    if decoded is None or "\x00" in text:
        raise InputError(f"{name} is not a table that can be read. Save it as CSV (UTF-8), Excel, Parquet or Stata.")
    return text.encode()


def read_text(raw: bytes, wanted: Sequence[str], name: str) -> Cells:
    data = _as_utf8(raw, name)
    try:
        heads = {mark: _head(data, mark) for mark in f"{_ONE_COLUMN}\t;|, "}
        scores = {mark: find_header(head, wanted)[0] for mark, head in heads.items()}
        # Titles and names hold spaces too, so spaces part the columns only when nothing else does.
        found, cells = scores.pop(" ")
        delimiter = max(scores, key=scores.__getitem__)
        if found > scores[delimiter][0] and scores[delimiter][1] <= 1 < cells:
            delimiter = " "
        return read_grid(_rows(data, delimiter, name), wanted, name, "line", delimiter)
    except csv.Error as error:
        raise InputError(f"{name} cannot be split into cells ({error}). Look for an unclosed quotation mark.") from None


def _lines(data: bytes, delimiter: str) -> Iterator[str]:
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline=None)
    return (line.strip().removeprefix("# ") for line in lines) if delimiter == " " else lines


def _head(data: bytes, delimiter: str) -> list[Row]:
    """Each line is read alone here: under a wrong delimiter, a quotation might never close."""
    lines = (line[: csv.field_size_limit()].rstrip("\n") for line in islice(_lines(data, delimiter), HEAD))
    return [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []) for line in lines]


def _rows(data: bytes, delimiter: str, name: str) -> Iterator[Row]:
    reader = csv.reader(_lines(data, delimiter), delimiter=delimiter, skipinitialspace=True)
    line = width = 0
    for row in reader:
        if reader.line_num > line + 1 and any(_holds_rows(cell, delimiter, width) for cell in row):
            raise InputError(
                f"A quotation mark on line {line + 1:,} of {name} is not closed, so the lines after it run into one "
                "cell. Remove it or close it."
            )
        line, width = reader.line_num, len(row) or width
        yield row


def _holds_rows(cell: str, delimiter: str, width: int) -> bool:
    """Whether a cell with line breaks has swallowed rows of the table, rather than being a paragraph."""
    swallowed = cell.rstrip("\n").split("\n")[1:]
    whole = [line for line in swallowed if line.count(delimiter) == width - 1 and re.search(r"\d", line)]
    return 2 * len(whole) >= len(swallowed) > 0


def read_grid(rows: Iterable[Row], wanted: Sequence[str], name: str, unit: str, delimiter: str | None = None) -> Cells:
    """`unit` is what the user's program calls a row of the grid. Text has a `delimiter`; a sheet's cells have types."""
    rows = iter(rows)
    head = list(islice(rows, HEAD))
    if not any(map(_width, head)):
        raise InputError(f"{name} is empty.")
    at = find_header(head, wanted)[1]
    header = _names(head[at])
    if not wanted:
        wanted = [text for text in header if text]
    elif not _is_words(header) and not set(wanted) <= set(header):
        raise InputError(f"{name} has no header: it starts with {header[0]!r}. Add a first row of column names.")
    named = [i for i, text in enumerate(header) if text]
    positions = [named[find_column([header[i] for i in named], column)] for column in wanted]
    notes: list[str] = []
    body = _body(chain(head[at + 1 :], rows), head[at], at + 2, name, unit, notes, ragged=delimiter != " ")
    dtype = object if delimiter is None else "string[pyarrow]"
    chunks, others, count = [], None, 0
    for chunk in _chunks(body, max(HEAD, CHUNK_CELLS // len(header))):
        count += len(chunk)
        check_size(count, len(wanted))
        others = pd.DataFrame([row[: len(header)] for row in chunk[:HEAD]], dtype=dtype) if others is None else others
        columns = ([row[i] for row in chunk] for i in positions)
        packed = (
            columns
            if delimiter is None
            else (pd.arrays.ArrowStringArray(pa.array(c, pa.large_string())) for c in columns)
        )
        chunks.append(pd.DataFrame(dict(zip(wanted, packed, strict=True)), dtype=dtype))
    if others is None:
        raise InputError(f"{name} has a header but no rows below it.")
    return Cells(pd.concat(chunks, ignore_index=True), others, notes, delimiter)


def _chunks(rows: Iterator[Row], size: int) -> Iterator[list[Row]]:
    while chunk := list(islice(rows, size)):
        yield chunk


def _body(
    rows: Iterable[Row], header: Row, start: int, name: str, unit: str, notes: list[str], ragged: bool
) -> Iterator[Row]:
    """The rows of data, each as wide as the header. What was passed over is added to `notes`.

    With `ragged`, a short row lacks its last cells. Between spaces, there is no telling which cell it lacks.
    """
    width, first, skipped, gaps = len(header), 0, 0, 0
    held: list[tuple[int, Row]] = []  # footnotes and totals, unless more data follow them
    is_footer = _footer_test(_width(header))
    for place, row in enumerate(rows, start):
        too_long = len(row) > width and _filled(row[width:]) and not str(row[0]).startswith("# ")
        if too_long or (not ragged and 0 < len(row) < width):
            raise InputError(
                f"{unit.capitalize()} {place:,} of {name} has {len(row):,} cells, but the header has {width:,}. "
                "Give every column a name and a cell, and put quotation marks around a value that holds the separator."
            )
        whole = row if len(row) >= width else [*row, *[""] * (width - len(row))]
        # Nearly every row that starts with a number skips these tests.
        if not first or not str(whole[0])[:2].strip("-.,").isdigit():
            lead = next((text for cell in row if (text := str(cell).strip().lower())), "")
            comment = lead.startswith("#") and (len(row) != width or lead.startswith("# ") and _width(row) == 1)
            if comment or row == header or _is_empty(row, lead):
                skipped += bool(first)
                continue
            if is_footer(row, lead) and first:
                held.append((place, whole))
                continue
        first, gaps = first or place, skipped
        if held:
            yield from (footer for _, footer in held)
            held.clear()
        yield whole
    if held:
        notes.append(f"Left out {plural(len(held), unit)} of totals or notes at the end, from {unit} {held[0][0]:,}.")
    uncounted = f", and {plural(gaps, f'empty {unit}')} among the data went uncounted" if gaps else ""
    notes.append(f"{NUMBERING} from the first below the header: row 1 is {unit} {first:,}{uncounted}.")


def _is_empty(row: Row, lead: str) -> bool:
    if lead in BLANKS:
        return not _filled(row)
    return all(_WIDTH_CODE.fullmatch(str(cell)) for cell in row)


def _footer_test(width: int) -> Callable[[Row, str], bool]:
    seen: Counter[str] = Counter()

    def is_footer(row: Row, lead: str) -> bool:
        if _TOTAL.fullmatch(lead):
            seen[lead] += 1
            return seen[lead] == 1  # a word that recurs is a level
        if width == 1 or (" " not in lead and len(row) >= width):
            return False
        return sum(bool(str(cell).strip()) for cell in row) == 1

    return is_footer
