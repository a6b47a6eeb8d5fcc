"""One estimated curve: its values, intervals, band and slope on the grid, and contrasts between doses."""

from dataclasses import dataclass, field

import numpy as np

from tailcause._types import Array
from tailcause.dose.variance import Estimates
from tailcause.errors import InputError
from tailcause.inference.influence import Uncertainty, pool_repeats
from tailcause.results.base import INTERNAL
from tailcause.results.comparison import lines, log_ratio_slopes


@dataclass(frozen=True)
class Contrast:
    """The curve at one dose less, or over, the curve at another."""

    estimate: float
    se: float
    ci_lower: float
    ci_upper: float
    p_value: float


@dataclass(frozen=True)
class Joint:
    """The curve at the grid and, for one dose, at close steps between, with the covariance of all of them."""

    doses: Array
    values: Array
    covariance: Array
    dof: Array
    heaps: Array

    def contrast(self, start: Array, end: Array, level: float, *, ratio: bool = False) -> Contrast:
        levels, spread = self.at(start, end)
        weights = log_ratio_slopes(levels)[:, 0] if ratio else np.array([-1.0, 1.0])
        change = np.diff(np.log(np.abs(levels)) if ratio else levels)
        own = Uncertainty(np.maximum([[weights @ spread.covariance @ weights]], 0), spread.dof.min(keepdims=True))
        return Contrast(*lines(change, own, level, logged=ratio).iloc[0].tolist())

    def at(self, *points: Array) -> tuple[Array, Uncertainty]:
        weights = np.array([self._weights(point) for point in points])
        return weights @ self.values, Uncertainty(weights @ self.covariance @ weights.T, weights @ self.dof)

    def on_grid(self, reached: Array, level: float) -> tuple[Array, ...]:
        """The values, their errors and their margins at each grid point."""
        count, spread = int(reached.sum()), Uncertainty(self.covariance, self.dof)
        return tuple(on_grid(part[:count], reached, np.nan) for part in (self.values, spread.se, spread.margin(level)))

    def _weights(self, point: Array) -> Array:
        weights = np.zeros(len(self.doses))
        same = (np.abs(self.doses - point) <= 1e-9 * np.ptp(self.doses, axis=0)).all(axis=1)
        if same.any():
            weights[same.argmax()] = 1
            return weights
        along = self.doses[:, 0]
        usable = np.flatnonzero(~np.isin(along, self.heaps))
        usable = usable[np.argsort(along[usable])]
        if len(point) > 1 or not along[usable[0]] < point[0] < along[usable[-1]]:
            shown = ", ".join(f"{value:g}" for value in point)
            raise InputError(f"The curve was not estimated at ({shown}). Fit again with that point in grid.")
        after = np.searchsorted(along[usable], point[0])
        left, right = usable[after - 1], usable[after]
        weights[right] = (point[0] - along[left]) / (along[right] - along[left])
        weights[left] = 1 - weights[right]
        return weights


@dataclass(frozen=True, eq=False)
class Curve:
    """Arrays with one entry for each grid point, NaN where there are no rows to go on."""

    estimate: Array
    se: Array
    ci_lower: Array
    ci_upper: Array
    band_lower: Array
    band_upper: Array
    """The band covers the whole curve at once."""
    slope: Array
    """(g,), or (g, k) partial slopes for k doses."""
    slope_se: Array
    joint: Joint = field(repr=False, metadata=INTERNAL)

    @classmethod
    def of(cls, repeats: list[Estimates], doses: Array, heaps: Array, reached: Array, level: float) -> Curve:
        """`doses` are the points of the estimates, which start with the grid points marked in `reached`."""
        values, spread = pool_repeats(np.array([each.values for each in repeats]), [each.spread for each in repeats])
        count = int(reached.sum())
        estimate, at_grid = values[:count], Uncertainty(spread.covariance[:count, :count], spread.dof[:count])
        margin, band = at_grid.margin(level), at_grid.joint_margin(level)
        slopes = np.array([each.slopes for each in repeats])
        splitting = slopes.var(axis=0) / max(len(repeats) - 1, 1)
        slope = slopes.mean(axis=0)
        slope_se = np.sqrt(np.mean([each.slope_variances for each in repeats], axis=0) + splitting)
        if doses.shape[1] == 1:
            slope, slope_se = slope[:, 0], slope_se[:, 0]
        parts = (estimate, at_grid.se, estimate - margin, estimate + margin, estimate - band, estimate + band)
        estimate, se, lower, upper, band_lower, band_upper, slope, slope_se = (
            on_grid(part, reached, np.nan) for part in (*parts, slope, slope_se)
        )
        joint = Joint(doses, values, spread.covariance, spread.dof, heaps)
        return cls(estimate, se, lower, upper, band_lower, band_upper, slope, slope_se, joint)


def on_grid(values: Array, reached: Array, fill: float) -> Array:
    full = np.full((len(reached), *values.shape[1:]), fill)
    full[reached] = values
    return full
