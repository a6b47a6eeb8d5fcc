"""From a solved M-estimator to each row's influence value ψ."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from tailcause._types import Array
from tailcause.data.absorbing import inflation, names_clusters
from tailcause.inference.influence import average
from tailcause.inference.jackknife import jackknife
from tailcause.inference.scores import Score
from tailcause.structural.newton import Solution, solve_positive
from tailcause.structural.problem import FamilyLoss, Problem, positive
from tailcause.structural.profile import furthest
from tailcause.structural.targets import Part, Target, gradient

MAX_PROFILE_ROWS = 20_000


@dataclass(frozen=True)
class Influence:
    """The columns are the estimate, then for a contrast its two levels."""

    psi: Array
    """(n, columns); the mean of a column, under the weights times the tilt, is its estimate."""
    plug_in: Array
    """(n,): the target at each row's θ, without the correction."""
    riesz_square: Array | None
    """(n,): the information that each row has on the estimate. The correction is its root times a residual."""
    residual_square: Array | None
    arms: Array
    """(2, columns): how far each profile interval reaches below and above its estimate; NaN where it is symmetric."""
    per_slope: Array
    """(columns,): how far each estimate moves when β does by 1."""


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
    tilt, share = target.population(len(weights))
    gradients = [gradient(part, solution.theta, problem.t) * (weights * tilt)[:, None] for part in target.parts]
    slope = with_contrast(np.column_stack([design.total(each) for each in gradients]))
    per_slope = with_contrast(np.array([each[:, 1:2].sum() for each in gradients])) / weights.sum()
    del gradients
    direction = solve_positive(solution.curvature, slope)
    correction = corrections(problem, solution, direction)
    values = row_targets(target, solution.theta, problem.t)
    score = Score.over(
        values, (weights @ correction / weights.sum() - correction) / tilt[:, None], weights, tilt, share
    )
    psi = score.psi

    arms = np.full((2, psi.shape[1]), np.nan)
    if target.is_level:
        # The loss may rise by what gives the sandwich's interval where all is quadratic. For maxima that is never less
        # than a true likelihood allows: a short record's sandwich is too noisy to be believed when it is the narrower.
        fitting, whole = (
            problem.uncertainty(average(*each)[1]) for each in ((correction, weights), (psi, score.weights))
        )
        normal = special.ndtri((1 + level) / 2)
        modelled = problem.is_likelihood and not problem.grouped
        critical = normal if modelled else special.stdtrit(whole.dof, (1 + level) / 2)
        variance = np.einsum("kc,kc->c", slope, direction) / weights.sum() ** 2
        rise = np.divide(
            (critical * fitting.se) ** 2, 2 * variance, out=np.zeros(len(variance)), where=variance > 1e-290
        )
        if isinstance(problem.loss, FamilyLoss) and (problem.loss.family.extremes or not rise.all()):
            rise = np.maximum(rise, normal**2 / 2)
        signs = with_contrast(np.eye(len(target.parts)))
        for k in range(0 if target.unbounded else psi.shape[1] - len(signs), psi.shape[1]):
            arms[:, k] = [
                _profile_distance(solution, target, side * signs[:, k], rise[k], plug_in is None)
                if target.profiled
                else 0
                for side in (-1, 1)
            ]
        # Averaging over the covariates adds an error that no coefficient carries.
        averaging = critical * np.sqrt(np.maximum(whole.se**2 - fitting.se**2, 0))
        joined = np.hypot(arms, averaging)
        if target.unbounded:
            own = slice(-len(signs), None)
            joined[:, own] = _joined_odds(average(psi, score.weights)[0][own], arms[:, own], averaging[own])
        arms = joined

    move = design.theta(direction[:, 0])
    riesz_square = problem.information_along(move, solution.theta, solution.hessian)
    # A row whose unit's baseline undoes the move has no information but for rounding, which may be negative.
    riesz_square = np.maximum(riesz_square, 1e-12 * riesz_square.mean())
    residual_square = np.einsum("nj,nj->n", move, solution.gradient) ** 2 / np.maximum(riesz_square, 1e-300)
    return Influence(psi, values[:, 0] if plug_in is None else plug_in, riesz_square, residual_square, arms, per_slope)


