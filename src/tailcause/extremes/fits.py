"""One model fitted to any number of samples. A single fit is the case of one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tailcause._types import Array
from tailcause.extremes.batch import Batch, batches
from tailcause.extremes.densities import gev_logpdf, gpd_logpdf
from tailcause.extremes.goodness import anderson_darling
from tailcause.extremes.likelihood import LOC, LOG_SCALE, SHAPE
from tailcause.extremes.mle import free_parameters, maximum_likelihood, observed_covariance
from tailcause.extremes.profile import Peak
from tailcause.extremes.simulation import Model, Simulator
from tailcause.extremes.solvers import SHAPE_FLOOR

N_DRAWS = 1_000


@dataclass(frozen=True, eq=False)
class Samples:
    """Sample i is the sorted `values[starts[i]:][:counts[i]]`, in the user's units."""

    values: Array
    starts: Array
    counts: Array
    origins: Array
    """The threshold, or for maxima a central value. Fits measure from it, so that a large offset costs no digits."""
    totals: Array
    """The observations from which the exceedances were drawn; for maxima, `counts`."""

    def __getitem__(self, row: int) -> Array:
        return self.values[self.starts[row] :][: self.counts[row]]

    def take(self, rows: Array) -> Samples:
        return Samples(self.values, self.starts[rows], self.counts[rows], self.origins[rows], self.totals[rows])

    def batches(self, maxima: bool) -> Iterator[tuple[Array, Batch]]:
        return batches(self.values, self.starts, self.counts, self.origins, maxima)


@dataclass(frozen=True, eq=False)
class Fits:
    model: Model
    samples: Samples
    theta: Array
    """(samples, 3): loc less the origin, log scale and shape. A failed fit holds the point where it stopped."""
    covariance: Array
    """(samples, 3, 3), of `theta`; NaN where the fit failed."""
    loglik: Array
    fit_p_value: Array
    """Anderson-Darling; NaN for a moment fit."""

    @property
    def ok(self) -> Array:
        return np.isfinite(self.covariance[:, LOG_SCALE, LOG_SCALE])

    @property
    def on_floor(self) -> Array:
        """Which likelihood fits failed because the likelihood rises all the way to shape -1."""
        return self.theta[:, SHAPE] < SHAPE_FLOOR + 1e-6

    @property
    def free(self) -> Array:
        return free_parameters(self.model.maxima, self.model.zero_shape)

    def take(self, rows: Array) -> Fits:
        parts = (self.theta, self.covariance, self.loglik, self.fit_p_value)
        return Fits(self.model, self.samples.take(rows), *(part[rows] for part in parts))

    def peaks(self) -> Iterator[tuple[Array, Peak]]:
        for rows, batch in self.samples.batches(self.model.maxima):
            yield rows, Peak(batch, self.theta[rows], self.loglik[rows], self.covariance[rows], self.free)

    def natural(self) -> tuple[Array, Array]:
        """Estimates and standard errors (samples, 3) of loc, scale and shape in the user's units."""
        estimate, se = self.theta.copy(), np.sqrt(self.covariance.diagonal(axis1=1, axis2=2))
        estimate[:, LOC] = self.model.own(estimate[:, LOC] + self.samples.origins)
        estimate[:, LOG_SCALE] = np.exp(estimate[:, LOG_SCALE])
        se[:, LOG_SCALE] *= estimate[:, LOG_SCALE]
        return estimate, se


@np.errstate(all="ignore")
def fit_samples(model: Model, samples: Samples, seed: int = 0) -> Fits:
    """Fit every sample. Errors come from the observed information, or for a moment fit from the bootstrap."""
    n = len(samples.counts)
    fits = Fits(model, samples, np.empty((n, 3)), np.full((n, 3, 3), np.nan), np.empty(n), np.full(n, np.nan))
    simulator = Simulator(model, "bootstrap", N_DRAWS, seed)
    for rows, batch in samples.batches(model.maxima):
        if model.method == "mle":
            best = maximum_likelihood(batch, model.zero_shape)
            fits.theta[rows], fits.loglik[rows], inside = best.theta, best.value, best.interior
            fits.covariance[rows[inside]] = observed_covariance(best.hessian[inside], fits.free)
            fits.fit_p_value[rows] = anderson_darling(batch, best.theta, model.zero_shape)
            continue
        fits.theta[rows] = theta = model.by_moments(batch)
        z = (batch.values - theta[:, LOC, None]) * np.exp(-theta[:, LOG_SCALE, None])
        terms = (gev_logpdf if model.maxima else gpd_logpdf)(z, theta[:, SHAPE, None]) - theta[:, LOG_SCALE, None]
        fits.loglik[rows] = np.where(np.isinf(terms).any(axis=1), -np.inf, batch.weighted(terms).sum(axis=1))
        for row in rows[np.isfinite(theta).all(axis=1)]:
            spread = np.cov(simulator.draws(fits.theta[row], samples.counts[row]), rowvar=False)
            fits.covariance[row] = spread * np.outer(fits.free, fits.free)
    return fits
