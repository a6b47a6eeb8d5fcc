"""Estimates from unbiased probability-weighted moments: L-moments for the GEV, PWM for the GPD."""

import numpy as np
from scipy.special import gammaln

from tailcause._types import Array
from tailcause.extremes.batch import Batch
from tailcause.extremes.densities import from_gumbel

LOG_2, LOG_3 = np.log(2), np.log(3)
MOMENT_RANGE = 0.5
"""From this shape the sample moments have infinite variance, and the estimate, which cannot pass 1, runs low."""


def l_moments(batch: Batch) -> tuple[Array, Array, Array]:
    """Each sample's first three L-moments."""
    rank, n = np.arange(batch.values.shape[1], dtype=float), batch.counts
    sums = batch.weighted(batch.values) @ np.stack([np.ones_like(rank), rank, rank * (rank - 1)], axis=1)
    b0, b1, b2 = sums[:, 0] / n, sums[:, 1] / n / (n - 1), sums[:, 2] / n / (n - 1) / (n - 2)
    return b0, 2 * b1 - b0, 6 * b2 - 6 * b1 + b0


def _gev_shape(skewness: Array, refinements: int) -> Array:
    """Solve (3^shape - 1) / (2^shape - 1) = (3 + L-skewness) / 2, from the approximation of Hosking et al. (1985)."""
    ratio = (3 + np.clip(skewness, -0.95, 1 - 1e-9)) / 2

    def approximate(ratio: Array) -> Array:
        c = 1 / ratio - LOG_2 / LOG_3
        return -7.859 * c - 2.9554 * c**2

    def exact_ratio(shape: Array) -> Array:
        return from_gumbel(LOG_3, shape) / from_gumbel(LOG_2, shape)

    shape = approximate(ratio)
    for _ in range(refinements):
        reached = exact_ratio(shape)
        shape = shape + (ratio - reached) * 1e-6 / (exact_ratio(shape + 1e-6) - reached)
    return shape


def moment_estimates(batch: Batch, shape: Array | None = None, refinements: int = 6) -> Array:
    """Rows of (loc, log scale, shape), with the shape estimated unless it is given."""
    mean, spread, third = l_moments(batch)
    if not batch.maxima:
        shape = 2 - mean / spread if shape is None else shape
        return np.stack([np.zeros_like(mean), np.log(mean * (1 - shape)), shape], axis=1)
    shape = _gev_shape(third / spread, refinements) if shape is None else shape
    log_gamma = gammaln(1 - shape)
    scale = spread / (from_gumbel(LOG_2, shape) * np.exp(log_gamma))
    standard_mean = np.where(np.abs(shape) < 1e-8, np.euler_gamma, np.expm1(log_gamma) / shape)
    return np.stack([mean - scale * standard_mean, np.log(scale), shape], axis=1)
