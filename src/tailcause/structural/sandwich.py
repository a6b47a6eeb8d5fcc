"""From a solved M-estimator to each row's influence value ψ."""

from dataclasses import dataclass

import numpy as np

from tailcause._types import Array
from tailcause.inference.influence import Uncertainty, average, unit_sums
from tailcause.structural.newton import Solution, solve_positive
from tailcause.structural.problem import Problem, positive
from tailcause.structural.targets import Target, gradient

MAX_JACKKNIFE_CELLS = 20_000_000
"""Units times coefficients squared. Beyond it no single unit has leverage enough to matter."""


@dataclass(frozen=True)
class Influence:
    """The columns are the estimate, then for a contrast its two levels."""

    psi: Array
    """(n, columns); the weighted mean of a column is its estimate."""
    plug_in: Array
    """(n,): the target at each row's θ, without the correction."""
    riesz_square: Array | None
    """(n,): the information that each row has on the estimate. The correction is its root times a residual."""
    residual_square: Array | None
    lopsided: Array
    """(2, columns): the lower and the upper arm of each interval, as multiples of the symmetric one."""


def with_contrast(values: Array) -> Array:
    """Put the difference of two levels before them, along the last axis."""
    return values if values.shape[-1] == 1 else np.concatenate([np.diff(values), values], axis=-1)


def row_targets(target: Target, theta: Array, t: Array) -> Array:
    levels = with_contrast(np.column_stack([part(theta, t) for part in target.parts]))
    levels[:, -len(target.parts) :] += target.origin
    return levels


def influence_of(
    problem: Problem, solution: Solution, target: Target, level: float, plug_in: Array | None = None
) -> Influence:
    """ψ = target - direction' score, where the direction is the one in which the solution's error moves the target."""
    design, weights = solution.design, problem.weights
    slopes = [design.total(gradient(part, solution.theta, problem.t) * weights[:, None]) for part in target.parts]
    slope = with_contrast(np.column_stack(slopes))
    direction = solve_positive(design.gram(solution.hessian, weights) + np.diag(solution.precision), slope)

    correction = _corrections(problem, solution, direction)
    values = row_targets(target, solution.theta, problem.t)
    psi = values - (correction - weights @ correction / weights.sum())

    lopsided = np.ones((2, psi.shape[1]))
    if target.is_level:
        # A level's interval follows the target along that direction, as a profile interval does.
        estimate, contributions = average(psi, weights)
        margin = Uncertainty.of(contributions, problem.clusters).margin(level)
        for k in range(-len(target.parts), 0):
            if (reach := slope[:, k] @ direction[:, k] / weights.sum()) > 0 and margin[k] > 0:
                move = design.theta(direction[:, k]) * margin[k] / reach
                with np.errstate(all="ignore"):
                    ends = [row_targets(target, solution.theta + side * move, problem.t)[:, k] for side in (-1, 1)]
                    arms = (np.array(ends) @ weights / weights.sum() - estimate[k]) * [-1, 1] / margin[k]
                lopsided[:, k] = np.where(np.isfinite(arms) & (arms > 0), arms, 1)

    move = design.theta(direction[:, 0])
    riesz_square = problem.information_along(move, solution.theta, solution.hessian)
    residual_square = np.einsum("nj,nj->n", move, solution.gradient) ** 2 / np.maximum(riesz_square, 1e-300)
    return Influence(psi, values[:, 0] if plug_in is None else plug_in, riesz_square, residual_square, lopsided)


def _corrections(problem: Problem, solution: Solution, direction: Array) -> Array:
    """Each row's direction' score, (n, columns).

    In a small sample a unit pulls the fit towards itself and so hides part of its own error. The direction is then
    taken with that unit left out, which gives the jackknife form of the sandwich (HC3, and CR3 for clusters).
    """
    design, weights, n = solution.design, problem.weights, len(problem.weights)
    size = len(solution.coefficients)
    unit = np.arange(n) if problem.clusters is None else problem.clusters
    units = int(unit.max()) + 1
    if units > 1000 * size or units * size**2 > MAX_JACKKNIFE_CELLS:
        return np.column_stack([np.einsum("nj,nj->n", design.theta(each), solution.gradient) for each in direction.T])
    own, scores = np.zeros((units, size * size)), np.empty((n, size))
    chunk = max(1, 2_000_000 // size**2)
    for start in range(0, n, chunk):
        rows = slice(start, start + chunk)
        jacobian = (design.columns[rows, None, :] * (design.coordinate == np.arange(design.d)[:, None])) @ design.tie
        scores[rows] = np.einsum("nj,njk->nk", solution.gradient[rows], jacobian)
        parts = np.swapaxes(jacobian, 1, 2) @ (
            positive(solution.hessian[rows], 0.0) * weights[rows, None, None] @ jacobian
        )
        present, codes = np.unique(unit[rows], return_inverse=True)
        own[present] += unit_sums(parts.reshape(len(parts), -1), codes)
    whole = own.sum(axis=0).reshape(size, size) + np.diag(solution.precision)
    left_out = np.linalg.solve(whole * (1 + 1e-9 * np.eye(size)) - own.reshape(units, size, size), whole @ direction)
    return np.einsum("nk,nkc->nc", scores, left_out[unit])
