"""The covariates' part of the outcome from a cross-fitted learner: the stack, or the user's own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from tailcause._types import Array
from tailcause.dose.adjustment import Offset
from tailcause.dose.study import Study
from tailcause.learners.crossfit import CrossFitter
from tailcause.learners.foreign import fit_estimator, fit_foreign
from tailcause.learners.functions import Beside, Chain, Function, Layer, evaluate
from tailcause.learners.leftover import leaves_pattern
from tailcause.learners.task import Squared, Task
from tailcause.learners.variables import N_SHAPES
from tailcause.nuisance.regression import conditional_mean
from tailcause.robust.regression import Fit, RobustFit


def misses_pattern(fitter: CrossFitter, robust: RobustFit) -> bool:
    """Whether the robust splines leave something for the stack to learn."""
    task = fitter.task(Squared(robust.fit.held_out() / robust.scale), ~robust.outliers).at_most(len(fitter.x))
    return leaves_pattern(task, np.zeros(len(task.x)), robust.strength[: fitter.x.shape[1]], robust.n_intricate)


def learner_offset(study: Study, fitter: CrossFitter, pilot: Fit, kept: Array, learner: Any) -> Offset:
    """Train on the `kept` rows. The stack learns what the `pilot`'s curve leaves, as a line in each dose."""
    problem, doses = study.problem, pilot.basis.doses
    factors = doses.factors(problem.dose)
    if learner is None:
        columns, rest = np.r_[0, 1 : doses.n_factors : N_SHAPES], problem.y - pilot.curve(problem.dose)
        fit = conditional_mean(fitter, rest, "the outcome", used=kept, treatment=factors[:, columns[1:]])
    else:
        columns, count = np.arange(doses.n_factors), 3 * doses.n_factors
        at = np.unique(problem.dose, axis=0)
        if len(at) > count:
            order = np.argsort(problem.dose[:, 0], kind="stable")
            at = problem.dose[order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]]
        low, step = (problem.y.min(), np.ptp(problem.y)) if len(np.unique(problem.y)) == 2 else (0.0, 1.0)
        task = fitter.task(Squared((problem.y - low) / step), kept, factors[:, 1:])  # a classifier needs 0 and 1
        own = _AtDoses(learner, at, np.linalg.pinv(doses.factors(at), rcond=0.03))
        fit = fit_foreign(fitter, replace(task, x=np.column_stack([problem.dose, fitter.x])), own, "the outcome")
        fit, at_zero = fit.then(Layer(step, low * (columns == 0))), np.zeros(problem.dose.shape[1])
        fit = replace(fit, functions=tuple(_Padded(each, at_zero) for each in fit.functions))
    theta = held = fit.theta
    if study.sampled_x is not problem.x and fitter.folds is not None:
        pairs = zip(fit.functions, fitter.folds.tests, strict=True)
        held = fitter.folds.gather([evaluate(each, study.sampled_x[rows, : fitter.x.shape[1]]) for each, rows in pairs])
    theta, held = (each - np.average(each, axis=0, weights=problem.shares) for each in (theta, held))
    return Offset((theta * factors[:, columns]).sum(axis=1), held @ np.eye(doses.n_factors)[columns], fit)


@dataclass(frozen=True)
class _AtDoses:
    """A user's regressor on the doses and then the covariates, in the user's units. Its θ are the coefficients, on the
    dose factors, of its predictions at a few doses."""

    estimator: Any
    doses: Array
    projection: Array
    every_row: ClassVar[bool] = True

    def fit(self, task: Task, rng: np.random.Generator) -> Iterator[Function]:
        assert isinstance(task.loss, Squared)
        model, k = fit_estimator(self.estimator, task.x, task.loss.y, task.weights, rng), self.doses.shape[1]
        at_doses = Beside(tuple(_Padded(model, dose) for dose in self.doses))
        yield Chain((Layer(np.eye(task.x.shape[1])[:, k:], 0.0), at_doses, Layer(self.projection.T, 0.0)))


@dataclass(frozen=True)
class _Padded:
    function: Function
    first: Array

    def __call__(self, x: Array) -> Array:
        return self.function(np.column_stack([np.tile(self.first, (len(x), 1)), x]))
