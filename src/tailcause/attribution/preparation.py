"""One record made ready for attribution: its extremes, the event, and what is amiss with them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.attribution.question import FEWEST, Question, beyond_range
from tailcause.attribution.records import Model
from tailcause.attribution.study import Study
from tailcause.data.caps import refuse_cap
from tailcause.data.columns import plural, times_of
from tailcause.data.encoding import Encoder
from tailcause.data.options import check_number, refuse_unused
from tailcause.data.sample import Sample
from tailcause.diagnostics.influential import influential, variance_shares
from tailcause.errors import InputError
from tailcause.extremes.lone_values import lone_findings
from tailcause.results.finding import Finding
lazy from tailcause.extremes.blocks import block_maxima
lazy from tailcause.extremes.peak_series import PeakSeries
lazy from tailcause.extremes.seasons import Season, rows_per_year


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
    rows, years, notes = _fitted_rows(sample, time, model, blocks)
    findings: tuple[Finding, ...] = ()
    span, per_span = "year" if time is not None else "row" if model.family == "gpd" else "block", 1.0
    if model.family != "gpd":
        refuse_unused(f"to the {model.family} family", run_length=run_length)
    y, design = sample.y[rows], np.column_stack([sample.t, sample.x])[rows]
    labels = sample.rows.labels[sample.rows.kept[rows]]
    reference, event, own = design.mean(axis=0), asked.event, None
    if asked.event_year is not None:
        within = asked.place(years)
        own = within[np.argmax(model.sign * y[within])]
        notes += _unmark(design[own], sample.encoder)
        reference, event = design[own].copy(), y[own] if event is None else event
    check_number("event", event)
    event = float(event)  # type: ignore[arg-type]
    reference[0], counterfactual = asked.climates(None if own is None else design[own, 0])
    _check_sign(sample, model, event)

    if model.family == "gpd":
        assert sample.time is not None
        times = sample.time[rows] if sample.time_is_date else np.arange(len(rows), dtype=float)
        run = run_length or int(sample.time_is_date)
        peaks = PeakSeries.of(sample.outcome, y, times, model.sign, model.above, run)
        if model.sign * event <= model.sign * peaks.threshold:
            raise InputError(f"The event, {event:g}, is not beyond the threshold, {peaks.threshold:g}. Give above.")
        model, y, findings = replace(model, above=peaks.threshold), peaks.values, peaks.findings
        notes += peaks.notes
        if sample.time_is_date:
            per_span = rows_per_year(times, sample.missed_times)
        elif years is not None:
            per_span = (len(y) + int(np.isin(sample.missed_times, years).sum())) / len(np.unique(years))
    if asked.exclude_event:
        same = np.flatnonzero(np.isclose(y, event)) if own is None else np.array([own])
        if len(same) != 1:
            raise InputError(
                f"exclude_event needs one row that is the event, but {len(same)} have the value {event:g}. "
                + ("Name it by event_year." if len(same) else "It is not in the record, so leave exclude_event out.")
            )
        y, design, labels = (np.delete(each, same, axis=0) for each in (y, design, labels))
        notes.append("The event was left out of the fit.")
    exact = y if model.above is None else y[y != model.above]
    if len(exact) < (needed := FEWEST + design.shape[1] - 1):
        raise InputError(
            f"There are {plural(len(exact), 'value')} to fit, but the trend model needs at least {needed}."
        )
    if len(flat := np.flatnonzero((np.ptp(design, axis=0) == 0) & ~np.r_[False, sample.encoder.blank_marks])):
        name = (*sample.treatments, *sample.encoder.names)[flat[0]]
        raise InputError(f"{name!r} is the same in all the rows that are fitted, so it can have no trend.")
    refuse_cap(np.sort(model.sign * exact), sample.outcome, model.sign)
    study = _without_idle_marks(Study(model, y, design, reference, sample.encoder, float(per_span)))
    findings += tuple(_screened(study, labels))
    study = study if model.above is None else study.merged()
    notes += beyond_range(sample.treatments[0], design[:, 0], reference[0], counterfactual)
    return Prepared(
        sample, replace(study, reference=study.point(None, at)), event, counterfactual, span, tuple(notes), findings
    )


def _fitted_rows(
    sample: Sample, time: pd.Series | None, model: Model, blocks: dict[str, Any]
) -> tuple[Array, Array | None, list[str]]:
    """The sample's rows that are fitted, in time order; their years; and the notes so far."""
    assert sample.time is not None
    rows, notes = np.argsort(sample.time, kind="stable"), list(sample.notes)
    years = None if time is None else sample.time
    given = {name: value for name, value in blocks.items() if value is not None}
    if time is not None and sample.time_is_date:
        dates = times_of(time, sample.rows)[1]
        assert dates is not None
        years = dates.local.dt.year.to_numpy()
        if model.family != "gpd" and _several(years):
            found = block_maxima(sample.y, time.to_numpy(), minima=model.sign < 0, **given)
            table = found.table[found.table["complete"]]
            taken = f"Took each year's {found.extreme}, of {len(table):,} years."
            if model.family not in ("gev", "gumbel"):
                taken += " For a season's mean or total, give that instead, in one row a year."
            return table["row"].astype(int).to_numpy(), table["block"].to_numpy(), [*notes, taken, *found.notes]
        if model.family != "gpd":
            lead = Season.of(None, given.pop("start_month", None)).lead
            years = years + (dates.local.dt.month.to_numpy() + lead > 12)
    refuse_unused("here: only dated rows, several to a year, are made into blocks, and not for the GPD", **given)
    if years is not None and _several(years) and model.family != "gpd":
        raise InputError(
            f"{len(sample.y):,} rows share {plural(len(np.unique(years)), 'year')}, but the {model.family} "
            "family takes one value a year. Give dates, to have each year's extreme taken, or by= for sites."
        )
    return rows, None if years is None else years[rows], notes


def _several(years: Array) -> bool:
    return len(years) > 1.5 * len(np.unique(years))


def _unmark(row: Array, encoder: Encoder) -> list[str]:
    """Take the event's imputed covariates as measured. A mark would fit its row exactly, and so hide the event."""
    blank = np.flatnonzero(encoder.blank_marks & (row[1:] == 1))
    row[1 + blank] = 0
    return [f"{encoder.sources[j]} is blank for the event, so its usual value stands in there." for j in blank]


def _without_idle_marks(study: Study) -> Study:
    """The rows that had a blank may not be among those that are fitted."""
    idle = np.flatnonzero(study.encoder.blank_marks & (np.ptp(study.design[:, 1:], axis=0) == 0))
    if not len(idle):
        return study
    design, reference = (np.delete(each, 1 + idle, axis=-1) for each in (study.design, study.reference))
    encoder = replace(study.encoder, used=tuple(np.delete(study.encoder.used, idle).tolist()))
    return replace(study, design=design, reference=reference, encoder=encoder)


def _screened(study: Study, labels: Array) -> list[Finding]:
    """One row may set the whole trend, or the whole tail."""
    model, y = study.model, study.y
    found = influential(variance_shares(study.design[:, 0], np.ones(len(y))), labels, "driver")
    if model.family != "gpd":
        found += lone_findings(model.sign * (np.log(y) if model.logged else y), y, labels)
    return found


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
