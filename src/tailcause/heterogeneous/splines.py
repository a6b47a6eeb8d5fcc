"""The built-in learners: the robust core's penalised splines, with predictions for rows that they did not see."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from tailcause._types import Array
from tailcause.robust.basis import Basis, chunks
from tailcause.robust.regression import SCREENING_ROUNDS, Fit, Problem, Regression
from tailcause.robust.ridge import Ridge, product
from tailcause.robust.screening import Screen

NEWTON_STEPS = 5
LARGEST_LOGIT = 8.0
WIDEST_PRIOR = 5.0
"""The largest prior standard deviation of a logit coefficient. It keeps the fit finite when the arms separate."""

Solver = Callable[[Ridge, Problem, Array | None], tuple[Array, Array]]
"""Fits the ridge, from the last fitted values if there are any. Returns the working outcome and its residuals."""


def effect_spline(problem: Problem, caution: float) -> Fit:
    """Least squares in which every term must earn its place. `caution` multiplies the evidence that it needs."""
    centre, spread = float(problem.y.mean()), float(problem.y.std()) or 1.0

    def solve(ridge: Ridge, part: Problem, _: Array | None) -> tuple[Array, Array]:
        if part.units is not None:
            ridge.allow_for(part.weights * ridge.fit(part.y, part.weights), part.units)
        ridge.dependence *= caution * np.mean(np.square(part.weights))
        return part.y, ridge.fit(part.y, part.weights, tuning_steps=8)

    return Fit.of(*_sparse(replace(problem, y=(problem.y - centre) / spread), solve), centre, spread)


def logistic_spline(problem: Problem) -> Fit:
    """The log odds of a 0/1 outcome. The residuals are those of the last weighted least-squares step."""
    return Fit.of(*_sparse(problem, _newton), 0.0, 1.0)


def _newton(ridge: Ridge, problem: Problem, start: Array | None) -> tuple[Array, Array]:
    t, weights = problem.y, problem.weights
    odds = np.full(len(t), logit(np.average(t, weights=weights))) if start is None else start
    ridge.allow_for(weights * (t - expit(odds)), problem.units)
    dependence = ridge.dependence * np.mean(np.square(weights))
    for step in range(NEWTON_STEPS):
        odds = np.clip(odds, -LARGEST_LOGIT, LARGEST_LOGIT)
        chance = expit(odds)
        information = chance * (1 - chance)
        working, unit = odds + (t - chance) / information, np.mean(weights * information)
        ridge.penalties[1:] = np.maximum(ridge.penalties[1:], WIDEST_PRIOR**-2 / unit)
        # The ridge estimates its noise variance, but a Bernoulli outcome's is known.
        ridge.dependence = dependence / (unit * ridge.variance) if step else dependence
        residuals = ridge.fit(working, weights * information / unit, tuning_steps=2 * (0 < step < NEWTON_STEPS - 1))
        odds = working - residuals
    return working, residuals


def _sparse(problem: Problem, solve: Solver) -> tuple[Basis, Ridge, Array]:
    """Shrink all slopes together, then give a penalty of its own to each slope, curve or pair that stands out."""
    part = problem.search_rows()
    width = part.x.shape[1]
    basis = replace(part.linear_basis(part.y), free=np.zeros(width, dtype=bool))
    screen, singled_out = Screen(basis, part.y, part.x, part.dose), np.zeros(width, dtype=bool)
    slopes = basis.n_dose_columns + np.arange(width)

    def ridge_for(rows: Problem) -> Ridge:
        groups = basis.groups
        groups[slopes[singled_out]] = groups.max() + 1 + np.arange(singled_out.sum())
        return Ridge(basis.design(rows.x, rows.dose), groups, start=1.0)

    ridge = ridge_for(part)
    working, residuals = solve(ridge, part, None)
    for _ in range(SCREENING_ROUNDS):
        wider = screen.extend(basis, residuals, ridge.weights)
        standing_out = ~singled_out & (_slope_evidence(ridge, slopes) > 2 * np.log(2 * width))
        if wider is basis and not standing_out.any():
            break
        basis, singled_out = wider.centred(part.x, part.weights), singled_out | standing_out
        ridge = ridge_for(part)
        working, residuals = solve(ridge, part, working - residuals)
    if part is not problem:
        start = Regression(basis, ridge.coefficients).predict(problem.x)
        ridge = ridge_for(problem)
        working, residuals = solve(ridge, problem, start)
    return basis, ridge, residuals


def _slope_evidence(ridge: Ridge, columns: Array) -> Array:
    """The squared z statistic that each coefficient would have without its own penalty."""
    variance, groups = ridge.inverse.diagonal()[columns], ridge.groups[columns]
    freedom = np.maximum(1 - ridge.penalties[groups] * variance, 1e-9)
    return np.square(ridge.coefficients[columns]) / (ridge.variance * ridge.dependence[groups] * variance * freedom)


def held_out(fit: Fit, x: Array, used: Array, folds: Array | None) -> Array:
    """A prediction for every row of `x`, of which `fit` saw those `used`, from a fit without that row or its fold.

    The terms and penalties stay as chosen, so leaving rows out is an exact update, with no refit.
    """
    ridge, predictions = fit.ridge, np.empty(len(x))
    if folds is None:
        predictions[used] = product(ridge.design, fit.model.coefficients) + fit.residuals - fit.held_out()
        if not used.all():
            predictions[~used] = fit.model.predict(x[~used])
        return predictions
    whole, seen = np.linalg.inv(ridge.inverse), folds[used]
    for fold in range(folds.max() + 1):
        rest, pull, members = whole.copy(), np.zeros(len(whole)), np.flatnonzero(seen == fold)
        for part in chunks(len(members)):
            rows = members[part]
            weighted = ridge.design[rows].T * ridge.weights[rows]
            rest -= weighted @ ridge.design[rows]
            pull += weighted @ fit.residuals[rows]
        # The floor keeps a term that only this fold informs, such as a rare level, from running away.
        rest += 1e-4 * np.diag(whole.diagonal())
        coefficients = fit.model.coefficients - np.linalg.solve(rest, pull)
        predictions[folds == fold] = Regression(fit.model.basis, coefficients).predict(x[folds == fold])
    return predictions
