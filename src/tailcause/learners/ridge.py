"""Weighted least squares with one ridge penalty per group of columns, each chosen by marginal likelihood."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from tailcause._types import Array
from tailcause.inference.influence import unit_sums

FREE = 0
"""The penalty group of the columns that are not shrunk."""
CHUNK_ROWS = 8192


def chunks(n: int) -> Iterator[slice]:
    return (slice(start, start + CHUNK_ROWS) for start in range(0, n, CHUNK_ROWS))


def product(design: Array, coefficients: Array) -> Array:
    return np.concatenate([design[rows] @ coefficients for rows in chunks(len(design))])


def inverse_of(positive: Array) -> Array:
    """By Cholesky's method, which takes a third of the work of a general inverse."""
    raised = positive.copy()
    raised.flat[:: len(raised) + 1] *= 1 + 1e-11
    root, failed = lapack.dpotrf(raised, lower=True, overwrite_a=True)
    if failed:
        return np.linalg.pinv(positive, hermitian=True)
    lower = lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
    return lower.T @ lower


def beyond_lines(values: Array, x: Array, penalty: float) -> Array:
    """What a ridge on the standardised `x` leaves of `values`, whose mean it keeps."""
    x = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-300)
    return values - x @ np.linalg.solve(x.T @ x + penalty * np.eye(x.shape[1]), x.T @ values)


