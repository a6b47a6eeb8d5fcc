"""From the two arms' estimates to their difference or ratio, with pointwise intervals and a joint band.

The arms' intervals are lopsided, so they are joined by the method of variance estimates recovery (Zou and Donner 2008).
If a and b are the distances from the two estimates to the limits that move the contrast one way, and r is their
correlation, the contrast's limit lies √(a² + b² - 2 r a b) that way. A ratio is a difference of logarithms.
"""

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from scipy.special import ndtr

from tailcause._types import Array
from tailcause.data.rows import value_text
from tailcause.inference.influence import Uncertainty
from tailcause.quantiles.balance import Arm
from tailcause.quantiles.distribution import Estimate
from tailcause.results.comparison import check_ratio

ROLES = ("control", "treated")


def contrast(
    arms: list[Arm], estimates: list[list[Estimate]], quantiles: Array, ratio: bool, level: float, seed: int
) -> pd.DataFrame:
    """A line for each quantile. `estimates` has a list for each arm, the control's first."""
    k, every = len(quantiles), estimates[0] + estimates[1]
    standard = _correlations(arms, estimates)
    values, se = np.array([each.moved(0) for each in every]), np.array([each.se for each in every])

    def limits(coverage: float) -> Array:
        steps = standard.margin(coverage)
        return np.array([[each.moved(side * z) for each, z in zip(every, steps, strict=True)] for side in (-1, 1)])

    own, signs = limits(level), np.ones(2 * k)
    if ratio:
        y, names = arms[0].sample.y, np.repeat([arm.name for arm in arms], k)
        table = pd.DataFrame({"treatment": names, "estimate": values, "se": se, "ci_lower": own[0], "ci_upper": own[1]})
        for j, quantile in enumerate(quantiles):
            what = f"{arms[0].sample.outcome} at the quantile {value_text(quantile)}"
            check_ratio(table[j::k], what, level, y=y, otherwise=", or quantiles at which both arms are clear of zero")
        se, signs = se / np.abs(values), np.sign(values)

    def scaled(x: Array) -> Array:
        return np.log(np.maximum(signs * x, 0)) if ratio else x

    def recovered(ends: Array) -> Array:
        away = np.abs(np.sort(scaled(ends), axis=0) - scaled(values))
        a, b, r = away[:, k:], away[::-1, :k], standard.covariance.diagonal(k)
        distance = np.where(np.isinf(a + b), np.inf, np.sqrt(np.maximum(a * a + b * b - 2 * r * a * b, 0)))
        return effect + distance * [[-1], [1]]

    finite = np.where(np.isfinite(se), se, 0)
    difference = np.hstack([-np.eye(k), np.eye(k)]) * finite * signs
    covariance = difference @ standard.covariance @ difference.T
    errors = np.where(np.isinf(se[:k] + se[k:]), np.inf, np.sqrt(np.maximum(covariance.diagonal(), 0)))
    effect = scaled(values)[k:] - scaled(values)[:k]
    with np.errstate(all="ignore"):
        found = np.vstack([effect, recovered(own), recovered(limits(_pointwise_level(covariance, level, seed)))])
        found = np.exp(found) if ratio else found
    table = pd.DataFrame(found.T, columns=["estimate", "ci_lower", "ci_upper", "band_lower", "band_upper"])
    table.insert(0, "quantile", quantiles)
    table.insert(2, "se", errors * found[0] if ratio else errors)
    for role, part in zip(ROLES, (slice(k), slice(k, None)), strict=True):
        table[role], table[f"{role}_lower"], table[f"{role}_upper"] = values[part], *own[:, part]
    return table + 0.0  # a lower tail is a negated upper one, and would show -0


def _correlations(arms: list[Arm], estimates: list[list[Estimate]]) -> Uncertainty:
    """Of all the estimates, each in its own standard errors."""
    shares = np.hstack([each.errors.shares for own in estimates for each in own])
    allowances = (np.hstack([each.errors.allowance for each in own]) for own in estimates)
    covariance = arms[0].covariance(shares).covariance + block_diag(*(each.T @ each for each in allowances))
    size = np.sqrt(covariance.diagonal()) + 1e-150
    correlation = covariance / size / size[:, None]
    np.fill_diagonal(correlation, 1)
    units = np.repeat([arm.n_units for arm in arms], len(estimates[0]))
    return Uncertainty(correlation, np.minimum([each.dof for own in estimates for each in own], units - 1))


def _pointwise_level(covariance: Array, level: float, seed: int) -> float:
    """The coverage that each interval needs for all of them to hold at `level`."""
    varying = np.flatnonzero(covariance.diagonal() > 0)
    if len(varying) < 2:
        return level
    spread = Uncertainty(covariance[np.ix_(varying, varying)], np.full(len(varying), np.inf))
    return float(2 * ndtr(spread.joint_margin(level, seed)[0] / spread.se[0]) - 1)
