"""Profile limits: the furthest that a target can be pushed while the loss rises by no more than a given amount."""

from collections.abc import Callable

import numpy as np

from tailcause._types import Array
from tailcause.errors import FitError
from tailcause.structural.newton import Solution, solve_positive

ROUNDS = 12
PRECISION = 0.005
"""As a share of the limit's distance from the estimate."""


def furthest(
    solution: Solution, value: Callable[[Array], float], slope: Callable[[Array], Array], rise: float, *, exact: bool
) -> float:
    """The greatest `value(θ)` where the objective is `rise` above its least. `slope` is in the coefficients.

    Every point tried lies on that contour, so the search is safe beside the end of a support (compare Venzon and
    Moolgavkar 1988). Unless `exact`, the objective is taken as quadratic and one step is made, as suits a large sample.
    """
    objective, best, start = solution.objective, solution.coefficients, value(solution.theta)

    def aim(theta: Array, gradient: Array, curvature: Array, room: float = 0.0) -> Array:
        """The move that a quadratic model of the objective, and a linear one of the target, call for."""
        push = slope(theta)
        push = push / (np.abs(push).max() or 1)  # a chance's slope can be too small to square
        back, along = solve_positive(curvature, np.column_stack([gradient, push])).T
        return along * np.sqrt((gradient @ back + 2 * room) / max(along @ push, 1e-300)) - back

    move = aim(solution.theta, np.zeros(len(best)), solution.curvature, rise)
    if not exact or not move.any():
        return max(start, value(objective.theta(best + move)))
    reached, length = start, 1.0
    for _ in range(ROUNDS):
        trial, theta = _on_contour(solution, best + length * move - solution.coefficients, rise)
        gain = (found := value(theta)) - reached
        if abs(gain) < PRECISION * (reached - start) * length:
            return max(found, reached)
        if not gain > 0:
            length /= 3
            continue
        best, reached, length = trial, found, min(2 * length, 1)
        try:
            move = aim(theta, *objective.derivatives(best, theta)[2:])
        except FitError:  # the target, or the loss's curvature, is infinite from here on
            break
    return reached


def _on_contour(solution: Solution, ray: Array, rise: float) -> tuple[Array, Array]:
    """The coefficients, and θ, where the objective has risen by `rise` along `ray` from the minimum."""
    inside, outside, length = 0.0, np.inf, 1.0
    for _ in range(30):
        value, theta = solution.objective.value(solution.coefficients + length * ray)
        ratio = np.sqrt(max(value - solution.value, 0) / rise) if np.isfinite(value) else np.inf
        if abs(ratio - 1) < PRECISION / 2:
            return solution.coefficients + length * ray, theta
        inside, outside = (length, outside) if ratio < 1 else (inside, length)
        guess = length / max(ratio, 0.5)
        near = abs(guess - (inside + outside) / 2) < 0.45 * (outside - inside)
        length = guess if near or np.isinf(outside) else (inside + outside) / 2
        if outside - inside < 1e-4 * inside:
            break
    coefficients = solution.coefficients + inside * ray
    return coefficients, solution.objective.theta(coefficients)
