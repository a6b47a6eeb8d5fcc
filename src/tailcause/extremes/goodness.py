"""The Anderson-Darling test of a maximum-likelihood fit, allowing for the estimation and for rounded values."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import chdtrc

from tailcause._types import Array
from tailcause.extremes.batch import Batch
from tailcause.extremes.densities import to_gumbel
from tailcause.extremes.likelihood import LOC, LOG_SCALE, SHAPE, growth
from tailcause.extremes.mle import free_parameters, gumbel_variate

NODES = 60


def untie(batch: Batch) -> Batch:
    """Spread each run of equal values evenly over the cell that it was rounded from, as wide as its nearer gap."""
    values, columns = batch.values, np.arange(batch.values.shape[1])
    gaps = np.diff(values, axis=1)
    real = columns[1:] < batch.counts[:, None]
    tied = (gaps == 0) & real
    if not tied.any():
        return batch
    first = np.maximum.accumulate(np.where(np.insert(tied, 0, False, axis=1), 0, columns), axis=1)
    ends = np.where(np.insert(tied, tied.shape[1], False, axis=1), columns[-1], columns)
    last = np.minimum.accumulate(ends[:, ::-1], axis=1)[:, ::-1]
    foot = np.full(len(values), np.inf) if batch.maxima else 2 * values[:, 0]
    gaps = np.column_stack([foot, np.where(real, gaps, np.inf), np.full(len(values), np.inf)])
    cell = np.minimum(np.take_along_axis(gaps, first, axis=1), np.take_along_axis(gaps, last + 1, axis=1))
    shift = ((columns - first + 0.5) / (last - first + 1) - 0.5) * np.where(np.isfinite(cell), cell, 0)
    return replace(batch, values=np.maximum.accumulate(values + shift, axis=1))


@cache
def _null_cumulants(tenths: int, maxima: bool, zero_shape: bool) -> tuple[float, float, float]:
    """Traces of the first three powers of the kernel of the fitted empirical process, at shape `tenths` / 10.

    The kernel is the Brownian bridge's less the part that the estimates absorb (Durbin 1973).
    """
    angle = (np.arange(NODES) + 0.5) * np.pi / NODES
    below = (1 - np.cos(angle)) / 2
    g, shape = gumbel_variate(1 - below, maxima), np.full(NODES, tenths / 10)
    with np.errstate(all="ignore"):
        height, slope, _ = growth(g, shape)
    density = np.exp(-(1 + shape) * g) * (below if maxima else 1)
    drift = (density * np.array([np.ones(NODES), height, slope]))[free_parameters(maxima, zero_shape)]
    steps = np.diff(drift, prepend=0, append=0)
    information = (steps / np.diff(below, prepend=0, append=1)) @ steps.T
    kernel = np.minimum.outer(below, below) - np.outer(below, below) - drift.T @ np.linalg.solve(information, drift)
    kernel *= np.pi / NODES / np.sqrt(below * (1 - below))
    square = kernel @ kernel
    return float(np.trace(kernel)), float(np.trace(square)), float((square * kernel.T).sum())


@np.errstate(all="ignore")
def anderson_darling(batch: Batch, theta: Array, zero_shape: bool = False) -> Array:
    """Each row's p-value, from the chi-square that shares three cumulants with the statistic's limit."""
    z = (untie(batch).values - theta[:, LOC, None]) * np.exp(-theta[:, LOG_SCALE, None])
    t = np.exp(-to_gumbel(z, theta[:, SHAPE, None])).clip(1e-12, 30 if batch.maxima else 1 - 1e-12)
    log_below, log_above = (-t, np.log(-np.expm1(-t))) if batch.maxima else (np.log1p(-t), np.log(t))
    n = batch.counts
    share = (2 * np.arange(z.shape[1]) + 1) / n[:, None]
    statistic = -n - batch.weighted(share * log_below + (2 - share) * log_above).sum(axis=1)
    tenths = np.rint(10 * np.nan_to_num(theta[:, SHAPE]).clip(-1, 2)).astype(int).tolist()
    first, second, third = np.array([_null_cumulants(each, batch.maxima, zero_shape) for each in tenths]).T
    freedom = second**3 / third**2
    return chdtrc(freedom, np.maximum((statistic - first) * second / third + freedom, 0))
