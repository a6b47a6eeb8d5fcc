"""Numbers such as -9999, with which records mark a missing value. Every function reads them as blanks by this rule."""

import numpy as np

from tailcause._types import Array
from tailcause.data.rows import Rows, value_text

_NINES = (99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99_999, 999_999, 9_999_999)
_FILLS = (-32768, 1e20, 9.969209968386869e36, -3.4028234663852886e38)
"""Of 16-bit grids, climate models, NetCDF and single-precision rasters."""
CODES = np.array([*_NINES, *(-value for value in _NINES), -9, -99, *_FILLS])
_SPELLINGS = np.union1d(CODES, CODES.astype(np.float32))
APART = 3.0
"""In ranges of the other values."""

Span = tuple[float, ...]
"""The least and the greatest real value of a column; empty where it has none to judge a code by."""


def span_of(values: Array) -> Span:
    """The span of the values that are not usual codes. They may hold NaN."""
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if np.isin([low, high], _SPELLINGS).any():
        rest = values[~np.isin(values, _SPELLINGS) & ~np.isnan(values)]
        low, high = rest.min(initial=np.inf), high if _priced(rest) else rest.max(initial=-np.inf)
    return (float(low), float(high)) if low < high else ()


def _priced(values: Array) -> bool:
    """Whether most values end in 9, as 4.99 and 49 do. Beside those, 99.99 and 999 are prices too."""
    distinct = np.unique(values[values > 0])
    return len(distinct) > 1 and np.mean((np.rint(100 * distinct) % 100 == 99) | (distinct % 10 == 9)) > 0.75


def coded(values: Array, span: Span) -> Array:
    """Which values are usual codes that no measurement within `span` could be."""
    if not span:
        return np.zeros(len(values), dtype=bool)
    low, high = span
    # Flows span so many magnitudes that -999 is near them by distance; its sign gives it away.
    far = (values < (0 if low >= 0 else low - APART * (high - low))) | (values > high + APART * (high - low))
    far[far] = np.isin(values[far], _SPELLINGS)
    return far


def blanked(series: Array) -> Array:
    """Of many series (..., n), with NaN for each one's codes."""
    ends = np.stack([each.reduce(series, axis=-1) for each in (np.fmin, np.fmax)], axis=-1)
    cells = np.argwhere(np.isin(ends, _SPELLINGS).any(axis=-1) & (ends[..., 0] < ends[..., 1]))
    found = series.astype(np.result_type(series, np.float32), copy=len(cells) > 0)
    for cell in map(tuple, cells):
        found[cell][coded(values := series[cell].astype(float), span_of(values))] = np.nan
    return found


def without_codes(values: Array, name: object, rows: Rows) -> tuple[Array, list[str]]:
    """The values of the kept rows with NaN for each code, and a note on each code."""
    blank = coded(values, span_of(values))
    notes = [
        f"{name} is {value_text(float(f'{code:.7g}'))} in {rows.text(np.flatnonzero(values == code))}, far from all "
        "its other values. That is a usual code for a missing value, and was read as a blank."
        for code in np.unique(values[blank])
    ]
    return np.where(blank, np.nan, values) if notes else values, notes
