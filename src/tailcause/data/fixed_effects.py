"""Least squares with a baseline for each level of some groupings, in time and memory that grow with the rows alone."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from tailcause._types import Array

MOST_STEPS, TOLERANCE = 2_000, 1e-9


class FixedEffects:
    """The indicators D (rows, levels) of one or more groupings, each given as codes from 0."""

    def __init__(self, groupings: Sequence[Array]) -> None:
        self.groupings = groupings
        self.starts = np.cumsum([0, *(int(codes.max()) + 1 for codes in groupings)])
        columns, k = (np.column_stack(groupings) + self.starts[:-1]).ravel(), len(groupings)
        self.matrix = sparse.csr_array((np.ones(len(columns)), columns, np.arange(0, len(columns) + 1, k)))

    def solve(self, weights: Array, totals: Array, penalty: float = 0.0) -> Array:
        """(D'WD + penalty)⁻¹ totals, by conjugate gradients on all columns at once. One grouping takes one step."""
        gram = self.matrix.T @ (self.matrix * weights[:, None]).tocsr()
        diagonal = np.abs(gram.diagonal()[:, None] + penalty) + 1e-300
        levels, left = np.zeros(totals.shape), totals.astype(float)
        direction = left / diagonal
        size = np.einsum("lm,lm->m", left, direction)
        enough = TOLERANCE**2 * size + 1e-300
        for _ in range(MOST_STEPS):
            if not (unsettled := size > enough).any():
                break
            pushed = gram @ direction + penalty * direction
            length = unsettled * size / (np.einsum("lm,lm->m", direction, pushed) + 1e-300)
            levels += length * direction
            left -= length * pushed
            before, size = size, np.einsum("lm,lm->m", left, left / diagonal)
            direction = left / diagonal + size / (before + 1e-300) * direction
        return levels

    def regress(self, y: Array, x: Array, weights: Array) -> tuple[Array, Array]:
        """Each column of `y` (n, m) on the levels and on lines in `x`. Returns the levels' values and the residuals."""
        m, table = y.shape[1], np.column_stack([y, x - x.mean(axis=0)])
        table[:, m:] /= table[:, m:].std(axis=0) + 1e-300
        levels = self.solve(weights, self.matrix.T @ (table * weights[:, None]))
        table -= self.matrix @ levels
        gram = (table.T * weights) @ table / weights.sum()
        # The ridge gives no slope to a covariate that is constant within units: their levels hold its part.
        mix = np.vstack([np.eye(m), -np.linalg.solve(gram[m:, m:] + 1e-10 * np.eye(x.shape[1]), gram[m:, :m])])
        return levels @ mix, table @ mix

    def split(self, levels: Array) -> list[Array]:
        """One array for each grouping."""
        return np.split(levels, self.starts[1:-1])
