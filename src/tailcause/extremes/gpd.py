"""The generalised Pareto distribution, fitted to the values above a threshold."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.options import check_choice, check_number, check_shared, check_switch, refuse_unused
from tailcause.data.rows import value_text
from tailcause.diagnostics.wording import finding
from tailcause.errors import InputError
from tailcause.extremes.batch import BELOW
from tailcause.extremes.blocks import Clusters, cluster_peaks
from tailcause.extremes.fits import fit_samples
from tailcause.extremes.gauges import AnnualPeaks
from tailcause.extremes.pipeline import Pick, fit_column, stack
from tailcause.extremes.record import Record, Source
from tailcause.extremes.risk_sets import n_hidden, share_above
from tailcause.extremes.simulation import Model
from tailcause.extremes.thresholds import (
    GPD,
    Tail,
    ThresholdChoice,
    check_threshold,
    choose,
    first_accepted,
    no_threshold,
)
from tailcause.results.finding import Finding

BUNCHED = 0.7
"""The extremal index under which intervals that assume independence are over a fifth too narrow."""


def bunching(values: Array, above: Array) -> tuple[Finding, ...]:
    """A finding if exceedances follow one another far more often than chance allows, unless the rows are sorted."""
    count, runs = len(above), 1 + np.count_nonzero(np.diff(above) > 1)
    expected = count * (1 - (count - 1) / len(values))
    if runs > BUNCHED * expected or expected - runs < 2 * np.sqrt(expected) or runs == 1:
        return ()
    return (finding("clustered_exceedances", n_exceedances=count, n_runs=runs, expected=expected),)


@dataclass(frozen=True)
class Exceedances:
    """The rule that picks a series' exceedances."""

    threshold: float | None = None
    quantile: float | None = None
    run_length: int | None = None
    total: int | None = None
    """The observations behind a series that holds only its top values, whose order then means nothing."""
    model: Model = GPD
    """For minima the series comes negated, while `threshold` and `quantile` are in the data's own sign."""
    by_date: bool = False
    """Whether the dates put the rows in order, and `run_length` is in days."""
    yearly: tuple[float, float] | None = None
    """Of the whole series behind `total`."""

    def __call__(self, record: Record) -> Pick:
        values = record.values
        x = values[~np.isnan(values)]
        if not len(x):
            raise InputError("Every value is blank, so there is nothing to fit.")
        findings: tuple[Finding, ...] = ()
        if self.threshold is not None:
            threshold = self.model.own(self.threshold)
        elif self.quantile is not None:
            threshold = float(np.quantile(x, 1 - self.quantile if self.model.minima else self.quantile))
        elif record.sides is None:
            tail = Tail.of(x, "the sample", sign=self.model.sign)
            threshold, _, findings = choose(tail, "the sample", sign=self.model.sign)
        else:
            threshold, findings = self._choose_censored(record)
        check_threshold(threshold, x, "the sample", self.model)
        if self.run_length is None and self.total is None:
            in_order = values[self._order(record)[0]] if self.by_date else values
            findings += bunching(in_order, (in_order > threshold).nonzero()[0])
        yearly = _yearly(record) if self.total is None else self.yearly
        return self._above(record, threshold, self.total or len(x), findings=findings, yearly=yearly)

    def _order(self, record: Record) -> tuple[Array, Array]:
        """The rows in time order, and their times."""
        times = record.days if self.by_date and record.days is not None else np.arange(len(record.values), dtype=float)
        order = np.argsort(times, kind="stable")
        return order, times[order]

    def _choose_censored(self, record: Record) -> tuple[float, tuple[Finding, ...]]:
        """The usual rule, with candidates that are counted in exact values."""
        exact = record.values[(record.sides == 0) & ~np.isnan(record.values)]
        tail = Tail.of(exact, "the exact part of the sample", sign=self.model.sign)
        picks = [(record, self._above(record, each, len(record.values))) for each in tail.candidates()]
        fits = fit_samples(self.model, stack(picks))
        if not (usable := np.isfinite(fits.fit_p_value)).any():
            raise InputError(no_threshold(tail, "the sample"))
        return first_accepted(fits.take(usable), self.model.sign)

    def _above(self, record: Record, threshold: float, total: int, **more: Any) -> Pick:
        values, rates = record.values, None
        above = (values > threshold).nonzero()[0]
        if self.run_length is not None:
            record, above = self._peaks(record, threshold, self.run_length)
        exact, bounds = record.split(above, threshold)
        if bounds is not None:
            if bounds[:, BELOW].any():
                raise InputError(
                    f"Some values {self.model.word('above')} the threshold are only bounds on its side, so they may "
                    "not pass it at all. Move the threshold beyond them."
                )
            if self.run_length is None:
                rates = _censored_rate(record, threshold)
        return Pick(exact, threshold, total, bounds=bounds, rates=rates, **more)

    def _peaks(self, record: Record, threshold: float, run_length: float) -> tuple[Record, Array]:
        """A cluster's peak is only a lower bound if any of its values is."""
        values, sides = record.values, record.sides
        order, times = self._order(record)
        peaks, sizes = cluster_peaks(values[order], times, threshold, run_length)
        peaks = order[peaks]
        if sides is None:
            return record, peaks
        if ((sides > 0) & (values <= threshold)).any():
            raise InputError(
                "Some censored values stop short of the threshold, so the clusters cannot be counted. Lower the "
                "threshold, or leave run_length out."
            )
        sides = sides.copy()
        sides[peaks[np.add.reduceat(sides[order[values[order] > threshold]] > 0, np.cumsum(sizes) - sizes) > 0]] = 1
        return replace(record, sides=sides), peaks


