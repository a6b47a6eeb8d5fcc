"""Cox and Reid's (1987) adjustment of the likelihood, which for a normal model is REML.

It adds half the log determinant of the information on the first index's coefficients. Without it a fitted scale is
too small, and can collapse onto a row of high leverage that the fit passes through; and a bounded tail ends too soon.

With the other sign, and the first index free, it is Firth's (1993) penalty. A yes/no outcome with a baseline for each
unit needs that: with five rows to a unit, its slope would be a fifth too large however many units there were. For a
logit it is only the start of `conditional.py`.
"""

from dataclasses import dataclass

import numpy as np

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

    def _indices(self, theta: Array) -> list[Array]:
        return self.problem.indices(theta if self.anchor is None else np.where(self.problem.main, self.anchor, theta))

    def _information(self, indices: list[Array]) -> Array:
        """Each row's, on the first index."""
        return self.problem.family_loss.information(indices)[0]

    def _gram(self, information: Array) -> Array:
        gram = (self.columns.T * (information * self.problem.weights)) @ self.columns
        diagonal = np.einsum("jj->j", gram)
        diagonal[:] = (diagonal + self.precision) * (1 + 1e-10)
        return gram

    def _by_level(self, information: Array) -> list[Array]:
        """For each grouping, the information on its levels."""
        if self.level_precision is None:
            return []
        weighted = information * self.problem.weights
        return [np.bincount(codes, weighted) + self.level_precision for codes in self.problem.absorbed]

    @property
    def sign(self) -> int:
        return -1 if self.anchor is None else 1

    def value(self, theta: Array) -> float:
        information = self._information(self._indices(theta))
        levels = sum(np.log(total).sum() / 2 for total in self._by_level(information))
        return self.sign * float(np.log(np.linalg.cholesky(self._gram(information)).diagonal()).sum() + levels)

    def add_derivatives(self, theta: Array, gradient: Array, hessian: Array) -> None:
        """Each row's share of the gradient, and of the Hessian without its terms between rows; in place."""
        problem, loss, indices = self.problem, self.problem.family_loss, self._indices(theta)
        information = self._information(indices)
        hat = np.square(self.columns @ np.linalg.inv(np.linalg.cholesky(self._gram(information))).T).sum(axis=1)
        for total, codes in zip(self._by_level(information), problem.absorbed, strict=False):
            hat += 1 / total[codes]
        hat *= information
        # The first two derivatives of the log of the root of the information.
        slope, curve = np.zeros_like(gradient), np.zeros_like(gradient)
        for k in np.flatnonzero(problem.main == (self.anchor is None)).tolist():
            if loss.times_t[k]:
                slope[:, k], curve[:, k] = slope[:, k - 1] * problem.t, curve[:, k - 1] * problem.t**2
                continue
            j = loss.index[k]
            moved = ([*indices[:j], indices[j] + step, *indices[j + 1 :]] for step in (_STEP, -_STEP))
            up, down = (np.log(self._information(each) / information) / 2 for each in moved)
            slope[:, k], curve[:, k] = (up - down) / (2 * _STEP), (up + down) / _STEP**2
        bend = 2 * hat * np.maximum(1 - hat * self.problem.weights, 0) * (self.sign > 0)
        hessian += np.einsum("n,nj,nk->njk", bend, slope, slope, dtype=hessian.dtype, casting="same_kind")
        np.einsum("njj->nj", hessian)[:] += np.maximum(self.sign * hat[:, None] * curve, 0)
        gradient += self.sign * hat[:, None] * slope
