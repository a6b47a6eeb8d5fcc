"""Rows beyond a fitted distribution, and the exact likelihood for a family whose support has an end."""

from dataclasses import replace

import numpy as np

from tailcause._types import Array
from tailcause.errors import FitError
from tailcause.families.laws import given_peak
from tailcause.structural.newton import UNFIT
from tailcause.structural.problem import Problem
from tailcause.structural.series import Series, design_of
from tailcause.structural.terms import CONSTANT

RARE = 0.01
"""A value is out of range well beyond the level that this share of samples would reach."""
SHAPE_DOUBT = 2.5
"""Over the root of the rows: about three standard errors of a GEV shape."""


def beyond(problem: Problem, theta: Array, rows: Array) -> tuple[Array, Array]:
    """Which of these rows lie far below, and far above, anything that the law at `theta` (n, d) would give."""
    loss, rare = problem.family_loss, RARE / len(theta)
    law = problem.take(rows).law(theta[rows])
    # Where the fitted noise is narrow, error in θ alone can look wild, so a typical row's room is the least.
    typical = loss.law(np.median(problem.exposed(theta), axis=0), np.median(problem.t), problem.constants)
    room = 2 * np.maximum(*(each.isf(0.25) - each.isf(0.75) for each in map(given_peak, (law, typical))))
    return problem.y[rows] < law.isf(1 - rare) - room, problem.y[rows] > law.isf(rare) + room


def wild(problem: Problem, theta: Array) -> Array:
    """The rows that no shape near the robust fit's would give, nor a Gumbel. A record is not one of them."""
    loss, rows = problem.family_loss, np.arange(len(theta))
    if (k := problem.coordinate(len(loss.family.indices) - 1)) is None:
        return np.logical_or(*beyond(problem, theta, rows))
    count = np.count_nonzero(problem.y) if problem.peaks else len(theta)
    doubt, light, heavy = SHAPE_DOUBT / np.sqrt(count), theta.copy(), theta.copy()
    light[:, k], heavy[:, k] = theta[:, k] - doubt, np.maximum(theta[:, k] + doubt, 0)
    return beyond(problem, light, rows)[0] | beyond(problem, heavy, rows)[1]


def without(problem: Problem, rows: Array, theta: Array) -> Problem:
    """With these rows given no weight, and moved to where their loss is finite."""
    if not rows.any():
        return problem
    y = problem.y.copy()
    y[rows] = problem.take(rows).law(theta[rows]).isf(0.5)
    return replace(problem, y=y, weights=np.where(rows, 0.0, problem.weights))


def feasible(problem: Problem, x: Array, series: Series) -> Series:
    """`series` with its scale widened, or else its shape drawn in, until no row is next to impossible."""
    design, series = design_of(list(series), x, len(problem.start)), dict(series)
    scale = problem.coordinate(0 if problem.peaks else 1)
    shape = problem.coordinate(2) if problem.family_loss.family.ends else None
    for attempt in range(40):
        losses = problem.values(design.theta(np.array([*series.values()])))[problem.weights > 0]
        if losses.max() < np.median(losses) + 30 or (scale is None and losses.max() < 1e9):
            return series
        if shape is not None:
            series[shape, CONSTANT] *= 0.7
        if scale is not None and (shape is None or attempt > 1):
            series[scale, CONSTANT] += 0.2
    raise FitError(f"Some values are impossible under the scale and shape that were fixed. {UNFIT}")
