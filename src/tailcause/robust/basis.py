"""The columns of the robust outcome model: splines in each dose, then the learners' terms in the covariates.

Each covariate column is a function of the doses (most often 1) times a *centred* function of the covariates, so
averaging the model over the covariates leaves the dose columns alone.
"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from tailcause._types import Array
from tailcause.learners.design import Design
from tailcause.learners.functions import Chain, Function, Layer
from tailcause.learners.ridge import chunks
from tailcause.learners.variables import N_SHAPES, Shapes, Variables, cosine_basis, spline

SINGLE_PRECISION_ROWS = 50_000
"""Longer designs are stored in float32, which halves the memory. Arithmetic on them stays in float64."""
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
    return values[counts == first] if first >= max(0.1 * len(dose), 2.0 * int(second), 10) else np.empty(0)


@dataclass(frozen=True)
class Doses:
    """The columns that depend on the doses alone. Without a dose there is just the constant."""

    shapes: Shapes
    n_cosines: int
    heaps: Array
    """Values of the first dose that many rows share. Each gets a column of its own."""

    @classmethod
    def of(cls, dose: Array) -> Doses:
        (n, k), heaps = dose.shape, heaps_of(dose)
        # The constant and the line already tell two levels apart.
        shapes = Shapes.of(Variables.of(dose), dose)
        return cls(shapes, min(3 * int(2.2 * n**0.2) // max(k, 1), 36), heaps[2 * (len(heaps) > 1) :])

    @property
    def variables(self) -> Variables:
        return self.shapes.variables

    def columns(self, dose: Array) -> Array:
        z = self.variables.standard(dose)
        position = self.variables.position(z).T
        columns = [np.ones(len(z)), z, dose[:, :1] == self.heaps if self.heaps.size else z[:, :0]]
        columns += [spline(along, self.n_cosines) for along in position]
        for first, second in combinations(position, 2):
            columns.append(
                (cosine_basis(first, 4)[:, :, None] * cosine_basis(second, 4)[:, None, :]).reshape(len(z), -1)
            )
        return np.vstack([each.T for each in columns]).T

    def factors(self, dose: Array) -> Array:
        """(n, n_factors): the functions of the doses that multiply covariate features."""
        return np.column_stack([np.ones(len(dose)), self.shapes(dose)])

    @property
    def n_factors(self) -> int:
        return 1 + N_SHAPES * len(self.variables.centre)

    @property
    def groups(self) -> Array:
        """The penalty group of each column."""
        k = len(self.variables.centre)
        sizes = [1 + k + len(self.heaps)] + [self.n_cosines + 2] * k + [16] * (k * (k - 1) // 2)
        return np.repeat(np.arange(len(sizes)), sizes)


@dataclass(frozen=True)
class Basis:
    doses: Doses
    features: Function
    factor_of: Array
    """For each feature, the dose factor that multiplies it."""
    groups: Array

    @classmethod
    def of(cls, doses: Doses, design: Design) -> Basis:
        """The terms that were found, not yet centred."""
        factor_of = np.array([term.multiplier for term in design.terms for _ in term.products], dtype=int)
        if not design.terms:
            return cls(doses, Chain(), factor_of, design.groups)
        products = design.atoms.function([product for term in design.terms for product in term.products])
        sizes = Layer(np.concatenate([term.sizes for term in design.terms]), 0.0)
        return cls(doses, Chain((products, sizes)), factor_of, design.groups)

    @property
    def n_dose_columns(self) -> int:
        return len(self.doses.groups)

    def means(self, x: Array, weights: Array) -> Array:
        return np.sum([weights[rows] @ self.features(x[rows]) for rows in chunks(len(x))], axis=0) / weights.sum()

    def centred(self, means: Array) -> Basis:
        return replace(self, features=Chain((self.features, Layer(1.0, -means))))

    def design(self, x: Array, dose: Array) -> Array:
        n, split = len(x), self.n_dose_columns
        design = np.empty((n, len(self.groups)), dtype=np.float32 if n > SINGLE_PRECISION_ROWS else float)
        for rows in chunks(n):
            features = self.features(x[rows])
            if self.factor_of.any():
                features = features * self.doses.factors(dose[rows]).T[self.factor_of].T
            design[rows, :split], design[rows, split:] = self.doses.columns(dose[rows]), features
        return design
