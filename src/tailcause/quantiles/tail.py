"""The generalised Pareto distribution (GPD) that continues a weighted sample beyond its last few values."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.extremes.batch import Batch
from tailcause.extremes.densities import from_gumbel
from tailcause.extremes.goodness import untie
from tailcause.extremes.likelihood import LOG_SCALE, SHAPE, log_likelihood
from tailcause.extremes.mle import free_parameters, observed_covariance
from tailcause.extremes.solvers import maximise
from tailcause.inference.influence import Uncertainty

LOG_RATE = 0
AGREEMENT_Z = 3.0
STEPS, STEP_WEIGHTS = np.polynomial.laguerre.laggauss(32)

Spread = Callable[[Array], Uncertainty]
"""From values for each row to the uncertainty of their weighted means. It knows the weights and the clusters."""


@dataclass(frozen=True)
class Tail:
    """The level passed with the chance p is join + σ ((rate / p)^ξ - 1) / ξ (Coles 2001, section 4.3).

    `rate` is the data's own chance of passing the join, so the two meet there. σ and ξ come from all the exceedances.
    """

    threshold: float
    n_exceedances: int
    join: float
    theta: Array
    """The log of the rate, the log of σ at the join, and ξ."""
    influence: Array
    """(rows, 3): values whose weighted mean is the error of `theta`."""
    log_likelihood: float
    logarithmic: bool
    """Whether the values rise toward zero, and the GPD is that of -log|value|, so that they never reach it."""

    def level(self, p: float, theta: Array, shortfall: bool = False) -> float:
        """The level passed with the chance p, or the mean beyond it."""
        g, scale, shape = theta[LOG_RATE] - np.log(p), np.exp(theta[LOG_SCALE]), theta[SHAPE]
        if not shortfall:
            return continued(self.join, g, scale, shape, self.logarithmic)
        if self.logarithmic:
            return STEP_WEIGHTS @ continued(self.join, g + STEPS, scale, shape, True)
        return self.join + scale * (from_gumbel(g, shape) + 1) / (1 - shape) if shape < 1 else np.inf


def continued(join: float, g: Any, scale: float, shape: float, logarithmic: bool) -> Any:
    """The level that is passed exp(g) times more rarely than the join."""
    height = scale * from_gumbel(g, shape)
    return join * np.exp(-height) if logarithmic else join + height


def fit_tail(
    values: Array, weights: Array, n_join: int, grain: float, counts: list[int], uncertainty: Spread
) -> Tail | None:
    """`values` fall from the largest. The join lies just below the first `n_join`, among which the typical row or
    cluster has the weight `grain`. Each of `counts`, which fall too, is a number of exceedances to try.

    Values of one sign that come nearer to zero than to their threshold, such as the lowest flows of a river, are fitted
    in logarithms if that is the likelier model.
    """
    values, most = values.copy(), counts[0]
    foot = (values[most - 1] + values[most]) / 2
    values[:most] = foot + untie(Batch.full(values[None, most - 1 :: -1] - foot, maxima=False)).values[0, ::-1]
    scales = (False, True) if foot / 2 < values[0] < 0 else (False,)
    fit_to = partial(_fit, values, weights, n_join, grain)
    lowest = [fit for logarithmic in scales if (fit := fit_to(most, logarithmic))]
    fits = sorted(lowest, key=lambda fit: fit.log_likelihood)[-1:]
    logarithmic = any(fit.logarithmic for fit in fits)
    fits += [fit for count in counts[1:] if (fit := fit_to(count, logarithmic))]
    return _stable(fits, uncertainty) if fits else None


def _stable(fits: list[Tail], uncertainty: Spread) -> Tail:
    """The fit with the lowest threshold whose scale and shape agree with those of every higher one (Lepski 1990).

    If its shape is d from the next fit's, and d has the variance v, then d² - v estimates the squared bias. That is
    added to the shape's variance, and the other parameters follow by their regression on the shape.
    """
    for i, fit in enumerate(fits[:-1]):
        gaps = np.hstack([(each.theta - fit.theta)[LOG_SCALE:] for each in fits[i + 1 :]])
        se = uncertainty(np.hstack([(each.influence - fit.influence)[:, LOG_SCALE:] for each in fits[i + 1 :]])).se
        if (np.abs(gaps) <= AGREEMENT_Z * se).all():
            with_shape = uncertainty(fit.influence).covariance[SHAPE]
            variance = with_shape[SHAPE] or np.inf
            stretch = np.sqrt(1 + max(gaps[1] ** 2 - se[1] ** 2, 0) / variance)
            added = np.outer(fit.influence[:, SHAPE], (stretch - 1) * with_shape / variance)
            return replace(fit, influence=fit.influence + added)
    return fits[-1]


def _fit(values: Array, weights: Array, n_join: int, grain: float, count: int, logarithmic: bool) -> Tail | None:
    """Weighted maximum likelihood, in which a `grain` of weight at the largest value counts only as a lower bound.

    That is the weight to be expected beyond it. It adds grain × log(σ + ξ × excess) to the log likelihood, as survival
    is density over hazard. The end point of a bounded tail then stays clear of the data, and a tail that a few heavy
    rows stand for is not cut short at the last of them.
    """
    threshold, join = (float(values[k - 1] + values[k]) / 2 for k in (count, n_join))
    points = np.r_[values[:count], join]
    heights = np.log(threshold / points) if logarithmic else points - threshold
    unit, own = heights[count // 2], weights[:count]
    excess, to_rows = heights[:-1] / unit, own.sum() / (own @ own)
    batch = Batch(excess[None, ::-1], np.array([to_rows * own.sum()]), False, to_rows * own[None, ::-1])
    censored = to_rows * grain

    def objective(theta: Array, _: Array) -> tuple[Array, Array, Array]:
        value, gradient, hessian = log_likelihood(batch, theta)
        extra, slope = _log_scale_at(excess[0], theta[0])
        bend = np.diag([0, slope[LOG_SCALE], 0]) - np.outer(slope, slope)
        return value + censored * extra, gradient + censored * slope, hessian + censored * bend

    top = maximise(objective, np.array([[0.0, 0.0, 0.2]]), free_parameters(maxima=False))
    if not top.converged[0]:
        return None
    theta = top.theta[0]
    scores = to_rows * log_likelihood(Batch.full(excess[:, None], maxima=False), np.tile(theta, (count, 1)))[1]
    scores[0] += censored * _log_scale_at(excess[0], theta)[1] / own[0]
    # A shape that rests on its floor does not move with the data.
    errors = scores @ observed_covariance(top.hessian[0], free_parameters(False, zero_shape=not top.interior[0]))
    log_scale, slope = _log_scale_at(heights[-1] / unit, theta)
    rate, influence = weights[:n_join].sum(), np.zeros((len(values), 3))
    influence[:n_join, LOG_RATE] = 1 / rate
    influence[:count, LOG_SCALE], influence[:count, SHAPE] = errors @ slope, errors[:, SHAPE]
    log_units = np.log(unit * (-points[:-1] if logarithmic else np.ones(count)))
    likelihood = top.value[0] - to_rows * own @ log_units + censored * log_units[0]
    theta = np.array([np.log(rate), log_scale + np.log(unit), theta[SHAPE]])
    return Tail(threshold, count, join, theta, influence, likelihood, logarithmic)


def _log_scale_at(excess: float, theta: Array) -> tuple[float, Array]:
    """log(σ + ξ × excess), the GPD's log scale above that excess, and its gradient."""
    scale = np.exp(theta[LOG_SCALE])
    there = scale + theta[SHAPE] * excess
    return np.log(there), np.array([0, scale, excess]) / there
