"""Cox and Reid's (1987) adjustment of the likelihood, which for a normal model is REML.

It adds half the log determinant of the information on the first index's coefficients. Without it a fitted scale is
too small, and can collapse onto a row of high leverage that the fit passes through.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from tailcause._types import Array
from tailcause.structural.problem import Layout, Problem

_STEP = 1e-4


@dataclass(frozen=True)
class Adjustment:
    """`columns` (n, k) and `precision` (k,) are those of the first index, which is held at its value in `anchor`."""

    problem: Problem
    columns: Array
    precision: Array
    anchor: Array

    def _log_root(self, theta: Array) -> Array:
        layout, held = self.problem.loss, np.where(self.problem.main, self.anchor, theta)
        assert isinstance(layout, Layout)
        return np.log(layout.leverage(held, self.problem.t, self.problem.constants)[:, 0])

    def _factor(self, theta: Array) -> tuple[Array, Array]:
        scaled = self.columns * np.exp(self._log_root(theta))[:, None]
        gram = (scaled.T * self.problem.weights) @ scaled + np.diag(self.precision)
        return scaled, np.linalg.cholesky(gram * (1 + 1e-10 * np.eye(len(gram))))

    def value(self, theta: Array) -> float:
        return float(np.log(np.diag(self._factor(theta)[1])).sum())

    def derivatives(self, theta: Array) -> tuple[Array, Array]:
        """Each row's share of the gradient, and of the Hessian without its terms between rows."""
        scaled, root = self._factor(theta)
        hat = (solve_triangular(root, scaled.T, lower=True) ** 2).sum(axis=0)
        slope = np.zeros_like(theta)
        for k in np.flatnonzero(~self.problem.main):
            step = _STEP * np.eye(theta.shape[1])[k]
            slope[:, k] = (self._log_root(theta + step) - self._log_root(theta - step)) / (2 * _STEP)
        bend = 2 * hat * np.maximum(1 - hat * self.problem.weights, 0)
        return hat[:, None] * slope, bend[:, None, None] * slope[:, :, None] * slope[:, None, :]
