"""One column read as numbers, dates or levels, with any fault named by column, row and value."""

from typing import Any, NoReturn

import numpy as np
import pandas as pd
from pandas.api import types

from tailcause._types import Array
from tailcause.data.codes import without_codes
from tailcause.data.dates import Times, days_from_1970, looks_like_dates, parse_dates
from tailcause.data.frames import resolve
from tailcause.data.labels import label_numbers
from tailcause.data.limits import check_size
from tailcause.data.rows import Rows, value_text
from tailcause.errors import InputError

BLANKS = frozenset(
    ["", ".", "..", "-", "--", "–", "—", "?", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "\\n"]
    + ["#n/a", "#na", "#nv", "#null!", "#div/0!", "#value!", "#num!", "#ref!"]
)
"""Spellings of a missing value, in lower case. "None" is not one of them: it is a common name for a level."""
LARGEST = 1e100
"""Beyond this, sums of squares overflow."""
_TRUTH = {"true": "1", "false": "0"}


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def refuse_cell(series: pd.Series, bad: Array, rows: Rows, problem: str) -> NoReturn:
    """Name the first of the `bad` cells. `series` covers the kept rows."""
    first, others = rows.first(bad), int(bad.sum()) - 1
    value = series.iloc[first]
    seen = "a blank" if value is None or pd.isna(value) is True else repr(value_text(value)[:60])
    more = f" (and {plural(others, 'more row')} like it)" if others else ""
    raise InputError(f"Column {series.name!r} has {seen} in row {rows.label(first)}{more}, {problem}")


def factorized(series: pd.Series) -> tuple[Array, pd.Index]:
    """Each row's code (-1 for a blank), and the distinct values in the order in which they first occur."""
    try:
        return pd.factorize(series)
    except TypeError as error:
        raise InputError(f"Column {series.name!r} holds lists or the like. Give one value in each cell.") from error


def as_text(series: pd.Series) -> pd.Series:
    """Any column as trimmed text, with every spelling of a blank made missing."""
    codes, distinct = factorized(series)
    spelt = distinct if types.infer_dtype(distinct) == "string" else [value_text(value) for value in distinct]
    text = pd.Series(spelt, dtype="string[pyarrow]").str.strip()
    if text.str.contains("[^ -~]").any():  # an accent or a space can be encoded in several ways
        text = text.str.normalize("NFC").str.replace("\u00a0", " ", regex=False)
    blanks = BLANKS - {"-"} if (text == "+").any() else BLANKS  # + and - are two levels
    text = text.mask(text.str.lower().isin(blanks))
    return pd.Series(text.array.take(codes, allow_fill=True), series.index, name=series.name)


def interpret(series: pd.Series, rows: Rows) -> pd.Series:
    """A column as floats, dates or text, whichever it holds. A stray text among numbers or dates is refused."""
    if series.dtype == np.float64:
        return series
    if isinstance(series.dtype, pd.CategoricalDtype):
        return as_text(series)
    if types.is_complex_dtype(series):
        raise InputError(f"Column {series.name!r} holds complex numbers. Use their real part or their size.")
    if isinstance(series.dtype, pd.PeriodDtype):
        return series.dt.to_timestamp()
    if series.dtype.kind == "M":
        return Times.of(pd.to_datetime(series)).local
    if series.dtype.kind == "m":
        return (series / pd.Timedelta(days=1)).astype(float)
    if types.is_numeric_dtype(series) or types.infer_dtype(series) in ("floating", "mixed-integer-float", "decimal"):
        return pd.Series(series.to_numpy(dtype=float, na_value=np.nan), series.index, name=series.name)
    return _interpret_text(as_text(series), rows)


