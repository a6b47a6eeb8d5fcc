"""Which splines and pairwise terms the residuals call for."""

from dataclasses import replace

import numpy as np
from scipy import special

from tailcause._types import Array
from tailcause.robust.basis import Basis
from tailcause.robust.variables import N_SHAPES, Variables, waves

MAX_CURVED = 12
MAX_PAIRS = 8
PAIR_CANDIDATES = 40
FEW_LEVELS = 8
"""A dose with at most this many values is estimated level by level."""


def heaps_of(dose: Array) -> Array:
    """The doses that stand alone: every level of a coarse dose, or the one value at which a fine dose piles up."""
    if dose.shape[1] != 1:
        return np.empty(0)
    values, counts = np.unique(dose, return_counts=True)
    if len(values) <= FEW_LEVELS:
        return values
    second, first = np.sort(counts)[-2:]
    return values[counts == first] if first >= max(0.1 * len(dose), 2 * second, 10) else np.empty(0)


def linear_basis(y: Array, x: Array, dose: Array, n_units: int, indicators: tuple[int, ...]) -> Basis:
    """Splines in the doses and a line in each covariate. `y` should already be bounded."""
    n, k = dose.shape
    doses, covariates = Variables.of(dose), Variables.of(x)
    # Shrinking a confounder's slope leaves part of its confounding in, so only the least relevant are ever shrunk.
    free, ranked = (
        np.isin(np.arange(x.shape[1]), indicators),
        _by_relevance(covariates.standard(x), y, doses.standard(dose)),
    )
    free[ranked[~free[ranked]][: min(n // 8, n_units // 4)]] = True
    resolution = int(2.2 * n**0.2)
    heaps, no_pairs = heaps_of(dose), np.empty((0, 2), dtype=int)
    return Basis(
        doses=doses,
        covariates=covariates,
        dose_waves=min(3 * resolution // max(k, 1), 36),
        covariate_waves=min(resolution, 12),
        heaps=heaps if len(heaps) == 1 else heaps[2:],  # the constant and the line already tell two levels apart
        free=free,
        curved=np.empty(0, dtype=int),
        pairs=no_pairs,
        modifiers=no_pairs,
        means=np.zeros(1),
    )


class Screen:
    """Score tests for the terms that a basis lacks. They are lenient: a term let in by chance is then shrunk away."""

    def __init__(self, basis: Basis, y: Array, x: Array, dose: Array) -> None:
        z, dose_z = basis.covariates.standard(x), basis.doses.standard(dose)
        self.k = dose.shape[1]
        self.line = z - z.mean(axis=0)
        self.position = basis.covariates.position(z)
        self.candidates = np.sort(_by_relevance(z, y, dose_z)[:PAIR_CANDIDATES])
        shapes = basis.covariates.take(self.candidates).shapes(z[:, self.candidates])
        self.shapes = np.column_stack([basis.doses.shapes(dose_z), shapes])

    def extend(self, basis: Basis, residuals: Array, weights: Array) -> Basis:
        """The basis with the terms added, or the same object if there are none. Outliers should have no weight."""
        score = weights * (residuals - np.average(residuals, weights=weights))
        room = len(score) // 25
        curved = _select(self._curvature(score), basis.curved, min(MAX_CURVED, room), 0.3)

        size = self.k + len(self.candidates)
        squares = np.square(self.shapes)
        statistic = np.square((self.shapes.T * score) @ self.shapes) / ((squares.T * score**2) @ squares + 1e-12)
        blocks = statistic.reshape(size, N_SHAPES, size, N_SHAPES)
        chance = 2 * np.minimum(special.chdtrc(1, blocks[:, 0, :, 0]), special.chdtrc(9, blocks.sum(axis=(1, 3))))

        def chosen(first: Array, second: Array, chances: Array, present: Array, false_finds: float) -> Array:
            every = np.column_stack([first, second])
            known = np.flatnonzero((every[:, None] == present).all(axis=2).any(axis=1))
            return every[_select(chances, known, min(MAX_PAIRS, room), false_finds)]

        first, second = np.triu_indices(len(self.candidates), 1)
        among = chance[self.k + first, self.k + second]
        pairs = chosen(self.candidates[first], self.candidates[second], among, basis.pairs, 0.1)
        first, second = np.indices((self.k, len(self.candidates))).reshape(2, -1)
        modifiers = chosen(first, self.candidates[second], chance[first, self.k + second], basis.modifiers, 0.2)
        if len(curved) + len(pairs) + len(modifiers) == len(basis.curved) + len(basis.pairs) + len(basis.modifiers):
            return basis
        return replace(basis, curved=curved, pairs=pairs, modifiers=modifiers)

    def _curvature(self, score: Array) -> Array:
        """For each covariate, the p-value of the smoothest few waves, beyond its line."""
        chances = np.ones(self.line.shape[1])
        for column, (line, position) in enumerate(zip(self.line.T, self.position.T, strict=True)):
            bends = waves(position, 6)
            bends -= bends.mean(axis=0)
            bends -= np.outer(line, line @ bends / (line @ line + 1e-12))
            bends *= score[:, None]
            total = bends.sum(axis=0)
            covariance = bends.T @ bends + (1e-7 * score @ score + 1e-30) * np.eye(6)
            chances[column] = special.chdtrc(5, total @ np.linalg.solve(covariance, total))
        return chances


def _select(chances: Array, present: Array, limit: int, false_finds: float) -> Array:
    """The indexes already present, then the most significant, of which about `false_finds` pass by chance."""
    order = np.argsort(chances, kind="stable")
    passing = order[(chances[order] < min(0.1, false_finds / max(len(chances), 1))) & ~np.isin(order, present)]
    return np.sort(np.concatenate([present, passing[: max(limit - len(present), 0)]]))


def _by_relevance(z: Array, y: Array, dose: Array) -> Array:
    """Covariates in order of their strongest correlation with the outcome or a dose."""
    targets = np.column_stack([y, dose])
    targets = (targets - targets.mean(axis=0)) / (targets.std(axis=0) + 1e-12)
    strength = np.abs(targets.T @ z).max(axis=0) / (z.std(axis=0) + 1e-12)
    return np.argsort(-strength.round(6), kind="stable")
