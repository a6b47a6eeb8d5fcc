"""The generalised Pareto distribution (GPD) that continues a weighted sample beyond its last few values."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tailcause._types import Array
from tailcause.extremes.batch import Batch
from tailcause.extremes.goodness import untie
from tailcause.extremes.likelihood import LOG_SCALE, SHAPE, growth, log_likelihood
from tailcause.extremes.mle import free_parameters
from tailcause.extremes.solvers import maximise
from tailcause.inference.influence import Uncertainty

LOG_RATE = 0
AGREEMENT_Z = 2.5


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

    def level(self, p: float | Array, theta: Array, shortfall: bool = False) -> tuple[Array, Array]:
        """The level passed with the chance p, or the mean beyond it; and its gradient in `theta`."""
        g, scale, shape = theta[LOG_RATE] - np.log(p), np.exp(theta[LOG_SCALE]), theta[SHAPE]
        with np.errstate(all="ignore"):
            height, slope, _ = growth(g, shape, shortfall)
            gradient = scale * np.array([np.exp(shape * g) / (1 - shape * shortfall), height, slope])
        return self.join + scale * np.where(np.isnan(height), np.inf, height), gradient


def fit_tail(
    values: Array, weights: Array, n_join: int, counts: list[int], uncertainty: Callable[[Array], Uncertainty]
) -> Tail | None:
    """`values` fall from the largest, and the join lies just below the first `n_join`.

    Each of `counts`, which fall too, is a number of exceedances to try. The most are kept whose shape agrees with that
    of every higher threshold (Lepski 1990). `uncertainty` is that of weighted means, so it knows weights and clusters.
    """
    values, most = values.copy(), counts[0]
    foot = (values[most - 1] + values[most]) / 2
    values[:most] = foot + untie(Batch.full(values[None, most - 1 :: -1] - foot, maxima=False)).values[0, ::-1]
    fits = [fit for count in counts if (fit := _fit(values, weights, n_join, count))]
    for i, fit in enumerate(fits[:-1]):
        higher = fits[i + 1 :]
        gaps = np.array([each.theta[SHAPE] - fit.theta[SHAPE] for each in higher])
        spread = uncertainty(np.column_stack([each.influence[:, SHAPE] - fit.influence[:, SHAPE] for each in higher]))
        if (np.abs(gaps) < AGREEMENT_Z * spread.se).all():
            return fit
    return fits[-1] if fits else None


def _fit(values: Array, weights: Array, n_join: int, count: int) -> Tail | None:
    """Weighted maximum likelihood, in which one row's worth of the largest value counts only as a lower bound.

    That adds log(σ + ξ × excess) to the log likelihood, as survival is density over hazard. The end point of a bounded
    tail then stays clear of the data, so that the maximum and its errors exist at any shape.
    """
    threshold, join = (float(values[k - 1] + values[k]) / 2 for k in (count, n_join))
    unit, own = values[count // 2] - threshold, weights[:count]
    excess, to_rows = (values[:count] - threshold) / unit, own.sum() / (own @ own)
    batch = Batch(excess[None, ::-1], np.array([to_rows * own.sum()]), False, to_rows * own[None, ::-1])

    def objective(theta: Array, _: Array) -> tuple[Array, Array, Array]:
        value, gradient, hessian = log_likelihood(batch, theta)
        extra, slope = _log_scale_at(excess[0], theta[0])
        return value + extra, gradient + slope, hessian + np.diag([0, slope[LOG_SCALE], 0]) - np.outer(slope, slope)

    top = maximise(objective, np.array([[0.0, 0.0, 0.2]]), free_parameters(maxima=False))
    if not top.converged[0]:
        return None
    theta = top.theta[0]
    scores = to_rows * log_likelihood(Batch.full(excess[:, None], maxima=False), np.tile(theta, (count, 1)))[1]
    scores[0] += _log_scale_at(excess[0], theta)[1] / own[0]
    errors = np.linalg.solve(-top.hessian[0, LOG_SCALE:, LOG_SCALE:], scores[:, LOG_SCALE:].T).T
    log_scale, slope = _log_scale_at((join - threshold) / unit, theta)
    rate, influence = weights[:n_join].sum(), np.zeros((len(values), 3))
    influence[:n_join, LOG_RATE] = 1 / rate
    influence[:count, LOG_SCALE], influence[:count, SHAPE] = errors @ slope[LOG_SCALE:], errors[:, -1]
    return Tail(threshold, count, join, np.array([np.log(rate), log_scale + np.log(unit), theta[SHAPE]]), influence)


def _log_scale_at(excess: float, theta: Array) -> tuple[float, Array]:
    """log(σ + ξ × excess), the GPD's log scale above that excess, and its gradient."""
    scale = np.exp(theta[LOG_SCALE])
    there = scale + theta[SHAPE] * excess
    return np.log(there), np.array([0, scale, excess]) / there
