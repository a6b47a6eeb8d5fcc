"""One record made ready for attribution: its extremes, their design, and the event."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.attribution.question import FEWEST, Question, beyond_range
from tailcause.attribution.records import Model, Records
from tailcause.data.caps import refuse_cap
from tailcause.data.columns import plural, times_of
from tailcause.data.encoding import Encoder
from tailcause.data.options import check_number, nearest, quoted, refuse_unused
from tailcause.data.sample import Sample
from tailcause.errors import InputError
from tailcause.results.finding import Finding
lazy from tailcause.extremes.blocks import block_maxima
lazy from tailcause.extremes.peak_series import PeakSeries
lazy from tailcause.extremes.seasons import yearly

CELLS = 10
"""To a standard deviation of each column."""


@dataclass(frozen=True)
class Study:
    """All that a fit needs, in the user's units and in time order."""

    model: Model
    y: Array
    """For the GPD, a row that is no peak holds the threshold."""
    design: Array
    """(n, k): the driver, then the encoded covariates."""
    reference: Array
    """(k,): the factual climate."""
    encoder: Encoder
    per_span: float = 1.0
    """The rows in the span that a probability is for."""
    counts: Array | None = None
    """How many rows each stands for, if some were merged."""

    @property
    def n_rows(self) -> int:
        return len(self.y) if self.counts is None else int(self.counts.sum())

    def merged(self) -> Study:
        """With one row for all that are no peak and lie together. They are most of a daily series, and most of a fit's
        time. Each cell is so small that its mean stands for it to second order."""
        peak = self.y != self.model.above
        cells = np.unique(np.round(CELLS * self.design[~peak] / self.unit), axis=0, return_inverse=True)[1]
        groups = pd.DataFrame(self.design[~peak]).groupby(cells.ravel())
        y = np.r_[self.y[peak], np.full(len(groups), self.model.above)]
        design, counts = np.vstack([self.design[peak], groups.mean()]), np.r_[np.ones(peak.sum()), groups.size()]
        return replace(self, y=y, design=design, counts=counts)

    @property
    def unit(self) -> Array:
        return self.design.std(axis=0)

    def point(self, driver: float | None, at: Any) -> Array:
        """The factual climate, but for what is given."""
        point = self.reference.copy()
        if driver is not None:
            check_number("driver", driver)
            point[0] = driver
        names = [each.name for each in self.encoder.covariates]
        if at is not None and not isinstance(at, Mapping):
            raise InputError(f"at is {at!r}, but must give covariates their values, as {{'enso': 0.5}} does.")
        for name, value in (at or {}).items():
            if name not in names:
                known = f"{nearest(name, names)} They are {quoted(names)}." if names else ""
                raise InputError(f"at names {name!r}, which is not among the covariates.{known}")
            others = {each.name: each.levels[0] if each.levels else np.nan for each in self.encoder.covariates}
            own = np.array(self.encoder.sources) == name
            point[1:][own] = self.encoder.transform(pd.DataFrame([others | {name: value}]))[0, own]
        return point


def records_of(studies: Sequence[Study], reference: Array | None = None) -> Records:
    """Of studies with one model and as many covariates. The shorter ones end in blanks."""
    shape = len(studies), max(len(study.y) for study in studies)
    y, x, counts = np.full(shape, np.nan), np.zeros((*shape, len(studies[0].reference))), np.ones(shape)
    for row, study in enumerate(studies):
        own = row, slice(len(study.y))
        y[own], x[own] = study.y, (study.design - (study.reference if reference is None else reference)) / study.unit
        counts[own] = 1 if study.counts is None else study.counts
    return Records.of(studies[0].model, y, x, counts)


@dataclass(frozen=True)
class Prepared:
    sample: Sample
    study: Study
    event: float
    counterfactual: float
    span: str
    """What a probability is for: "year", or else "block" or "row"."""
    notes: tuple[str, ...]
    findings: tuple[Finding, ...]


