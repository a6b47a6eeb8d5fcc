"""Numbers and dates as a file spells them. Nothing is guessed that the file leaves open."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tailcause._types import Array
from tailcause.data.columns import BLANKS, as_text
from tailcause.data.dates import day_comes_first, looks_like_dates
from tailcause.errors import InputError

CODE = r"(?:0\d+|\d{16,})"
"""Codes such as 007, and those too long for a float, would as numbers lose what tells them apart."""
USUAL_BLANKS = sorted({case(blank) for blank in BLANKS for case in (str.lower, str.upper)})
FLOAT, WHOLE, DATE = pa.float64(), pa.int64(), pa.timestamp("us")
SAMPLE = 200
_UNIT = r"(?:US|CA|AU|NZ|HK|[ACRS])?[$€£¥₹₩₽₺%]|USD|EUR|GBP|CHF|JPY|CAD|AUD|SEK|NOK|DKK|kr\.?|zł"
_SPACE = "[ \u00a0\u202f\u2009]"
_GAP = "[ \u00a0\u202f\u2009'’]"
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_NUMBER = {
    mark: rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+{lakhs})(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"
    for mark, group, lakhs in ((".", f"(?:,|{_GAP})", r"|[1-9]\d?(?:,\d\d)+,\d{3}"), (",", rf"(?:\.|{_GAP})", ""))
}
_OTHER = {".": ",", ",": "."}


def _matches(text: pd.Series, pattern: str) -> pd.Series:
    found = pc.match_substring_regex(pa.array(text, pa.large_string()), f"^(?:{pattern})$").fill_null(False)
    return pd.Series(found.to_numpy(zero_copy_only=False), text.index)


def text_series(text: pa.Array | pa.ChunkedArray) -> pd.Series:
    return pd.Series(pd.arrays.ArrowStringArray(text.cast(pa.large_string())))


@dataclass(frozen=True)
class Plain:
    """Cells that Arrow can convert as they stand: ISO dates, or numbers with one decimal `mark` (whole, with None)."""

    type: pa.DataType
    mark: str | None = None
    missing: Sequence[str] = ()
    needs_no_text: bool = False
    """True of dates and measurements. Whole numbers may be codes, which only their text shows."""

    def read(self, cells: pa.Array) -> Array | None:
        """The values, if every cell is plain or blank."""
        if cells.type in (self.type, WHOLE):
            return cells.to_numpy(zero_copy_only=False)
        values = self._converted(cells)
        return self._converted(pc.ascii_trim_whitespace(cells)) if values is None else values

    def _converted(self, text: pa.Array) -> Array | None:
        if not self.needs_no_text:
            lengths = pc.binary_length(text)
            padded = pc.and_(pc.starts_with(text, "0"), pc.greater(lengths, 1))
            if pc.match_substring_regex(text.filter(pc.or_(padded, pc.greater(lengths, 15))), f"^{CODE}$").true_count:
                return None
            if not pc.ascii_is_decimal(text).false_count:
                return text.cast(WHOLE).to_numpy(zero_copy_only=False)
        blank = pc.is_in(text, pa.array([*USUAL_BLANKS, *self.missing], text.type))
        text = pc.if_else(blank, None, text) if blank.true_count else text
        if self.type == FLOAT and self.mark != "." and pc.match_substring(text, ".").true_count:
            return None
        text = pc.replace_substring(text, ",", ".") if self.mark == "," else text
        try:
            text[:100].cast(self.type)  # a cast that fails does so slowly, cell by cell
            return text.cast(self.type).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            return None


def _bare(text: pd.Series) -> pd.Series:
    """Without currency and percent signs, and with every way of writing a negative number made a minus."""
    text = text.str.replace("[−–]", "-", regex=True).str.replace(f"{_SPACE}*(?:{_UNIT}){_SPACE}*", "", regex=True)
    return text.str.replace(r"^\((.+)\)$", r"-\1", regex=True).str.replace(r"^([\d.,]+)-$", r"-\1", regex=True)


def _valid(bare: pd.Series) -> dict[str, pd.Series]:
    """Which cells are numbers under each decimal mark."""
    return {mark: _matches(bare, pattern) for mark, pattern in _NUMBER.items()}


def _is_numeric(text: pd.Series, valid: dict[str, pd.Series]) -> bool:
    return 2 * (valid["."] | valid[","]).sum() > text.notna().sum()


def _proved(valid: dict[str, pd.Series]) -> set[str]:
    return {mark for mark in valid if (valid[mark] & ~valid[_OTHER[mark]]).any()}


@dataclass(frozen=True)
class Spelling:
    """What the user said about a file's conventions, and the rest of the file to consult where they said nothing."""

    decimal: str | None
    date_order: str | None
    missing: tuple[str, ...]
    delimiter: str | None = None
    others: Sequence[Sequence[Any]] = ()
    """The first rows of data, in every column."""

    def plain_form(self, position: int) -> Plain | None:
        """What the first rows show the column there to be, unless that takes more than Arrow to read."""
        cells = [row[position] for row in self.others if position < len(row)]
        text, written = pa.array(cells, pa.string()), " ".join(cell for cell in cells if cell not in USUAL_BLANKS)
        if re.search(r"\d{4}-\d\d-\d\d", written):
            return Plain(DATE, None, self.missing, needs_no_text=True)
        mark = self.decimal or ("." if self._goes_with_points else None)
        if mark is None and re.search("[.,]", written):
            trimmed = text_series(pc.ascii_trim_whitespace(text))
            mark = self._mark(trimmed, _valid(trimmed))
        values = Plain(FLOAT, mark, self.missing).read(text)
        return None if values is None else Plain(FLOAT, mark, self.missing, bool((values > np.floor(values)).any()))

    def plain(self, text: pd.Series) -> pd.Series:
        """Text with its numbers respelt as Python writes them. Any other cell is left as it is."""
        sample = text.dropna().head(SAMPLE)
        if not sample.str.contains("[0-9]").any() or not _is_numeric(sample, _valid(_bare(sample))):
            return text
        valid = _valid(bare := _bare(text))
        _check_one_unit(text[valid["."] | valid[","]])
        mark = self.decimal or self._mark(bare, valid)
        if mark is None:
            example = text[valid["."] & _matches(bare, ".*[.,].*")]
            digits = re.sub(r"[^\d.,]", "", example.iloc[0])
            raise InputError(
                f"Column {text.name!r} has {example.iloc[0]!r} in row {example.index[0]}, which could be "
                f"{digits.replace(',', '.')} or {re.sub('[.,]', '', digits)}, and the rest of the file does not settle "
                "it. Give the decimal mark with --decimal . or --decimal , (decimal= in read_table)."
            )
        if (clash := valid[_OTHER[mark]] & ~valid[mark]).any():
            raise InputError(
                f"Column {text.name!r} has {text[clash].iloc[0]!r} in row {text.index[clash][0]}, which is not a "
                f"number if the decimal mark is '{mark}', as {'--decimal says' if self.decimal else 'in other rows'}. "
                "Write every number of the column in one way."
            )
        digits = bare.str.replace(f"[{_OTHER[mark]}]|{_GAP}", "", regex=True).str.replace(",", ".", regex=False)
        return digits.where(valid[mark], text)

    def _mark(self, bare: pd.Series, valid: dict[str, pd.Series]) -> str | None:
        """The decimal mark of a column, or None if the file leaves it open."""
        if _proved(valid):
            return max(valid, key=lambda mark: valid[mark].sum())
        open_cells = bare[valid["."] & _matches(bare, ".*[.,].*")]
        if open_cells.empty or self._goes_with_points:
            return "."
        if len(self._file_marks) == 1 and (self.delimiter != "," or "," in open_cells.iloc[0]):
            return next(iter(self._file_marks))
        usual = "," if self.delimiter == ";" else "."
        return None if self._file_marks or open_cells.str.contains(_OTHER[usual], regex=False).any() else usual

    @cached_property
    def _goes_with_points(self) -> bool:
        """Commas between cells go with decimal points, unless the file shows otherwise."""
        return self.delimiter == "," and (not any("," in "".join(r) for r in self.others) or self._file_marks != {","})

    def day_first(self, texts: Iterable[str]) -> bool | None:
        if self.date_order:
            return self.date_order == "dmy"
        own = day_comes_first(texts)
        if own is not None:
            return own
        orders = {day_comes_first(other) for other in self._other_texts if looks_like_dates(other.head(20))} - {None}
        return orders.pop() if len(orders) == 1 else None

    @cached_property
    def _other_texts(self) -> list[pd.Series]:
        texts = ([cell for cell in column if isinstance(cell, str)] for column in zip_longest(*self.others))
        return [as_text(pd.Series(text, dtype="string[pyarrow]")).dropna() for text in texts]

    @cached_property
    def _file_marks(self) -> set[str]:
        readings = [(text, _valid(_bare(text))) for text in self._other_texts]
        return {mark for text, valid in readings if _is_numeric(text, valid) for mark in _proved(valid)}


def _check_one_unit(text: pd.Series) -> None:
    marked = text[text.str.contains(_UNIT)].str.replace(rf"[-+−–()\d.,]|{_GAP}", "", regex=True).drop_duplicates()
    if len(marked) > 1:
        first, second = (f"{text[row]!r} in row {row}" for row in marked.index[:2])
        raise InputError(f"Column {text.name!r} mixes units: it has {first} and {second}. Convert them to one.")


@dataclass(frozen=True)
class Cells:
    """The columns asked for, as the file holds them. They take their names, and rows numbered from 1."""

    columns: dict[str, pd.Series]
    spelling: Spelling
    notes: list[str]
    typed: bool = False
    """Whether the format declares each column's type, as Parquet and Stata do."""

    def __post_init__(self) -> None:
        for name, column in self.columns.items():
            self.columns[name] = pd.Series(
                column.array, pd.RangeIndex(1, len(column) + 1), column.dtype, name, copy=False
            )
