"""The built-in learners: the robust core's penalised splines, with predictions for rows that they did not see."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit, logit

from tailcause._types import Array
from tailcause.robust.basis import Basis, chunks
from tailcause.robust.regression import Fit, Problem, Regression, grow, on_all_rows
from tailcause.robust.ridge import Ridge, product

TUNING_STEPS = 7
CLUSTER_CAUTION = 3.0
"""A bend that rests on whole clusters needs this much more evidence, for it is carried far into the other arm."""
MOST_NEWTON_STEPS = 30
NEWTON_TUNINGS = 3
WIDEST_PRIOR = 5.0
"""The largest prior standard deviation of a logit coefficient. It keeps the fit finite when the arms separate."""

Solver = Callable[[Ridge, Problem, Array | None], tuple[Array, Array]]
"""Fits the ridge, from the last fitted values if there are any. Returns the working outcome and its residuals."""


def mean_spline(problem: Problem, *, free_slopes: bool, caution: float = 1.0) -> Fit:
    """Least squares. `caution` multiplies the evidence that a penalised term needs."""
    centre, spread = float(problem.y.mean()), float(problem.y.std()) or 1.0
    standard = replace(problem, y=(problem.y - centre) / spread)
    return Fit.of(*_search(standard, _least_squares, free_slopes, caution), centre, spread)


def logistic_spline(problem: Problem) -> Fit:
    """The log odds of a 0/1 outcome. The residuals are those of the last weighted least-squares step."""
    return Fit.of(*_search(problem, _newton, free_slopes=False, caution=1.0), 0.0, 1.0)


def _least_squares(ridge: Ridge, problem: Problem, _: Array | None) -> tuple[Array, Array]:
    return problem.y, ridge.fit(problem.y, problem.weights, tuning_steps=TUNING_STEPS)


def _newton(ridge: Ridge, problem: Problem, start: Array | None) -> tuple[Array, Array]:
    """Damped Newton steps for the logistic loss, of which the first few full ones also tune the penalties."""
    t, weights, dependence = problem.y, problem.weights, ridge.dependence
    share = np.average(t, weights=weights)
    odds, tunings = np.full(len(t), logit(share)) if start is None else start, 0

    def loss(odds: Array) -> float:
        return float(weights @ (np.logaddexp(0, odds) - t * odds))

    for step in range(MOST_NEWTON_STEPS):
        chance = expit(odds)
        # The floor shortens the step where a confident fit is wrong, and leaves the solution as it is.
        information = np.maximum(chance * (1 - chance), (np.abs(t - chance) + 1e-3) * share * (1 - share) / 10)
        working, unit = odds + (t - chance) / information, np.mean(weights * information)
        widest = WIDEST_PRIOR if step else 1.0
        ridge.penalties[1:] = np.maximum(ridge.penalties[1:], dependence[1:] / (widest**2 * unit))
        # The ridge estimates its noise variance, but a Bernoulli outcome's is known.
        ridge.dependence = dependence / (unit * ridge.variance) if step else dependence
        tune = step > 0 and tunings < NEWTON_TUNINGS
        residuals = ridge.fit(working, weights * information / unit, tuning_steps=2 * tune)
        move = working - residuals - odds
        if step and not tune and (weights * information) @ np.square(move) < 0.5 + 1e-4 * len(t) * unit:
            break
        # A stiffer penalty may rightly raise the loss a little.
        allowed = 1.02 * loss(odds) + 2
        length = next((0.5**halving for halving in range(12) if loss(odds + 0.5**halving * move) <= allowed), 0.0)
        odds, tunings = odds + length * move, tunings + (tune and length == 1)
    return working, residuals


@dataclass(frozen=True)
class _SparseProblem(Problem):
    singled_out: tuple[int, ...] = ()
    """The covariates whose slopes have a penalty each. The other shrunken slopes share one."""

    def ridge(self, basis: Basis) -> Ridge:
        groups, columns = basis.groups, basis.n_dose_columns + np.array(self.singled_out, dtype=int)
        groups[columns] = groups.max() + 1 + np.arange(len(columns))
        return Ridge(basis.design(self.x, self.dose), groups, start=1.0)


def _search(problem: Problem, solve: Solver, free_slopes: bool, caution: float) -> tuple[Basis, Ridge, Array]:
    """Fit lines, single out the slopes that stand out, then let the robust core add what the residuals call for."""
    part = _SparseProblem(**vars(problem.search_rows()))
    basis = part.linear_basis(part.y)
    basis = replace(basis, free=basis.free & free_slopes)
    slopes = basis.n_dose_columns + np.arange(len(basis.free))
    caution *= np.mean(np.square(part.weights))
    fitted, evidence = None, np.empty(0)

    def cautiously(ridge: Ridge, rows: Problem) -> tuple[Array, Array]:
        nonlocal fitted, evidence
        dependence = ridge.dependence
        bends = np.bincount(ridge.groups[slopes[-1] + 1 :], minlength=len(dependence)) > 0
        ridge.dependence = dependence * caution * np.where(bends, np.minimum(dependence, CLUSTER_CAUTION), 1)
        working, residuals = solve(ridge, rows, fitted)
        fitted, evidence, ridge.dependence = working - residuals, _slope_evidence(ridge, slopes), dependence
        return residuals, ridge.weights

    def lines() -> Ridge:
        ridge = part.ridge(basis)
        ridge.allow_for(part.weights * (part.y - np.average(part.y, weights=part.weights)), part.units)
        return ridge

    if not basis.free.all():
        cautiously(lines(), part)
        part = replace(part, singled_out=tuple(np.flatnonzero(~basis.free & (evidence > 2 * np.log(2 * len(slopes))))))
    basis, ridge, residuals = grow(part, basis, lines(), partial(cautiously, rows=part), len(problem.y))
    if len(part.y) < len(problem.y):
        fitted = Regression(basis, ridge.coefficients).predict(problem.x)
        basis, ridge = on_all_rows(_SparseProblem(**vars(problem), singled_out=part.singled_out), basis, ridge)
        residuals, _ = cautiously(ridge, problem)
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
        rest += 1e-9 * np.diag(whole.diagonal())
        coefficients = fit.model.coefficients - np.linalg.solve(rest, pull)
        predictions[folds == fold] = Regression(fit.model.basis, coefficients).predict(x[folds == fold])
    return predictions
