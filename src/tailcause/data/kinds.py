"""A column of a file as what it holds: numbers, dates or levels. A stray cell stays, for the fit to name."""

import numpy as np
import pandas as pd
import pyarrow as pa

from tailcause.data.columns import as_text, factorized, interpret, is_text
from tailcause.data.dates import compact_dates, looks_like_dates, parse_dates
from tailcause.data.labels import label_numbers
from tailcause.data.rows import Rows, value_text
from tailcause.data.spelling import CODE, FLOAT, Cells, Plain, Spelling
from tailcause.errors import InputError

EXACT = 2**53
"""Beyond this a float cannot tell whole numbers apart."""


def typed_column(column: pd.Series, cells: Cells, exact_levels: bool) -> pd.Series:
    missing = cells.spelling.missing
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.remove_categories([each for each in column.cat.categories if value_text(each) in missing])
        return column if exact_levels else _merged_categories(column, cells.notes)
    if column.dtype == np.int64 and not missing:
        return compact_dates(column)
    if isinstance(column.dtype, pd.DatetimeTZDtype) or column.dtype.kind in "iu" and (column.abs() > EXACT).any():
        return column
    if column.dtype == np.float32:  # Stata's 1.58 is 1.5800000429 when merely widened
        widened = pa.array(column).cast(pa.string()).cast(pa.float64())
        column = pd.Series(widened.to_numpy(zero_copy_only=False), column.index, name=column.name)
    elif column.dtype.kind in "biufmM" or isinstance(column.dtype, pd.PeriodDtype):
        column = column if column.dtype in (np.float64, "M8[us]") else interpret(column, Rows.of(0))
    else:
        column = _by_distinct_cell(column, cells, exact_levels)
    if column.dtype != np.float64:
        return column
    if missing:
        column = column.mask(column.isin(pd.to_numeric(pd.Series(missing), errors="coerce")))
    values = column.to_numpy()
    if (values[:100] > np.floor(values[:100])).any():
        return column
    column = compact_dates(column)
    whole = column.dtype == np.float64 and np.abs(values).max() <= EXACT and (values == values.round()).all()
    return column.astype(np.int64) if whole else column


def _by_distinct_cell(column: pd.Series, cells: Cells, exact_levels: bool) -> pd.Series:
    """Each different cell is read once, under the number of its first row."""
    codes, distinct = factorized(column)
    pa.default_memory_pool().release_unused()
    first = np.searchsorted(np.maximum.accumulate(codes), np.arange(len(distinct)))
    counts = pd.Series(np.bincount(codes + 1)[1:], column.index[first])
    written = pd.Series(distinct.array, counts.index, column.dtype, column.name)
    read = _from_text(written, counts, cells)
    if is_text(read) and not exact_levels:
        read = _merged(read, counts, cells.notes)
    if read.equals(written):
        return column
    return pd.Series(pd.api.extensions.take(read.array, codes, allow_fill=True), column.index, name=column.name)


def _from_text(column: pd.Series, counts: pd.Series, cells: Cells) -> pd.Series:
    """A sheet's column can mix typed cells with text; only the text has a spelling to undo."""
    spelling, typed = cells.spelling, pd.Series(dtype="string[pyarrow]")
    if not is_text(column):
        column = column.astype(object)
        is_written = column.map(lambda cell: isinstance(cell, str)).astype(bool)
        typed = column[~is_written].dropna().map(lambda cell: str(cell).removesuffix(".0")).astype(typed.dtype)
        column = column.where(is_written)
    written = as_text(column)
    written = written.mask(written.isin(spelling.missing)) if spelling.missing else written
    text = written.fillna(typed) if len(typed) else written
    if looks_like_dates(text.dropna().head(20)):
        return _dates(text, spelling)
    text = spelling.plain(written)
    text = text.fillna(typed) if len(typed) else text
    # Where a file declares digits to be text, they stay so; a date such as 20200413 is still read as one.
    if text.str.fullmatch(CODE).any() or (cells.typed and text.dropna().str.fullmatch(r"(?:\d{1,7}|\d{9,})").all()):
        return text
    if (floats := Plain(FLOAT, ".", needs_no_text=True).read(pa.array(text))) is not None:
        return _on_one_scale(pd.Series(floats, text.index, name=text.name), written, counts, cells.notes)
    truth = text.str.lower().replace({"true": "1", "false": "0"})
    return truth.astype(float) if truth.dropna().isin(["0", "1"]).all() else text


