"""Covariates turned into numbers, in the same way at fit and at prediction."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.codes import Span, coded, span_of, without_codes
from tailcause.data.columns import as_floats, as_text, interpret, is_text, numbers, plural, refuse_cell
from tailcause.data.frames import Columns, as_frame, is_frame, resolve
from tailcause.data.limits import MAX_LEVELS, check_size
from tailcause.data.options import quoted
from tailcause.data.rows import Rows
from tailcause.data.scaling import median
from tailcause.errors import InputError

ROWS_PER_LEVEL = 10
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|identifier)($|[\W_])|^(seqn|rownames|unnamed: 0)$)|[a-z]I[Dd]$")


@dataclass(frozen=True)
class Covariate:
    """How one of the user's columns is encoded."""

    name: str
    fill: float = 0.0
    """The median, which stands in for a blank number."""
    levels: tuple[str, ...] = ()
    """A category's levels. The first is the commonest: it has no column of its own, and stands in for a blank."""
    marks_blanks: bool = False
    is_date: bool = False
    span: Span = ()
    """Of the numbers at the fit, by which a code for a missing value is known among new ones."""
    coded: bool = False
    """Whether a category makes one column, of its levels' positions, which `Summaries` then replace."""

    @property
    def names(self) -> list[str]:
        names = [f"{self.name}={level}" for level in self.levels[1:]] if self.levels and not self.coded else [self.name]
        return [*names, f"{self.name} is blank"] if self.marks_blanks else names

    def read(self, series: pd.Series, rows: Rows) -> Array:
        """New values as floats (a level as its position in `levels`), with NaN for blanks."""
        if not self.levels:
            values, is_date = numbers(series, rows, dates=self.is_date)
            if self.is_date and not is_date and not np.isnan(values).all():
                raise InputError(f"Column {self.name!r} held dates at the fit, but now holds numbers. Give dates.")
            return np.where(coded(values, self.span), np.nan, values)
        text = as_text(series)
        codes = pd.Index(self.levels).get_indexer(text)
        if (unseen := (codes < 0) & text.notna().to_numpy()).any():
            refuse_cell(text, unseen, rows, f"a level that the fit did not see. Use one of {quoted(self.levels)}.")
        return np.where(codes < 0, np.nan, codes)

    def encode(self, values: Array) -> Iterator[Array]:
        blank = np.isnan(values)
        if self.levels and not self.coded:
            yield from (values == code for code in range(1, len(self.levels)))
        else:
            yield np.where(blank, self.fill, values) if blank.any() else values
        if self.marks_blanks:
            yield blank


@dataclass(frozen=True)
class Summaries:
    """Numbers that describe each unit of a panel, as a linear function of the units' indicators."""

    source: str
    names: tuple[str, ...]
    indicators: Array
    """Their positions among the encoded columns."""
    matrix: Array
    """(1 + indicators, names): the values where every indicator is 0, and what each adds."""
    coded: bool = False
    """Whether there is instead one column of codes, which pick the rows of `matrix`."""

    def __call__(self, x: Array) -> Array:
        if self.coded:
            return self.matrix[x[:, self.indicators[0]].astype(int)]
        return self.matrix[0] + x[:, self.indicators] @ self.matrix[1:]


