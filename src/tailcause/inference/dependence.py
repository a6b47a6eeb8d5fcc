"""Errors and folds for rows that are not independent: clusters, and series in time."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tailcause._types import Array
from tailcause.inference.influence import Uncertainty, degrees_of_freedom

MAX_UNITS = 2_000
"""More units than this are merged, which costs a standard error under 2% of its precision."""
MAX_MODES = 300
MIN_MODES = 6


@dataclass(frozen=True)
class Units:
    """The groups of rows whose contributions are summed before they are squared."""

    codes: Array
    serial: bool
    """Whether the units follow each other in time, and so are correlated too."""

    @classmethod
    def of(cls, n: int, clusters: Array | None, serial: bool) -> Units:
        """With `serial`, rows are in time order. Clusters take precedence: each holds a whole series."""
        if serial and clusters is None:
            return cls(np.arange(n) * min(n, MAX_UNITS) // n, True)
        codes = np.arange(n) if clusters is None else clusters
        if codes.max() >= MAX_UNITS:
            codes = (np.random.default_rng(0).permutation(codes.max() + 1) % MAX_UNITS)[codes]
        return cls(codes, False)

    @property
    def count(self) -> int:
        return int(self.codes.max()) + 1

    def modes(self, series: Array) -> Array | None:
        """Slow cosines (modes, units) on which the unit sums are nearly independent; None unless serial.

        This is the equal-weighted cosine estimator of the long-run variance (Lazarus, Lewis, Stock and Watson, 2018).
        Their count of modes is the most used: fewer when `series` (n,) is so persistent that its spectrum would fall
        by over about 8% across them.
        """
        if not self.serial:
            return None
        n = len(series)
        count = min(0.4 * n ** (2 / 3), MAX_MODES)
        blocks = min(int(4 * count), n)
        sums = np.bincount(np.arange(n) * blocks // n, series - series.mean())
        persistence = np.clip(sums[1:] @ sums[:-1] / (sums @ sums + 1e-300), 1e-3, 1)
        count = max(int(min(count, blocks * (1 - persistence) / (2 * np.pi * np.sqrt(persistence)))), MIN_MODES)
        angles = np.pi * np.outer(np.arange(1, count + 1), (np.arange(self.count) + 0.5) / self.count)
        return np.sqrt(2 / count) * np.cos(angles)


def independent(sums: Array, modes: Array | None) -> Array:
    """Unit sums as uncorrelated rows whose cross product is the covariance."""
    return sums if modes is None else modes @ sums


def uncertainty(sums: Array, modes: Array | None) -> Uncertainty:
    if modes is None:
        return Uncertainty.of(sums)
    rows = modes @ sums
    return Uncertainty(rows.T @ rows, np.minimum(degrees_of_freedom(sums), len(modes)))


def grouping(codes: Array, count: int, weights: Array) -> sparse.csc_array:
    """The (count, n) matrix that takes weighted sums of rows by code."""
    return sparse.csc_array((weights, codes, np.arange(len(codes) + 1)), shape=(count, len(codes)))


def stretches(n: int) -> Array:
    """Codes for runs of consecutive rows, long enough to hold most of a series' memory."""
    return np.arange(n) // max(int(np.sqrt(n) / 2), 1)
