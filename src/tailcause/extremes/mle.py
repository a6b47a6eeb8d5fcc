"""Maximum likelihood for a batch of samples: where to start, and what to try when that start fails."""

import numpy as np

from tailcause._types import Array
from tailcause.extremes.batch import Batch
from tailcause.extremes.densities import from_gumbel
from tailcause.extremes.likelihood import SHAPE, log_likelihood, widen
from tailcause.extremes.moments import moment_estimates
from tailcause.extremes.solvers import Maximum, maximise

LOWEST_START, HEAVY = -0.6, 0.6


def free_parameters(maxima: bool, zero_shape: bool = False) -> Array:
    return np.array([maxima, True, not zero_shape])


def gumbel_variate(probability: Array | float, maxima: bool) -> Array:
    """The shape-0 model's quantile at an exceedance probability."""
    return np.asarray(-np.log(-np.log1p(-probability) if maxima else probability))


def _quantile_start(batch: Batch) -> Array:
    """A start for tails so heavy that one value decides the moments. It holds the whole sample in its support."""
    lowest = batch.values[:, 0] * batch.maxima
    middle, upper = batch.quantile(0.5), batch.quantile(0.875)
    g_lowest = gumbel_variate(1 - 0.5 / batch.counts, True) if batch.maxima else np.zeros(len(middle))
    g_middle, g_upper = gumbel_variate(np.array([0.5, 0.125]), batch.maxima)
    shape = np.clip(np.log((upper - lowest) / (middle - lowest)) / (g_upper - g_middle) - 0.3, 0.3, 5)
    foot = from_gumbel(g_lowest, shape)
    scale = (middle - lowest) / (from_gumbel(g_middle, shape) - foot)
    return np.stack([lowest - scale * foot, np.log(scale), shape], axis=1)


def _start(batch: Batch) -> Array:
    theta = moment_estimates(batch, refinements=0)
    if (theta[:, SHAPE] < LOWEST_START).any():
        theta = moment_estimates(batch, np.maximum(theta[:, SHAPE], LOWEST_START))
    heavy = np.flatnonzero(theta[:, SHAPE] > HEAVY)
    if heavy.size:
        robust = _quantile_start(batch.take(heavy))
        usable = np.isfinite(robust).all(axis=1)
        theta[heavy[usable]] = robust[usable]
    return widen(batch, theta)


def _climb(batch: Batch, start: Array, zero_shape: bool) -> Maximum:
    def objective(theta: Array, rows: Array) -> tuple[Array, Array, Array]:
        return log_likelihood(batch if len(rows) == len(start) else batch.take(rows), theta)

    return maximise(objective, start, free_parameters(batch.maxima, zero_shape))


@np.errstate(all="ignore")
def maximum_likelihood(batch: Batch, zero_shape: bool = False) -> Maximum:
    """Fit every sample. Callers decide what a row that is not `interior` means."""
    if zero_shape:
        start = moment_estimates(batch, np.zeros(len(batch.counts)))
        # A value far below the rest would overflow the Gumbel's double exponential.
        start[:, 1] = np.fmax(start[:, 1], np.log((start[:, 0] - batch.ends()[0]) / (3 + np.log(batch.counts))))
        return _climb(batch, start, zero_shape)
    best = _climb(batch, _start(batch), zero_shape)
    # A short GEV record, or a censored one, can hide a local maximum that the first climb passed on its way to an edge.
    failed = np.flatnonzero(~(best.interior if batch.maxima or batch.bounds is not None else best.converged))
    if failed.size:
        rest = batch.take(failed)
        again = _climb(rest, maximum_likelihood(rest, zero_shape=True).theta, zero_shape)
        keep = again.interior | (again.converged & ~best.converged[failed])
        for name in ("theta", "value", "hessian", "converged"):
            getattr(best, name)[failed[keep]] = getattr(again, name)[keep]
    return best


def observed_covariance(hessian: Array, free: Array) -> Array:
    """The inverse observed information of (loc, log scale, shape), zero for those not `free`."""
    both = free & free[:, None]
    return np.linalg.inv(np.where(both, -hessian, np.eye(3))) * both
