"""The network rung: θ(X) and Λ(X) from the other folds, then the influence function on each row."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tailcause._types import Array
from tailcause.errors import FitError
from tailcause.inference.folds import assign_folds
from tailcause.inference.parallel import parallel_map
from tailcause.structural.coefficients import Coefficients
from tailcause.structural.curvature import expected_curvature, observed_curvature
from tailcause.structural.fitted import ThetaFit
from tailcause.structural.learning import learn
from tailcause.structural.network import Training
from tailcause.structural.newton import UNFIT, Design, Objective, minimise
from tailcause.structural.problem import Layout, Problem
from tailcause.structural.remainder import remainder
from tailcause.structural.rungs import Split, smallest_eigenvalue
from tailcause.structural.sandwich import Influence, influence_of, row_targets, with_contrast
from tailcause.structural.series import Series
from tailcause.structural.targets import Question, Target, gradient
from tailcause.structural.treatment import TreatmentLaw, TreatmentModel


@dataclass(frozen=True)
class Recipe:
    training: Training
    treatment_training: Training
    n_folds: int
    n_repeats: int
    seed: int
    published: bool
    three_way: bool
    """Whether θ and Λ are fitted on separate rows, three fifths and two fifths of each training set."""
    on_trial: bool
    """Whether a lower rung takes over if validation does not keep the network."""


@dataclass(frozen=True)
class _Fold:
    fit: ThetaFit
    treatment_fit: ThetaFit
    theta: Array
    treatment: Array
    curvature: Array | None


def cross_fit(
    problem: Problem,
    x: Array,
    start: Series,
    treatment: TreatmentModel,
    question: Question,
    recipe: Recipe,
    *,
    level: float,
    n_jobs: int | None,
    progress: bool,
) -> list[Split]:
    strata = problem.t if treatment.binary else None
    dealt = [
        assign_folds(
            len(x),
            recipe.n_folds,
            np.random.default_rng([recipe.seed, repeat]),
            clusters=problem.kept_whole,
            strata=strata,
        ).astype(np.int8)
        for repeat in range(recipe.n_repeats)
    ]
    tasks = [(repeat, fold, folds) for repeat, folds in enumerate(dealt) for fold in range(recipe.n_folds)]
    work = partial(_fit_fold, problem, x, start, treatment, recipe)
    done = parallel_map(work, tasks, n_jobs=n_jobs, progress="Fitting folds" if progress else None)
    splits = []
    for folds in dealt:
        own, done = done[: recipe.n_folds], done[recipe.n_folds :]
        splits.append(_assemble(problem, x, folds, own, treatment, question, recipe.published, level))
    return splits


def _fit_fold(
    problem: Problem, x: Array, start: Series, treatment: TreatmentModel, recipe: Recipe, task: tuple[int, int, Array]
) -> _Fold:
    repeat, fold, folds = task
    rng = np.random.default_rng([recipe.seed, repeat, fold + 1])
    rows, new_x = np.flatnonzero(folds != fold), x[folds == fold]
    first = second = rows
    if recipe.three_way:
        fifth = assign_folds(len(rows), 5, rng, clusters=problem.take(rows).kept_whole)
        first, second = rows[fifth < 3], rows[fifth >= 3]
    fit = learn(problem.take(first), x[first], start, recipe.training, rng)
    observed = recipe.published or not isinstance(problem.loss, Layout)
    # With observed Hessians the treatment's model serves the diagnostics only, and its terms are enough.
    assigned = learn(
        treatment.problem.take(rows), x[rows], treatment.series, None if observed else recipe.treatment_training, rng
    )
    curvature = None
    if observed:
        curvature = observed_curvature(problem.take(second), x[second], fit(x[second]), new_x, recipe.training, rng)
    return _Fold(fit, assigned, fit(new_x), assigned(new_x), curvature)


def _assemble(
    problem: Problem,
    x: Array,
    folds: Array,
    parts: list[_Fold],
    assigned: TreatmentModel,
    question: Question,
    published: bool,
    level: float,
) -> Split:
    back = np.argsort(np.argsort(folds, kind="stable"), kind="stable")
    theta = np.concatenate([part.theta for part in parts])[back]
    treatment = assigned.law(np.concatenate([part.treatment for part in parts])[back], problem.t)
    score, hessian = problem.derivatives(theta)
    if not np.isfinite(hessian).all():
        raise FitError(f"The loss overflows on a held-out row. {UNFIT}")
    if observed := [part.curvature for part in parts if part.curvature is not None]:
        curvature = np.concatenate(observed)[back]
    else:
        curvature = expected_curvature(problem, theta, hessian, treatment)
    del hessian
    gap = None if assigned.second_opinion is None else assigned.second_opinion - treatment.residual
    influences, smallest = [], smallest_eigenvalue(curvature)
    coefficients = Coefficients.of(problem, theta - np.linalg.solve(curvature, score[:, :, None])[:, :, 0])
    for target in question.targets:
        directions = np.linalg.solve(curvature, _mean_gradients(target, theta, problem.t, treatment))
        if target is question.targets[-1]:
            del curvature
        if published:
            influences.append(_one_step(target, theta, problem.t, score, directions))
        else:
            influences.append(_targeted(problem, target, theta, directions, gap, level))
    fits = tuple(part.fit for part in parts)
    left = remainder(list(fits), [part.treatment_fit for part in parts], x)
    return Split(problem, theta, score, fits, treatment, tuple(influences), coefficients, smallest, left)


def _mean_gradients(target: Target, theta: Array, t: Array, treatment: TreatmentLaw) -> Array:
    """E[gradient of each part | X], (n, d, parts)."""
    values = zip(treatment.nodes, treatment.chances[:, :, None], strict=True) if target.own_treatment else [(t, 1.0)]
    total = np.zeros((*theta.shape, len(target.parts)))
    for node, chance in values:
        for k, part in enumerate(target.parts):
            total[:, :, k] += chance * gradient(part, theta, node)
    return total


def _one_step(target: Target, theta: Array, t: Array, score: Array, directions: Array) -> Influence:
    """The published ψ = target - gradient' Λ⁻¹ score."""
    values = row_targets(target, theta, t)
    psi = values - with_contrast(np.einsum("nj,njk->nk", score, directions))
    return Influence(psi, values[:, 0], None, None, np.full((2, psi.shape[1]), np.nan))


