"""A smooth function of several covariates at once, for what splines and pairwise terms leave unexplained.

It is three-way products and a Gaussian process in random Fourier features. A pattern that the models of the
outcome and the treatment both miss stays in the estimate as confounding, so each model is tested for one.
"""

import math
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from tailcause._types import Array
from tailcause.inference.influence import unit_sums
from tailcause.robust.basis import Basis
from tailcause.robust.ridge import Ridge

MOST_COVARIATES = 6
FREQUENCIES = 80
FEWEST_ROWS = 150
TEST_ROWS = 5_000
NEEDED_Z = 2.5
"""Lenient: a surface let in by chance is shrunk away, and costs only time."""
LENGTH_SCALE = 0.8
"""In robust standard deviations, times the root of the number of covariates."""


@dataclass(frozen=True)
class SurfaceBasis(Basis):
    """A basis whose last columns are three-way products of the covariates `mixed`, then waves in them."""

    mixed: Array
    frequencies: Array
    surface_means: Array

    @classmethod
    def over(cls, basis: Basis, mixed: Array) -> "SurfaceBasis":
        return cls(**vars(basis), mixed=mixed, frequencies=_frequencies(np.eye(len(mixed))), surface_means=np.zeros(1))

    def refocused(self, x: Array, coefficients: Array) -> "SurfaceBasis":
        """New waves, shorter in the directions along which the fitted surface changes and longer in the others."""
        phases = self.standard(x[:: -(-len(x) // TEST_ROWS)]) @ self.frequencies
        of_cosines, of_sines = coefficients[-2 * FREQUENCIES :].reshape(2, -1)
        gradients = (np.cos(phases) * of_sines - np.sin(phases) * of_cosines) @ self.frequencies.T
        return replace(self, frequencies=_frequencies(gradients.T @ gradients))

    @property
    def groups(self) -> Array:
        groups = super().groups
        return np.concatenate([groups, groups.max() + np.repeat([1, 2], [len(self._triples), 2 * FREQUENCIES])])

    @property
    def _triples(self) -> Array:
        return np.array(list(combinations(range(len(self.mixed)), 3)), dtype=int).reshape(-1, 3)

    def standard(self, x: Array) -> Array:
        return self.covariates.take(self.mixed).standard(x[:, self.mixed])

    def surface_columns(self, z: Array) -> Array:
        phases, (first, second, third) = z @ self.frequencies.astype(z.dtype), self._triples.T
        columns = [z[:, first] * z[:, second] * z[:, third] / 4, np.cos(phases), np.sin(phases)]
        return np.hstack(columns) / math.sqrt(FREQUENCIES)

    @property
    def factor_of(self) -> Array:
        return np.pad(super().factor_of, (0, len(self._triples) + 2 * FREQUENCIES))

    def features(self, x: Array) -> Array:
        return np.hstack([super().features(x), self.surface_columns(self.standard(x)) - self.surface_means])

    def with_means(self, means: Array) -> "SurfaceBasis":
        plain, surface = np.split(means, [len(super().factor_of)])
        return replace(self, means=plain, surface_means=surface)


def _frequencies(metric: Array) -> Array:
    values, vectors = np.linalg.eigh(metric)
    values = np.maximum(values, 1e-300)
    root = (vectors * np.sqrt(values / values.sum())) @ vectors.T
    return root @ np.random.default_rng(0).standard_normal((len(metric), FREQUENCIES)) / LENGTH_SCALE


def with_surface(basis: Basis, ridge: Ridge, x: Array, residuals: Array, units: Array | None) -> SurfaceBasis | None:
    """`basis` with a surface, if the residuals of rows with like covariates are alike."""
    if x.shape[1] < 2 or len(x) < FEWEST_ROWS:
        return None
    step = -(-len(x) // TEST_ROWS)
    x, design, weights = x[::step], ridge.design[::step], ridge.weights[::step]
    score = weights * residuals[::step]
    wider = SurfaceBasis.over(basis, _likeliest(basis, ridge, x, score))
    waves = wider.surface_columns(wider.standard(x).astype(np.float32))  # far faster, and exact enough for a test
    weighted = design.T * weights
    inverse = np.linalg.inv(weighted @ design + np.diag(ridge.penalties[ridge.groups] / step))
    sums = unit_sums(
        (waves - design @ (inverse @ (weighted @ waves))) * score[:, None], None if units is None else units[::step]
    )
    own, total = np.einsum("ij,ij->i", sums, sums), sums.sum(axis=0)
    variance = 2 * (np.square(sums.T @ sums).sum() - own @ own)
    return wider if total @ total - own.sum() > NEEDED_Z * np.sqrt(max(variance, 1e-300)) else None


def _likeliest(basis: Basis, ridge: Ridge, x: Array, score: Array) -> Array:
    """The covariates most involved in the fit, or in the size of what it leaves."""
    width = x.shape[1]
    if width <= MOST_COVARIATES:
        return np.arange(width)
    z, size = np.abs(basis.covariates.standard(x)), np.abs(score) - np.abs(score).mean()
    slopes = basis.n_dose_columns + np.arange(width)
    evidence = np.square(size @ z) / (len(x) * z.var(axis=0) * size.var() + 1e-300)
    evidence += np.square(ridge.coefficients[slopes]) / (ridge.variance * ridge.inverse.diagonal()[slopes])
    evidence[np.concatenate([basis.curved, basis.pairs.ravel()])] += 10
    return np.sort(np.argsort(-evidence, kind="stable")[:MOST_COVARIATES])
