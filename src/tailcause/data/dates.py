"""Dates as people write them, and the clocks and calendars that they follow."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tailcause._types import Array
from tailcause.errors import InputError

DAYS_PER_YEAR = 365.2425
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_ZONE = r"(?P<zone>z|utc|gmt|[+-]\d\d(?::?\d\d)?)?"
_CLOCK = rf"(?:,?[ t]+(?P<clock>\d\d?:\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[ap]m)? ?{_ZONE})?"
_HALVES = r"(?s)^(?P<date>.*?)(?P<clock>(?:(?:,?[\s\pZ][\s\pZtT]*|[tT])\d\d?:\d\d.*)?)$"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_SPELLINGS = [
    re.compile(_WEEKDAY + spelling + _CLOCK)
    for spelling in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d{1,2})(?P=mark)(?P<day>\d{1,2})",
        rf"(?P<first>\d{{1,2}})(?P<mark>[-/.]) ?(?P<second>\d{{1,2}})(?P=mark) ?{_YEAR}",
        rf"{_DAY}[-/ ]?(?P<month>{_MONTH})[-/, ]*{_YEAR}",
        rf"(?P<month>{_MONTH})[-/ ]{_DAY}[-/, ]+{_YEAR}",
        rf"(?P<year>\d{{4}})[-/ ](?P<month>{_MONTH})[-/ ]{_DAY}",
        r"(?P<year>\d{4})-(?P<month>0[1-9]|1[0-2])",
        rf"(?P<month>{_MONTH})[-/ ](?P<year>\d{{4}})",
    )
]


def _parts(text: str) -> dict[str, str] | None:
    plain = " ".join(text.casefold().split())
    return next((found.groupdict() for spelling in _SPELLINGS if (found := spelling.fullmatch(plain))), None)


def looks_like_dates(texts: Iterable[str]) -> bool:
    """Whether most of a few texts are dates, in either order of day and month."""
    texts = list(texts)
    if all(re.fullmatch(r"\d{4}-\d\d", text) and (int(text[:4]) + 1) % 100 == int(text[5:]) for text in texts):
        return False  # 2010-11 and 2011-12 are seasons
    parts = [_parts(text) for text in texts]
    return 2 * sum(bool(p and (_fields(p, True) or _fields(p, False))) for p in parts) > len(parts)


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """What the texts prove about 03/04/2020: a number above 12 is a day, and nobody puts the month first with dots."""
    for text in texts:
        parts = _parts(text)
        if parts and "first" in parts:
            if int(parts["second"]) > 12:
                return False
            if int(parts["first"]) > 12 or parts["mark"] == ".":
                return True
    return None


def _fields(parts: dict[str, str], day_first: bool) -> tuple[float, ...] | None:
    """The year, month, day, seconds of the day, and minutes east of Greenwich (NaN if the text does not say)."""
    if "first" in parts:
        day, month = (parts["first"], parts["second"]) if day_first else (parts["second"], parts["first"])
    else:
        day, month = parts.get("day", "1"), parts["month"]
    year = int(parts["year"])
    if len(parts["year"]) == 2:  # records describe the past
        year += 2000 if 2000 + year <= date.today().year else 1900
    number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
    hour, minute, second = map(float, f"{parts['clock'] or '0:0'}:0".split(":")[:3])
    if parts["half"] and hour <= 12:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    zone = re.sub(r"\D", "", parts["zone"] or "").ljust(4, "0")
    east = (60 * int(zone[:2]) + int(zone[2:])) * (-1 if parts["zone"][0] == "-" else 1) if parts["zone"] else np.nan
    valid = year > 0 and 1 <= number <= 12 and 1 <= int(day) <= 31 and hour < 24 and max(minute, second) < 60
    return (year, number, int(day), 3600 * hour + 60 * minute + second, east) if valid and int(zone) < 2400 else None


def _field_rows(parts: list[dict[str, str] | None], day_first: bool) -> Array:
    """A row for each field. What is no date has NaN, as has a last column for blanks."""
    return np.array([p and _fields(p, day_first) or (np.nan,) * 5 for p in (*parts, None)], dtype=float).T


def days_from_1970(dates: pd.Series) -> Array:
    return ((dates - pd.Timestamp(0).as_unit("us")) / pd.Timedelta(days=1).as_unit("us")).to_numpy(dtype=float)


@dataclass(frozen=True)
class Times:
    """A column of dates. Its years and months go by the local clock, and its order by the instant."""

    local: pd.Series
    """Without a time zone; NaT for what is blank or is no date."""
    east: Array | None = None
    """How many minutes each is ahead of Greenwich."""
    model_days: Array | None = None
    """Days from 1970 in a climate model's calendar of 360 days, whose months `local` stretches to their real length."""

    @classmethod
    def of(cls, dates: pd.Series) -> Times:
        local = dates.dt.tz_localize(None).dt.as_unit("us")
        if dates.dt.tz is None:
            return cls(local)
        return cls(local, ((local - dates.dt.tz_convert(None)) / pd.Timedelta(minutes=1)).to_numpy(dtype=float))

    @property
    def is_360_day(self) -> bool:
        return self.model_days is not None

    def days(self) -> Array:
        """Days from 1970 on a clock that never jumps: the local one without its summer time."""
        if self.model_days is not None:
            return self.model_days
        days = days_from_1970(self.local)
        # A reading at the same hour of each day is a day after the last, even when the clocks have changed.
        if self.east is None or (self.local - self.local.dt.normalize()).nunique() == 1:
            return days
        return days_from_1970(self.local - pd.to_timedelta(np.nan_to_num(self.east - np.nanmin(self.east)), unit="min"))

    def dates(self) -> pd.Series:
        """The local dates; where their offsets differ, as objects that each keep their own."""
        if self.east is None or len(offsets := np.unique(self.east[~np.isnan(self.east)])) < 2:
            return self.local
        dates = self.local.astype(object)
        for east in offsets:
            rows = self.east == east
            dates[rows] = self.local[rows].dt.tz_localize(timezone(timedelta(minutes=east))).astype(object)
        return dates