def _whole(record: Record) -> tuple[Array, Array]:
    """The exact values and bounds of all rows. Upper bounds, which are all short of the threshold, count as exact."""
    assert record.sides is not None
    exact, bounds = replace(record, sides=np.maximum(record.sides, 0)).split(np.flatnonzero(~np.isnan(record.values)))
    assert bounds is not None
    return record.values[exact], bounds


def _yearly(record: Record) -> tuple[float, float] | None:
    """As in `Samples`, counting the rows that truncation hid."""
    found = record.yearly()
    if found is None or record.sides is None:
        return found
    scaled = found[0] * (1 + n_hidden(*_whole(record)) / np.count_nonzero(~np.isnan(record.values)))
    return scaled if np.isfinite(scaled) else np.nan, found[1]


def _censored_rate(record: Record, threshold: float) -> tuple[float, float]:
    """A value censored short of the threshold may have passed it, and one truncated above it was bound to."""
    assert record.floors is not None
    filled = np.flatnonzero(~np.isnan(record.values))
    if (least := record.floors[filled].min()) > threshold:
        raise InputError(
            f"The threshold {value_text(threshold)} is under the least truncated_at, {value_text(least)}, below which "
            "nothing is known. Raise it to that or more."
        )
    rate, variance = share_above(*_whole(record), threshold)
    if rate == 0:
        raise InputError(
            "The share of values above the threshold cannot be estimated: the rows with the least truncated_at all "
            "end before the others begin. Leave out those rows, or raise truncated_at and drop the values under it."
        )
    return rate, variance


def fit_gpd(
    values: Any,
    threshold: Any = None,
    *,
    data: Any = None,
    time: Any = None,
    threshold_quantile: float | None = None,
    run_length: int | None = None,
    minima: bool = False,
    censored: Any = None,
    at_most: Any = None,
    truncated_at: Any = None,
    method: str = "mle",
    level: float = 0.95,
    seed: int = 0,
    by: Any = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Any:
    """Fit the values strictly above a threshold. Give the whole series, so that the rate of exceedance is known.

    The threshold is `threshold`, or each series' own `threshold_quantile`, or else that of `choose_threshold`.
    `run_length` keeps only the peak of each cluster, as does passing the result of `decluster`. `method` is "mle" or
    "pwm". `minima` fits the values below the threshold. Returns a `GpdFit`, or with `by` a `GroupedFits`. A likelihood
    with no maximum raises `FitError`.

    With dates, from `time` or the index, periods and probabilities are in years. With `time`, `run_length` is in days.

    `censored`, `at_most` and `truncated_at` are as in `fit_gev`. The rate of exceedance is then the product-limit
    estimate, since a value censored short of the threshold may have passed it.
    """
    check_choice("method", method, ("mle", "pwm"))
    check_shared(level=level, seed=seed, n_jobs=n_jobs)
    check_switch("minima", minima)
    if isinstance(values, AnnualPeaks):
        raise InputError("A USGS peak file has one maximum for each year, not every flood. Pass it to fit_gev.")
    if isinstance(threshold, ThresholdChoice) or isinstance(values, Clusters):
        refuse_unused("to a threshold or peaks from the upper tail", minima=minima or None)
    threshold = threshold.threshold if isinstance(threshold, ThresholdChoice) else threshold
    if threshold is not None:
        check_number("threshold", threshold)
        refuse_unused("when threshold is given", threshold_quantile=threshold_quantile)
    if threshold_quantile is not None:
        check_number("threshold_quantile", threshold_quantile, above=0, below=1)
        if minima and threshold_quantile > 0.5:
            raise InputError(
                f"threshold_quantile is {threshold_quantile:g}, but minima lie below a low quantile. "
                f"Use {1 - threshold_quantile:g}."
            )
    if run_length is not None:
        check_number("run_length", run_length, above=0, integer=True)
        refuse_unused("with run_length, which needs every value of the series", truncated_at=truncated_at)
    model = Model("gpd", method, minima)
    rule = Exceedances(threshold, threshold_quantile, run_length, model=model, by_date=time is not None)
    choices = {"threshold": threshold, "threshold_quantile": threshold_quantile, "run_length": run_length}
    notes: tuple[str, ...] = ()
    if isinstance(values, Clusters):
        refuse_unused("to values that are already declustered", **choices, by=by, truncated_at=truncated_at, time=time)
        refuse_unused("to peaks alone; give the series, with run_length", censored=censored, at_most=at_most)
        rule = replace(rule, threshold=values.threshold, total=values.n_observations, yearly=values.yearly)
        notes = values.notes
        choices, values = choices | values.settings, pd.Series(values.maxima, values.table["row"], name=values.name)
    elif threshold is None and threshold_quantile is None:
        notes += ("The threshold was chosen from the data; the intervals take it as given.",)
    if choices["run_length"] is not None:
        notes += ("Only each cluster's peak was fitted, so levels and probabilities count clusters, not rows.",)
    settings = {"method": method, **choices, "minima": minima, "level": level, "seed": seed}
    source = Source(values=values, data=data, censored=censored, at_most=at_most, truncated_at=truncated_at, time=time)
    return fit_column(model, rule, source, settings, by, n_jobs, progress, notes)
