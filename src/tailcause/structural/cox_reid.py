"""Cox and Reid's (1987) adjustment of the likelihood, which for a normal model is REML.

It adds half the log determinant of the information on the first index's coefficients. Without it a fitted scale is
too small, and can collapse onto a row of high leverage that the fit passes through; and a bounded tail ends too soon.

With the other sign, and the first index free, it is Firth's (1993) penalty. A yes/no outcome with a baseline for each
unit needs that: with five rows to a unit, its log odds ratio would be a fifth too large however many units there were.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from tailcause._types import Array
from tailcause.structural.problem import Problem

_STEP = 1e-4


@dataclass(frozen=True)
class Adjustment:
    """`columns` (n, k) and `precision` (k,) are those of the first index, which is held at its value in `anchor`.

    Without an anchor, the adjustment is Firth's.
    """

    problem: Problem
    columns: Array
    precision: Array
    anchor: Array | None
    level_precision: float | None = None
    """With this prior, each of the problem's absorbed levels has a coefficient too. The columns are net of them."""

    def _log_root(self, theta: Array) -> Array:
        held = theta if self.anchor is None else np.where(self.problem.main, self.anchor, theta)
        return np.log(self.problem.root_information(held)[:, 0])

    def _factor(self, theta: Array) -> tuple[Array, Array]:
        scaled = self.columns * np.exp(self._log_root(theta))[:, None]
        gram = (scaled.T * self.problem.weights) @ scaled + np.diag(self.precision)
        return scaled, np.linalg.cholesky(gram * (1 + 1e-10 * np.eye(len(gram))))

    def _by_level(self, theta: Array) -> list[tuple[Array, Array]]:
        """For each grouping, the information on its levels, and each row's leverage on its own."""
        if self.level_precision is None:
            return []
        own = np.exp(2 * self._log_root(theta))
        totals = [
            np.bincount(codes, own * self.problem.weights) + self.level_precision for codes in self.problem.absorbed
        ]
        return [(total, own / total[codes]) for total, codes in zip(totals, self.problem.absorbed, strict=True)]

    @property
    def sign(self) -> int:
        return -1 if self.anchor is None else 1

    def value(self, theta: Array) -> float:
        levels = sum(np.log(total).sum() / 2 for total, _ in self._by_level(theta))
        return self.sign * float(np.log(np.diag(self._factor(theta)[1])).sum() + levels)

    def add_derivatives(self, theta: Array, gradient: Array, hessian: Array) -> None:
        """Each row's share of the gradient, and of the Hessian without its terms between rows; in place."""
        scaled, root = self._factor(theta)
        hat = (solve_triangular(root, scaled.T, lower=True) ** 2).sum(axis=0)
        del scaled
        hat += sum(leverage for _, leverage in self._by_level(theta))
        slope, curve, here = np.zeros_like(theta), np.zeros_like(theta), self._log_root(theta)
        for k in np.flatnonzero(self.problem.main == (self.anchor is None)):
            up, down = (self._log_root(theta + side * _STEP * np.eye(theta.shape[1])[k]) for side in (1, -1))
            slope[:, k], curve[:, k] = (up - down) / (2 * _STEP), (up + down - 2 * here) / _STEP**2
        bend = 2 * hat * np.maximum(1 - hat * self.problem.weights, 0) * (self.sign > 0)
        hessian += np.einsum("n,nj,nk->njk", bend, slope, slope, dtype=hessian.dtype, casting="same_kind")
        np.einsum("njj->nj", hessian)[:] += np.maximum(self.sign * hat[:, None] * curve, 0)
        gradient += self.sign * hat[:, None] * slope