def prepare_study(
    sample: Sample,
    time: pd.Series | None,
    model: Model,
    asked: Question,
    at: Any,
    blocks: dict[str, Any],
    run_length: Any,
) -> Prepared:
    """`time` has one entry for each of the sample's rows, and `blocks` the options of `block_maxima`."""
    assert sample.time is not None
    rows, notes = np.argsort(sample.time, kind="stable"), list(sample.notes)
    findings: tuple[Finding, ...] = ()
    years, span, per_span = (
        (None, "row" if model.family == "gpd" else "block", 1.0) if time is None else (sample.time, "year", 1.0)
    )
    if time is not None and sample.time_is_date:
        dates = times_of(time, sample.rows)[1]
        assert dates is not None
        years = dates.local.dt.year.to_numpy()
    several = years is not None and len(years) > 1.5 * len(np.unique(years))
    if model.family != "gpd":
        refuse_unused(f"to the {model.family} family", run_length=run_length)
    if several and sample.time_is_date and model.family != "gpd":
        assert time is not None and years is not None
        given = {name: value for name, value in blocks.items() if value is not None}
        found = block_maxima(sample.y, time.to_numpy(), minima=model.sign < 0, **given)
        table = found.table[found.table["complete"]]
        rows, years = table["row"].astype(int).to_numpy(), years.copy()
        years[:], years[rows] = -1, table["block"]
        notes += [
            f"Took each year's {'minimum' if model.sign < 0 else 'maximum'}, of {len(rows):,} years.",
            *found.notes,
        ]
    else:
        refuse_unused("here: only dated rows, several to a year, are made into blocks, and not for the GPD", **blocks)
        if several and model.family != "gpd":
            raise InputError(
                f"{len(sample.y):,} rows share {plural(len(np.unique(sample.time)), 'year')}, but the {model.family} "
                "family takes one value a year. Give dates, to have each year's extreme taken, or by= for sites."
            )
    y, design = sample.y[rows], np.column_stack([sample.t, sample.x])[rows]
    years = None if years is None else years[rows]

    reference, event, own = design.mean(axis=0), asked.event, None
    if asked.event_year is not None:
        within = asked.place(years)
        own = within[np.argmax(model.sign * y[within])]
        reference, event = design[own].copy(), y[own] if event is None else event
    check_number("event", event)
    event = float(event)  # type: ignore[arg-type]
    reference[0], counterfactual = asked.climates(None if own is None else design[own, 0])
    _check_sign(sample, model, event)

    if model.family == "gpd":
        times = sample.time[rows] if sample.time_is_date else np.arange(len(rows), dtype=float)
        run = run_length or int(sample.time_is_date)
        peaks = PeakSeries.of(sample.outcome, y, times, model.sign, model.above, run)
        if model.sign * event <= model.sign * peaks.threshold:
            raise InputError(f"The event, {event:g}, is not beyond the threshold, {peaks.threshold:g}. Give above.")
        model, y, findings = replace(model, above=peaks.threshold), peaks.values, peaks.findings
        notes += peaks.notes
        if sample.time_is_date:
            per_span = yearly(times, np.ones(len(times), dtype=bool))[0]
        elif years is not None:
            per_span = len(y) / len(np.unique(years))
    if asked.exclude_event:
        same = np.flatnonzero(np.isclose(y, event)) if own is None else np.array([own])
        if len(same) != 1:
            raise InputError(
                f"exclude_event needs one row that is the event, but {len(same)} have the value {event:g}. "
                + ("Name it by event_year." if len(same) else "It is not in the record, so leave exclude_event out.")
            )
        y, design = np.delete(y, same), np.delete(design, same, axis=0)
        notes.append("The event was left out of the fit.")
    exact = y if model.above is None else y[y != model.above]
    if len(exact) < (needed := FEWEST + design.shape[1] - 1):
        raise InputError(
            f"There are {plural(len(exact), 'value')} to fit, but the trend model needs at least {needed}."
        )
    if len(flat := np.flatnonzero(np.ptp(design, axis=0) == 0)):
        name = (*sample.treatments, *sample.encoder.names)[flat[0]]
        raise InputError(f"{name!r} is the same in all the rows that are fitted, so it can have no trend.")
    refuse_cap(np.sort(model.sign * exact), sample.outcome, model.sign)
    study = Study(model, y, design, reference, sample.encoder, float(per_span))
    study = study if model.above is None else study.merged()
    notes += beyond_range(sample.treatments[0], design[:, 0], reference[0], counterfactual)
    return Prepared(
        sample, replace(study, reference=study.point(None, at)), event, counterfactual, span, tuple(notes), findings
    )


def _check_sign(sample: Sample, model: Model, event: float) -> None:
    if not model.proportional:
        return
    if (bad := sample.y <= 0 if model.logged else sample.y < 0).any() or event <= 0:
        first = sample.rows.first(bad)
        seen = (
            f"{sample.outcome!r} is {sample.y[first]:g} in row {sample.rows.label(first)}"
            if bad.any()
            else f"event is {event:g}"
        )
        raise InputError(
            f"{seen}, but a proportional effect{f' in the {model.family} family' * model.logged} multiplies an amount "
            "above zero, such as rain or flow. Use effect='shift' with the gev or normal family."
        )
