"""Rows in time: their order, their lags, the calendar, and runs of rejected rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.columns import plural
from tailcause.data.cycles import harmonics
from tailcause.data.rows import value_text
from tailcause.data.sample import Sample
from tailcause.errors import InputError

EVENT_GAP = 2.5
"""Rejected rows at most this many time steps apart belong to one event, so one ordinary row does not split it."""


@dataclass(frozen=True)
class Timeline:
    """Times in order within each series. There is one series per cluster."""

    time: Array
    series: Array
    is_date: bool
    step: float
    """The usual time from one row to the next."""

    @classmethod
    def of(cls, sample: Sample) -> tuple[Timeline, Array]:
        """The timeline, and the order of the sample's rows along it."""
        assert sample.time is not None
        series = np.zeros(len(sample.time), dtype=int) if sample.clusters is None else sample.clusters
        order = np.lexsort((sample.time, series))
        time, series = sample.time[order], series[order]
        steps = np.diff(time)[np.diff(series) == 0]
        if sample.clusters is None and (steps == 0).any():
            repeated = time[int(np.argmin(steps))]
            when = value_text(as_given(np.array([repeated]), sample.time_is_date)[0])
            raise InputError(
                f"The time {when} is repeated, in {sample.rows.text(order[time == repeated])} "
                f"({plural(int((steps == 0).sum()), 'repeat')} in all). If the table holds several series, name the "
                "column that tells them apart as clusters. Otherwise keep one row for each time."
            )
        steps = steps[steps > 0]
        if len(steps) == 0:
            raise InputError("No cluster has rows at two different times, so there is no series. Leave time out.")
        # Months and years vary in length, so the step is the mean of those near the median.
        usual = np.quantile(steps, 0.5, method="lower")
        return cls(time, series, sample.time_is_date, float(steps[abs(steps / usual - 1) < 0.25].mean())), order

    def lags(self, wanted: dict[str, tuple[Array, int | None]]) -> tuple[dict[str, Array], tuple[str, ...]]:
        """Lags 1 to m of each named column, matched by time and not by position, and a note on any that are absent."""
        ticks = (self.time - self.time.min()) / self.step
        most = max(count or 0 for _, count in wanted.values())
        ticks += self.series * (ticks.max() + most + 2)
        columns, incomplete = {}, np.zeros(len(ticks), dtype=bool)
        for lag in range(1, most + 1):
            earlier = np.searchsorted(ticks, ticks - lag - 0.5)
            found = ticks[earlier] < ticks - lag + 0.5
            if 2 * found.sum() < len(found):
                raise InputError(
                    f"Only {found.sum():,} of {len(found):,} rows have a row {plural(lag, 'step')} of {self.step:.4g} "
                    "before them. Use fewer lags, or put the rows on a regular time step."
                )
            for name, (values, count) in wanted.items():
                if lag <= (count or 0):
                    columns[f"lag {lag} of {name}"] = np.where(found, values[earlier], np.median(values))
            if (~found).sum() >= 10:
                columns[f"lag {lag} absent"] = (~found).astype(float)
            incomplete |= ~found
        note = f"A lag is absent, and set to the median, in {plural(int(incomplete.sum()), 'row')}."
        return columns, (note,) if most else ()

    def calendar(self, trend: bool, season: bool | float) -> dict[str, Array]:
        """Time itself, which the outcome model may bend, and two harmonics of the season."""
        return ({"trend": self.time} if trend else {}) | harmonics(self.time, self.is_date, self.step, season)

    def event_codes(self, outliers: Array) -> Array:
        """For each rejected row, its event."""
        time, series = self.time[outliers], self.series[outliers]
        starts = (np.diff(time, prepend=-np.inf) > EVENT_GAP * self.step) | (np.diff(series, prepend=-1) != 0)
        return np.cumsum(starts) - 1

    def events(self, outliers: Array, residuals: Array, doses: dict[str, Array], labels: Array) -> pd.DataFrame:
        """One row per event, the largest total departure first, with the mean of each dose over it."""
        codes = self.event_codes(outliers)
        size = np.bincount(codes)
        last = np.cumsum(size) - 1
        time, first = self.time[outliers], last - size + 1
        table = pd.DataFrame(
            {
                "start": as_given(time[first], self.is_date),
                "end": as_given(time[last], self.is_date),
                "first_row": labels[outliers][first],
                "rows": size,
                "excess": np.bincount(codes, residuals[outliers]),
                **{f"mean {name}": np.bincount(codes, values[outliers]) / size for name, values in doses.items()},
            }
        )
        return table.sort_values("excess", key=np.abs, ascending=False, kind="stable", ignore_index=True)


def as_given(time: Array, is_date: bool) -> Array:
    """Days from 1970 turned back into dates, if they were dates."""
    return np.round(time * 86_400).astype("int64").astype("datetime64[s]") if is_date else time