@dataclass(frozen=True)
class Encoder:
    """The user's covariates, and which of their encoded columns are neither constant nor a copy."""

    covariates: tuple[Covariate, ...] = ()
    used: tuple[int, ...] = ()
    by_name: bool = False
    summaries: tuple[Summaries, ...] = ()
    """They follow the encoded columns."""
    replaced: tuple[int, ...] = ()
    """The encoded columns that the summaries stand in for."""

    @property
    def names(self) -> tuple[str, ...]:
        own = [name for covariate in self.covariates for name in covariate.names]
        return (*self._shown(own), *(name for each in self.summaries for name in each.names))

    @property
    def sources(self) -> tuple[str, ...]:
        """The user's column behind each encoded column."""
        own = [covariate.name for covariate in self.covariates for _ in covariate.names]
        return (*self._shown(own), *(each.source for each in self.summaries for _ in each.names))

    @property
    def blank_marks(self) -> Array:
        """Which encoded columns only mark a covariate's blanks."""
        return np.isin(self.names, [each.names[-1] for each in self.covariates if each.marks_blanks])

    @property
    def coded(self) -> list[int]:
        """The encoded columns that hold a category's codes."""
        own = [each.coded and name == each.name for each in self.covariates for name in each.names]
        return [place for place, j in enumerate(self.used) if own[j]]

    def _shown(self, every: list[str]) -> list[str]:
        return [every[j] for j in np.delete(np.array(self.used, dtype=int), list(self.replaced))]

    def summarised(self, x: Array) -> Array:
        if not self.summaries:
            return x
        return np.column_stack([np.delete(x, list(self.replaced), axis=1), *(each(x) for each in self.summaries)])

    def transform(self, X: Any) -> Array:
        """New rows as an (m, p) matrix. A table is matched by name, and an array by position."""
        if not self.covariates:
            return self.summarised(np.empty((1 if X is None else len(as_frame(X) if is_frame(X) else X), 0)))
        given = self._match(X)
        rows = Rows.of(len(given.series[0]), given.index)
        check_size(len(rows.kept), len(self.used))
        x = np.empty((len(rows.kept), len(self.used)), order="F")
        place = {j: i for i, j in enumerate(self.used)}
        pairs = zip(self.covariates, given.series, strict=True)
        for j, column in enumerate(c for cov, series in pairs for c in cov.encode(cov.read(series, rows))):
            if j in place:
                x[:, place[j]] = column
        return self.summarised(x)

    def _match(self, X: Any) -> Columns:
        names = [covariate.name for covariate in self.covariates]
        if isinstance(X, pd.Series) and self.by_name and set(names) <= set(X.index):
            X = X.to_frame().T
        if self.by_name and is_frame(X):
            frame = as_frame(X)
            found = [resolve(name, frame, "X").only() for name in names]
            return Columns("X", found, frame.index, True)
        given = resolve(X, None, "X")
        if len(given.series) == 1 and len(given.series[0]) == len(names) > 1:
            given = resolve(given.only().to_numpy()[None], None, "X")
        if len(given.series) != len(names):
            raise InputError(
                f"X has {plural(len(given.series), 'column')}, but the fit had {len(names):,}: {quoted(names)}. "
                "Give the same columns."
            )
        return given