def _joined_odds(chance: Array, arms: Array, margin: Array) -> Array:
    """A chance's arms and a further margin, added in quadrature as log odds: a few rows make most of a small chance."""
    sides, tiny = np.array([[-1], [1]]), 1e-300
    chance = np.clip(chance, tiny, 1 - 1e-16)
    centre, limits = special.logit(chance), special.logit(np.clip(chance + sides * arms, tiny, 1 - 1e-16))
    reach = np.hypot(limits - centre, margin / (chance * (1 - chance)))
    return np.maximum(sides * (special.expit(centre + sides * reach) - chance), arms)


def _profile_distance(solution: Solution, target: Target, signs: Array, rise: float, whole: bool) -> float:
    """How far the parts, added up with these signs, can rise above their estimate. `whole` is a fit without folds."""
    problem = solution.objective.problem
    used, weights = np.flatnonzero(signs), problem.weights * target.population(len(problem.t))[0]
    pushed = [(target.unbounded if target.unbounded and signs[j] > 0 else target.parts)[j] for j in used]

    def value(theta: Array, parts: list[Part] = pushed) -> float:
        with np.errstate(all="ignore"):
            return float(signs[used] @ [np.average(part(theta, problem.t), weights=weights) for part in parts])

    def slope(theta: Array) -> Array:
        return signs[used] @ [
            solution.design.total(gradient(part, theta, problem.t) * weights[:, None]) for part in pushed
        ]

    exact = whole and len(problem.y) <= MAX_PROFILE_ROWS
    return furthest(solution, value, slope, rise, exact=exact) - value(solution.theta, [target.parts[j] for j in used])


def corrections(problem: Problem, solution: Solution, direction: Array) -> Array:
    """Each row's direction' score, (n, columns).

    Under an exact likelihood, the row nearest the end of the support makes most of a sandwich, and all of a jackknife.
    The scores are then stretched to at least the variance that the likelihood itself gives, and only whole clusters are
    left out, by their expected curvature. A conditional likelihood is treated alike, as its scores vanish where
    the few units that count all agree.
    """
    plain = np.empty((len(problem.y), direction.shape[1]), order="F")
    for column, each in zip(plain.T, direction.T, strict=True):
        np.einsum("nj,nj->n", solution.design.theta(each), solution.gradient, out=column)
    if not problem.is_likelihood and problem.strata is None:
        return np.sqrt(problem.inflation) * _jackknifed(problem, solution, direction, plain)
    weights = problem.weights
    modelled = np.einsum("kc,kc->c", direction, solution.curvature @ direction) * (weights @ weights) / weights.sum()
    levels = problem.absorbed or (() if problem.strata is None else (problem.strata,))
    seen = np.einsum("n,nc,nc->c", weights**2, plain, plain) * (inflation(levels, ()) if levels else 1)
    stretch = np.sqrt(np.maximum(modelled / (seen + 1e-300), 1) * problem.inflation)
    found = _jackknifed(problem, solution, direction, plain) if problem.grouped else plain
    return np.multiply(found, stretch, out=found)


def _jackknifed(problem: Problem, solution: Solution, direction: Array, plain: Array) -> Array:
    """The corrections with each unit left out, for the grouping that has the fewest."""
    design, given = solution.design, [codes for codes in (problem.clusters, problem.crossed) if codes is not None]
    across = problem.absorbed and given and not any(names_clusters(codes, given) for codes in problem.absorbed)
    if problem.baselines and not across:  # without its own rows a unit has no baseline, so it cannot be left out
        return plain
    smooth = problem.expected_hessian(solution.theta, solution.hessian) if problem.is_likelihood else None

    def parts(rows: slice) -> tuple[Array, Array]:
        jacobian = (design.columns[rows, None, :] * (design.coordinate == np.arange(design.d)[:, None])) @ design.tie
        hessian = positive(solution.hessian[rows], 0.0) if smooth is None else smooth[rows]
        curvature = np.swapaxes(jacobian, 1, 2) @ (hessian * problem.weights[rows, None, None] @ jacobian)
        return np.einsum("nj,njk->nk", solution.gradient[rows], jacobian), curvature

    units = min(given, key=np.max, default=np.arange(len(plain)))
    moves = jackknife(parts, units, direction, solution.objective.precision)
    return plain if moves is None else moves
