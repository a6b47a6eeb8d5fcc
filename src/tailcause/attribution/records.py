"""Many records under one trend model, and its likelihood (Philip et al. 2020).

Every value is carried to the reference climate, by taking off b·x or by dividing by exp(b·x). There all follow one law.
Parameters are rows of (b for each column of x, location, log scale, shape).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tailcause._types import Array
from tailcause.attribution.laws import LOGGED, Law, law_of

SLOPE, LOC, LOG_SCALE, SHAPE = 0, -3, -2, -1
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

    def carrying(self, trend: Array) -> tuple[Array, Array, Array, Array]:
        """The values (n, records) in the reference climate, and their first and second derivatives in the trend; then
        that of the log of their stretch, which is a line in it."""
        z = self.carried(self.z.T, trend)
        if (origin := self._origin) is None:
            return z, -np.ones(1), np.zeros(1), np.zeros(1)
        return z, -(z + origin) / origin, (z + origin) / origin**2, -1 / origin

    def terms(self, r: Array, s: Array, shape: Array) -> Array:
        """Each value's part of the log likelihood in the reference climate, (n, records), given the law's arguments."""
        terms = self.law.logpdf(r, s, shape)
        if self.model.above is not None:
            terms = np.where(self.known.T, terms, np.log1p(-self.law.sf(r, s, shape)))
        return self.counts.T * np.where(self.seen.T, terms, 0)

    def possible(self, theta: Array) -> Array:
        """Whether each record has a likelihood at all."""
        r = self.carried(self.z.T, self.trend(theta)) - theta[:, LOC]
        return np.isfinite(self.terms(r, theta[:, LOG_SCALE], theta[:, SHAPE]).sum(axis=0))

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
