"""From influence values to errors, intervals and simultaneous bands.

A *contribution* is one row's share of an estimate's error: estimate - truth is about the sum of the contributions.
Arrays of them are (rows,) or (rows, estimates).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from tailcause._types import Array
from tailcause.inference.spectrum import positive_spectrum

BAND_DRAWS = 4000
LARGEST_LEVERAGE = 0.75


def average(values: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted mean over rows, and each row's contribution to its error."""
    share = weights / weights.sum()
    mean = share @ values
    contributions = values - mean
    np.multiply(contributions.T, share, out=contributions.T)
    return mean, contributions


def unit_sums(contributions: Array, clusters: Array | None) -> Array:
    """Contributions summed within each independent unit: a cluster (codes from 0), or else a row."""
    if clusters is None:
        return contributions
    n = len(clusters)
    return sparse.csr_array((np.ones(n), (clusters, np.arange(n)))) @ contributions


def left_out(leverage: Array) -> Array:
    """A unit pulls a fit towards itself. Its contribution times this is what leaving it out would move the fit by."""
    return 1 / (1 - np.clip(leverage, 0, LARGEST_LEVERAGE))


def degrees_of_freedom(sums: Array) -> Array:
    """Satterthwaite's: a variance that rests on a few units is itself uncertain. Normal sums give the units' count."""
    squares = sums / np.maximum(np.abs(sums).max(axis=0), np.finfo(float).tiny)
    squares *= squares
    dof = 3 * squares.sum(axis=0) ** 2 / np.maximum(np.einsum("uk,uk->k", squares, squares), 1.0)
    return np.clip(dof, 1, len(sums) - 1)


@dataclass(frozen=True)
class Uncertainty:
    """The sampling covariance (k, k) of k estimates, and the degrees of freedom of each variance (k,)."""

    covariance: Array
    dof: Array

    @classmethod
    def of(
        cls,
        contributions: Array,
        clusters: Array | None = None,
        crossed: Array | None = None,
        leverage: Array | None = None,
    ) -> Uncertainty:
        """Rows are independent unless they share a cluster, or a code of the second grouping, `crossed`.

        With each row's `leverage`, such as its share of a mean, this is the jackknife over units. Without it the units
        are taken to have equal shares.
        """
        if crossed is not None:
            return two_way(lambda codes: cls.of(contributions, codes, None, leverage), clusters, crossed)
        sums = unit_sums(contributions.reshape(len(contributions), -1), clusters)
        units = len(sums)
        if leverage is not None:
            sums = sums * left_out(unit_sums(leverage.reshape(len(leverage), -1), clusters)) * (1 - 1 / units)
        return cls(sums.T @ sums * units / (units - 1), degrees_of_freedom(sums))

    @property
    def se(self) -> Array:
        return np.sqrt(np.diag(self.covariance))

    def times(self, factor: float) -> Uncertainty:
        return Uncertainty(self.covariance * factor, self.dof)

    def margin(self, level: float) -> Array:
        """Half the width of each pointwise interval."""
        return special.stdtrit(self.dof, (1 + level) / 2) * self.se

    def p_value(self, estimate: Array) -> Array:
        """Two-sided, against zero; it agrees with `margin` at every level."""
        return 2 * special.stdtr(self.dof, -np.abs(estimate) / np.maximum(self.se, 1e-150))

    def joint_margin(self, level: float, seed: int = 0) -> Array:
        """Half widths that cover all k estimates at once: the Gaussian multiplier bootstrap, drawn in k dimensions."""
        se = np.where(self.se > 0, self.se, 1.0)
        values, vectors = positive_spectrum([self.covariance / np.outer(se, se)])
        normal = np.random.default_rng(seed).standard_normal((BAND_DRAWS, len(se)))
        # The root is symmetric, and so free of the eigenvectors' signs.
        draws = np.linalg.multi_dot([normal, vectors * np.sqrt(values), vectors.T])
        tail = min(special.ndtr(-np.quantile(np.abs(draws, out=draws).max(axis=1), level)), (1 - level) / 2)
        return -special.stdtrit(self.dof, tail) * self.se