def fit_encoder(
    given: Columns, rows: Rows, keep_codes: Callable[[Array], bool] = lambda _: False
) -> tuple[Encoder, Array, list[str]]:
    """Learn the encoding from the kept rows. Returns it, the (n, p) matrix, and notes on what was done.

    `keep_codes` says from a category's codes whether it is to be `coded`.
    """
    n = len(rows.kept)
    names = [str(series.name) for series in given.series]
    if len(set(names)) < len(names):
        given = _without_repeats(given)
    notes: list[str] = []
    learnt = [_learn(series if n == len(series) else series.iloc[rows.kept], rows, notes) for series in given.series]
    learnt = [(_sized(covariate, values, keep_codes), values) for covariate, values in learnt]
    encoder = Encoder(tuple(covariate for covariate, _ in learnt), by_name=given.named)
    width = sum(len(covariate.names) for covariate in encoder.covariates)
    check_size(n, width)
    x = np.empty((n, width), order="F")
    used: list[int] = []
    alike: dict[tuple[float, bytes], list[int]] = {}
    for j, column in enumerate(c for covariate, values in learnt for c in covariate.encode(values)):
        x[:, len(used)] = column
        column = x[:, len(used)]
        earlier = alike.setdefault((column.sum(), column[:: 1 + n // 256].tobytes()), [])
        if not is_constant(column) and not any(np.array_equal(column, x[:, i]) for i in earlier):
            earlier.append(len(used))
            used.append(j)
    encoder = replace(encoder, used=tuple(used))
    return encoder, x[:, : len(used)], notes + _notes(encoder, learnt)


def is_constant(values: Array) -> bool:
    """Whether the values differ by no more than rounding."""
    low, high = values.min(), values.max()
    return bool(high - low <= 4 * np.finfo(float).eps * max(abs(low), abs(high)))


def _without_repeats(given: Columns) -> Columns:
    first: dict[Any, pd.Series] = {}
    for series in given.series:
        if not first.setdefault(series.name, series).equals(series):
            raise InputError(f"Two different covariates are named {series.name!r}. Rename one of them.")
    return replace(given, series=list(first.values()))


def _interpreted(series: pd.Series, rows: Rows) -> pd.Series:
    """Text is a category, even if it is made of digits. Only fractions that seldom recur are measurements."""
    read = interpret(series, rows)
    if read.dtype != np.float64 or pd.api.types.infer_dtype(series) != "string":
        return read
    measured = (read % 1 > 0).any() and read.nunique() * ROWS_PER_LEVEL > len(read)
    return read if measured else as_text(series)


def _learn(series: pd.Series, rows: Rows, notes: list[str]) -> tuple[Covariate, Array]:
    name = str(series.name)
    read = _interpreted(series, rows)
    if is_text(read):
        counts = read.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        _check_levels(name, counts)
        if len(counts):
            covariate = Covariate(name, levels=tuple(counts.index), marks_blanks=bool(read.hasnans))
            return covariate, covariate.read(read, rows)
        read = read.astype(float)
    values, codes = without_codes(as_floats(read, rows), name, rows)
    notes += codes
    filled = values[~np.isnan(values)]
    if _IDENTIFIER_NAME.search(name) and len(np.unique(filled)) == len(values) and (filled % 1 == 0).all():
        raise InputError(
            f"Covariate {name!r} is an identifier: a different whole number in each of the {len(values):,} rows. "
            "Leave it out, or rename it if it does measure something."
        )
    fill = median(filled) if len(filled) else 0.0
    is_date, blanks = read.dtype.kind == "M", len(filled) < len(values)
    covariate = Covariate(name, fill, marks_blanks=blanks, is_date=is_date, span=span_of(values))
    # The user's own floats are handed on as they are, so that a wide table is never held three times.
    return covariate, series.to_numpy() if series.dtype == np.float64 and not codes else values


def _check_levels(name: str, counts: pd.Series) -> None:
    if len(counts) >= 8 and 2 * len(counts) > counts.sum():
        raise InputError(
            f"Covariate {name!r} looks like an identifier or free text: it has {len(counts):,} different values in "
            f"{counts.sum():,} rows, such as {counts.index[-1][:60]!r}. Leave it out, or group it into a few levels."
            + _text_hint(counts.index)
        )


def _sized(covariate: Covariate, values: Array, keep_codes: Callable[[Array], bool]) -> Covariate:
    if covariate.levels and keep_codes(np.nan_to_num(values).astype(int)):
        return replace(covariate, coded=True)
    if len(covariate.levels) > MAX_LEVELS:
        raise InputError(
            f"Covariate {covariate.name!r} has {len(covariate.levels):,} levels; the limit is {MAX_LEVELS:,} where "
            "they have few rows each. Merge the rare levels, or give it as absorb for a baseline in each."
            + _text_hint(covariate.levels)
        )
    return covariate


def _text_hint(levels: Sequence[str]) -> str:
    numbers = pd.to_numeric(pd.Index(levels[:100]), errors="coerce").notna().all()
    return " It is stored as text: if it measures something, convert it, as pandas.to_numeric does." if numbers else ""


def _notes(encoder: Encoder, learnt: list[tuple[Covariate, Array]]) -> list[str]:
    sources = set(encoder.sources)
    imputed = [f"{c.name} ({np.isnan(v).sum():,})" for c, v in learnt if c.marks_blanks and c.name in sources]
    categories = [f"{c.name} ({len(c.levels):,} levels)" for c, _ in learnt if c.levels and c.name in sources]
    idle = [c.name for c, _ in learnt if c.name not in sources]
    said = {
        "Blanks were imputed (with the median or the commonest level) and marked by an indicator in": imputed,
        "Read as categories": categories,
        "Not used, being constant, empty or a copy of another covariate": idle,
    }
    return [
        f"{title}: {', '.join(items[:12])}{f' and {len(items) - 12:,} more' if len(items) > 12 else ''}."
        for title, items in said.items()
        if items
    ]
