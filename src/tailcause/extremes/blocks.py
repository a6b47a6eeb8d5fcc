"""From a series to its extremes: the maximum of each block, or the peak of each cluster of exceedances."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.columns import as_text, numeric_column, plural, refuse_cell, times_of
from tailcause.data.dates import Times
from tailcause.data.gridded import is_grid
from tailcause.data.options import check_number, check_switch, quoted, refuse_unused
from tailcause.data.rows import Rows, value_text
from tailcause.errors import InputError
from tailcause.extremes.record import Record, Source
from tailcause.extremes.seasons import Season, index_dates, years_of
from tailcause.results.base import INTERNAL, Result
from tailcause.results.grouped import fit_by, group_codes
lazy from tailcause.extremes.maps import block_maxima_grid

COMPLETE = 0.9
LINES_SHOWN, LARGEST_SHOWN = 40, 10


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Peaks(Result):
    """Extremes picked from a series. `numpy.asarray` gives their values."""

    plot_module: ClassVar[str] = "tail_fits"

    name: str
    maxima: Array
    table: pd.DataFrame
    minima: bool = False
    """Whether `maxima` holds the smallest values. The table's column of them is then "minimum"."""

    @property
    def extreme(self) -> str:
        """The table's column of values."""
        return "minimum" if self.minima else "maximum"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.maxima, dtype=dtype)

    def __len__(self) -> int:
        return len(self.maxima)

    def details(self) -> list[str | pd.DataFrame]:
        if len(self.table) <= LINES_SHOWN:
            return [self.table]
        word, pick = ("smallest", self.table.nsmallest) if self.minima else ("largest", self.table.nlargest)
        shown = pick(LARGEST_SHOWN, self.extreme)
        return [f"The {LARGEST_SHOWN} {word} of {len(self.table):,}; to_frame() has them all.", shown]

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class BlockMaxima(Peaks):
    """`maxima` has the complete blocks; `table` has every block, with its count and coverage. Pass it to `fit_gev`."""

    incomplete: tuple[Any, ...]
    """The blocks left out, including years with no data at all."""
    annual: bool = False
    """Whether each block is a year, or a year's season."""

    def to_series(self) -> pd.Series:
        """The complete blocks' maxima, indexed by block."""
        return pd.Series(self.maxima, self.table["block"][self.table["complete"]], name=self.name)

    def headline(self) -> str:
        left_out = f"; {len(self.incomplete):,} incomplete left out" if self.incomplete else ""
        return f"{'Minima' if self.minima else 'Maxima'} of {self.name} in {plural(len(self), 'block')}{left_out}."


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Clusters(Peaks):
    """The peak of each cluster of exceedances. Pass it to `fit_gpd`, which then knows the threshold and the rate."""

    threshold: float
    n_observations: int
    extremal_index: float
    """Clusters per exceedance: 1 when exceedances come singly."""
    yearly: tuple[float, float] | None = field(default=None, metadata=INTERNAL)
    """For a dated series, as in `Samples`."""

    def headline(self) -> str:
        return (
            f"{plural(int(self.table['size'].sum()), 'value')} of {self.name} above {value_text(self.threshold)} form "
            f"{plural(len(self), 'cluster')} (extremal index {self.extremal_index:.2f})."
        )


def _check_filled(series: pd.Series, blank: Array, rows: Rows) -> None:
    if blank.any():
        refuse_cell(series, blank, rows, "so its value cannot be placed. Fill it in or drop the row.")


def _times(time: Any, data: Any, rows: Rows) -> tuple[pd.Series, Array, Times | None]:
    column = rows.take(time, data, "time")
    elapsed, dates = times_of(column, rows)
    _check_filled(column, np.isnan(elapsed), rows)
    return column, elapsed, dates


def _blocks(rows: Rows, data: Any, time: Any, labels: Any, size: int | None, season: Season) -> tuple:
    """Each row's block as a code (-1 for none), the blocks' names, and their coverage where the calendar gives it."""
    if sum(choice is not None for choice in (time, labels, size)) > 1:
        raise InputError("Blocks are given in more than one way. Give only one of time, labels and size.")
    if size is not None:
        check_number("size", size, above=0, below=len(rows.labels) + 1, integer=True)
        codes, names = rows.kept // size, np.arange(1, -(-len(rows.labels) // size) + 1)
        return codes, names, np.bincount(codes, minlength=len(names)) / size
    if labels is not None:
        column = rows.take(labels, data, "labels")
        _check_filled(column, as_text(column).isna().to_numpy(), rows)
        codes, keys = group_codes([column])
        counts = np.bincount(codes)
        # Labelled blocks may differ in size by nature (claims in a year), so only those under half the usual go.
        return codes, np.array(keys), np.minimum(counts / np.median(counts) * COMPLETE / 0.5, 1)
    if time is None:
        raise InputError("Nothing says what a block is. Give time (dates), labels (such as a year) or size (in rows).")
    column, _, dates = _times(time, data, rows)
    if dates is None:
        seen = value_text(column.iloc[0])
        raise InputError(
            f"Column {column.name!r} holds {seen!r}, not dates. If these are a spreadsheet's day numbers, format them "
            "as dates. For years or other names of blocks, use labels (--block)."
        )
    return years_of(dates.local, season)


def _largest(values: Array, codes: Array, n_codes: int) -> tuple[Array, Array]:
    """The largest value with each code (NaN if none), and the first position where it occurs."""
    maxima, where = np.full(n_codes, np.nan), np.zeros(n_codes, dtype=int)
    np.fmax.at(maxima, codes, values)
    hits = np.flatnonzero(values == maxima[codes])
    found, first = np.unique(codes[hits], return_index=True)
    where[found] = hits[first]
    return maxima, where


