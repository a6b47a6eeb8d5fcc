"""A family's likelihood as weighted least squares on a working outcome, which any learner can fit."""

from dataclasses import dataclass

import numpy as np

from tailcause._types import Array
from tailcause.data.scaling import median
from tailcause.learners.crossfit import CrossFitter
from tailcause.learners.functions import Layer
from tailcause.learners.task import Squared, Task
from tailcause.structural.problem import Problem

FURTHEST = 6.0
"""A residual is cut off at this many interquartile ranges."""


@dataclass(frozen=True)
class Step:
    """For each row, how far one of the family's indices should move, and the precision of that."""

    move: Array
    information: Array

    @classmethod
    def fisher(cls, problem: Problem, theta: Array, k: int = 0) -> Step:
        """Fisher scoring, for the index whose constant is coordinate `k` of θ."""
        gradient, hessian = problem.derivatives(theta)
        roots = problem.root_information(theta)[:, k]
        information = problem.pattern(theta, hessian)[k, k] * np.square(roots)
        information = np.maximum(information, 0.02 * median(information))
        return cls(-gradient[:, k] / information, information)

    @classmethod
    def residual(cls, problem: Problem, theta: Array) -> Step:
        """For a location. Unlike a robust score, it does not fade where the fit misses a region by several scales."""
        loss = problem.family_loss
        law = loss.law(theta, problem.t, problem.constants)
        spread = law.isf(0.25) - law.isf(0.75)
        residual = np.clip(problem.y - law.isf(0.5), -FURTHEST * spread, FURTHEST * spread)
        unit = loss.indices(theta, problem.t, problem.constants)[0] if loss.factor else 1.0
        return cls(residual / unit, np.square(unit / spread))

    def task(self, fitter: CrossFitter, used: Array, start: Array | float, t: Array | None) -> tuple[Task, Layer]:
        """To learn `start` plus the move, as a line in `t` if that is given; and the way back from the task's units."""
        working = start + self.move
        centre = np.average(working, weights=self.information)
        spread = np.sqrt(np.average(np.square(working - centre), weights=self.information)) or 1.0
        task = fitter.task(Squared((working - centre) / spread, self.information / self.information.mean()), used, t)
        return task, Layer(spread, centre * np.eye(1, task.factors.shape[1])[0])