def parse_dates(texts: pd.Series, order: Callable[[Iterable[str]], bool | None] = day_comes_first) -> Times:
    """`order` tells from the texts whether the day comes first. An open order is refused."""
    with suppress(pa.ArrowInvalid):  # the usual case, at C speed
        moments = pa.array(texts).cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
        return Times(pd.Series(moments, texts.index, name=texts.name))
    # Days recur, and so do times of day, so each is read apart and once.
    halves = pc.extract_regex(pa.array(texts, pa.large_string()), _HALVES)
    (codes, distinct), (clock_codes, clocks) = (pd.factorize(pc.struct_field(halves, k).to_pandas()) for k in (0, 1))
    parts = [_parts(text) for text in distinct]
    day_first = order(distinct) if any(p and "first" in p for p in parts) else False
    if day_first is None:
        for text, p in zip(distinct, parts, strict=True):
            if p and "first" in p and int(p["first"]) != int(p["second"]):
                raise InputError(
                    f"Column {texts.name!r} has the date {text!r}, and nothing shows whether the day or the month "
                    "comes first. Say which with --date-order dmy or --date-order mdy (date_order= in read_table), "
                    "or convert the column with pandas.to_datetime."
                )
    year, month, day = _field_rows(parts, bool(day_first))[:3, codes]
    seconds, east = _field_rows([_parts(f"1970-01-01{clock}") for clock in clocks], False)[3:, clock_codes]
    east[np.isnan(year)] = np.nan
    months = 12 * (year - 1970) + month - 1
    first, last = ((np.nan_to_num(months) + k).astype(int).astype("M8[M]").astype("M8[D]").astype(int) for k in (0, 1))
    is_360_day = ((month == 2) & (day == 30)).any() and not (day == 31).any()
    into = (86_400 * (day - 1) + seconds) * ((last - first) / 30 if is_360_day else 1)
    local = first.astype("M8[D]") + np.round(1e6 * np.nan_to_num(into)).astype(np.int64).astype("m8[us]")
    local[~(into < 86_400 * (last - first))] = np.datetime64("NaT", "us")
    return Times(
        pd.Series(local, texts.index, name=texts.name),
        None if np.isnan(east).all() else east,
        30 * months + day - 1 + seconds / 86_400 if is_360_day else None,
    )


def compact_dates(values: pd.Series) -> pd.Series:
    """Whole numbers such as 20200403 as dates, if every one of them is a date."""
    if not 18e6 <= values.min() <= values.max() < 22e6 or (values % 1 > 0).any():
        return values
    text = values.astype("Int64").astype("string[pyarrow]").str.replace(r"(....)(..)(..)", r"\1-\2-\3", regex=True)
    times = parse_dates(text)
    return values if times.local.count() < values.count() else text if times.is_360_day else times.local
