"""Effects by group and the best linear projection, from per-row scores whose conditional mean is the effect."""

import numpy as np
from scipy import special

from tailcause._types import Array
from tailcause.inference.influence import Uncertainty, combined, groupings, left_out, two_way, unit_sums


def group_means(
    psi: Array, codes: Array, weights: Array, clusters: Array | None, crossed: Array | None = None
) -> tuple[Array, Uncertainty]:
    """The weighted mean of `psi` in each group (codes from 0). Every group needs two independent units or more."""
    if crossed is not None:
        found = [group_means(psi, codes, weights, each) for each in groupings(clusters, crossed)]
        return found[0][0], combined([spread for _, spread in found])
    k = int(codes.max()) + 1
    share = weights / np.bincount(codes, weights)[codes]
    means = np.bincount(codes, share * psi)
    contributions = share * (psi - means[codes])
    if clusters is None:
        # Groups share no rows, so each stands alone and no (rows, groups) table is needed.
        members = np.split(np.argsort(codes), np.cumsum(np.bincount(codes))[:-1])
        alone = [Uncertainty.of(contributions[rows], leverage=share[rows]) for rows in members]
        return means, Uncertainty(np.diag([u.covariance.item() for u in alone]), np.concatenate([u.dof for u in alone]))
    cell, cells = clusters * k + codes, (int(clusters.max()) + 1) * k
    sums, leverage = (np.bincount(cell, each, cells).reshape(-1, k) for each in (contributions, share))
    spread = Uncertainty.of(sums, leverage=leverage)
    return means, Uncertainty(spread.covariance, np.clip((leverage > 0).sum(axis=0) - 1, 1, spread.dof))


def project(
    psi: Array, x: Array, weights: Array, clusters: Array | None, crossed: Array | None = None
) -> tuple[Array, Uncertainty]:
    """Weighted least squares of `psi` on an intercept and `x` (rows, k), whose columns must be independent.

    The errors are HC2, with the sum of its rows' leverages for a cluster.
    """
    share = weights / weights.sum()
    centre = share @ x
    spread = np.sqrt(share @ np.square(x - centre))
    design = np.column_stack([np.ones(len(x)), (x - centre) / spread])
    to_user_units = np.diag(np.r_[1.0, 1 / spread])
    to_user_units[1:, 0] = -centre / spread
    pull = (design * share[:, None]) @ np.linalg.inv((design.T * share) @ design)
    coefficients = psi @ pull
    contributions, leverage = pull * (psi - design @ coefficients)[:, None], np.einsum("ij,ij->i", pull, design)

    def spread_by(units: Array | None) -> Uncertainty:
        sums = unit_sums(contributions, units) @ to_user_units
        return Uncertainty.of(sums * np.sqrt(left_out(unit_sums(leverage, units)) * (1 - 1 / len(sums)))[:, None])

    return coefficients @ to_user_units, two_way(spread_by, clusters, crossed)


def score_test(contributions: Array, clusters: Array | None, crossed: Array | None) -> tuple[float, int]:
    """The chi-square for the column sums of `contributions` being zero, and its degrees of freedom.

    Under two groupings it is the lesser of the two.
    """
    found = []
    for units in groupings(clusters, crossed)[:2]:
        sums = unit_sums(contributions, units)
        values, vectors = np.linalg.eigh(sums.T @ sums)
        real = values > max(1e-4 * values[-1], 1e-300)
        found.append(
            (float(np.sum((sums.sum(axis=0) @ vectors[:, real]) ** 2 / values[real])), max(int(real.sum()), 1))
        )
    return min(found)


def joint_p_value(contrasts: Array, estimates: Array, spread: Uncertainty, units: int) -> float:
    """The Wald test that `contrasts @ estimates` is zero, with Hotelling's allowance for few independent units."""
    values, covariance = contrasts @ estimates, contrasts @ spread.covariance @ contrasts.T
    count, scale = len(values), np.sqrt(np.diag(covariance))
    if count == 0 or count >= units or not scale.all():
        return float("nan")
    values = values / scale
    wald = values @ np.linalg.pinv(covariance / np.outer(scale, scale), hermitian=True) @ values
    dof = min(units - count, float(np.median(spread.dof)))
    return float(special.fdtrc(count, dof, wald / count * (units - count) / (units - 1)))
