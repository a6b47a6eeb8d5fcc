"""The columns of the outcome model: splines in each dose and covariate, and pairwise terms.

The design is [dose columns | covariate columns]. Each covariate column is a function of the doses (most often 1) times
a *centred* function of the covariates, so averaging the model over the covariates leaves the dose columns alone.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from tailcause._types import Array
from tailcause.robust.variables import N_SHAPES, Variables, spline, waves

CHUNK_ROWS = 8192
SINGLE_PRECISION_ROWS = 50_000
"""Longer designs are stored in float32, which halves the memory. Arithmetic on them stays in float64."""
FREE = 0
"""The penalty group of the columns that are not shrunk."""

_SHAPE_SIZES = np.array([1.0, 0.5, 0.4])
PAIR_SIZES = np.outer(_SHAPE_SIZES, _SHAPE_SIZES).ravel()
"""How large each product of two shapes is expected to be, beside line times line."""


def chunks(n: int) -> Iterator[slice]:
    return (slice(start, start + CHUNK_ROWS) for start in range(0, n, CHUNK_ROWS))


@dataclass(frozen=True)
class Basis:
    doses: Variables
    covariates: Variables
    dose_waves: int
    covariate_waves: int
    heaps: Array
    """Values of the first dose that many rows share. Each gets a column of its own."""
    free: Array
    """Whether each covariate's linear term goes unshrunk."""
    curved: Array
    """The covariates that have a spline."""
    pairs: Array
    """(m, 2): covariates that interact."""
    modifiers: Array
    """(m, 2): a dose, and a covariate that changes its effect."""
    means: Array
    """The mean of each covariate feature."""

    def dose_columns(self, dose: Array) -> Array:
        z = self.doses.standard(dose)
        position = self.doses.position(z).T
        columns = [np.ones(len(z)), z, dose[:, :1] == self.heaps if self.heaps.size else z[:, :0]]
        columns += [spline(along, self.dose_waves) for along in position]
        for first, second in combinations(position, 2):
            columns.append(_products(waves(first, 4), waves(second, 4)))
        return np.column_stack(columns)

    def dose_factors(self, dose: Array) -> Array:
        """(n, 1 + k * N_SHAPES): the functions of the doses that multiply covariate features."""
        return np.column_stack([np.ones(len(dose)), self.doses.shapes(self.doses.standard(dose))])

    def features(self, x: Array) -> Array:
        """The covariate features, centred."""
        z = self.covariates.standard(x)
        used = np.unique(np.concatenate([self.pairs.ravel(), self.modifiers[:, 1]]))
        shapes = self.covariates.take(used).shapes(z[:, used]).reshape(len(z), len(used), N_SHAPES)
        position = self.covariates.take(self.curved).position(z[:, self.curved])
        columns = [z, *(spline(along, self.covariate_waves) for along in position.T)]
        for first, second in np.searchsorted(used, self.pairs):
            columns.append(_products(shapes[:, first], shapes[:, second]) * PAIR_SIZES)
        for covariate in np.searchsorted(used, self.modifiers[:, 1]):
            columns.append(np.tile(shapes[:, covariate], N_SHAPES) * PAIR_SIZES)
        return np.column_stack(columns) - self.means

    @property
    def n_dose_columns(self) -> int:
        return len(self._dose_groups())

    @property
    def n_factors(self) -> int:
        return 1 + N_SHAPES * len(self.doses.centre)

    @property
    def factor_of(self) -> Array:
        """For each covariate feature, the dose factor that multiplies it."""
        plain = len(self.free) + len(self.curved) * (self.covariate_waves + 2) + len(self.pairs) * N_SHAPES**2
        shape = np.repeat(np.arange(N_SHAPES), N_SHAPES)
        return np.concatenate([np.zeros(plain, dtype=int), (1 + N_SHAPES * self.modifiers[:, :1] + shape).ravel()])

    @property
    def groups(self) -> Array:
        """The penalty group of each column. Every spline and every pair has its own."""
        dose = self._dose_groups()
        shrunk = dose.max() + 1
        sizes = [self.covariate_waves + 2] * len(self.curved) + [N_SHAPES**2] * (len(self.pairs) + len(self.modifiers))
        terms = np.repeat(shrunk + 1 + np.arange(len(sizes)), sizes)
        return np.concatenate([dose, np.where(self.free, FREE, shrunk), terms]).astype(int)

    def _dose_groups(self) -> Array:
        k = len(self.doses.centre)
        sizes = [1 + k + len(self.heaps)] + [self.dose_waves + 2] * k + [16] * (k * (k - 1) // 2)
        return np.repeat(np.arange(len(sizes)), sizes)

    def with_means(self, means: Array) -> Self:
        return replace(self, means=means)

    def centred(self, x: Array, weights: Array) -> Self:
        raw = self.with_means(np.zeros(len(self.factor_of)))
        return self.with_means(sum(weights[rows] @ raw.features(x[rows]) for rows in chunks(len(x))) / weights.sum())

    def design(self, x: Array, dose: Array) -> Array:
        n, split, factor_of = len(x), self.n_dose_columns, self.factor_of
        design = np.empty((n, split + len(factor_of)), dtype=np.float32 if n > SINGLE_PRECISION_ROWS else float)
        for rows in chunks(n):
            features = self.features(x[rows])
            if len(self.modifiers):
                features *= self.dose_factors(dose[rows])[:, factor_of]
            design[rows, :split] = self.dose_columns(dose[rows])
            design[rows, split:] = features
        return design


def _products(first: Array, second: Array) -> Array:
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)
