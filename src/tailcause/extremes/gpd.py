"""The generalised Pareto distribution, fitted to the values above a threshold."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.options import check_choice, check_number, check_shared, refuse_unused
from tailcause.diagnostics.wording import finding
from tailcause.errors import InputError
from tailcause.extremes.blocks import Clusters, cluster_peaks
from tailcause.extremes.pipeline import Pick, fit_column
from tailcause.extremes.simulation import Model
from tailcause.extremes.thresholds import Tail, ThresholdChoice, check_threshold, choose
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

    def __call__(self, values: Array) -> Pick:
        x = values[~np.isnan(values)]
        if not len(x):
            raise InputError("Every value is blank, so there is nothing to fit.")
        findings: tuple[Finding, ...] = ()
        if self.threshold is not None:
            threshold = self.threshold
        elif self.quantile is not None:
            threshold = float(np.quantile(x, self.quantile))
        else:
            threshold, _, findings = choose(Tail.of(x, "the sample"), "the sample")
        check_threshold(threshold, x, "the sample")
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
    "pwm". Returns a `GpdFit`, or with `by` a `GroupedFits`. A likelihood with no maximum raises `FitError`.
    """
    check_choice("method", method, ("mle", "pwm"))
    check_shared(level=level, seed=seed, n_jobs=n_jobs)
    threshold = threshold.threshold if isinstance(threshold, ThresholdChoice) else threshold
    if threshold is not None:
        check_number("threshold", threshold)
        refuse_unused("when threshold is given", threshold_quantile=threshold_quantile)
    if threshold_quantile is not None:
        check_number("threshold_quantile", threshold_quantile, above=0, below=1)
    if run_length is not None:
        check_number("run_length", run_length, above=0, integer=True)
    rule = Exceedances(threshold, threshold_quantile, run_length)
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
    settings = {"method": method, **choices, "level": level, "seed": seed}
    return fit_column(Model("gpd", method), rule, values, data, settings, by, n_jobs, progress, notes)
