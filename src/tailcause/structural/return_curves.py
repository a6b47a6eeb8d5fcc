"""What the pictures of a tail target show: the record against the treatment, and a return curve at each treatment."""

from functools import partial
from typing import Any

import numpy as np
from scipy import special

from tailcause._types import Array
from tailcause.data.thinning import thinned
from tailcause.errors import FitError
from tailcause.families.laws import given_peak
from tailcause.structural import pooled
from tailcause.structural.checked import Fitted
from tailcause.structural.result import ReturnCurves
from tailcause.structural.targets import TAIL_TARGETS, Part, gradient
from tailcause.structural.wording import treatment_names

POINTS, AVERAGED, POOLED = 2000, 200, 2000
"""The most rows that are drawn, that an average level is taken over, and that a pooled one is."""


@np.errstate(all="ignore")
def return_curves(fitted: Fitted, chances: Array | None, outside: Array, level: float) -> ReturnCurves | None:
    """`chances` are the rows' fitted chances of a larger value."""
    model, asked, sample, problem = fitted.model, fitted.asked, fitted.sample, fitted.model.problem
    if asked.name not in TAIL_TARGETS or chances is None or problem.bounds is not None or asked.given:
        return None
    if model.family is None or not model.family.outcomes.continuous or model.family.counts:
        return None
    d, found, weights = len(problem.start), fitted.split.coefficients, fitted.weights
    assert found is not None
    theta = fitted.split.theta + found.estimate[:d] - np.average(fitted.split.theta, axis=0, weights=problem.weights)
    reach = special.ndtri((1 + level) / 2) ** 2 * found.spread.covariance[:d, :d]
    seen = np.flatnonzero(~outside & ~np.isnan(chances))
    chances, per_span = chances.clip(1e-12, 1 - 1e-12), model.threshold.rows_per_span if model.threshold else 1
    spans = len(theta) / per_span
    periods = np.geomspace(1.1 * spans / len(seen), max(10 * spans, 2 * max(asked.periods, default=0)), 14)
    some = thinned(len(theta), POOLED if problem.peaks else AVERAGED)
    shares = weights[some] / weights[some].sum()
    usual = np.average(theta, axis=0, weights=weights)
    few = theta[some] + usual - shares @ theta[some]

    def part(t: float, chance: float) -> Part:
        law: Any = partial(model.law, t=t)
        if problem.peaks:
            return pooled.Pooled(law, partial(pooled.return_level, chance), 1.0, shares)
        return lambda moved, _: law(moved).isf(chance)

    def observed(t: float) -> tuple[Array, Array]:
        """The observations, had they all had this treatment, and their periods by rank."""
        law = model.law(theta[seen], t)
        values, counted = given_peak(law).isf(chances[seen]), weights[seen] / weights.mean()
        if problem.peaks:
            counted = counted * law.sf(0.0) / model.law(theta[seen], problem.t[seen]).sf(0.0)
        order = np.argsort(-values if problem.peaks else chances[seen])
        ranks = np.unique(np.geomspace(1, len(seen), 150).round().astype(int)) - 1
        if not problem.peaks:
            values[order[ranks]] = model.law(few, t).isf(chances[seen][order[ranks], None]) @ shares
        return (spans + 1 / per_span) / np.cumsum(counted[order])[ranks], model.y.restore(values[order[ranks]])

    doses = [model.t.standardise(value) for value in asked.treatments]
    bands = [[_band(part(t, 1 / (each * per_span)), few, shares, reach) for each in periods] for t in doses]
    drawn = seen[thinned(len(seen), POINTS)]
    along = np.linspace(min(*doses, problem.t.min()), max(*doses, problem.t.max()), 30)

    def height(t: Array, chance: Array) -> Array:
        return model.y.restore(given_peak(model.law(np.tile(usual, (len(t), 1)), t)).isf(chance))

    return ReturnCurves(
        treatment=sample.treatments[0],
        names=treatment_names(sample, asked),
        periods=periods,
        levels=model.y.restore(np.array(bands)),
        observed=np.array([observed(t) for t in doses]),
        record=np.array([sample.t[drawn, 0], height(problem.t[drawn], chances[drawn])]),
        trends=np.vstack([model.t.restore(along), height(along, 1 / np.array(ReturnCurves.SHOWN)[:, None])]),
        arms=sample.arms,
    )


def _band(part: Part, theta: Array, shares: Array, reach: Array) -> list[float]:
    """The level, and where it gets to when every row's θ moves to the edge of the mean's confidence region."""
    try:
        estimate, slope = shares @ part(theta, theta[:, 0]), shares @ gradient(part, theta, theta[:, 0])
    except FitError:
        return [np.nan] * 3
    move = reach @ slope / np.sqrt(slope @ reach @ slope + 1e-300)
    return [estimate, *(shares @ part(theta + side * move, theta[:, 0]) for side in (-1, 1))]
