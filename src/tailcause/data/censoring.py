"""Which values are only bounds, and how low a value could be and still be recorded."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.columns import as_text, numbers, plural, refuse_cell
from tailcause.data.options import check_number
from tailcause.data.rows import Rows, value_text
from tailcause.errors import InputError

_ANSWERS = {"yes": "1", "y": "1", "t": "1", "true": "1", "no": "0", "n": "0", "f": "0", "false": "0"}


def _per_row(given: Any, option: str, data: Any, rows: Rows) -> Array:
    """One number for all rows, or a column of numbers or of yes and no; NaN for a blank."""
    if isinstance(given, Real):
        check_number(f"{option} (unless it is a column)", given)
        return np.full(len(rows.kept), float(given))
    column = rows.take(given, data, option)
    if column.dtype.kind not in "biuf":
        column = as_text(column).str.lower().replace(_ANSWERS)
    return numbers(column, rows)[0]


def bounded(given: Any, option: str, values: pd.Series, data: Any, rows: Rows, sign: int) -> Array:
    """Which of the kept rows' `values` are lower bounds (`sign` 1) or upper bounds (-1).

    `given` is a column of yes and no, or the limit at which values stop: one number, or a column. A blank is a no.
    """
    marks = _per_row(given, option, data, rows)
    if not isinstance(given, Real) and np.isin(marks[~np.isnan(marks)], (0, 1)).all():
        return marks == 1
    if (beyond := sign * values.to_numpy() > sign * marks).any():
        limit = value_text(marks[rows.first(beyond)])
        remedy = f"Give {option} as the limit that no value passes, or as a column of True and False."
        refuse_cell(values, beyond, rows, f"which is beyond its limit of {limit}. {remedy}")
    return values.to_numpy() == marks


def floors(given: Any, values: pd.Series, data: Any, rows: Rows) -> Array:
    """Each kept row's truncation point; -inf for a blank, which is a row that would have been recorded anyway."""
    least = _per_row(given, "truncated_at", data, rows)
    if np.isnan(least).all():
        raise InputError("truncated_at is blank in every row. Fill it in, or leave it out.")
    if (under := values.to_numpy() < least).any():
        refuse_cell(
            values,
            under,
            rows,
            f"which is under its truncated_at of {value_text(least[rows.first(under)])}, the least value that could "
            "have been recorded. If the values are payments net of a deductible, add it back.",
        )
    return np.where(np.isnan(least), -np.inf, least)


def described(given: Any) -> Any:
    """An option that may be a whole column, as short as `settings` can keep it."""
    return given if given is None or isinstance(given, str | Real) else str(getattr(given, "name", None) or "a column")


def outcome_bounds(
    censored: Any, truncated_at: Any, y: pd.Series, data: Any, rows: Rows, notes: list[str]
) -> Array | None:
    """(n, 2): whether each outcome is only a lower bound, and its truncation point; None if neither is given."""
    if censored is None and truncated_at is None:
        return None
    marks, least = np.zeros(len(y), dtype=bool), np.full(len(y), -np.inf)
    if censored is not None:
        marks = bounded(censored, "censored", y, data, rows, 1)
        notes.append(f"In {plural(int(marks.sum()), 'row')} of {len(y):,}, {y.name} is only a lower bound.")
    if truncated_at is not None:
        least = floors(truncated_at, y, data, rows)
        notes.append(f"The answer is about {y.name} without truncation, averaged over the rows that were recorded.")
    return np.column_stack([marks, np.maximum(least, 0)])