def _dates(text: pd.Series, spelling: Spelling) -> pd.Series:
    times = parse_dates(text, spelling.day_first)
    if times.is_360_day:
        return text  # no type of date has a 30 February
    return times.dates() if times.local.count() == text.count() else times.dates().astype(text.dtype).fillna(text)


def _on_one_scale(values: pd.Series, written: pd.Series, counts: pd.Series, notes: list[str]) -> pd.Series:
    """Beside 12%, a bare number is a percentage too (15) or a fraction (0.15, as a sheet stores 15%).

    The commoner kind of cell sets the scale, and the others must lie near its values on just one reading.
    """
    signed = written.str.contains("%", regex=False).fillna(False).astype(bool)
    marked, bare = (values[rows & (values.abs() > 0)].abs() for rows in (signed, ~signed))
    if marked.empty or bare.empty:
        return values
    usual, rare, factor = (
        (marked, bare, 100) if counts[marked.index].sum() > counts[bare.index].sum() else (bare, marked, 0.01)
    )
    same, fractions = ((rare * by).between(usual.min() / 2, usual.max() * 2).all() for by in (1, factor))
    if fractions and not same:
        scale = "fractions" if factor < 1 else "percentages"
        notes.append(f"{values.name} mixes percentages and fractions; all were read as {scale}.")
        return values.mask(values.index.isin(rare.index), (values * factor).round(14))
    if same and not fractions or bare.max() > 2:
        return values
    row, other = marked.index[0], bare.index[0]
    raise InputError(
        f"Column {values.name!r} has {written[row]!r} in row {row} and {values[other]:g} in row {other}, which could "
        f"be {values[other]:g}% or {100 * values[other]:g}%. Write every number of the column in one way."
    )


def _merged_categories(column: pd.Series, notes: list[str]) -> pd.Series:
    """The levels that remain keep their order."""
    levels, codes = column.cat.categories, column.cat.codes
    if levels.inferred_type != "string" or label_numbers(column.dtype) is not None:
        return column
    counts = pd.Series(np.bincount(codes.astype(int) + 1, minlength=len(levels) + 1)[1:])
    usual = _merged(as_text(pd.Series(levels, name=column.name)), counts, notes)
    places, kept = pd.factorize(usual)
    merged = pd.Categorical.from_codes(np.append(places, -1)[codes], kept.astype(str), column.cat.ordered)
    return pd.Series(merged, column.index, name=column.name)


def _merged(text: pd.Series, counts: pd.Series, notes: list[str]) -> pd.Series:
    """Levels that differ only in letter case, spacing or Unicode form, under the commonest of their spellings."""
    keys = text.str.normalize("NFKC").str.casefold() if text.str.contains("[^ -~]").any() else text.str.lower()
    keys = keys.str.replace(r"\s+", " ", regex=True)
    if keys.nunique() == text.nunique():
        return text
    spellings = pd.DataFrame({"key": keys, "text": text, "count": counts}).groupby(["key", "text"])["count"].sum()
    ranked = spellings.sort_values(ascending=False, kind="stable").reset_index().drop_duplicates("key")
    usual = keys.map(ranked.set_index("key")["text"]).astype(text.dtype).rename(text.name)
    changed = text[(usual != text).fillna(False)].drop_duplicates().index
    examples = ", ".join(f"{text[row][:60]!r} as {usual[row][:60]!r}" for row in changed[:3])
    more = f" and {len(changed) - 3:,} more" if len(changed) > 3 else ""
    notes.append(f"In {text.name}, read {examples}{more}; --exact-levels keeps such spellings apart.")
    return usual
