"""Newton's method and a root search, each for many small problems at once. Finished rows drop out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tailcause._types import Array

LOG_SCALE, SHAPE = -2, -1
"""A problem may have any number of parameters, of which these are the last."""
SHAPE_FLOOR, SHAPE_CEILING = -0.98, 10.0
"""Below -1 the likelihood is unbounded, as the end point meets the largest value; so is the GEV's at huge shapes."""
LONGEST_STEP = np.array([1.5, 0.3])
"""In log scale and shape. Longer steps can leap over a true maximum toward those unbounded edges."""
MAX_EVALUATIONS = 150
MAX_ROOT_STEPS = 40

Objective = Callable[[Array, Array], tuple[Array, Array, Array]]
"""(parameters, which rows they belong to) -> value, gradient, Hessian."""


@dataclass(frozen=True)
class Maximum:
    theta: Array
    value: Array
    hessian: Array
    converged: Array
    """True also for a maximum that rests on the shape's floor or ceiling."""

    @property
    def interior(self) -> Array:
        shape = self.theta[:, SHAPE]
        return self.converged & (shape > SHAPE_FLOOR + 1e-9) & (shape < SHAPE_CEILING - 1e-9)


def _direction(theta: Array, gradient: Array, hessian: Array, free: Array) -> tuple[Array, Array, Array]:
    """The ascent step, the gain that it promises, and whether the surface is concave there."""
    shape, push = theta[:, SHAPE], gradient[:, SHAPE]
    on_floor, on_ceiling = shape <= SHAPE_FLOOR + 1e-9, shape >= SHAPE_CEILING - 1e-9
    moving = np.empty(theta.shape, dtype=bool)
    moving[:] = free
    moving[:, SHAPE] &= ~np.where(push < 0, on_floor, on_ceiling)
    # Scaling by the diagonal makes every decision below independent of the data's units.
    units = np.where(moving, np.abs(hessian.diagonal(axis1=1, axis2=2)) ** -0.5, 0)
    curvature = np.eye(len(free)) * ~moving[:, None] - hessian * units[:, None] * units[:, :, None]
    values, vectors = np.linalg.eigh(np.nan_to_num(curvature, copy=False))
    along = ((gradient * units)[:, None] @ vectors)[:, 0]
    distance = along / np.maximum(np.abs(values), 1e-12)
    step = (vectors @ distance[:, :, None])[:, :, 0] * units
    step[:, SHAPE] *= ~np.where(step[:, SHAPE] < 0, on_floor, on_ceiling)
    room = np.where(step[:, SHAPE] < 0, shape - SHAPE_FLOOR, SHAPE_CEILING - shape)
    excess = np.fmax((np.abs(step[:, LOG_SCALE:]) / LONGEST_STEP).max(axis=1), np.abs(step[:, SHAPE]) / room)
    return step / np.maximum(excess, 1)[:, None], (along * distance).sum(axis=1) / 2, values[:, 0] > 0


def maximise(objective: Objective, start: Array, free: Array, tolerance: float = 1e-9) -> Maximum:
    """Climb from each row of `start` until under `tolerance` is left to gain, moving the parameters marked `free`."""
    count = len(start)
    theta, step = start.copy(), np.zeros_like(start)
    value, hessian = np.full(count, -np.inf), np.full((count, len(free), len(free)), np.nan)
    converged, active = np.zeros(count, dtype=bool), np.arange(count)
    with np.errstate(all="ignore"):
        for _ in range(MAX_EVALUATIONS):
            trial = theta[active] + step[active]
            height, gradient, curvature = objective(trial, active)
            better = (height > value[active]) & np.isfinite(height + curvature.sum(axis=(1, 2)))
            step[active] *= 0.35
            rows = active[better]
            if rows.size:
                theta[rows], value[rows], hessian[rows] = trial[better], height[better], curvature[better]
                step[rows], gain, concave = _direction(theta[rows], gradient[better], curvature[better], free)
                # Rounding in the sum over a long sample hides gains smaller than this.
                converged[rows] = concave & (gain < tolerance + 1e-14 * np.abs(value[rows]))
            stuck = (theta[active] + step[active] == theta[active]).all(axis=1)
            active = active[~(converged[active] | stuck)]
            if not active.size:
                break
    return Maximum(theta + step * converged[:, None], value, hessian, converged)


def increasing_root(
    function: Callable[[Array, Array], Array],
    known: tuple[Array, Array],
    guess: Array,
    limits: tuple[Array | float, Array | float],
    tolerance: float,
) -> Array:
    """Where each row's increasing `function(points, rows)` is zero: by secants, kept in a bracket once there is one.

    `known` is one (point, value) of each. A root beyond `limits` is returned as -inf or inf. One not found is NaN, as
    is that of a row for which the function gives NaN.
    """
    last, last_value = (np.array(part, dtype=float) for part in known)
    low, high = (np.broadcast_to(limit, last.shape) for limit in limits)
    below, above = np.where(last_value < 0, last, -np.inf), np.where(last_value < 0, np.inf, last)
    point, root = np.clip(guess, low, high), np.full(len(last), np.nan)
    rows, narrowest = np.arange(len(last)), 1e-4 * np.abs(point - last)
    with np.errstate(all="ignore"):
        for _ in range(MAX_ROOT_STEPS):
            here = point[rows]
            value = function(here, rows)
            short = value < 0
            below[rows[short]], above[rows[~short]] = here[short], here[~short]
            left, right, moved = below[rows], above[rows], here - last[rows]
            secant = here - value * moved / (value - last_value[rows])
            inside = (secant >= left) & (secant <= right)
            # Without a bracket, go at most three times as far as last time: the first crossing is the one wanted.
            stride = np.fmin(np.where(inside, np.abs(secant - here), np.inf), 3 * np.abs(moved))
            crawling = np.abs(value) > 0.7 * np.abs(last_value[rows])
            within = np.where(inside & ~crawling, secant, (left + right) / 2)
            following = np.where(np.isfinite(right - left), within, here + np.where(short, stride, -stride))

            close = np.abs(value) < tolerance
            found = (close | (right - left < narrowest[rows])) & ~np.isnan(value)
            beyond = np.where(short, here >= high[rows], (here <= low[rows]) & (value > 0)) & ~found
            root[rows[found]] = np.where(close & inside & ~crawling, secant, here)[found]
            root[rows[beyond]] = np.where(short, np.inf, -np.inf)[beyond]
            last[rows], last_value[rows], point[rows] = here, value, np.clip(following, low[rows], high[rows])
            rows = rows[~(found | beyond | np.isnan(value))]
            if not rows.size:
                break
    return root
