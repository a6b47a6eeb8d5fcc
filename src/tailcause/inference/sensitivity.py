"""Omitted-variable bounds (Chernozhukov, Cinelli, Newey, Sharma and Syrgkanis 2022, "Long story short").

A confounder that explains a share `outcome` of the outcome's residual variance, and a share `treatment` of the
variance of the Riesz representer, moves an average effect by at most

    |correlation| * sqrt(outcome * treatment / (1 - treatment)) * sqrt(E[residual^2] * E[representer^2]).

The first two factors are the confounder's *strength*; the last is estimated from the data.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.inference.influence import Uncertainty, average


def strength(outcome: Any, treatment: Any, correlation: float) -> Any:
    """The shares are numbers or arrays."""
    return correlation * (outcome * treatment / (1 - treatment)) ** 0.5


def equal_share(needed: float, correlation: float) -> float:
    """The share that, explained on both sides, gives the strength `needed`: the robustness value."""
    return 2 * needed / (needed + float(np.sqrt(needed**2 + 4 * correlation**2)))


def shares_like(outcome_r2: float, treatment_r2: float, times: float) -> tuple[float, float]:
    """The shares of a confounder `times` as strong as a covariate with these partial R², each at most 1.

    These are the bounds of Cinelli and Hazlett (2020, section 4.4). The outcome's has the factor η², because holding
    the treatment fixed ties the confounder to the covariate, and so hides some of the covariate's strength.
    """
    treatment = times * treatment_r2 / (1 - treatment_r2)
    if treatment >= 1:
        return float(outcome_r2 > 0), 1.0
    tie = treatment * treatment_r2 / (1 - times * treatment_r2)
    eta_square = (times**0.5 + tie**0.5) ** 2 / (1 - tie)
    return min(eta_square * outcome_r2 / (1 - outcome_r2), 1.0), treatment


def least(holds: Callable[[float], bool], most: float) -> float:
    """The number from 0 to `most` at which `holds` turns true, by bisection."""
    if holds(0.0):
        return 0.0
    low, high = 0.0, most
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


@dataclass(frozen=True)
class BiasBound:
    """An estimate, its largest bias per unit of strength, and the (2, 2) sampling covariance of the two.

    `reach` is the distance from the estimate to its (lower, upper) confidence limit, in standard errors.
    """

    estimate: float
    bias: float
    covariance: Array
    reach: tuple[float, float]

    @classmethod
    def of(
        cls,
        psi: Array,
        riesz_square: Array,
        residual_square: Array,
        weights: Array,
        clusters: Array | None,
        crossed: Array | None = None,
        *,
        se: float,
        interval: tuple[float, float],
    ) -> BiasBound:
        """With no confounder the limits are `interval`, which may allow for more than `psi` shows (repeated splits)."""
        (estimate, riesz, residual), parts = average(np.column_stack([psi, riesz_square, residual_square]), weights)
        bias = float(np.sqrt(riesz) * np.sqrt(residual))
        bias_parts = bias / 2 * (parts[:, 1] / riesz + parts[:, 2] / residual)
        spread = Uncertainty.of(np.column_stack([parts[:, 0], bias_parts]), clusters, crossed)
        stretch = np.array([se / spread.se[0], 1.0])
        reach = (float(estimate - interval[0]) / se, float(interval[1] - estimate) / se)
        return cls(float(estimate), bias, spread.covariance * np.outer(stretch, stretch), reach)

    def limit(self, strength: float, side: int, *, sampling: bool) -> float:
        """The lower (side -1) or upper (side 1) bound on the effect, with or without sampling error."""
        mix = np.array([1.0, side * strength])
        margin = self.reach[side > 0] * float(np.sqrt(max(mix @ self.covariance @ mix, 0))) if sampling else 0.0
        return self.estimate + side * (strength * self.bias + margin)

    def reaches(self, null: float, strength: float, *, sampling: bool) -> bool:
        side = 1 if null > self.estimate else -1
        return side * (self.limit(strength, side, sampling=sampling) - null) >= 0

    def strength_to_reach(self, null: float, *, sampling: bool) -> float:
        """The least strength at which the bounds take in `null`. A limit is convex in it, and so crosses once."""
        return least(partial(self.reaches, null, sampling=sampling), abs(self.estimate - null) / self.bias)
