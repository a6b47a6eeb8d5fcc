"""A treatment column as numbers, and which of two levels counts as treated."""

import re
from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.codes import without_codes
from tailcause.data.columns import as_text, interpret, is_text, numbers
from tailcause.data.encoding import is_constant
from tailcause.data.frames import name_key
from tailcause.data.labels import label_numbers
from tailcause.data.options import quoted, refuse_unused
from tailcause.data.rows import Rows, value_text
from tailcause.errors import InputError

MAX_ARMS = 20
_CONTROL = re.compile(
    r"n|no|none|never|control|ctrl|placebo|sham|untreated|unexposed|before|pre|off|absent|baseline|standard"
    r"|usual care|(no|non|not|without)\b.*|non\w+"
)
_TREATED = re.compile(r"y|yes|treated|treatment|treat|exposed|active|intervention|new")


def read_treatment(series: pd.Series, rows: Rows, notes: list[str]) -> pd.Series:
    """The column as text or as floats, with blanks missing. Any codes for a blank are added to `notes`."""
    if (meant := label_numbers(series.dtype)) is not None:
        series = series.cat.remove_categories(series.cat.categories[np.isnan(meant)])
    read = interpret(as_text(series) if isinstance(series.dtype, pd.CategoricalDtype) else series, rows)
    if is_text(read):
        return read
    values, codes = without_codes(numbers(read, rows)[0], series.name, rows)
    notes += codes
    return pd.Series(values, name=series.name, copy=False)


def code_treatment(read: pd.Series, kept: Array, dtype: Any, treated: Any) -> tuple[Array, tuple[str, str] | None]:
    """The kept rows as numbers, and the labels (control, treated) if there are just two values.

    Text is coded 0 and 1. So are two numbers when `treated` picks one of them; otherwise numbers stay as given.
    """
    name = read.name
    if is_text(read):
        text = read.iloc[kept]
        levels = sorted(text.unique(), key=lambda level: (level.casefold(), level))
        if len(levels) > 2:
            counts = ", ".join(f"{level[:60]!r} ({count:,})" for level, count in text.value_counts().head(6).items())
            raise InputError(
                f"The treatment {name!r} is text with {len(levels):,} levels, among them {counts}. "
                "Compare them with cate, keep the rows of two, or code the levels as numbers if they are doses."
            )
        if len(levels) == 1:
            raise _constant(name, levels[0])
        if label_numbers(dtype) is not None and treated is not None:
            treated = {value_text(level.code): level for level in dtype.categories}.get(value_text(treated), treated)
        arms = _choose(name, _default_order(levels, dtype), treated)
        return (text == arms[1]).to_numpy(dtype=float), arms
    values = read.to_numpy()[kept]
    low, high = values.min(), values.max()
    if is_constant(values):
        raise _constant(name, value_text(low))
    if ((values != low) & (values != high)).any():
        refuse_unused(f"to the treatment {name!r}, which has more than two values", treated=treated)
        return values, None
    arms = _choose(name, [value_text(low), value_text(high)], treated)
    return values if treated is None else (values == (high if arms[1] == value_text(high) else low)) * 1.0, arms


def code_arms(read: pd.Series, kept: Array, dtype: Any, control: Any) -> tuple[Array, tuple[str, ...]]:
    """An indicator (n, k) for each level but the control, and all the labels, the control's first."""
    name, (codes, distinct) = read.name, pd.factorize(read.iloc[kept], sort=True)
    if len(distinct) > MAX_ARMS:
        raise InputError(
            f"The treatment {name!r} has {len(distinct):,} different values; the limit for arms is {MAX_ARMS}. "
            "Merge some of them, or use dose_response (the command 'curve') for a dose."
        )
    labels = [value_text(level) for level in distinct]
    if len(labels) == 1:
        raise _constant(name, labels[0])
    levels = _default_order(labels, dtype)
    if control is None:
        ordered = isinstance(dtype, pd.CategoricalDtype) and dtype.ordered
        named = [level for level in levels if _CONTROL.fullmatch(name_key(level))]
        if len(named) != 1 and not ordered:
            raise InputError(
                f"The treatment {name!r} has {len(levels)} arms: {quoted(levels)}. Name the one that the others are "
                "compared with, as control (--control)."
            )
        control = named[0] if len(named) == 1 else levels[0]
    first = _level("control", name, levels, control)
    arms = (first, *(level for level in levels if level != first))
    return (codes[:, None] == [labels.index(arm) for arm in arms[1:]]) * 1.0, arms


def _constant(name: Any, value: str) -> InputError:
    return InputError(
        f"The treatment {name!r} is constant: it is {value} in every row used, so there is nothing to compare. "
        "Use rows in which it varies."
    )


def _default_order(levels: list[str], dtype: Any) -> list[str]:
    """An ordered category's own order, then what the words mean, then the alphabet.

    Of value labels, only those of 0 and 1 have an order to trust over their words: 2 is as often the control as 1 is.
    """
    if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        levels = [level for level in dict.fromkeys(as_text(pd.Series(dtype.categories)).dropna()) if level in levels]
        if (codes := label_numbers(dtype)) is None or list(codes[~np.isnan(codes)]) == [0, 1]:
            return levels
    return sorted(levels, key=lambda s: bool(_TREATED.fullmatch(name_key(s))) - bool(_CONTROL.fullmatch(name_key(s))))


def _choose(name: Any, levels: list[str], treated: Any) -> tuple[str, str]:
    if treated is None:
        return levels[0], levels[1]
    chosen = _level("treated", name, levels, treated)
    return levels[1 - levels.index(chosen)], chosen


def _level(option: str, name: Any, levels: list[str], value: Any) -> str:
    wanted = value_text(value)
    as_number = value_text(pd.to_numeric({"true": 1, "false": 0}.get(wanted.lower(), wanted), errors="coerce"))
    loose = [level for level in levels if name_key(level) in (name_key(wanted), as_number)]
    chosen = [wanted] if wanted in levels else loose
    if len(chosen) != 1:
        raise InputError(f"{option} is {wanted!r}, but the levels of {name!r} are {quoted(levels)}. Use one of those.")
    return chosen[0]
