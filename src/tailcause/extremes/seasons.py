"""Years and seasons of a dated series, and how much of each was observed."""

import re
from calendar import Month
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.dates import DAYS_PER_YEAR, days_from_1970
from tailcause.data.frames import resolve
from tailcause.data.options import check_number
from tailcause.errors import InputError

ALL_MONTHS = tuple(range(1, 13))


def _listed_months(months: Any) -> list[Any]:
    if not isinstance(months, str):
        return np.ravel(list(months) if isinstance(months, set) else months).tolist()
    found: list[Any] = []
    for part in months.split(","):
        if not (ends := re.fullmatch(r"\s*(0?[1-9]|1[0-2])\s*(?:-\s*(0?[1-9]|1[0-2])\s*)?", part)):
            return []
        first, last = int(ends[1]), int(ends[2] or ends[1])
        found += [(first - 1 + step) % 12 + 1 for step in range((last - first) % 12 + 1)]
    return found


@dataclass(frozen=True)
class Season:
    """The months that count, and the month in which a year starts."""

    months: tuple[int, ...] = ALL_MONTHS
    start: int = 1

    @classmethod
    def of(cls, months: Any, start_month: int | None) -> Season:
        """Unless `start_month` says otherwise, a season across New Year stays in one piece."""
        given = list(ALL_MONTHS) if months is None else _listed_months(months)
        if not given or not all(isinstance(each, Integral) and each in ALL_MONTHS for each in given):
            raise InputError(
                f"months is {months!r}, but must be months from 1 to 12: a list such as [12, 1, 2], or text such as "
                "'6,7,8' or '11-3'."
            )
        if start_month is None:
            outside = set(ALL_MONTHS) - set(given)
            start_month = max(outside) + 1 if outside and not outside & {1, 12} else 1
        check_number("start_month", start_month, above=0, below=13, integer=True)
        return cls(tuple(sorted(set(given), key=lambda month: (month - start_month) % 12)), start_month)

    def __str__(self) -> str:
        names = [Month(month).name.title() for month in self.months]
        if len(names) > 2 and (np.diff(self.months) % 12 == 1).all():
            return f"{names[0]} to {names[-1]}"
        return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))

    def holds(self, days: Array) -> Array:
        """Which of these days from 1970 are in the season."""
        return np.isin(_months(days) % 12 + 1, self.months)

    @property
    def lead(self) -> int:
        """In months. A year that starts after January is named for the one in which it ends, as a water year is."""
        return (13 - self.start) % 12

    def clock(self, *times: Array) -> list[Array]:
        """Days from 1970 on a clock that stands still out of season."""
        span = _months(np.array([min(each.min() for each in times), max(each.max() for each in times)]))
        firsts = _first_days(np.arange(span[0], span[1] + 2))
        running = self.holds(firsts[:-1])
        elapsed = np.cumsum(np.diff(firsts) * running) - np.diff(firsts) * running
        places = [_months(each) - span[0] for each in times]
        return [elapsed[at] + (each - firsts[at]) * running[at] for each, at in zip(times, places, strict=True)]


def _months(days: Array) -> Array:
    """Months from January 1970."""
    return np.floor(days).astype(np.int64).astype("M8[D]").astype("M8[M]").astype(np.int64)


def _first_days(months: Array) -> Array:
    return months.astype("M8[M]").astype("M8[D]").astype(np.int64)


def _is_regular(steps: Array) -> bool:
    return not len(steps) or bool(np.mean(np.abs(steps / np.median(steps) - 1) <= 0.12) > 0.7)


def _usual_step(steps: Array) -> float:
    """The days that one reading of a regular series stands for, judged by its own rhythm: weekends are not gaps."""
    step = np.median(steps) if len(steps) else 1.0
    usual = steps[steps <= (4 if step == 1 else 1.12 * step)]
    return float(usual.mean() if len(usual) else step)


def _longest_silence(steps: Array) -> float:
    """The longest wait that chance explains in a list of events."""
    return float(np.mean(np.minimum(steps, 10 * np.median(steps))) * (4 + np.log(len(steps))))


def _coverage(days: Array, edges: Array) -> Array:
    """The share of each span between `edges` that was observed, from the distinct `days` that have a value."""
    counts, steps = np.diff(np.searchsorted(days, edges)), np.diff(days)
    if _is_regular(steps):
        return np.minimum(counts * _usual_step(steps) / np.diff(edges), 1)
    longest = _longest_silence(steps)
    marks = np.union1d(days, edges)
    silences, spans = np.diff(marks), np.searchsorted(edges, marks[:-1], side="right") - 1
    return (counts > 0) * (1 - np.bincount(spans, silences * (silences > longest)) / np.diff(edges))


