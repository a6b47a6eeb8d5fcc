"""θ(X) from the shared stack. It learns the first index, and whatever the terms miss of the others."""

from dataclasses import dataclass
from itertools import cycle

import numpy as np

from tailcause._types import Array
from tailcause.data.thinning import thinned
from tailcause.learners.crossfit import CrossFit, CrossFitter, clearly_lower
from tailcause.learners.functions import Blend, Chain, Function, Layer
from tailcause.learners.stack import KEPT_Z, has_pattern, stack
from tailcause.structural.fitted import ThetaFit
from tailcause.structural.problem import Problem
from tailcause.structural.scoring import Step
from tailcause.structural.series import Series, fit_series
from tailcause.structural.terms import CONSTANT

ROUNDS = 6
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


def learn_by_stack(problem: Problem, fitter: CrossFitter, series: Series) -> Learned:
    """Start at the terms' fit. A step that moves the index far is taken again from where it lands."""
    x, d = fitter.x, len(problem.start)
    theta, rows = ThetaFit.of(series, d)(x), thinned(len(x), MOST_ROWS)
    rest = {(j, term): value for (j, term), value in series.items() if not problem.main[j]} | {(0, CONSTANT): 0.0}
    terms = Chain((ThetaFit.of(series, d).as_function(x.shape[1]), Layer(np.eye(d, 2), 0.0)))
    last = CrossFit(theta[:, :2], (terms,), {})
    # Least squares on the plain residuals is less efficient than the family's score, and so only gives it a start.
    for pilot in [True] * _hides_region(problem, fitter, theta) + [False] * ROUNDS:
        step, before = Step.residual(problem, theta) if pilot else Step.fisher(problem, theta), _first(problem, theta)
        task, back = step.task(fitter, problem.weights > 0, before, problem.t)
        fit, offset = stack(fitter, task, "the outcome").then(back), np.zeros_like(theta)
        move, information = _first(problem, fit.theta) - before, problem.weights * step.information
        settled = information @ np.square(move) < SETTLED * information @ np.square(step.move - move)
        if not (pilot or problem.linear_score or settled):
            fit = _damped(problem, theta, last, fit)
        offset[:, :2], last = fit.theta, fit
        rest = fit_series(problem.take(rows), x[rows], rest, 0.02, cox_reid=False, offset=offset[rows])[0]
        theta = offset + (others := ThetaFit.of(rest, d))(x)
        if problem.linear_score or (settled and not pilot):
            break
    parts: list[Function] = [Chain((fit.function, Layer(np.eye(2, d), 0.0))), others.as_function(x.shape[1])]
    for k in np.flatnonzero(~problem.main & ~np.array(problem.family_loss.times_t) & (problem.term_sd > 0)).tolist():
        if (more := _beyond_terms(problem, fitter, theta, k)) is not None:
            theta, parts = theta + more.theta, [*parts, more.function]
    return Learned(theta, Blend(tuple(parts), np.ones(len(parts))), fit)


def _first(problem: Problem, theta: Array) -> Array:
    return theta[:, 0] + theta[:, 1] * problem.t


def _damped(problem: Problem, theta: Array, last: CrossFit, fit: CrossFit) -> CrossFit:
    """The share of the step from `last` to `fit` that suits held-out rows best. On a log scale, all is too much."""
    step, lengths = np.zeros_like(theta), 0.5 ** np.arange(5)
    step[:, :2] = fit.theta - last.theta
    totals = [problem.weights @ problem.values(theta + length * step) for length in lengths]
    length = lengths[np.argmin(np.nan_to_num(totals, nan=np.inf))]
    if length == 1:
        return fit
    mixed = (Blend(pair, np.array([length, 1 - length])) for pair in zip(fit.functions, cycle(last.functions)))
    return CrossFit(last.theta + length * step[:, :2], tuple(mixed), fit.members)


def _hides_region(problem: Problem, fitter: CrossFitter, theta: Array) -> bool:
    """Whether the plain residuals follow the covariates. A robust score would take the largest for wild values."""
    if problem.linear_score or not problem.family_loss.family.outcomes.whole_line:
        return False
    return has_pattern(fitter, Step.residual(problem, theta).task(fitter, problem.weights > 0, 0.0, None)[0])


def _beyond_terms(problem: Problem, fitter: CrossFitter, theta: Array, k: int) -> CrossFit | None:
    """What to add to θ for the scale or dispersion whose constant is coordinate `k`, if held-out rows call for it."""
    index, d = problem.family_loss.index, theta.shape[1]
    t = problem.t if index.count(index[k]) > 1 else None
    task, back = Step.fisher(problem, theta, k).task(fitter, problem.weights > 0, 0.0, t)
    if not has_pattern(fitter, task):
        return None
    more = stack(fitter, task, "the spread").then(back).then(Layer(np.eye(task.factors.shape[1], d, k), 0.0))
    changes = problem.weights * (problem.values(theta + more.theta) - problem.values(theta))
    return more if clearly_lower(changes, KEPT_Z) else None


def beats_terms(problem: Problem, learned: Learned, x: Array, series: Series) -> bool:
    """Whether the stack does better on held-out rows than the terms do on their own."""
    own = problem.values(ThetaFit.of(series, len(problem.start))(x))
    return clearly_lower(problem.weights * (problem.values(learned.theta) - own), 1)
