"""From influence values to errors, intervals and simultaneous bands.

A *contribution* is one row's share of an estimate's error: estimate - truth is about the sum of the contributions.
Arrays of them are (rows,) or (rows, estimates).
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from tailcause._types import Array

BAND_DRAWS = 4000


def average(values: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted mean over rows, and each row's contribution to its error."""
    share = weights / weights.sum()
    mean = share @ values
    return mean, ((values - mean).T * share).T


def unit_sums(contributions: Array, clusters: Array | None) -> Array:
    """Contributions summed within each independent unit: a cluster (codes from 0), or else a row."""
    if clusters is None:
        return contributions
    n = len(clusters)
    return sparse.csr_array((np.ones(n), (clusters, np.arange(n)))) @ contributions


@dataclass(frozen=True)
class Uncertainty:
    """The sampling covariance (k, k) of k estimates, and the degrees of freedom of each variance (k,)."""

    covariance: Array
    dof: Array

    @classmethod
    def of(cls, contributions: Array, clusters: Array | None = None) -> "Uncertainty":
        sums = unit_sums(contributions.reshape(len(contributions), -1), clusters)
        units = len(sums)
        # Satterthwaite: a variance that rests on a few units is itself uncertain. Normal sums give `units` again.
        squares = np.square(sums / np.maximum(np.abs(sums).max(axis=0), np.finfo(float).tiny))
        dof = 3 * squares.sum(axis=0) ** 2 / np.maximum(np.square(squares).sum(axis=0), 1.0)
        return cls(sums.T @ sums * units / (units - 1), np.clip(dof, 1, units - 1))

    @property
    def se(self) -> Array:
        return np.sqrt(np.diag(self.covariance))

    def margin(self, level: float) -> Array:
        """Half the width of each pointwise interval."""
        return special.stdtrit(self.dof, (1 + level) / 2) * self.se

    def p_value(self, estimate: Array) -> Array:
        """Two-sided, against zero; it agrees with `margin` at every level."""
        return 2 * special.stdtr(self.dof, -np.abs(estimate) / np.maximum(self.se, 1e-150))

    def joint_margin(self, level: float, seed: int = 0) -> Array:
        """Half widths that cover all k estimates at once: the Gaussian multiplier bootstrap, drawn in k dimensions."""
        se = np.where(self.se > 0, self.se, 1.0)
        values, vectors = np.linalg.eigh(self.covariance / np.outer(se, se))
        root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T  # symmetric, so free of eigenvector signs
        draws = np.random.default_rng(seed).standard_normal((BAND_DRAWS, len(se))) @ root
        tail = min(special.ndtr(-np.quantile(np.abs(draws).max(axis=1), level)), (1 - level) / 2)
        return -special.stdtrit(self.dof, tail) * self.se


def pool_repeats(estimates: Array, spreads: list[Uncertainty]) -> tuple[Array, Uncertainty]:
    """Combine repeated splits, (repeats, k): their mean, with a variance that includes the splitting noise."""
    repeats = len(spreads)
    covariance = np.mean([spread.covariance for spread in spreads], axis=0)
    if repeats > 1:
        covariance = covariance + np.atleast_2d(np.cov(estimates, rowvar=False)) / repeats
    return estimates.mean(axis=0), Uncertainty(covariance, np.mean([spread.dof for spread in spreads], axis=0))
