"""Limits for parameters, levels and exceedance probabilities, by whichever kind of interval is asked for."""

import numpy as np

from tailcause._types import Array
from tailcause.data.options import check_choice, check_number, check_shared, refuse_unused
from tailcause.errors import InputError
from tailcause.extremes.densities import endless_to_gumbel, from_gumbel, to_gumbel
from tailcause.extremes.fits import N_DRAWS, Fits
from tailcause.extremes.layers import endless_layer_mean, layer_mean
from tailcause.extremes.likelihood import LOC, LOG_SCALE, SHAPE
from tailcause.extremes.profile import (
    SIDES,
    critical_value,
    level_and_gradient,
    level_limits,
    parameter_limits,
    region_edge,
)
from tailcause.extremes.simulation import Simulator
from tailcause.extremes.solvers import increasing_root

MAX_DRAWS = 100_000
RATE_MATTERS = 1.2
"""Published limits for a given threshold hold the exceedance rate fixed. Just above the threshold the rate is most of
the uncertainty, so it is counted even then wherever it would multiply the standard error by more than this."""
RAREST = 36.0
"""The Gumbel variate of a probability of 2e-16."""


class Bands:
    """Intervals of one kind. Each method takes `rows`, the fit that each query is about."""

    def __init__(
        self, fits: Fits, interval: str | None, level: float, n_draws: int | None, seed: int, in_years: bool = False
    ) -> None:
        kinds = ("profile" if fits.model.method == "mle" else "fiducial", "bootstrap", "delta")
        self.fits, self.level, self.kind = fits, level, kinds[0] if interval is None else interval
        check_choice(f"interval (for method={fits.model.method!r})", self.kind, kinds)
        if self.kind == "bootstrap" and any(map(len, fits.samples.bounds or ())):
            raise InputError(
                "A bootstrap would need the limit at which each exact value would have been censored or hidden, which "
                "the data do not give. Use the default, interval='profile'."
            )
        check_shared(level=level, seed=seed)
        if self.kind in ("profile", "delta"):
            refuse_unused(f"to a {self.kind} interval", n_draws=n_draws)
        n_draws = N_DRAWS if n_draws is None else n_draws
        check_number("n_draws", n_draws, above=2 / (1 - level) - 1, below=MAX_DRAWS + 1, integer=True)
        self.simulator = Simulator(fits.model, self.kind, n_draws, seed)
        self.rate_error = fits.samples.rate_error
        if in_years and fits.samples.yearly is not None:
            self.rate_error = np.sqrt(self.rate_error**2 + fits.samples.yearly[:, 1])
        self.z, self.tails = critical_value(level), 0.5 + SIDES * level / 2

    def _draws(self, row: int) -> Array:
        return self.simulator.draws(self.fits.theta[row], self.fits.samples.counts[row])

    def _percentiles(self, draws: Array) -> Array:
        return np.quantile(draws, self.tails, method="nearest")

    def parameter(self, index: int) -> Array:
        """(fits, 2) limits for loc, scale or shape in the user's units."""
        fits = self.fits
        limits = fits.theta[:, index, None] + SIDES * self.z * np.sqrt(fits.covariance[:, index, index, None])
        if self.kind == "profile":
            for rows, peak in fits.peaks():
                limits[rows] = parameter_limits(peak, index, self.level)
            limits = np.maximum(limits, -1) if index == SHAPE else limits  # the likelihood is not defined beyond
        elif self.kind != "delta":
            limits = np.array([self._percentiles(self._draws(row)[:, index]) for row in range(len(limits))])
        if index == LOC:
            return fits.model.own(limits + fits.samples.origins[:, None])[:, :: fits.model.sign]
        return np.exp(limits) if index == LOG_SCALE else limits

    def _fixed_rate(self, rows: Array, g: Array, shortfall: bool = False) -> tuple[Array, Array, Array]:
        """Estimate, standard error and limits, measured from each sample's origin."""
        fits = self.fits.take(rows)
        estimate, gradient = level_and_gradient(fits.theta, g, shortfall)
        se = np.sqrt(np.einsum("ri,rij,rj->r", gradient, fits.covariance, gradient))
        limits = estimate[:, None] + SIDES * self.z * se[:, None]
        if self.kind == "profile":
            for part, peak in fits.peaks():
                limits[part] = level_limits(peak, g[part], self.level, shortfall)
        elif self.kind != "delta":
            for query, row in enumerate(rows):
                loc, log_scale, shape = self._draws(row).T
                height = from_gumbel(g[query], shape)
                height = (height + 1) / np.maximum(1 - shape, 0) if shortfall else height
                limits[query] = self._percentiles(loc + np.exp(log_scale) * height)
        return estimate, se, limits

    @np.errstate(all="ignore")
    def levels(self, rows: Array, g: Array, shortfall: bool, given_threshold: bool) -> tuple[Array, Array, Array]:
        """Estimate, standard error and (queries, 2) limits of the level at each Gumbel variate."""
        estimate, se, limits = self._fixed_rate(rows, g, shortfall)
        _, log_scale, shape = self.fits.theta[rows].T
        extra = np.exp(log_scale + shape * g) * self.rate_error[rows] / (1 - shape if shortfall else 1)
        if given_threshold and self.fits.samples.bounds is None:
            extra = np.where(np.hypot(se, extra) > RATE_MATTERS * se, extra, 0)
        limits = estimate[:, None] + SIDES * np.hypot(limits - estimate[:, None], self.z * extra[:, None])
        origins = self.fits.samples.origins[rows]
        return estimate + origins, np.hypot(se, extra), limits + origins[:, None]

    @np.errstate(all="ignore")
    def layers(self, rows: Array, starts: Array, ends: Array) -> Array:
        """(4, queries): each layer's expected cost for one observation, with its error and limits."""
        fits, samples = self.fits, self.fits.samples
        theta, starts, ends = fits.theta[rows], starts - samples.origins[rows], ends - samples.origins[rows]
        estimate, extra = layer_mean(theta, starts, ends), self.rate_error[rows]
        steps = 1e-6 * np.eye(3)[:, None]
        gradient = (layer_mean(theta + steps, starts, ends) - layer_mean(theta - steps, starts, ends)).T / 2e-6
        se = np.hypot(np.sqrt(np.einsum("ri,rij,rj->r", gradient, fits.covariance[rows], gradient)), estimate * extra)
        limits = np.maximum(estimate[:, None] + SIDES * self.z * se[:, None], 0)
        if self.kind != "delta":
            edges: dict[int, Array] = {}
            for part, peak in fits.peaks() if self.kind == "profile" else ():
                edges |= zip(part.tolist(), region_edge(peak, self.level), strict=True)
            for query, row in enumerate(rows):
                costs = layer_mean(edges[row] if edges else self._draws(row), starts[query], ends[query])
                limits[query] = (costs.min(), costs.max()) if edges else self._percentiles(costs)
            spread = np.hypot(np.log(limits / estimate[:, None]), self.z * extra[:, None])
            limits = np.where(np.isnan(spread) | np.isinf(spread), limits, estimate[:, None] * np.exp(SIDES * spread))
        endless = list(map(endless_layer_mean, theta, starts, ends, samples.resolved[rows], strict=True))
        return samples.rate[rows] * np.array([estimate, se, limits[:, 0], np.fmax(limits[:, 1], endless)])

    @np.errstate(all="ignore")
    def variates(self, rows: Array, values: Array) -> tuple[Array, Array, Array]:
        """Each value's Gumbel variate, with its error and limits: where the band of levels crosses that value."""
        loc, log_scale, shape = self.fits.theta[rows].T
        values, scale = values - self.fits.samples.origins[rows], np.exp(log_scale)
        estimate = to_gumbel((values - loc) / scale, shape)
        query, side = np.repeat(np.arange(len(rows)), 2), np.tile([1, 0], len(rows))

        def gap(g: Array, active: Array) -> Array:
            limit = self._fixed_rate(rows[query[active]], g)[2][np.arange(len(g)), side[active]]
            return np.arcsinh((limit - values[query[active]]) / scale[query[active]])

        lowest = -3.5 if self.fits.model.maxima else 1e-6
        start = np.clip(estimate, lowest + 1e-3, 12)[query]
        first = gap(start, np.arange(len(query)))
        guess = start - np.sign(first) * 0.3
        limits = increasing_root(gap, (start, first), guess, (lowest, RAREST), 1e-4).reshape(-1, 2)
        limits = np.maximum(np.where(np.isnan(limits), SIDES * np.inf, limits), lowest)

        _, gradient = level_and_gradient(self.fits.theta[rows], estimate, False)
        spread = np.sqrt(np.einsum("ri,rij,rj->r", gradient, self.fits.covariance[rows], gradient))
        se, extra = (
            spread / np.exp(log_scale + self.fits.theta[rows, SHAPE] * estimate),
            self.rate_error[rows],
        )
        widened = estimate[:, None] + SIDES * np.hypot(limits - estimate[:, None], self.z * extra[:, None])
        limits = np.where(np.isfinite(estimate[:, None]), widened, limits)

        samples = self.fits.samples.take(rows)
        endless = endless_to_gumbel((values - loc) / scale, shape, samples.resolved)
        limits[:, 0] = np.minimum(limits[:, 0], endless)
        # A moment fit can end short of the largest value, but what was observed is not impossible.
        seen = values <= samples.values[samples.starts + samples.counts - 1] - samples.origins
        return np.where(seen & (estimate == np.inf), endless, estimate), np.hypot(se, extra), limits
