"""M-estimation when θ is linear in its coefficients."""

from dataclasses import dataclass

import numpy as np

from tailcause._types import Array
from tailcause.errors import FitError
from tailcause.structural.problem import Problem, positive
from tailcause.structural.restricted import Adjustment

MAX_STEPS = 100
UNFIT = (
    "The model does not suit these data: look for wild values and for many tied outcomes, check that any fixed scale "
    "is in the outcome's units, or try fewer covariates or the linear family."
)


@dataclass(frozen=True)
class Design:
    """Column k, times its coefficient, adds to coordinate[k] of θ. `tie` (columns, free) makes columns share one."""

    columns: Array
    coordinate: Array
    d: int
    tie: Array

    def theta(self, coefficients: Array) -> Array:
        return self.columns @ ((self.tie @ coefficients)[:, None] * (self.coordinate[:, None] == np.arange(self.d)))

    def total(self, rows: Array) -> Array:
        """The sum over rows of a gradient in θ, (n, d), as a gradient in the coefficients."""
        return (self.columns.T @ rows)[np.arange(len(self.coordinate)), self.coordinate] @ self.tie

    def gram(self, hessian: Array, weights: Array) -> Array:
        """The weighted sum over rows of a Hessian in θ, (n, d, d), as a Hessian in the coefficients."""
        size = len(self.coordinate)
        gram = np.zeros((size, size))
        for start in range(0, len(weights), 8192):
            rows = slice(start, start + 8192)
            weighted = self.columns[rows] * weights[rows, None]
            for j in range(self.d):
                own = self.coordinate == j
                gram[own] += weighted[:, own].T @ (self.columns[rows] * hessian[rows, j][:, self.coordinate])
        return self.tie.T @ gram @ self.tie


@dataclass(frozen=True)
class Solution:
    """The minimum, with each row's derivatives there. `precision` is the prior's, one per coefficient."""

    design: Design
    coefficients: Array
    precision: Array
    theta: Array
    gradient: Array
    hessian: Array
    converged: bool


def minimise(
    problem: Problem,
    design: Design,
    start: Array,
    *,
    centre: Array,
    precision: Array,
    offset: Array | float = 0.0,
    adjustment: Adjustment | None = None,
    tolerance: float = 1e-12,
) -> Solution:
    """Newton's method on the weighted loss plus a normal prior. `tolerance` is in units of the log likelihood.

    `offset` is added to θ, and `adjustment` to the loss.
    """

    def objective(coefficients: Array) -> tuple[float, Array]:
        theta = offset + design.theta(coefficients)
        with np.errstate(over="ignore", invalid="ignore"):
            value = problem.weights @ problem.values(theta) + precision @ (coefficients - centre) ** 2 / 2
        return value + (adjustment.value(theta) if adjustment and np.isfinite(value) else 0), theta

    coefficients, converged = start, False
    value, theta = objective(start)
    for attempt in range(MAX_STEPS + 1):
        gradient, hessian = problem.derivatives(theta)
        if adjustment is not None:
            tilt, bend = adjustment.derivatives(theta)
            gradient, hessian = gradient + tilt, hessian + bend
        if not (np.isfinite(value) and np.isfinite(hessian.sum())):
            raise FitError(f"The loss or its curvature is not finite at the fitted values. {UNFIT}")
        slope = design.total(gradient * problem.weights[:, None]) + precision * (coefficients - centre)
        step = -solve_positive(design.gram(hessian, problem.weights) + np.diag(precision), slope)
        gain = -slope @ step
        converged = gain < tolerance
        if converged or attempt == MAX_STEPS:
            break
        # A bounded loss has false minima at tiny scales. Short steps in scale and shape stay in the proper basin.
        moves = design.theta(step)[:, ~problem.main]
        length = 1 / max(1.0, 3 * np.sqrt(np.mean(moves**2, axis=0)).max(initial=0))
        for _ in range(40):
            trial, moved = objective(coefficients + length * step)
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
    return Solution(design, coefficients, precision, theta, gradient, hessian, bool(converged))


def solve_positive(matrix: Array, right: Array) -> Array:
    """Solve with a symmetric matrix, taking any negative curvature by its size."""
    scale = 1 / np.sqrt(np.abs(np.diag(matrix)) + 1e-300)
    balanced = matrix * np.outer(scale, scale)
    try:
        np.linalg.cholesky(balanced)
    except np.linalg.LinAlgError:
        balanced = positive(balanced, 1e-10)
    return (scale * np.linalg.solve(balanced, (scale * right.T).T).T).T
