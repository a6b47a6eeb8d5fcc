"""The sample as the estimator sees it: in time order if it is a series, and with its lags and calendar."""

from dataclasses import dataclass

import numpy as np

from tailcause._types import Array
from tailcause.data.sample import Sample
from tailcause.dose.options import DEFAULT_FOLDS, DEFAULT_WINDOW, Options
from tailcause.dose.series import Timeline
from tailcause.inference.dependence import Units, block_splits, stretches
from tailcause.inference.folds import assign_folds
from tailcause.robust.learners import Split, splits_of
from tailcause.robust.regression import Problem


@dataclass(frozen=True)
class Study:
    problem: Problem
    order: Array
    """The sample's row behind each of the problem's."""
    sampled_x: Array
    """x with the calendar held constant: dates are not drawn at random, so averaging over them adds no error."""
    covariate_names: tuple[str, ...]
    clusters: Array | None
    units: Units
    timeline: Timeline | None
    window: int | None
    notes: tuple[str, ...]

    @classmethod
    def of(cls, sample: Sample, options: Options) -> "Study":
        n, names = len(sample.y), tuple(sample.encoder.sources)
        if sample.time is None:
            problem = Problem(sample.y, sample.x, sample.t, sample.weights, sample.clusters)
            units = Units.of(n, sample.clusters, serial=False)
            return cls(problem, np.arange(n), sample.x, names, sample.clusters, units, None, None, ())
        timeline, order = Timeline.of(sample)
        y, dose = sample.y[order], sample.t[order]
        clusters = None if sample.clusters is None else sample.clusters[order]
        lagged = {name: (values, options.dose_lags) for name, values in zip(sample.treatments, dose.T, strict=True)}
        lags, notes = timeline.lags({**lagged, sample.outcome: (y, options.outcome_lags)})
        calendar = timeline.calendar(options.trend, options.season)
        x = sampled_x = np.column_stack([sample.x[order], *lags.values(), *calendar.values()])
        if not calendar:
            notes += ("No trend or season was adjusted for. If the dose follows either, add trend or season.",)
        else:
            sampled_x = x.copy()
            sampled_x[:, -len(calendar) :] = x[:, -len(calendar) :].mean(axis=0)
        problem = Problem(y, x, dose, sample.weights[order], stretches(n) if clusters is None else clusters)
        units, window = Units.of(n, clusters, serial=True), options.window or DEFAULT_WINDOW
        return cls(problem, order, sampled_x, (*names, *lags, *calendar), clusters, units, timeline, window, notes)

    def unsorted(self, values: Array) -> Array:
        """Per-row values back in the sample's order."""
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored

    def splits(self, options: Options, repeat: int) -> list[Split]:
        n, rng = len(self.order), np.random.default_rng([options.seed, repeat])
        if not self.units.serial:
            n_folds = options.n_folds or min(DEFAULT_FOLDS, self.units.count)
            return splits_of(assign_folds(n, n_folds, rng, clusters=self.clusters))
        lags = max(options.dose_lags or 0, options.outcome_lags or 0)
        buffer = min(int(np.sqrt(n) / 2) + lags, n // 10) if options.buffer is None else options.buffer
        return block_splits(n, options.n_folds or DEFAULT_FOLDS, buffer, rng.uniform(-0.4, 0.4) if repeat else 0.0)
