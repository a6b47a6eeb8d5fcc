"""The generalised Pareto distribution, fitted to the values above a threshold."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.options import check_choice, check_number, check_shared, check_switch, refuse_unused
from tailcause.diagnostics.wording import finding
from tailcause.errors import InputError
from tailcause.extremes.blocks import Clusters, cluster_peaks
from tailcause.extremes.pipeline import Pick, fit_column
from tailcause.extremes.simulation import Model
from tailcause.extremes.thresholds import GPD, Tail, ThresholdChoice, check_threshold, choose
from tailcause.results.finding import Finding

BUNCHED = 0.7
"""The extremal index under which intervals that assume independence are over a fifth too narrow."""


def _bunching(values: Array, above: Array) -> tuple[Finding, ...]:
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

    def __call__(self, values: Array) -> Pick:
        x = values[~np.isnan(values)]
        if not len(x):
            raise InputError("Every value is blank, so there is nothing to fit.")
        findings: tuple[Finding, ...] = ()
        if self.threshold is not None:
            threshold = self.model.own(self.threshold)
        elif self.quantile is not None:
            threshold = float(np.quantile(x, 1 - self.quantile if self.model.minima else self.quantile))
        else:
            tail = Tail.of(x, "the sample", sign=self.model.sign)
            threshold, _, findings = choose(tail, "the sample", sign=self.model.sign)
        check_threshold(threshold, x, "the sample", self.model)
        if self.run_length is None:
            above = np.flatnonzero(values > threshold)
            findings += _bunching(values, above) if self.total is None else ()
        else:
            above, _ = cluster_peaks(values, np.arange(len(values), dtype=float), threshold, self.run_length)
        return Pick(above[np.argsort(values[above])], threshold, self.total or len(x), findings)


def fit_gpd(
    values: Any,
    threshold: Any = None,
    *,
    data: Any = None,
    threshold_quantile: float | None = None,
    run_length: int | None = None,
    minima: bool = False,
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
    """
    check_choice("method", method, ("mle", "pwm"))
    check_shared(level=level, seed=seed, n_jobs=n_jobs)
    check_switch("minima", minima)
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
    model = Model("gpd", method, minima)
    rule = Exceedances(threshold, threshold_quantile, run_length, model=model)
    choices = {"threshold": threshold, "threshold_quantile": threshold_quantile, "run_length": run_length}
    notes: tuple[str, ...] = ()
    if isinstance(values, Clusters):
        refuse_unused("to values that are already declustered", **choices, by=by)
        rule, notes = replace(rule, threshold=values.threshold, total=values.n_observations), values.notes
        choices, values = choices | values.settings, pd.Series(values.maxima, values.table["row"], name=values.name)
    elif threshold is None and threshold_quantile is None:
        notes += ("The threshold was chosen from the data; the intervals take it as given.",)
    if choices["run_length"] is not None:
        notes += ("Only each cluster's peak was fitted, so levels and probabilities count clusters, not rows.",)
    settings = {"method": method, **choices, "minima": minima, "level": level, "seed": seed}
    return fit_column(model, rule, values, data, settings, by, n_jobs, progress, notes)
