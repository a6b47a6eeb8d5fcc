"""One series as a tail fit reads it: its values, which of them are only bounds, and what is known of earlier years."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.censoring import bounded, described, floors
from tailcause.data.columns import numeric_column, plural, refuse_cell, times_of
from tailcause.data.options import check_choice, check_number
from tailcause.data.rows import Rows, value_text
from tailcause.errors import InputError
from tailcause.extremes.seasons import index_dates, yearly
from tailcause.extremes.simulation import Model

MOST_YEARS = 100_000


@dataclass(frozen=True, eq=False)
class Record:
    """In row order, with NaN for blanks. For minima the values are negated."""

    values: Array
    labels: Array
    sides: Array | None = None
    """1 where the truth is at or above the value, -1 where it is at or below, and 0 where the value is exact."""
    floors: Array | None = None
    """The least value that each row could have had and been recorded. None exactly when `sides` is."""
    days: Array | None = None
    """Each row's date as days from 1970, or NaN."""

    def take(self, rows: Array) -> Record:
        if self.sides is None and self.days is None:
            return Record(self.values[rows], self.labels[rows])
        return Record(**{name: column[rows] for name, column in vars(self).items() if column is not None})

    def yearly(self) -> tuple[float, float] | None:
        """The observations to a year and the variance of its logarithm, if the rows are dated."""
        if self.days is None:
            return None
        dated = ~np.isnan(self.days)
        return yearly(self.days[dated], ~np.isnan(self.values[dated]))

    def split(self, rows: Array, origin: float = -np.inf) -> tuple[Array, Array | None]:
        """Of these rows, those with exact values in rising order; and `Batch.bounds` for all that is above `origin`."""
        exact = rows if self.sides is None else rows[self.sides[rows] == 0]
        exact = exact[self.values[exact].argsort()]
        if self.sides is None or self.floors is None:
            return exact, None
        values, sides, least = self.values[rows], self.sides[rows], self.floors[rows]
        kinds = [values[sides > 0], values[sides < 0], least[least > origin]]
        points = np.unique(np.concatenate(kinds))
        counts = [np.bincount(np.searchsorted(points, kind), minlength=len(points)) for kind in kinds]
        return exact, np.column_stack([points, *counts])


@dataclass(frozen=True)
class Period:
    """Years before the record, of which only the floods that passed `level` are known."""

    level: float
    years: int
    count: int = 0
    """The floods of unknown size."""
    sizes: tuple[float, ...] = ()
    """The others."""

    @classmethod
    def of(cls, given: Any, model: Model) -> Period:
        if not isinstance(given, Mapping) or not {"level", "years"} <= given.keys():
            raise InputError(
                "historic needs a level, the years in which any flood that passed it would be known, and their count "
                "or sizes: for example {'level': 900, 'years': 150, 'count': 2}."
            )
        for key in given:
            check_choice("A key of historic", key, [each.name for each in fields(cls)])
        if not given.keys() & {"count", "sizes"}:
            raise InputError("historic does not say how many floods passed its level. Give count (even 0), or sizes.")
        period = cls(**{**given, "sizes": tuple(np.ravel(given.get("sizes", ())).tolist())})
        check_number("The historic level", period.level)
        check_number("The historic count", period.count, above=-1, integer=True)
        floods = period.count + len(period.sizes)
        check_number("The historic years", period.years, above=max(floods - 1, 0), below=MOST_YEARS + 1, integer=True)
        for size in period.sizes:
            check_number("A historic size", size)
            if model.own(size) < model.own(period.level):
                raise InputError(f"The historic size {size:g} does not reach its level, {period.level:g}. Check both.")
        return period

    def rows(self) -> Array:
        """(years, 2): each year's value and side."""
        lines = [(self.level, 1), (self.level, -1), *((size, 0) for size in self.sizes)]
        counts = [self.count, self.years - self.count - len(self.sizes), *[1] * len(self.sizes)]
        return np.repeat(np.array(lines, dtype=float), counts, axis=0)

    def note(self) -> str:
        floods = f"{self.count + len(self.sizes):,} ({len(self.sizes):,} of known size)"
        return f"Of {plural(self.years, 'historic year')} outside the record, {floods} passed {value_text(self.level)}."