class Ridge:
    """A design, and the penalties and solution of its latest fit. Each fit starts from the penalties of the last.

    `groups` gives each column's penalty group; group FREE is not shrunk. Columns and outcome should be of order 1.
    """

    def __init__(self, design: Array, groups: Array, start: float = 0.1) -> None:
        self.design, self.groups = design, groups
        self.penalties = np.full(groups.max() + 1, start)
        self.penalties[FREE] = 1e-6
        self.dependence = np.ones(len(self.penalties))
        self.least = 1e-6
        self._leverage: Array | None = None
        self._known = np.empty(0), np.empty((0, 0)), np.full(len(groups), -1)
        """Some weights, a cross product under them, and each column's place in it or -1."""

    def inherit(self, other: Ridge, places: Array) -> None:
        """`places` are those of the columns in the other's design, or -1. Under equal weights, its sums serve again."""
        self._known = *other._known[:2], np.append(other._known[2], -1)[places]

    def allow_for(self, residuals: Array, units: Array | None) -> None:
        """Discount each group's evidence by its design effect, where rows of one unit share their noise."""
        if units is None:
            return
        # Whole units, since a part of each would show only part of what they share.
        rows = units <= np.quantile(units, min(1, 50_000 / len(units)), method="lower")
        scores = self.design[rows] * residuals[rows, None]
        together = np.bincount(self.groups, np.square(unit_sums(scores, units[rows])).sum(axis=0))
        self.dependence = np.maximum(together / (np.bincount(self.groups, np.square(scores).sum(axis=0)) + 1e-300), 1)

    def fit(self, y: Array, weights: Array, tuning_steps: int = 0, variance: float | None = None) -> Array:
        """Solve, after that many updates of the penalties (Wood and Fasiolo 2017). Returns the residuals.

        `variance` is that of a row of weight 1, if it is known.
        """
        scaled = np.sqrt(weights) * y
        (gram, moment), total, count = self._sums(scaled, weights), scaled @ scaled, weights.sum()
        for step in range(tuning_steps + 1):
            penalty = self.penalties[self.groups]
            self.inverse = inverse_of(gram + np.diag(penalty))
            self.coefficients = beta = self.inverse @ moment
            dof = np.maximum(1 - penalty * self.inverse.diagonal(), 1e-9)
            self.dof = float(dof.sum())
            squares = max(total - 2 * beta @ moment + beta @ gram @ beta, 1e-9 * count)
            spent = dof @ self.dependence[self.groups]
            self.variance = variance or squares / max(count - spent, 0.1 * count)
            if step < tuning_steps:
                signal = np.bincount(self.groups, beta * beta) + 1e-100
                update = self.variance * self.dependence * np.bincount(self.groups, dof) / signal
                # With about as many columns as rows, the likelihood would run on to interpolation.
                update = np.maximum(update, self.penalties * min(spent / (0.4 * count), 2) ** 4)
                self.penalties[1:] = np.clip(update[1:], self.least, 1e4 * count)
        self.weights, self._leverage = weights, None
        return y - product(self.design, self.coefficients)

    def _sums(self, scaled: Array, weights: Array) -> tuple[Array, Array]:
        """X'WX, and X'Wy from the `scaled` outcome √W y."""
        (earlier, known, places), width, root = self._known, len(self.groups), np.sqrt(weights)
        new = np.flatnonzero(places < 0)
        afresh = 2 * len(new) > width or not np.array_equal(weights, earlier)
        crossed, moment = np.zeros((width if afresh else len(new), width)), np.zeros(width)
        for rows in chunks(len(scaled)):
            block = self.design[rows] * root[rows, None]
            crossed += (block if afresh else block[:, new]).T @ block
            moment += scaled[rows] @ block
        gram = crossed if afresh else known[np.ix_(places, places)]
        if not afresh:
            gram[new], gram[:, new] = crossed, crossed.T
        self._known = weights.copy(), gram, np.arange(width)
        return gram, moment

    def evidence(self) -> Array:
        """For each group, twice the log of the marginal likelihood with it over that without it."""
        found = np.zeros(len(self.penalties))
        for group in np.unique(self.groups):
            own = np.flatnonzero(self.groups == group)
            covariance, beta = self.inverse[np.ix_(own, own)], self.coefficients[own]
            if len(own) == 1:
                fit, cost = beta[0] ** 2 / covariance[0, 0], -np.log(covariance[0, 0] * self.penalties[group])
            else:
                fit, cost = (
                    beta @ np.linalg.solve(covariance, beta),
                    -np.linalg.slogdet(covariance * self.penalties[group])[1],
                )
            found[group] = fit / (self.variance * self.dependence[group]) - cost
        return found

    def group_dof(self) -> Array:
        """Each group's effective degrees of freedom."""
        return np.bincount(self.groups, 1 - self.penalties[self.groups] * self.inverse.diagonal())

    def squared_z(self, columns: Array) -> Array:
        """The squared z statistic that each of these coefficients would have without its own penalty."""
        variance, groups = self.inverse.diagonal()[columns], self.groups[columns]
        dof = np.maximum(1 - self.penalties[groups] * variance, 1e-9)
        return np.square(self.coefficients[columns]) / (self.variance * self.dependence[groups] * variance * dof)

    def leverage(self) -> Array:
        """x' (X'WX + penalty)^-1 x for each row: its leverage per unit of weight."""
        if self._leverage is None:
            self._leverage = np.concatenate([self._reach(rows)[1] for rows in chunks(len(self.design))])
        return self._leverage

    def residual_spread(self) -> Array:
        """Each residual's standard deviation in units of the noise: below 1 for rows in the fit, above for the rest."""
        leverage = np.maximum(self.leverage(), 0)
        left = np.maximum(1 - self.weights * leverage, 1e-4)
        return np.sqrt(left * (left + leverage))

    def held_out(self, residuals: Array) -> Array:
        """The residuals that each row would have had if it had been left out."""
        return _held_out(residuals, self.weights * self.leverage())

    def held_out_coefficients(self, residuals: Array, rows: slice) -> Array:
        """(rows, columns): the coefficients without each of these rows."""
        (reach, leverage), weights = self._reach(rows), self.weights[rows]
        return self.coefficients - reach * (weights * _held_out(residuals[rows], weights * leverage))[:, None]

    def _reach(self, rows: slice) -> tuple[Array, Array]:
        """How far a unit of each row's weighted residual moves the coefficients, and its own fitted value."""
        block = self.design[rows].astype(float, copy=False)
        reach = np.matmul(block, self.inverse, out=np.empty_like(block))  # in the design's memory order
        return reach, np.einsum("ij,ij->i", reach, block)


def _held_out(residuals: Array, leverage: Array) -> Array:
    return residuals / np.maximum(1 - leverage, 1e-9)
