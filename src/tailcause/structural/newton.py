"""M-estimation when θ is linear in its coefficients."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from tailcause._types import Array
from tailcause.errors import FitError
from tailcause.structural.cox_reid import Adjustment
from tailcause.structural.problem import Problem, positive

MAX_STEPS = 100
UNFIT = (
    "The model does not suit these data: look for wild values and for many tied outcomes, check that any fixed scale "
    "is in the outcome's units, or try fewer covariates or the linear family."
)
_NOT_FINITE = f"The loss or its curvature is not finite at the fitted values. {UNFIT}"


@dataclass(frozen=True)
class Design:
    """Column k, times its coefficient, adds to coordinate[k] of θ. `tie` (columns, free) makes columns share one."""

    columns: Array
    coordinate: Array
    d: int
    tie: Array

    def theta(self, coefficients: Array) -> Array:
        return (((self.tie @ coefficients) * (self.coordinate == np.arange(self.d)[:, None])) @ self.columns.T).T

    def total(self, rows: Array) -> Array:
        """The sum over rows of a gradient in θ, (n, d), as a gradient in the coefficients."""
        return (self.columns.T @ rows)[np.arange(len(self.coordinate)), self.coordinate] @ self.tie

    @cached_property
    def _sorted(self) -> tuple[Array, Array, list[slice]]:
        """The columns' order by coordinate, their coordinates in that order, and where each coordinate's lie."""
        order = np.argsort(self.coordinate, kind="stable")
        ends = np.searchsorted(self.coordinate[order], range(self.d + 1)).tolist()
        return order, self.coordinate[order], [slice(*each) for each in pairwise(ends)]

    def gram(self, hessian: Array, weights: Array) -> Array:
        """The weighted sum over rows of a Hessian in θ, (n, d, d), as a Hessian in the coefficients."""
        order, coordinate, spans = self._sorted
        gram, tie = np.zeros((len(order), len(order))), self.tie[order]
        for start in range(0, len(weights), 2048):
            rows = slice(start, start + 2048)
            across, weighted = self.columns[rows].T[order], hessian[rows].T * weights[rows]
            for j, own in enumerate(spans):
                later = slice(own.start, None)
                gram[own, later] += across[own] @ (across[later] * weighted[j, coordinate[later]]).T
        return tie.T @ np.where(coordinate[:, None] > coordinate, gram.T, gram) @ tie


@dataclass(frozen=True)
class Objective:
    """The weighted loss plus a prior, as a function of the coefficients.

    The prior is normal, with one `centre` and `precision` per coefficient. `offset` is added to θ, and `adjustment` to
    the loss.
    """

    problem: Problem
    design: Design
    centre: Array
    precision: Array
    offset: Array | float = 0.0
    adjustment: Adjustment | None = None

    def theta(self, coefficients: Array) -> Array:
        return self.offset + self.design.theta(coefficients)

    def value(self, coefficients: Array) -> tuple[float, Array]:
        """The objective, and θ."""
        problem, theta = self.problem, self.theta(coefficients)
        with np.errstate(over="ignore", invalid="ignore"):
            value = problem.weights @ problem.values(theta) + self.precision @ (coefficients - self.centre) ** 2 / 2
        value += problem.shape_penalty(theta)[1]
        return value + (self.adjustment.value(theta) if self.adjustment and value < 1e12 else 0), theta

    def derivatives(self, coefficients: Array, theta: Array) -> tuple[Array, Array, Array, Array]:
        """Each row's gradient and Hessian in θ, then the objective's in the coefficients."""
        problem = self.problem
        gradient, hessian = problem.derivatives(theta)
        if self.adjustment is not None:
            self.adjustment.add_derivatives(theta, gradient, hessian)
        if not np.isfinite(hessian.sum()):
            raise FitError(_NOT_FINITE)
        k, _, push, stiffness = problem.shape_penalty(theta)
        if push:
            gradient[:, k] += push / problem.weights.sum()
            hessian[:, k, k] += stiffness / problem.weights.sum()
        slope = self.design.total(gradient * problem.weights[:, None]) + self.precision * (coefficients - self.centre)
        return gradient, hessian, slope, self.design.gram(hessian, problem.weights) + np.diag(self.precision)


@dataclass(frozen=True)
class Solution:
    """The minimum, with each row's derivatives in θ there, and the objective's `curvature` in the coefficients."""

    objective: Objective
    coefficients: Array
    value: float
    theta: Array
    gradient: Array
    hessian: Array
    curvature: Array
    converged: bool

    @property
    def design(self) -> Design:
        return self.objective.design


def minimise(objective: Objective, start: Array, tolerance: float) -> Solution:
    """Newton's method. `tolerance` is in units of the log likelihood."""
    coefficients, converged = start, False
    value, theta = objective.value(start)
    if not np.isfinite(value):
        raise FitError(_NOT_FINITE)
    for attempt in range(MAX_STEPS + 1):
        gradient, hessian, slope, curvature = objective.derivatives(coefficients, theta)
        step = -solve_positive(curvature, slope)
        gain = float(-slope @ step)
        converged = gain < tolerance
        if converged or attempt == MAX_STEPS:
            break
        # A bounded loss has false minima at tiny scales. Short steps in scale and shape stay in the proper basin.
        moves = objective.design.theta(step)[:, ~objective.problem.main]
        length = 1 / max(1.0, 3 * np.sqrt(np.mean(moves**2, axis=0)).max(initial=0))
        for _ in range(40):
            trial, moved = objective.value(coefficients + length * step)
            if trial <= value - 1e-4 * length * gain + 1e-13 * abs(value):
                break
            length /= 2
        stalled = not trial < value
        if stalled and gain > 1e-6:
            converged = gain < 1e-2
            break
        coefficients, value, theta = coefficients + length * step, trial, moved
        tolerance = max(tolerance, 1e-6 * stalled)
        hessian = np.empty(0)  # frees the largest array of a fit before the next one is made
    return Solution(objective, coefficients, value, theta, gradient, hessian, curvature, converged)


def solve_positive(matrix: Array, right: Array) -> Array:
    """Solve with a symmetric matrix, taking any negative curvature by its size."""
    scale = 1 / np.sqrt(np.abs(np.diag(matrix)) + 1e-300)
    balanced = matrix * np.outer(scale, scale)
    try:
        np.linalg.cholesky(balanced)
    except np.linalg.LinAlgError:
        balanced = positive(balanced, 1e-10)
    return (scale * np.linalg.solve(balanced, (scale * right.T).T).T).T
