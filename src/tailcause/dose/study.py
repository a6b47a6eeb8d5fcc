"""The sample as the estimator sees it: in time order if it is a series, and with its lags and calendar."""

from dataclasses import dataclass, replace

import numpy as np

from tailcause._types import Array
from tailcause.data.clusters import among, constant_within
from tailcause.data.sample import Sample
from tailcause.dose.options import DEFAULT_WINDOW, Options
from tailcause.dose.timeline import Timeline
from tailcause.inference.dependence import Units, stretches
from tailcause.inference.influence import groupings
from tailcause.robust.regression import Regression


@dataclass(frozen=True)
class Study:
    problem: Regression
    order: Array
    """The sample's row behind each of the problem's."""
    sampled_x: Array
    """x with the calendar held constant: dates are not drawn at random, so averaging over them adds no error."""
    covariate_names: tuple[str, ...]
    clusters: Array | None
    groupings: tuple[Units, ...]
    """The units of the errors: one grouping, or two and their cells."""
    timeline: Timeline | None
    window: int | None
    notes: tuple[str, ...]

    @classmethod
    def of(cls, sample: Sample, options: Options) -> Study:
        n, names = len(sample.y), tuple(sample.encoder.sources)
        indicators = tuple(sample.indicators.tolist())
        if sample.time is None:
            problem = Regression(sample.y, sample.x, sample.t, sample.weights, _dosed_together(sample), indicators)
            units = tuple(Units.of(n, each, serial=False) for each in groupings(sample.clusters, sample.crossed))
            return cls(problem, np.arange(n), sample.x, names, sample.clusters, units, None, None, ())
        timeline, order = Timeline.of(sample)
        y, dose = sample.y[order], sample.t[order]
        clusters, crossed, together = (
            among(g, order) for g in (sample.clusters, sample.crossed, _dosed_together(sample))
        )
        lagged = {name: (values, options.dose_lags) for name, values in zip(sample.treatments, dose.T, strict=True)}
        lags, notes = timeline.lags({**lagged, sample.outcome: (y, options.outcome_lags)})
        calendar = timeline.calendar(options.trend, options.season)
        x = sampled_x = np.column_stack([sample.x[order], *lags.values(), *calendar.values()])
        if not calendar:
            notes += ("No trend or season was adjusted for. If the dose follows either, add trend or season.",)
        else:
            sampled_x = x.copy()
            sampled_x[:, -len(calendar) :] = x[:, -len(calendar) :].mean(axis=0)
        problem = Regression(
            y, x, dose, sample.weights[order], stretches(n) if together is None else together, indicators
        )
        units = tuple(Units.of(n, each, serial=True) for each in groupings(clusters, crossed))
        window = options.window or DEFAULT_WINDOW
        return cls(problem, order, sampled_x, (*names, *lags, *calendar), clusters, units, timeline, window, notes)

    @property
    def n_clusters(self) -> int | None:
        """Of two groupings, the count of the smaller. None where rows are not clustered."""
        if self.problem.units is None or self.groupings[0].serial:
            return None
        return min(units.count for units in self.groupings)

    def adjusting(self, columns: Array, population: Array | None) -> Study:
        """With further covariates, and for the population in which the rows have these weights."""
        x = np.column_stack([self.problem.x, columns]) if columns.size else self.problem.x
        sampled_x = x if self.sampled_x is self.problem.x else np.column_stack([self.sampled_x, columns])
        return replace(self, problem=replace(self.problem, x=x, population=population), sampled_x=sampled_x)

    def unsorted(self, values: Array) -> Array:
        """Per-row values back in the sample's order."""
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored


def _dosed_together(sample: Sample) -> Array | None:
    """The grouping whose shared noise the outcome model could mistake for a bend in the curve."""
    crossed = sample.crossed
    return crossed if crossed is not None and constant_within(sample.t[:, 0], crossed) else sample.clusters
