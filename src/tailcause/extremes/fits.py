"""One model fitted to any number of samples. A single fit is the case of one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.extremes.batch import ABOVE, BELOW, POINT, Batch, batches
from tailcause.extremes.densities import gev_logpdf, gpd_logpdf
from tailcause.extremes.goodness import anderson_darling, untie
from tailcause.extremes.likelihood import LOC, LOG_SCALE, SHAPE
from tailcause.extremes.mle import free_parameters, maximum_likelihood, observed_covariance
from tailcause.extremes.profile import Peak
from tailcause.extremes.risk_sets import as_complete
from tailcause.extremes.simulation import Model, Simulator
from tailcause.extremes.solvers import SHAPE_FLOOR

N_DRAWS = 1_000
OPTIONAL = ("bounds", "rates", "yearly")


@dataclass(frozen=True, eq=False)
class Samples:
    """Sample i is the sorted `values[starts[i]:][:counts[i]]`, in the user's units."""

    values: Array
    starts: Array
    counts: Array
    origins: Array
    """The threshold, or for maxima a central value. Fits measure from it, so that a large offset costs no digits."""
    totals: Array
    """The observations from which the exceedances were drawn; for maxima, `sizes`."""
    bounds: tuple[Array, ...] | None = None
    """Each sample's censored values and truncation points, as in `Batch`. `values` and `counts` are of exact values."""
    rates: Array | None = None
    """(samples, 2): `rate` and the variance of its logarithm, where they are not those of a simple share."""
    yearly: Array | None = None
    """(samples, 2): the observations to a year and the variance of its logarithm, which is above 0 for a list of events
    and 0 for regular readings. NaN where the dates do not tell."""

    def __getitem__(self, row: int) -> Array:
        return self.values[self.starts[row] :][: self.counts[row]]

    @classmethod
    def stacked(cls, parts: Sequence[Array], origins: Any, totals: Any, **optional: Sequence[Any]) -> Samples:
        """From each sample's own values. An optional field comes as a list, all of None if it does not apply."""
        counts = np.array([len(part) for part in parts], dtype=int)
        given: dict[str, Any] = {
            name: tuple(items) if name == "bounds" else np.array(items, dtype=float)
            for name, items in optional.items()
            if items and items[0] is not None
        }
        values, starts = np.concatenate([np.empty(0), *parts]), np.cumsum(counts) - counts
        return cls(values, starts, counts, np.array(origins, float), np.array(totals, int), **given)

    @classmethod
    def joined(cls, parts: Sequence[Samples]) -> Samples:
        def column(name: str) -> list[Any]:
            return [item for part in parts if getattr(part, name) is not None for item in getattr(part, name)]

        values = [part[row] for part in parts for row in range(len(part.counts))]
        return cls.stacked(values, column("origins"), column("totals"), **{name: column(name) for name in OPTIONAL})

    def take(self, rows: Array) -> Samples:
        taken: dict[str, Any] = {
            k: v[rows] for k, v in vars(self).items() if k != "values" and isinstance(v, np.ndarray)
        }
        if self.bounds is not None:
            taken["bounds"] = tuple(self.bounds[row] for row in np.arange(len(self.counts))[rows])
        return Samples(self.values, **taken)

    def batches(self, maxima: bool) -> Iterator[tuple[Array, Batch]]:
        return batches(self.values, self.starts, self.counts, self.origins, maxima, self.bounds)

    @property
    def n_censored(self) -> Array:
        """The rows fitted that are only bounds."""
        counts = [each[:, [ABOVE, BELOW]].sum() for each in self.bounds or ()]
        return np.array(counts, dtype=int) if counts else np.zeros_like(self.counts)

    @property
    def sizes(self) -> Array:
        """The rows fitted, exact or not."""
        return self.counts + self.n_censored

    @property
    def resolved(self) -> Array:
        """The length of a complete sample that would see as far into the tail: less, where the top is censored."""
        if self.bounds is None:
            return self.counts
        unknown = [each[each[:, POINT] >= self[row][-1], ABOVE].sum() for row, each in enumerate(self.bounds)]
        return self.sizes / (1 + np.array(unknown))

    @property
    def per_year(self) -> Array | None:
        """The observations to a year, if every sample is dated."""
        return None if self.yearly is None or np.isnan(self.yearly).any() else self.yearly[:, 0]

    @property
    def rate(self) -> Array:
        """The chance that an observation is above the threshold; 1 for maxima."""
        return self.sizes / self.totals if self.rates is None else self.rates[:, 0]

    @property
    def rate_error(self) -> Array:
        """The standard error of its logarithm."""
        return np.sqrt(1 / self.sizes - 1 / self.totals if self.rates is None else self.rates[:, 1])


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


def _censored_p_values(model: Model, samples: Samples, theta: Array) -> Array:
    """The test of fit, on the complete sample that each censored one stands for."""
    p_values, parts = np.full(len(theta), np.nan), {}
    for row, bounds in enumerate(samples.bounds or ()):
        values = untie(Batch.full(samples[row][None] - samples.origins[row], model.maxima)).values[0]
        complete = as_complete(values, bounds - [samples.origins[row], 0, 0, 0], theta[row], model.maxima)
        if np.isfinite(complete).all():
            parts[row] = complete
    whole = Samples.stacked(list(parts.values()), np.zeros(len(parts)), [len(part) for part in parts.values()])
    p_values[list(parts)] = fit_samples(model, whole).fit_p_value
    return p_values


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
    if samples.bounds:
        fits.fit_p_value[:] = _censored_p_values(model, samples, fits.theta)
    return fits