def block_maxima(
    values: Any,
    time: Any = None,
    *,
    data: Any = None,
    labels: Any = None,
    size: int | None = None,
    start_month: int | None = None,
    months: Any = None,
    minima: bool = False,
    min_coverage: float = COMPLETE,
    by: Any = None,
) -> Any:
    """The maximum of each year of `time` (by default a date index), each of `labels`, or each `size` rows.

    `start_month=10` gives water years from October, named for the year in which they end. `months`, such as
    [12, 1, 2] or "11-3", keeps one season of each year; one that runs across New Year is named likewise. `minima` takes
    the smallest values. A block with less than `min_coverage` of its span (or season) observed is listed and left out,
    since its maximum would run low. Returns a `BlockMaxima`, or with `by` one for each group. A DataArray gives
    a DataArray, with a value for each cell and year.
    """
    if labels is not None or size is not None:
        refuse_unused("without time", start_month=start_month, months=months)
    check_switch("minima", minima)
    season = Season.of(months, start_month)
    if is_grid(values):
        refuse_unused("to a grid", data=data, labels=labels, size=size, by=by)
        return block_maxima_grid(values, time, season, minima, min_coverage)
    settings: dict[str, Any] = {"size": size, "start_month": start_month, "min_coverage": min_coverage}
    settings |= {"months": None if months is None else season.months, "minima": minima}
    if by is not None:
        return fit_by(block_maxima, by, {"values": values, "time": time, "labels": labels, "data": data}, settings)
    annual = labels is None and size is None
    time = index_dates(values, data) if annual and time is None else time
    x, rows, name, notes = numeric_column(values, data)
    check_number("min_coverage", min_coverage, above=-1e-12, below=1 + 1e-12)
    codes, names, coverage = _blocks(rows, data, time, labels, size, season)
    inside, sign = codes >= 0, -1 if minima else 1
    rows, codes = rows.keep(inside), codes[inside]
    maxima, where = _largest(sign * x[inside], codes, len(names))
    maxima *= sign
    if months is not None:
        named = "" if season.start == 1 else ", and each year is named for the one in which it ends"
        notes += (f"The season is {season}{named}.",)
    counts = np.bincount(codes, minlength=len(names))
    complete = (coverage >= min_coverage - 1e-9) & (counts > 0)
    if not complete.any():
        raise InputError(
            f"No block is complete: the best has {coverage.max():.0%} of its span observed, and min_coverage is "
            f"{min_coverage:g}. For a record of one season, give months. If the gaps hold no extremes, lower "
            "min_coverage."
        )
    if annual and 0 < (lesser := int(counts.sum() - np.count_nonzero(counts))) < counts.sum() / 3:
        notes += (
            f"Most years hold one value, and {plural(lesser, 'value')} went unused in those that hold more. If each is "
            "already the peak of a water year, give its start_month, or fit the values without their dates.",
        )
    row = [rows.label(i) if count else "" for i, count in zip(where, counts, strict=True)]
    columns = {"block": names, "minimum" if minima else "maximum": maxima, "row": row, "n": counts}
    columns |= {"coverage": coverage, "complete": complete}
    incomplete = tuple(names[~complete].tolist())
    if incomplete:
        listed = quoted(map(value_text, incomplete), most=40)
        notes += (f"Left out {plural(len(incomplete), 'incomplete block')}: {listed}.",)
    return BlockMaxima(
        name=name,
        maxima=maxima[complete],
        table=pd.DataFrame(columns),
        incomplete=incomplete,
        minima=minima,
        annual=annual,
        notes=notes,
        settings=settings,
    )


def cluster_peaks(values: Array, times: Array, threshold: float, run_length: float) -> tuple[Array, Array]:
    """The position of each cluster's peak, and the cluster's size, for values in time order."""
    above = np.flatnonzero(values > threshold)
    codes = np.cumsum(np.diff(times[above], prepend=-np.inf) > run_length * (1 + 1e-9)) - 1
    sizes = np.bincount(codes)
    return above[_largest(values[above], codes, len(sizes))[1]], sizes


def decluster(values: Any, threshold: float, run_length: float = 1, *, time: Any = None, data: Any = None) -> Clusters:
    """Runs declustering: exceedances at most `run_length` apart belong to one cluster, and only its peak is kept.

    The distance is in rows, so that `run_length` rows in a row at or below the threshold end a cluster. With `time`
    it is in that column's units, or in days for dates.
    """
    x, rows, name, notes = numeric_column(values, data)
    check_number("threshold", threshold)
    check_number("run_length", run_length, above=0, integer=time is None)
    if threshold >= x.max():
        raise InputError(f"threshold is {threshold:g}, but the largest {name} is {value_text(x.max())}. Lower it.")
    times = rows.kept if time is None else _times(time, data, rows)[1]
    order = np.argsort(times, kind="stable")
    peaks, sizes = cluster_peaks(x[order], times[order].astype(float), threshold, run_length)
    peaks, days = order[peaks], Source(values=values, data=data, time=time).days(rows)
    return Clusters(
        name=name,
        maxima=x[peaks],
        table=pd.DataFrame({"row": rows.labels[rows.kept[peaks]], "maximum": x[peaks], "size": sizes}),
        threshold=float(threshold),
        n_observations=len(x),
        extremal_index=len(peaks) / int(sizes.sum()),
        yearly=None if days is None else Record(rows.expand(x), rows.labels, days=days).yearly(),
        notes=notes,
        settings={"threshold": threshold, "run_length": run_length},
    )
