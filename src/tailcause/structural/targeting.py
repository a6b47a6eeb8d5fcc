"""From θ(X) out of fold to each row's influence value, by the published one step or by targeting."""

import numpy as np

from tailcause._types import Array
from tailcause.errors import FitError
from tailcause.nuisance.allowance import slope_allowance
from tailcause.nuisance.overlap import Overlap, treatment_chances
from tailcause.nuisance.treatment import TreatmentLaw
from tailcause.structural.coefficients import Coefficients
from tailcause.structural.curvature import expected_curvature
from tailcause.structural.newton import UNFIT, Design, Objective, minimise
from tailcause.structural.parametric import Split, smallest_eigenvalue
from tailcause.structural.problem import Problem
from tailcause.structural.sandwich import Influence, influence_of, row_targets, with_contrast
from tailcause.structural.stacked import Learned
from tailcause.structural.targets import Target, TargetSet, gradient


def targeted_split(
    problem: Problem,
    learned: Learned,
    law: TreatmentLaw,
    overlap: Overlap | None,
    asked: TargetSet,
    published: bool,
    level: float,
) -> Split:
    theta, curvature, chances = learned.theta, learned.curvature, treatment_chances(law, overlap)
    score, hessian = problem.derivatives(theta)
    if not np.isfinite(hessian).all():
        raise FitError(f"The loss overflows on a held-out row. {UNFIT}")
    if curvature is None:
        curvature = expected_curvature(problem, theta, hessian, law, chances)
    del hessian
    influences, smallest = [], smallest_eigenvalue(curvature)
    coefficients = Coefficients.of(problem, theta - np.linalg.solve(curvature, score[:, :, None])[:, :, 0])
    for target in asked.targets + asked.arms:
        directions = np.linalg.solve(curvature, _mean_gradients(target, theta, problem.t, law.nodes, chances))
        if published:
            influences.append(_one_step(target, theta, problem.t, score, directions))
        else:
            if (target.is_level or (target in asked.arms and problem.bounds is not None)) and not problem.linear_score:
                directions = _within_data(directions, problem, law.nodes)
            design = _along(directions)
            del directions
            influences.append(_targeted(problem, target, theta, design, level))
            del design
    members, allowance = {"terms and a network" if learned.networks_kept else "terms": 1.0}, 0.0
    if learned.index is not None:
        members, allowance = learned.index.members, slope_allowance(learned.index, law, overlap, problem.t)
    found = tuple(influences), coefficients, smallest, members, allowance
    return Split(problem, theta, score, learned.function, law, *found)


def _mean_gradients(target: Target, theta: Array, t: Array, nodes: Array, chances: Array) -> Array:
    """E[gradient of each part | X] times the row's weight in the population, (n, d, parts)."""
    values = zip(nodes, chances[:, :, None], strict=True) if target.own_treatment else [(t, 1.0)]
    total = np.zeros((*theta.shape, len(target.parts)))
    for node, chance in values:
        for k, part in enumerate(target.parts):
            total[:, :, k] += chance * gradient(part, theta, node)
    return total * target.population(len(t))[0][:, None, None]


def _within_data(directions: Array, problem: Problem, nodes: Array) -> Array:
    """Shortened, so that no treatment which a row might have had moves its index further than any row's own does.

    The data fix the step only as far as they reach. Beyond that, a level that is exponential in θ would explode. A
    censored row does not hold the step back, so it does not count.
    """
    own = np.abs(directions[:, 0] + directions[:, 1] * problem.t[:, None])
    seen = (own if problem.bounds is None else own[problem.bounds[:, 0] == 0]).max(axis=0)
    possible = np.max([np.abs(directions[:, 0] + directions[:, 1] * node[:, None]) for node in nodes], axis=0)
    return directions / np.maximum(possible / (seen + 1e-300), 1)[:, None]


def _one_step(target: Target, theta: Array, t: Array, score: Array, directions: Array) -> Influence:
    """The published ψ = target - gradient' Λ⁻¹ score."""
    values = row_targets(target, theta, t)
    psi = values - with_contrast(np.einsum("nj,njk->nk", score, directions))
    return Influence(psi, values[:, 0], None, None, np.full((2, psi.shape[1]), np.nan), np.zeros(psi.shape[1]))


def _along(directions: Array) -> Design:
    """One coefficient for each direction, and one for each coordinate's constant."""
    n, d, parts = directions.shape
    coordinate = np.tile(np.arange(d), parts + 1)
    columns = np.ones((n, len(coordinate)), order="F")
    for k in range(parts):
        size = np.sqrt(np.mean(directions[:, :, k] ** 2) * d)
        columns[:, k * d : (k + 1) * d] = directions[:, :, k] / (size or 1)
    shared = np.r_[np.repeat(np.arange(parts), d), parts + np.arange(d)]
    return Design(columns, coordinate, d, np.eye(parts + d)[shared])


def _targeted(problem: Problem, target: Target, theta: Array, design: Design, level: float) -> Influence:
    """Move θ along Λ⁻¹ gradient until the mean correction is zero, then treat that move as an M-estimator.

    This is targeted maximum likelihood (van der Laan and Rubin 2006). The step and its sandwich use the observed
    curvature, so an error in the size of Λ costs nothing. A constant in each coordinate moves too, which makes up for
    errors in Λ's cross terms.
    """
    zero = np.zeros(design.tie.shape[1])
    # A faint prior picks one answer where a direction is itself a constant, or a dispersion has no information.
    precision = np.r_[np.full(len(target.parts), 1e-6), np.where(problem.main, 1e-4, 1.0)]
    solution = minimise(Objective(problem, design, zero, precision, offset=theta), zero, 1e-7)
    if not solution.converged:
        raise FitError(f"The influence-function step did not converge. {UNFIT}")
    return influence_of(problem, solution, target, level, plug_in=row_targets(target, theta, problem.t)[:, 0])