def _interpret_text(text: pd.Series, rows: Rows) -> pd.Series:
    codes, distinct = pd.factorize(text)
    filled = codes >= 0
    if looks_like_dates(distinct[:20]):
        dates = parse_dates(text).local
        if (bad := filled & dates.isna().to_numpy()).any():
            refuse_cell(text, bad, rows, "which is not a date. Correct it, or leave the cell blank.")
        return dates
    spelt = pd.Series(distinct.str.lower(), dtype=object).replace(_TRUTH)
    parsed = pd.to_numeric(spelt, errors="coerce").notna().to_numpy()
    values = np.full(len(distinct) + 1, np.nan)
    values[:-1][parsed] = spelt[parsed].astype(float)  # to_numeric's own values can be off in the last digit
    bad = filled & np.isnan(values[codes])
    if not bad.any():
        return pd.Series(values[codes], text.index, name=text.name)
    # "1", "2", "3+" are levels. Rare text, or text among many different numbers, is a fault.
    if bad.sum() <= 0.1 * filled.sum() or parsed.sum() > max(10, 2 * (~parsed).sum()):
        remedy = "Correct it or leave the cell blank; for categories, use a categorical type or --categorical."
        refuse_cell(text, bad, rows, f"which is not a number. {remedy}")
    return text


def is_text(series: pd.Series) -> bool:
    """Whether an interpreted column holds levels."""
    return isinstance(series.dtype, pd.StringDtype)


def as_floats(series: pd.Series, rows: Rows) -> Array:
    """An interpreted column of numbers or dates (days from 1970) as floats, with NaN for blanks."""
    if series.dtype.kind == "M":
        return days_from_1970(series)
    values = np.ascontiguousarray(series.to_numpy())
    if (bad := np.abs(values) > LARGEST).any():
        refuse_cell(series, bad, rows, "which is infinite or too large to use. Correct it, or leave the cell blank.")
    return values


def numbers(series: pd.Series, rows: Rows, *, dates: bool = False) -> tuple[Array, bool]:
    """A column that must hold numbers (or, if allowed, dates) as floats, and whether they were dates."""
    if (codes := label_numbers(series.dtype)) is not None:
        return np.append(codes, np.nan)[series.cat.codes], False
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = as_text(series)
    read = interpret(series, rows)
    if is_text(read):
        bad = (read.notna() & pd.to_numeric(read.astype(object), errors="coerce").isna()).to_numpy(dtype=bool)
        wanted = "a number or a date" if dates else "a number"
        refuse_cell(read, bad, rows, f"which is not {wanted}. Correct it, leave the cell blank or use another column.")
    if read.dtype.kind == "M" and not dates:
        raise InputError(f"Column {series.name!r} holds dates, but must hold numbers. Use another column.")
    return as_floats(read, rows), read.dtype.kind == "M"


def times_of(series: pd.Series, rows: Rows) -> tuple[Array, Times | None]:
    """A column that puts rows in order, as floats: its numbers, or for dates the days elapsed, with the dates."""
    values, is_date = numbers(series, rows, dates=True)
    if not is_date:
        return values, None
    series = series.dt.to_timestamp() if isinstance(series.dtype, pd.PeriodDtype) else series
    times = Times.of(pd.to_datetime(series)) if series.dtype.kind == "M" else parse_dates(as_text(series))
    return times.days(), times


def numeric_column(
    values: Any, data: Any = None, name: str = "values", *, measured: bool = True
) -> tuple[Array, Rows, str, tuple[str, ...]]:
    """The finite values of one column, their rows, the column's name, and notes on the blanks and codes left out.

    Numbers that were chosen and not `measured`, such as return periods, hold no codes.
    """
    given = resolve(values, data, name)
    series = given.only()
    check_size(len(series), 1)
    rows = Rows.of(len(series), given.index)
    floats = numbers(series, rows)[0]
    floats, notes = without_codes(floats, series.name, rows) if measured else (floats, [])
    filled = ~np.isnan(floats)
    if not filled.any():
        raise InputError(f"Column {series.name!r} has no values in its {plural(len(series), 'row')}. Use another.")
    if blanks := len(floats) - int(filled.sum()):
        notes.append(f"Left out {plural(blanks, 'row')} of {len(floats):,} with a blank {series.name}.")
    return floats[filled], rows.keep(filled), str(series.name), tuple(notes)
