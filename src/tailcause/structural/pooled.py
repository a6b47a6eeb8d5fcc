"""Tail targets of the gpd family. A row is a day or a claim, so they are of all rows pooled, and not each row's own.

Such a target is no average over rows. Each is written as one, to first order about the θ at which it is asked.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
lazy from scipy.optimize import brentq

from tailcause._types import Array
from tailcause.families.laws import Peaks

type RowValues = Callable[[Peaks], Array]
type Measure = Callable[[Peaks, Array], RowValues]
"""From the rows' laws and their shares of the population."""


@dataclass(frozen=True)
class Pooled:
    """A `Part` whose weighted mean is the measure of the rows' mixture."""

    law: Callable[[Array], Peaks]
    measure: Measure
    unit: float
    weights: Array

    def about(self, theta: Array, t: Array) -> Callable[[Array, Array], Array]:
        values = self.measure(self.law(theta), self.weights / self.weights.sum())
        return lambda moved, t: self.unit * values(self.law(moved))

    def __call__(self, theta: Array, t: Array) -> Array:
        return self.about(theta, t)(theta, t)


def _quantile(chance: float, law: Peaks, shares: Array) -> float:
    """0 where the threshold itself is not passed so often."""
    if not np.isfinite(highest := float(law.isf(chance).max())):
        return np.nan
    if shares @ law.sf(0.0) <= chance:
        return 0.0

    def gap(log: float) -> float:
        return np.log(shares @ law.sf(np.expm1(log)) / chance + 1e-300)

    return float(np.expm1(brentq(gap, 0, np.log1p(highest) + 1e-6, xtol=1e-11)))


def return_level(chance: float, law: Peaks, shares: Array) -> RowValues:
    z = _quantile(chance, law, shares)
    passed = law.sf(z)
    density = shares @ (passed / np.maximum(law.scale + law.shape * z, 1e-300))
    return lambda each: z + (each.sf(z) - shares @ passed) / density


def expected_shortfall(chance: float, law: Peaks, shares: Array) -> RowValues:
    """The level is where this is least, so its own error has no first-order part (Rockafellar and Uryasev 2002)."""
    z = _quantile(chance, law, shares)
    return lambda each: z + each.excess(z) / chance


def exceedance(z: float, rows: float, peaks: int | None, law: Peaks, shares: Array) -> RowValues:
    """The chance that some of so many `rows` passes. With the record's `peaks`, a bounded tail goes on."""
    one = min(shares @ law.sf(z, peaks), 1 - 1e-16)
    some = -np.expm1(rows * np.log1p(-one))
    return lambda each: some + rows * (1 - some) / (1 - one) * (each.sf(z, peaks) - one)