def _targeted(
    problem: Problem, target: Target, theta: Array, directions: Array, gap: Array | None, level: float
) -> Influence:
    """Move θ along Λ⁻¹ gradient until the mean correction is zero, then treat that move as an M-estimator.

    The step and its sandwich use the observed curvature, so an error in the size of Λ costs nothing. A constant in
    each coordinate moves too, which makes up for errors in Λ's cross terms. So does the first index along `gap`,
    the difference between two models of the treatment: what either explains must not count as chance variation.
    """
    n, d, parts = directions.shape
    extra = np.flatnonzero(problem.main & (gap is not None))
    coordinate = np.r_[np.tile(np.arange(d), parts + 1), extra]
    columns = np.ones((n, len(coordinate)), order="F")
    for k in range(parts):
        size = np.sqrt(np.mean(directions[:, :, k] ** 2) * d)
        columns[:, k * d : (k + 1) * d] = directions[:, :, k] / (size or 1)
    if gap is not None:
        columns[:, -len(extra) :] = gap[:, None] / (gap.std() or 1)
    shared = np.r_[np.repeat(np.arange(parts), d), parts + np.arange(d + len(extra))]
    design, zero = Design(columns, coordinate, d, np.eye(shared[-1] + 1)[shared]), np.zeros(shared[-1] + 1)
    # A faint prior picks one answer where a direction is itself a constant, or a dispersion has no information.
    precision = np.r_[np.full(parts, 1e-6), np.where(problem.main, 1e-4, 1.0), np.ones(len(extra))]
    solution = minimise(Objective(problem, design, zero, precision, offset=theta), zero, 1e-7)
    if not solution.converged:
        raise FitError(f"The influence-function step did not converge. {UNFIT}")
    return influence_of(problem, solution, target, level, plug_in=row_targets(target, theta, problem.t)[:, 0])
