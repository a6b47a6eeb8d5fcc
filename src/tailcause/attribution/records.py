"""Many records under one trend model, and its likelihood (Philip et al. 2020).

Every value is carried to the reference climate, by taking off b·x or by dividing by exp(b·x). There all follow one law.
Parameters are rows of (b for each column of x, location, log scale, shape).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from tailcause._types import Array
from tailcause.attribution.laws import LOGGED, Law, law_of
from tailcause.extremes.solvers import Maximum, maximise

SLOPE, LOC, LOG_SCALE, SHAPE = 0, -3, -2, -1
STEP = 2e-5
BLOCK = 16_384


@dataclass(frozen=True)
class Model:
    family: str
    proportional: bool
    sign: int = 1
    """-1 for minima."""
    above: float | None = None
    """For the GPD. A value at the threshold is only known not to have passed it."""

    @property
    def logged(self) -> bool:
        return self.family in LOGGED


@dataclass(frozen=True)
class Records:
    """Arrays start with one entry for each record."""

    model: Model
    law: Law
    z: Array
    """(records, n), standardised."""
    seen: Array
    """Which of them are not blank."""
    x: Array
    """(records, n, k), or one for all: the driver and then the covariates, each 0 in the reference climate."""
    centre: Array
    spread: Array
    counts: Array
    """(records, n), or one for all: how many rows each stands for."""

    @classmethod
    def of(cls, model: Model, y: Array, x: Array, counts: Array | None = None) -> Records:
        """`y` has NaN for blanks, and each record must vary."""
        values, seen = model.sign * (np.log(y) if model.logged else y), ~np.isnan(y)
        fitted = values if model.above is None else np.where(y == model.above, np.nan, values)
        centre = np.nanmedian(fitted, axis=1)
        spread = np.ones(len(y)) if model.logged else np.nanmean(np.abs(fitted - centre[:, None]), axis=1)
        z = np.where(seen, values - centre[:, None], 0) / spread[:, None]
        return cls(
            model,
            law_of(model.family, model.sign),
            z,
            seen,
            x,
            centre,
            spread,
            np.ones((1, y.shape[1])) if counts is None else counts,
        )

    def take(self, rows: Array) -> Records:
        x, counts = (each if len(each) == 1 else each[rows] for each in (self.x, self.counts))
        return Records(
            self.model, self.law, self.z[rows], self.seen[rows], x, self.centre[rows], self.spread[rows], counts
        )

    def blocks(self) -> Iterator[Records]:
        """Stretches of a long record that stay in the processor's cache."""
        for start in range(0, self.z.shape[1], BLOCK):
            part = slice(None), slice(start, start + BLOCK)
            yield replace(self, z=self.z[part], seen=self.seen[part], x=self.x[part], counts=self.counts[part])

    def trend(self, theta: Array) -> Array:
        """b·x, (n, records)."""
        return np.einsum("...nk,...k->...n", self.x, theta[:, :LOC]).T

    def standardise(self, y: Array) -> Array:
        return (self.model.sign * (np.log(y) if self.model.logged else y) - self.centre) / self.spread

    def restore(self, z: Array) -> Array:
        """From values (..., records) to the user's units."""
        values = self.model.sign * (self.centre + self.spread * z)
        return np.exp(values) if self.model.logged else values

    @property
    def free(self) -> Array:
        return np.r_[np.ones(self.x.shape[2] + 2, dtype=bool), self.law.has_shape]

    @property
    def known(self) -> Array:
        """Which values are exact."""
        if self.model.above is None:
            return self.seen
        return self.seen & (self.z > self.standardise(np.full(len(self.z), self.model.above))[:, None])

    @property
    def _origin(self) -> Array | None:
        """For a factor, how far the outcome's zero lies below the centre, in spreads. b is per that, as for a shift."""
        return self.centre / self.spread if self.model.proportional and not self.model.logged else None

    def carried(self, z: Array, trend: Array) -> Array:
        """Values (..., records) where b·x is `trend`, as they would be in the reference climate."""
        return z - trend if (origin := self._origin) is None else (z + origin) * np.exp(-trend / origin) - origin

    def trend_between(self, z: Array, carried: Array) -> Array:
        """The inverse of `carried` in its trend."""
        return z - carried if (origin := self._origin) is None else origin * np.log((z + origin) / (carried + origin))

    def log_factor(self, trend: Array) -> Array:
        """For a proportional effect, the log of what such a trend multiplies the outcome by."""
        return self.model.sign * trend if (origin := self._origin) is None else trend / origin

    def terms(self, theta: Array, trend: Array) -> Array:
        """Each value's part of the log likelihood, (records, n)."""
        location, s, shape = theta[:, LOC:].T
        r = self.carried(self.z.T, trend) - location
        terms = self.law.logpdf(r, s, shape) - (0 if self._origin is None else self.log_factor(trend))
        if self.model.above is not None:
            terms = np.where(self.known.T, terms, np.log1p(-self.law.sf(r, s, shape)))
        return self.counts * np.where(self.seen, terms.T, 0)

    def log_likelihood(self, theta: Array) -> Array:
        return self.terms(theta, self.trend(theta)).sum(axis=1)

    def start(self) -> Array:
        """With a shape of 0, under which every value is possible."""
        theta, known = np.zeros((len(self.z), len(self.free))), self.known
        if self.model.above is not None:
            threshold = self.standardise(np.full(len(self.z), self.model.above))
            scale = (self.z * known).sum(axis=1) / known.sum(axis=1) - threshold
            theta[:, LOC] = threshold + scale * np.log(known.sum(axis=1) / (np.vecdot(self.seen, self.counts) + 1))
            theta[:, LOG_SCALE] = np.log(scale)
            return theta
        design = np.dstack([self.x, np.ones(self.x.shape[:2])])
        gram = (design.mT * known[:, None]) @ design + 1e-9 * np.eye(design.shape[2])
        theta[:, :LOG_SCALE] = np.linalg.solve(gram, design.mT @ self.z[:, :, None])[:, :, 0]
        # The reference climate may lie far from the record, where a factor and its line have parted.
        carried = np.where(known.T, self.carried(self.z.T, self.trend(theta)), np.nan)
        theta[:, LOC], theta[:, LOG_SCALE] = np.nanmean(carried, axis=0), np.log(np.nanstd(carried, axis=0))
        return theta


