"""Effects by group and the best linear projection, from per-row scores whose conditional mean is the effect."""

import numpy as np
from scipy import special

from tailcause._types import Array
from tailcause.inference.influence import Uncertainty, unit_sums

LARGEST_LEVERAGE = 0.9


def _undo_leverage(leverage: Array) -> Array:
    """A unit pulls the fit towards itself, so its residual understates its error by this factor."""
    return 1 / np.sqrt(1 - np.minimum(leverage, LARGEST_LEVERAGE))


def group_means(psi: Array, codes: Array, weights: Array, clusters: Array | None) -> tuple[Array, Uncertainty]:
    """The weighted mean of `psi` in each group (codes from 0). Every group needs two independent units or more."""
    k = int(codes.max()) + 1
    share = weights / np.bincount(codes, weights)[codes]
    means = np.bincount(codes, share * psi)
    contributions = share * (psi - means[codes])
    if clusters is None:
        # Groups share no rows, so each stands alone and no (rows, groups) table is needed.
        sizes = np.bincount(codes)
        contributions = contributions * _undo_leverage(share) * np.sqrt(1 - 1 / sizes[codes])
        alone = [Uncertainty.of(part) for part in np.split(contributions[np.argsort(codes)], np.cumsum(sizes)[:-1])]
        return means, Uncertainty(np.diag([u.covariance.item() for u in alone]), np.concatenate([u.dof for u in alone]))
    cell, cells = clusters * k + codes, (int(clusters.max()) + 1) * k
    leverage = np.bincount(cell, share, cells).reshape(-1, k)
    sums = np.bincount(cell, contributions, cells).reshape(-1, k) * _undo_leverage(leverage)
    spread = Uncertainty.of(sums * np.sqrt(1 - 1 / len(sums)))
    return means, Uncertainty(spread.covariance, np.minimum(spread.dof, (leverage > 0).sum(axis=0) - 1))


def project(psi: Array, x: Array, weights: Array, clusters: Array | None) -> tuple[Array, Uncertainty]:
    """Weighted least squares of `psi` on an intercept and `x` (rows, k), whose columns must be independent."""
    share = weights / weights.sum()
    centre = share @ x
    spread = np.sqrt(share @ np.square(x - centre))
    design = np.column_stack([np.ones(len(x)), (x - centre) / spread])
    pull = (design * share[:, None]) @ np.linalg.inv((design.T * share) @ design)
    coefficients = psi @ pull
    leverage = unit_sums(np.einsum("ij,ij->i", pull, design), clusters)
    sums = unit_sums(pull * (psi - design @ coefficients)[:, None], clusters)
    sums *= (_undo_leverage(leverage) * np.sqrt(1 - 1 / len(sums)))[:, None]
    to_user_units = np.diag(np.r_[1.0, 1 / spread])
    to_user_units[1:, 0] = -centre / spread
    return coefficients @ to_user_units, Uncertainty.of(sums @ to_user_units)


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