@dataclass(frozen=True, kw_only=True)
class Source:
    """The arguments that describe the rows, as the caller gave them."""

    values: Any
    data: Any = None
    censored: Any = None
    at_most: Any = None
    truncated_at: Any = None
    historic: tuple[Period, ...] = ()
    time: Any = None

    @property
    def settings(self) -> dict[str, Any]:
        """Those that were given."""
        given = {name: described(getattr(self, name)) for name in ("censored", "at_most", "truncated_at")}
        given["historic"] = tuple(dict(vars(period)) for period in self.historic) or None
        return {name: value for name, value in given.items() if value is not None}

    def _check(self, model: Model) -> None:
        if model.method != "mle":
            raise InputError(
                f"method is {model.method!r}, but moments need every value to be exact and recorded. With "
                f"{' and '.join(self.settings)}, use method='mle'."
            )
        if model.minima and self.truncated_at is not None:
            raise InputError("truncated_at does not apply to minima: it cuts off the very tail that they describe.")

    def days(self, rows: Rows) -> Array | None:
        """Of every input row, from `time` or else the index. None unless each kept row has a date."""
        if self.time is not None:
            every = replace(rows, kept=np.arange(len(rows.labels)))
            dates = times_of(every.take(self.time, self.data, "time"), every)[1]
            local = None if dates is None else dates.local.to_numpy()
        else:
            local = index_dates(self.values, self.data) if rows.indexed else None
        days = None if local is None else (local - np.datetime64(0, "s")) / np.timedelta64(1, "D")
        return None if days is None or np.isnan(days[rows.kept]).any() else days

    def read(self, model: Model) -> tuple[Record, str, tuple[str, ...]]:
        """The record, its name, and notes."""
        x, rows, name, notes = numeric_column(self.values, self.data)
        values = model.own(rows.expand(x) if notes else x)
        days = self.days(rows)
        if days is None and self.time is not None:
            raise InputError(f"time must hold a date for every value of {name}. Fill it in, or leave time out.")
        if not self.settings:
            return Record(values, rows.labels, days=days), name, notes
        self._check(model)
        column, sides, least = pd.Series(x, name=name), np.zeros(len(x)), np.full(len(x), -np.inf)
        for option, side, bound in (("censored", 1, "a lower"), ("at_most", -1, "an upper")):
            if (given := getattr(self, option)) is not None:
                marked = bounded(given, option, column, self.data, rows, side)
                if (both := marked & (sides != 0)).any():
                    refuse_cell(column, both, rows, "which is marked by both censored and at_most. Choose one.")
                sides[marked] = side * model.sign
                notes += (f"In {plural(int(marked.sum()), 'row')} of {len(x):,}, {name} is only {bound} bound.",)
        if self.truncated_at is not None:
            least = floors(self.truncated_at, column, self.data, rows)
            if (both := (sides < 0) & np.isfinite(least)).any():
                refuse_cell(column, both, rows, "which is both an upper bound and truncated. Choose one.")
            notes += _truncation_note(model, float(least.min()))
        earlier = np.concatenate([np.empty((0, 2)), *(period.rows() for period in self.historic)])
        record = Record(
            np.append(values, model.own(earlier[:, 0])),
            np.append(pd.Index(rows.labels).astype(object), ["historic"] * len(earlier))
            if self.historic
            else rows.labels,
            np.append(rows.expand(sides, 0), earlier[:, 1]),
            np.append(rows.expand(least, -np.inf), np.full(len(earlier), -np.inf)),
            None if days is None else np.append(days, np.full(len(earlier), np.nan)),
        )
        return record, name, notes + tuple(period.note() for period in self.historic)


def _truncation_note(model: Model, least: float) -> tuple[str, ...]:
    if model.maxima:
        return ("Levels and probabilities are for all blocks, including those too low to have been recorded.",)
    which = f"any value above the least truncated_at ({value_text(least)})" if np.isfinite(least) else "any value"
    return (f"An observation is {which}, whether or not its own truncated_at would have hidden it.",)
