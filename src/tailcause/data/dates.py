"""Dates as people write them."""

import re
from collections.abc import Iterable
from datetime import date

import pandas as pd

from tailcause.errors import InputError

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_ZONE = r"(?P<zone>z|utc|gmt|[+-]\d\d(?::?\d\d)?)?"
_CLOCK = rf"(?:,?[ t]+(?P<clock>\d\d?:\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[ap]m)? ?{_ZONE})?"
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
    return 2 * sum(bool(p and (_moment(p, True) or _moment(p, False))) for p in parts) > len(parts)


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


def _moment(parts: dict[str, str], day_first: bool) -> pd.Timestamp | None:
    if "first" in parts:
        day, month = (parts["first"], parts["second"]) if day_first else (parts["second"], parts["first"])
    else:
        day, month = parts.get("day", "1"), parts["month"]
    year = int(parts["year"])
    if len(parts["year"]) == 2:  # records describe the past
        year += 2000 if 2000 + year <= date.today().year else 1900
    number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
    try:
        return pd.Timestamp(f"{year:04}-{number:02}-{int(day):02} {parts['clock'] or '00:00'}{parts['half'] or ''}")
    except ValueError:
        return None


def _offset(parts: dict[str, str] | None) -> int | None:
    """Minutes east of Greenwich, if the text says."""
    if not parts or not parts["zone"]:
        return None
    digits = re.sub(r"\D", "", parts["zone"]).ljust(4, "0")
    return (60 * int(digits[:2]) + int(digits[2:])) * (-1 if parts["zone"][0] == "-" else 1)


def parse_dates(texts: pd.Series, day_first: bool | None = None) -> pd.Series:
    """Text as local dates and times, with NaT for what is blank or is no date. An open order is refused."""
    codes, distinct = pd.factorize(texts)
    if distinct.str.fullmatch(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?").all():
        moments = pd.to_datetime(distinct, format="ISO8601", errors="coerce")  # the usual case, at C speed
    else:
        parts = [_parts(text) for text in distinct]
        day_first = day_comes_first(distinct) if day_first is None else day_first
        if day_first is None:
            for text, p in zip(distinct, parts, strict=True):
                if p and "first" in p and int(p["first"]) != int(p["second"]):
                    raise InputError(
                        f"Column {texts.name!r} has the date {text!r}, and nothing shows whether the day or the month "
                        "comes first. Say which with --date-order dmy or --date-order mdy (date_order= in read_table), "
                        "or convert the column with pandas.to_datetime."
                    )
        moments = pd.DatetimeIndex([p and _moment(p, bool(day_first)) for p in parts])
        # One clock for all keeps the intervals true; the most easterly leaves each local midnight in its own day.
        offsets = pd.Series([_offset(p) for p in parts], dtype=float)
        moments += pd.to_timedelta((offsets.max() - offsets).fillna(0).to_numpy(), unit="min")
    return pd.Series(moments.as_unit("us").take(codes, fill_value=pd.NaT), texts.index, name=texts.name)
