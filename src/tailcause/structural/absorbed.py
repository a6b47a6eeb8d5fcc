"""A baseline in α for each absorbed level, fitted jointly with the terms under the family's own loss.

Newton's method needs the levels in only a few directions: their own step, and how they would follow each coefficient
and each target. These directions become columns, so the curvature is the profile's, and errors are found as usual.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tailcause._types import Array
from tailcause.data.fixed_effects import FixedEffects
from tailcause.errors import FitError
from tailcause.structural.cox_reid import Adjustment
from tailcause.structural.newton import UNFIT, Design, Objective, Solution, minimise
from tailcause.structural.problem import Problem
from tailcause.structural.series import Series, design_of, prior_centre, prior_precision
from tailcause.structural.targets import Target, gradient
from tailcause.structural.terms import CONSTANT

MOST_ROUNDS = 40
STEADYING = 0.02
"""The share of the expected curvature that is mixed in, so that no level is all but flat."""
LEAST_PRECISION = 1e-3
"""Of the prior on a baseline. It settles how crossed groupings share a constant."""


def with_baselines(
    problem: Problem, x: Array, series: Series, targets: Sequence[Target]
) -> tuple[Series, Series, Solution]:
    """From a fit in which a few covariates stood for the levels. Returns its terms, brought up to date; those of them
    that the levels leave free, which are the solution's first coefficients; and the solution."""
    effects, d, weights = FixedEffects(problem.absorbed), len(problem.start), problem.weights
    whole, values = design_of(list(series), x, d), np.array(list(series.values()))
    left = effects.regress(whole.columns, x[:, :0], weights + 1e-9)[1]
    free = (whole.coordinate > 0) | (left.std(axis=0) > 1e-6 * np.sqrt(np.mean(np.square(whole.columns), axis=0)))
    entries = [entry for entry, kept in zip(series, free, strict=True) if kept]
    own, held, values = design_of(entries, x, d), whole.theta(values * ~free), values[free]
    centre, precision = prior_centre(problem, entries), prior_precision(problem, entries)
    penalty, levels = max(problem.term_sd[0] ** -2.0, LEAST_PRECISION), np.zeros(effects.starts[-1])
    main = problem.main[own.coordinate]
    slopes = own.columns[:, main] * np.where(own.coordinate[main] == 1, problem.t[:, None], 1)
    slopes = effects.regress(slopes, x[:, :0], weights + 1e-9)[1]
    del whole, left

    adjustment, tolerance = None, max(1e-6, 1e-7 * len(levels))
    if problem.firth or not problem.main.all():
        anchor = None if problem.firth else held + own.theta(values)
        adjustment = Adjustment(problem, slopes, precision[main], anchor, penalty)
    objective = Objective(problem, own, centre, precision, held, adjustment)
    (value, theta), solution = objective.value(values), None
    score, hessian = objective.derivatives(values, theta)[:2]
    summed = effects.matrix.T.dot
    for _ in range(MOST_ROUNDS):
        # Steps need a curvature that is positive. Errors need the observed one.
        roots = problem.root_information(theta)
        expected = roots * problem.pattern(theta, hessian)[0] * (roots[:, 0] * weights)[:, None]
        curvature = (1 - STEADYING) * hessian[:, 0] * weights[:, None] + STEADYING * expected
        slope = summed(score[:, 0] * weights) + penalty * levels
        step = effects.solve(expected[:, 0], slope[:, None], penalty)
        pulls = [slope, summed(weights)]
        pulls += [summed(column * curvature[:, j]) for column, j in zip(own.columns.T, own.coordinate, strict=True)]
        for target in targets:
            tilt = weights * target.population(len(weights))[0]
            pulls += [summed(gradient(part, theta, problem.t)[:, 0] * tilt) for part in target.parts]
        basis = _orthonormal(np.hstack([step, effects.solve(curvature[:, 0], np.column_stack(pulls), penalty)]))
        del roots, expected, curvature, objective, solution  # the largest arrays, before more are made
        score = hessian = np.empty(0)
        count, offset = basis.shape[1], held + np.outer(effects.matrix @ levels, np.eye(1, d))
        columns = np.empty((len(x), len(entries) + count), order="F")
        columns[:, : len(entries)] = own.columns
        own = replace(own, columns=columns[:, : len(entries)])
        design = Design(columns, np.pad(own.coordinate, (0, count)), d, np.eye(len(entries) + count))
        for k, direction in enumerate(basis.T, len(entries)):
            columns[:, k] = effects.matrix @ direction
        prior = np.r_[centre, -levels @ basis], np.r_[precision, np.full(count, penalty)]
        objective = Objective(problem, design, *prior, offset, adjustment)
        value = objective.value(start := np.pad(values, (0, count)))[0]
        solution = minimise(objective, start, tolerance / 100)
        values, theta, score, hessian = (
            solution.coefficients[: len(entries)],
            solution.theta,
            solution.gradient,
            solution.hessian,
        )
        levels = levels + basis @ solution.coefficients[len(entries) :]
        if value - solution.value < tolerance:
            fitted = dict(zip(entries, values.tolist(), strict=True))
            constant = series[0, CONSTANT] + float(np.average(effects.matrix @ levels, weights=weights))
            return series | fitted | {(0, CONSTANT): constant}, fitted, solution
    raise FitError(f"The fit of {len(levels):,} baselines did not converge. {UNFIT}")


def _orthonormal(columns: Array) -> Array:
    vectors, sizes, _ = np.linalg.svd(columns / (np.linalg.norm(columns, axis=0) + 1e-300), full_matrices=False)
    return vectors[:, sizes > 1e-7]