def _daily_share(moments: Array, days: Array, edges: Array) -> Array | float:
    """For a series read several times a day, each span's readings a day, as a share of the usual span's."""
    steps = np.diff(moments)
    if len(moments) == len(days) or np.mean(np.abs(steps / np.median(steps) - 1) <= 0.12) <= 0.5:
        return 1.0  # a list of events may be busier in one year than in another
    readings, observed = (np.diff(np.searchsorted(each, edges)) for each in (moments, days))
    rate = readings / np.maximum(observed, 1)
    return np.minimum(rate / np.quantile(rate[observed > 0], 0.5, method="higher"), 1)


def years_of(dates: pd.Series, season: Season) -> tuple[Array, Array, Array]:
    """Each row's year as a code (-1 out of season), the years' names, and the share of each season observed."""
    days = days_from_1970(dates)
    inside = season.holds(days)
    if not inside.any():
        raise InputError(f"No value of the series is in {season}. Check months.")
    year = (_months(days) + season.lead) // 12
    years = np.arange(year[inside].min(), year[inside].max() + 2)
    moments, edges = season.clock(np.unique(days[inside]), _first_days(12 * years - season.lead))
    observed = np.unique(np.floor(moments))
    coverage = _coverage(observed, edges) * _daily_share(moments, observed, edges)
    return np.where(inside, year - years[0], -1), years[:-1] + 1970, coverage


def index_dates(values: Any, data: Any) -> Array | None:
    """The local dates in the index of a Series, or of the table that holds a column; None if it has none."""
    index = resolve(values, data, "values").index
    index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    return index.tz_localize(None).to_numpy() if isinstance(index, pd.DatetimeIndex) else None


def _regular_years(days: Array) -> float:
    """A year is as many days as the record's full years have: 365 of a daily series, 92 of its summers."""
    if np.ptp(days) < 2 * DAYS_PER_YEAR:
        # Too short to compare years: a year is whatever part of the calendar the record ever reaches.
        step, phases = _usual_step(np.diff(days)), np.sort(days % DAYS_PER_YEAR)
        unreached = np.diff(phases, append=phases[0] + DAYS_PER_YEAR).max() - step
        return len(days) * step / (DAYS_PER_YEAR - (unreached if np.ptp(days) > DAYS_PER_YEAR and unreached > 7 else 0))
    first, last = _months(days[[0, -1]]) // 12
    counts = np.diff(np.searchsorted(days, _first_days(12 * np.arange(first, last + 2))))
    counts = counts[counts > 0]
    full = np.quantile(counts, 0.75, method="higher")
    return len(days) * max(
        _usual_step(np.diff(days)) / DAYS_PER_YEAR, 1 / counts[np.abs(counts / full - 1) < 0.03].mean()
    )


def _event_years(days: Array) -> float:
    """The span of a list of events, less any silence of years. Within a year, time runs as fast as events come."""
    time = days / DAYS_PER_YEAR
    if np.ptp(time) > 1:
        time = np.floor(time) + np.argsort(np.argsort(time % 1)) / len(time)
    steps = np.diff(time)
    return float(len(days) * steps[steps <= max(_longest_silence(steps), 1)].mean())


def yearly(days: Array, filled: Array) -> tuple[float, float]:
    """The rows to a year, and the variance of its logarithm: 0 for regular readings, and Poisson's for events.

    A blank row counts, since its value was only missed, unless it is at a time of year that hardly ever has one.
    """
    if not filled.all():
        day = (days % DAYS_PER_YEAR).astype(int)
        days = days[filled | (np.bincount(day, filled)[day] >= np.bincount(day)[day] * filled.mean() / 4)]
    days = np.sort(days, kind="stable")  # quick where they are in order already
    distinct = np.floor(days[np.append(True, np.diff(np.floor(days)) > 0)])
    regular = _is_regular(np.diff(distinct))
    years = _regular_years(distinct) if regular else _event_years(distinct)
    return len(days) / years, 0.0 if regular and np.count_nonzero(np.diff(days) == 0) < 0.01 * len(days) else 1 / len(
        days
    )


def rows_per_year(days: Array, missed: Array) -> float:
    """The `missed` days are those of rows that have a blank."""
    return yearly(np.r_[days, missed], np.arange(len(days) + len(missed)) < len(days))[0]


def yearly_blocks(days: Array) -> tuple[float, float]:
    """The same for dated maxima. NaN unless they are regular, or come about once a year."""
    steps = np.diff(np.sort(days))
    if len(steps) and abs(np.median(steps) / DAYS_PER_YEAR - 1) < 0.2 and (steps[1:] + steps[:-1] > 360).all():
        return 1.0, 0.0
    regular = len(steps) and steps.min() > 0 and _is_regular(steps)
    return yearly(days, np.ones(len(days), dtype=bool))[0] if regular else np.nan, 0.0
