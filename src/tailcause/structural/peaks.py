"""The rows made ready for the gpd family: their threshold, peaks, season and span."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.data.encoding import Covariate
from tailcause.data.options import check_number, refuse_unused
from tailcause.data.sample import Sample
from tailcause.errors import InputError
from tailcause.results.finding import Finding
from tailcause.structural.preconditions import refuse_network_and_absorb
lazy from tailcause.data.cycles import harmonics
lazy from tailcause.extremes.peak_series import PeakSeries
lazy from tailcause.extremes.seasons import rows_per_year

FEWEST, FEWEST_IN_ARM = 30, 10
"""Of the peaks."""
FEWEST_STRETCHES = 20
"""Years, or else months, that are enough to cluster a dated series by."""


@dataclass(frozen=True)
class Threshold:
    above: float
    span: str
    """What a period counts, and what a chance is for: "year" or "row"."""
    rows_per_span: float
    findings: tuple[Finding, ...]


def over_threshold(sample: Sample, options: dict[str, Any]) -> tuple[Sample, Threshold]:
    """In the sample that comes back, a row that is no peak holds the threshold."""
    season, run_length, time = options["season"], options["run_length"], sample.time
    refuse_network_and_absorb("to the gpd family", sample, options)
    if sample.encoder.coded:
        name = sample.encoder.sources[sample.encoder.coded[0]]
        raise InputError(f"{name!r} has too many levels for the gpd family. Merge some, or fit each apart with by.")
    if time is None:
        refuse_unused("without time", season=season or None, run_length=run_length)
    elif run_length is not None and len(np.unique(time)) < len(time):
        raise InputError("run_length is for one series, but some rows share their time. Fit each series apart with by.")
    sign, times = -1 if options["minima"] else 1, np.zeros(len(sample.y)) if time is None else time
    found = PeakSeries.of(sample.outcome, sample.y, times, sign, options["above"], run_length or 0)
    sample = replace(sample, y=found.values, notes=(*sample.notes, *found.notes))
    _check_counts(sample, found.threshold)
    if season is not False:
        sample = _with_season(sample, times, season)
    if not sample.time_is_date:
        return sample, Threshold(found.threshold, "row", 1.0, found.findings)
    per_year = rows_per_year(times, sample.missed_times)
    return _in_stretches(sample, times), Threshold(found.threshold, "year", per_year, found.findings)


def _check_counts(sample: Sample, above: float) -> None:
    peak = sample.y != above
    groups = {"": (peak, FEWEST)}
    for label, rows in zip(sample.arms, (~sample.treated, sample.treated), strict=True) if sample.arms else ():
        groups[f" where {sample.treatments[0]!r} is {label!r}"] = peak & rows, FEWEST_IN_ARM
    for where, (rows, needed) in groups.items():
        if rows.sum() < needed:
            raise InputError(
                f"{sample.outcome!r} has {rows.sum()} peaks beyond {above:g}{where}, but the gpd family needs "
                f"{needed}. Give a less extreme threshold, as above."
            )
    if (~peak).sum() < FEWEST_IN_ARM:
        raise InputError(
            f"Only {(~peak).sum()} values of {sample.outcome!r} fall short of {above:g}, but the gpd family also "
            "models how often that is passed. Give all the rows, or a more extreme threshold."
        )


def _with_season(sample: Sample, time: Array, season: bool | float) -> Sample:
    if season is not True:
        check_number("season", season, above=0)
    steps = np.diff(np.unique(time))
    waves = harmonics(time, sample.time_is_date, float(np.median(steps)) if len(steps) else np.inf, season)
    encoder, width = sample.encoder, sum(len(each.names) for each in sample.encoder.covariates)
    covariates, used = map(Covariate, waves), range(width, width + len(waves))
    encoder = replace(encoder, covariates=(*encoder.covariates, *covariates), used=(*encoder.used, *used))
    return replace(sample, x=np.column_stack([sample.x, *waves.values()]), encoder=encoder)


def _in_stretches(sample: Sample, days: Array) -> Sample:
    """Rows near in time share their weather, so errors follow stretches of time as well as the caller's clusters."""
    dates = np.floor(days).astype(np.int64).astype("M8[D]")
    for name, unit in (("year", "M8[Y]"), ("month", "M8[M]")):
        labels, codes = np.unique(dates.astype(unit), return_inverse=True)
        if len(labels) >= FEWEST_STRETCHES and sample.crossed is None:
            first, crossed = (codes, None) if sample.clusters is None else (sample.clusters, codes)
            note = f"Errors allow for rows of one {name} being related."
            return replace(sample, clusters=first, crossed=crossed, notes=(*sample.notes, note))
    return sample
