"""Weighted least squares with one ridge penalty per group of columns, each chosen by marginal likelihood."""

import numpy as np

from tailcause._types import Array
from tailcause.inference.influence import unit_sums
from tailcause.robust.basis import FREE, chunks


def product(design: Array, coefficients: Array) -> Array:
    return np.concatenate([design[rows] @ coefficients for rows in chunks(len(design))])


class Ridge:
    """A design, and the penalties and solution of its latest fit. Each fit starts from the penalties of the last.

    `groups` gives each column's penalty group; group FREE is not shrunk. Columns and outcome should be of order 1.
    """

    def __init__(self, design: Array, groups: Array, start: float = 0.1) -> None:
        self.design, self.groups = design, groups
        self.penalties = np.full(groups.max() + 1, start)
        self.penalties[FREE] = 1e-6
        self.dependence = np.ones(len(self.penalties))

    def allow_for(self, residuals: Array, units: Array | None) -> None:
        """Discount each group's evidence by its design effect, where rows of one unit share their noise."""
        if units is None:
            return
        # Whole units, since a part of each would show only part of what they share.
        rows = units <= np.quantile(units, min(1, 50_000 / len(units)), method="lower")
        scores = self.design[rows] * residuals[rows, None]
        together = np.bincount(self.groups, np.square(unit_sums(scores, units[rows])).sum(axis=0))
        self.dependence = np.maximum(together / (np.bincount(self.groups, np.square(scores).sum(axis=0)) + 1e-300), 1)

    def fit(self, y: Array, weights: Array, tuning_steps: int = 0) -> Array:
        """Solve, after that many Fellner-Schall updates of the penalties. Returns the residuals."""
        width = len(self.groups)
        gram, moment, root = np.zeros((width, width)), np.zeros(width), np.sqrt(weights)
        scaled = root * y
        for rows in chunks(len(y)):
            block = self.design[rows] * root[rows, None]
            gram += block.T @ block
            moment += scaled[rows] @ block
        total, count = scaled @ scaled, weights.sum()
        for step in range(tuning_steps + 1):
            penalty = self.penalties[self.groups]
            self.inverse = np.linalg.inv(gram + np.diag(penalty))
            self.coefficients = beta = self.inverse @ moment
            freedom = np.maximum(1 - penalty * self.inverse.diagonal(), 1e-9)
            self.freedom = float(freedom.sum())
            squares = max(total - 2 * beta @ moment + beta @ gram @ beta, 1e-9 * count)
            spent = freedom @ self.dependence[self.groups]
            self.variance = squares / max(count - spent, 0.1 * count)
            if step < tuning_steps:
                signal = np.bincount(self.groups, beta * beta) + 1e-100
                update = self.variance * self.dependence * np.bincount(self.groups, freedom) / signal
                # With about as many columns as rows, the likelihood would run on to interpolation.
                update = np.maximum(update, self.penalties * min(spent / (0.4 * count), 2) ** 4)
                self.penalties[1:] = np.clip(update[1:], 1e-6, 1e4 * count)
        self.weights = weights
        return y - product(self.design, self.coefficients)

    def reach(self) -> Array:
        """x' (X'WX + penalty)^-1 x for each row: its leverage per unit of weight."""
        blocks = (self.design[rows] for rows in chunks(len(self.design)))
        return np.concatenate([np.einsum("ij,ij->i", block @ self.inverse, block) for block in blocks])

    def residual_spread(self) -> Array:
        """Each residual's standard deviation in units of the noise: below 1 for rows in the fit, above for the rest."""
        reach = np.maximum(self.reach(), 0)
        left = np.maximum(1 - self.weights * reach, 1e-4)
        return np.sqrt(left * (left + reach))

    def held_out(self, residuals: Array) -> Array:
        """The residuals that each row would have had if it had been left out."""
        return residuals / np.maximum(1 - self.weights * self.reach(), 1e-2)