def differenced(records: Records, theta: Array, free: Array, complete: Callable) -> tuple[Array, Array, Array]:
    """The log likelihood at `complete(theta)`, with its gradient and Hessian in the `free` parameters.

    They are finite differences, so any law, under any constraint, needs only its density. The covariates act through
    the trend alone, so one difference in that serves for them all.
    """
    covariates, steps, x = slice(SLOPE + 1, LOC), STEP * np.eye(len(free)), records.x[:, :, SLOPE + 1 :]
    moving = [j for j in np.flatnonzero(free) if j not in range(len(free))[covariates]]
    rest = np.einsum("...nk,...k->...n", x, theta[:, covariates]).T if x.size else 0.0

    def terms(step: Array | float, more_trend: float = 0.0) -> Array:
        whole = complete(theta + step)
        return records.terms(whole, (records.x[:, :, SLOPE] * whole[:, SLOPE, None]).T + (rest + more_trend))

    here, gradient, hessian = terms(0.0), np.zeros(theta.shape), np.zeros((*theta.shape, len(free)))
    if x.size:
        up, down = terms(0.0, STEP), terms(0.0, -STEP)
        gradient[:, covariates] = np.vecmat(up - down, x) / (2 * STEP)
        hessian[:, covariates, covariates] = (x.mT * (up + down - 2 * here)[:, None]) @ x / STEP**2
    value, rises = here.sum(axis=1), {}
    for j in moving:
        moved = terms(steps[j])
        rises[j], fall = moved.sum(axis=1) - value, terms(-steps[j]).sum(axis=1) - value
        gradient[:, j], hessian[:, j, j] = (rises[j] - fall) / (2 * STEP), (rises[j] + fall) / STEP**2
        for k in moving[: moving.index(j)]:
            both = terms(steps[j] + steps[k]).sum(axis=1) - value
            hessian[:, j, k] = hessian[:, k, j] = (both - rises[j] - rises[k]) / STEP**2
        if x.size:
            crossed = np.vecmat(terms(steps[j], STEP) - moved - up + here, x) / STEP**2
            hessian[:, j, covariates] = hessian[:, covariates, j] = crossed
    return value, gradient, hessian


def climb(records: Records, start: Array, free: Array, tolerance: float, complete: Callable | None = None) -> Maximum:
    """`complete(records, parameters, rows)` turns those of a constrained problem into the model's own."""

    def objective(theta: Array, rows: Array) -> tuple[Array, Array, Array]:
        part = records if len(rows) == len(records.z) else records.take(rows)

        def whole(each: Array) -> Array:
            return each if complete is None else complete(part, each, rows)

        values, gradients, hessians = zip(
            *(differenced(each, theta, free, whole) for each in part.blocks()), strict=True
        )
        return reduce(np.add, values), reduce(np.add, gradients), reduce(np.add, hessians)

    return maximise(objective, start, free, tolerance)


@np.errstate(all="ignore")
def maximum_likelihood(records: Records) -> Maximum:
    """The shape is freed last, since from a poor start it may run to an edge."""
    free = records.free
    first = climb(records, records.start(), np.r_[free[:SHAPE], False], 1e-2 if free[SHAPE] else 1e-8)
    return climb(records, first.theta, free, 1e-8) if free[SHAPE] else first
