"""Where the curve is estimated, and whether the data reach there."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.options import quoted
from tailcause.errors import InputError
from tailcause.robust.basis import FEW_LEVELS, heaps_of

MAX_POINTS = 2_500
POINTS_PER_AXIS = {1: 41, 2: 15, 3: 7}
FEW_ROWS = 5
"""A point whose estimate rests on fewer effective rows is marked."""

OUTSIDE = "outside the observed doses"
BETWEEN = "between the levels of the dose"
GAP = "in a gap with no rows"
THIN = "few rows nearby"


@dataclass(frozen=True)
class Grid:
    doses: Array
    """(g, k)"""
    notes: Array
    """Why nothing can be estimated at a point, or the empty string."""
    given: bool
    """Whether the points are the user's."""

    @classmethod
    def of(cls, grid: Any, dose: Array, names: tuple[str, ...]) -> Grid:
        points = _default_points(dose) if grid is None else snapped(as_points(grid, names, "grid"), dose)
        notes = why_unsupported(points, dose)
        if (notes != "").all():
            spans = (f"{name} runs from {t.min():g} to {t.max():g}" for name, t in zip(names, dose.T, strict=True))
            raise InputError(f"No point of grid can be estimated: the first is {notes[0]}. {'; '.join(spans)}.")
        return cls(points, notes, grid is not None)

    @property
    def reached(self) -> Array:
        return self.notes == ""


def _default_points(dose: Array) -> Array:
    """Even steps over the bulk of each dose, or its levels if it has few."""
    n, k = dose.shape
    axes = []
    for values in dose.T:
        axis = np.unique(values)
        if len(axis) > FEW_LEVELS:
            trim = np.clip(20 / n, 0.005, 0.05) if k == 1 else 0.05
            low, high = np.quantile(values, [trim, 1 - trim])
            if high == low:
                low, high = axis[[0, -1]]
            axis = np.linspace(low, high, POINTS_PER_AXIS[k])
            for heap in heaps_of(dose):
                axis[np.abs(axis - heap).argmin()] = heap
        axes.append(axis)
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, k)


def as_points(values: Any, names: tuple[str, ...], argument: str) -> Array:
    k = len(names)
    if isinstance(values, pd.DataFrame | dict) and (k > 1 or names[0] in values):
        if all(name in values for name in names):
            values = pd.DataFrame(values)[list(names)]
        elif any(name in values for name in names) or isinstance(values, dict):
            raise InputError(f"{argument} has the columns {quoted(values)}, but needs {quoted(names)}.")
    try:
        points = np.array(values, dtype=float)
    except TypeError, ValueError:
        raise InputError(f"{argument} must hold numbers, in the units of {quoted(names)}.") from None
    if points.ndim < 2 and (k == 1 or points.size == k):
        points = points.reshape(-1, k)
    if points.ndim != 2 or points.shape[1] != k or not 1 <= len(points) <= MAX_POINTS:
        raise InputError(
            f"{argument} has shape {points.shape}, but needs one row for each of 1 to {MAX_POINTS:,} points, and "
            f"one column for each of {quoted(names)}."
        )
    if not np.isfinite(points).all():
        raise InputError(f"{argument} holds {points[~np.isfinite(points)][0]}. Use finite doses.")
    return points


def snapped(points: Array, dose: Array) -> Array:
    """Points that miss a heap or a level only by rounding, moved onto it."""
    points = points.copy()
    for heap in heaps_of(dose):
        points[np.abs(points - heap) <= 1e-7 * dose.std()] = heap
    return points


def why_unsupported(points: Array, dose: Array) -> Array:
    """For each point, why the rows with these doses can say nothing there, or the empty string."""
    n, k = dose.shape
    low, high = np.quantile(dose, [0.005, 0.995], axis=0)
    width = np.where(high > low, high - low, np.ptp(dose, axis=0) + 1e-300)
    sampled = (dose[:: 1 if k == 1 else -(-n // 20_000)] / width).T.copy()
    nearest = _squared_distances(points / width, sampled)
    reasons = np.full(len(points), "", dtype=object)
    # The second limit is beyond the holes that chance leaves in a small sample, or among a few clusters' doses.
    draws = max(len(np.unique(sampled.sum(axis=0))), min(n, 60))
    reasons[nearest > max(0.06, (6 / draws) ** (1 / k)) ** 2] = GAP
    outside = np.zeros(len(points), dtype=bool)
    for values, along, span in zip(dose.T, points.T, width, strict=True):
        levels = np.unique(values)
        coarse = len(levels) <= FEW_LEVELS
        # The outermost row of a fine dose falls short of the true edge by a spacing or so.
        slack = span * (1e-7 if coarse else max(3 / draws, 0.002))
        if coarse:
            reasons[np.abs(along[:, None] - levels).min(axis=1) > slack] = BETWEEN
        outside |= (along < levels[0] - slack) | (along > levels[-1] + slack)
    reasons[outside] = OUTSIDE
    return reasons


def _squared_distances(points: Array, doses: Array) -> Array:
    """From each of the points (g, k) to the nearest of the doses (k, n)."""
    if len(doses) > 1:
        return np.array([np.square(doses - point[:, None]).sum(axis=0).min() for point in points])
    ordered = np.sort(doses[0])
    beside = ordered.take(np.searchsorted(ordered, points) - [1, 0], mode="clip")
    return np.square(beside - points).min(axis=1)
