"""θ(X) from the shared stack. It learns the first index, and the other indices keep their few terms."""

from dataclasses import dataclass, replace

import numpy as np

from tailcause._types import Array
from tailcause.learners.crossfit import CrossFit, CrossFitter, clearly_lower
from tailcause.learners.functions import Blend, Chain, Function, Layer
from tailcause.learners.leftover import leaves_pattern
from tailcause.learners.stack import stack
from tailcause.learners.task import Squared, Task
from tailcause.structural.fitted import ThetaFit
from tailcause.structural.problem import FamilyLoss, Problem
from tailcause.structural.series import Series, fit_series
from tailcause.structural.term_selection import thinned
from tailcause.structural.terms import CONSTANT

ROUNDS = 3
SETTLED = 0.15
"""The mean square, in noise variances, by which the index may move without calling for another round."""
MOST_ROWS = 30_000


@dataclass(frozen=True)
class Learned:
    """θ (n, d) out of fold, and as a function of the standardised covariates."""

    theta: Array
    function: Function
    index: CrossFit | None = None
    """The stack's fit of α and β."""
    curvature: Array | None = None
    """Λ(X), where it was learned and not derived."""
    networks_kept: int = 0


def working_task(problem: Problem, fitter: CrossFitter, theta: Array) -> tuple[Task, Layer]:
    """The first index's Fisher-scoring step from `theta` as least squares, and the way back from its units."""
    assert isinstance(problem.loss, FamilyLoss)
    gradient, hessian = problem.derivatives(theta)
    roots = problem.loss.leverage(theta, problem.t, problem.constants)[:, 0]
    information = problem.pattern(theta, hessian)[0, 0] * np.square(roots)
    information = np.maximum(information, 0.02 * np.median(information))
    working = theta[:, 0] + theta[:, 1] * problem.t - gradient[:, 0] / information
    centre = np.average(working, weights=information)
    spread = np.sqrt(np.average(np.square(working - centre), weights=information)) or 1.0
    loss = Squared((working - centre) / spread, information / information.mean())
    return fitter.task(loss, problem.weights > 0, problem.t), Layer(spread, np.array([centre, 0.0]))


def terms_fall_short(problem: Problem, fitter: CrossFitter, series: Series) -> bool:
    """Whether the terms leave a pattern in the first index."""
    rows = thinned(len(problem.y), MOST_ROWS)
    problem, fitter = problem.take(rows), replace(fitter, x=fitter.x[rows], weights=fitter.weights[rows])
    fit, fitter = ThetaFit.of(series, len(problem.start)), replace(fitter, groups=problem.clusters)
    task, back = working_task(problem, fitter, theta := fit(fitter.x))
    strength = np.zeros(fitter.x.shape[1] + 1)
    for columns in fit.terms[:, 1:].T:
        np.add.at(strength, columns, np.square(fit.coefficients[:, :2]).sum(axis=1))
    n_products = sum(b not in (-1, a) for _, (_, a, b) in series)
    return leaves_pattern(task, task.index((theta[:, :2] - back.bias) / back.weights), strength[:-1], n_products)


def learn_by_stack(problem: Problem, fitter: CrossFitter, series: Series) -> Learned:
    """Start at the terms' fit. A step that moves the index far is taken again from where it lands."""
    x, d = fitter.x, len(problem.start)
    theta, rows = ThetaFit.of(series, d)(x), thinned(len(x), MOST_ROWS)
    rest = {(j, term): value for (j, term), value in series.items() if not problem.main[j]} | {(0, CONSTANT): 0.0}
    for _ in range(ROUNDS):
        task, back = working_task(problem, fitter, theta)
        fit = stack(fitter, task, "the outcome")
        before, after = task.index((theta[:, :2] - back.bias) / back.weights), task.index(fit.theta)
        fit, offset = fit.then(back), np.zeros_like(theta)
        offset[:, :2] = fit.theta
        rest = fit_series(problem.take(rows), x[rows], rest, 0.02, restricted=False, offset=offset[rows])[0]
        theta = offset + (others := ThetaFit.of(rest, d))(x)
        score, information = task.newton(after)
        moved = information @ np.square(after - before) / (score @ (score / np.maximum(information, 1e-300)))
        if moved < SETTLED or problem.linear_score:
            break
    first = Chain((fit.function, Layer(np.eye(2, d), 0.0)))
    return Learned(theta, Blend((first, others.as_function(x.shape[1])), np.ones(2)), fit)


def beats_terms(problem: Problem, learned: Learned, x: Array, series: Series) -> bool:
    """Whether the stack needed more than splines, or does better on held-out rows than the terms do on their own."""
    assert learned.index is not None
    own = problem.values(ThetaFit.of(series, len(problem.start))(x))
    return learned.index.beyond_splines > 0 or clearly_lower(problem.weights * (problem.values(learned.theta) - own), 1)