def groupings(clusters: Array | None, crossed: Array | None) -> list[Array | None]:
    """The one grouping by which errors are clustered; or the two, and then the cells in which they meet."""
    if clusters is None or crossed is None:
        return [crossed if clusters is None else clusters]
    return [clusters, crossed, np.unique(clusters * (crossed.max() + 1) + crossed, return_inverse=True)[1]]


def two_way(
    spread_by: Callable[[Array | None], Uncertainty], clusters: Array | None, crossed: Array | None
) -> Uncertainty:
    """`spread_by` gives the uncertainty under any one grouping."""
    return combined([spread_by(codes) for codes in groupings(clusters, crossed)])


def combined(spreads: list[Uncertainty]) -> Uncertainty:
    """One uncertainty for each of `groupings`, joined as V1 + V2 - V12 (Cameron, Gelbach and Miller 2011).

    That difference can be too small by chance, or negative. So no variance is less than that under either grouping
    alone, and the correlations are made positive semi-definite.
    """
    if len(spreads) == 1:
        return spreads[0]
    first, second, cells = (np.diag(spread.covariance) for spread in spreads)
    variance = np.maximum.reduce([first + second - cells, first, second])
    size = np.sqrt(variance) + 1e-150
    values, vectors = positive_spectrum([spread.covariance / np.outer(size, size) for spread in spreads], (1, 1, -1))
    shape = (vectors * values) @ vectors.T + 1e-12 * np.eye(len(size))
    stretch = size / np.sqrt(np.diag(shape))
    dofs = spreads[0].dof, spreads[1].dof
    noise = (first / size**2) ** 2 / dofs[0] + (second / size**2) ** 2 / dofs[1]
    return Uncertainty(shape * np.outer(stretch, stretch), np.clip(1 / (noise + 1e-300), np.minimum(*dofs), sum(dofs)))


def design_effect(values: Array, clusters: Array | None, crossed: Array | None) -> float:
    """How many times the variance of the mean of `values` exceeds what independent rows would give; at least 1."""
    centred = values - values.mean()
    if (clusters is None and crossed is None) or not centred.any():
        return 1.0
    return max(Uncertainty.of(centred, clusters, crossed).covariance.item() / (centred @ centred), 1.0)


def unseen_variance(shares: Array, residuals: Array, treated: Array) -> float:
    """What the variance of sum(shares * residuals) lacks where an arm has by chance drawn few rare, large values.

    An arm without events has no variance of its own. So each arm is given up to two more of the residuals that make
    the variance in both arms, as in Agresti and Coull's interval, but never more than would bring it level with
    them. With noise that is anything like normal, this is about six rows' worth.
    """
    squares = np.square(residuals / (unit := np.abs(residuals).max() or 1.0))
    event, total = squares @ squares / (squares.sum() or 1.0), 0.0
    for arm in (treated, ~treated):
        weights = np.square(shares[arm])
        shortfall = weights.sum() * squares.mean() - weights @ squares[arm]
        total += np.clip(shortfall, 0, 2 * event * (weights @ weights) / (weights.sum() or 1.0))
    return float(total * unit**2)


def pool_repeats(estimates: Array, spreads: list[Uncertainty]) -> tuple[Array, Uncertainty]:
    """Combine repeated splits, (repeats, k): their mean, with a variance that includes the splitting noise."""
    repeats = len(spreads)
    covariance = np.mean([spread.covariance for spread in spreads], axis=0)
    if repeats > 1:
        covariance = covariance + np.atleast_2d(np.cov(estimates, rowvar=False)) / repeats
    return estimates.mean(axis=0), Uncertainty(covariance, np.mean([spread.dof for spread in spreads], axis=0))
