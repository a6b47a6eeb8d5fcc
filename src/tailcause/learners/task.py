"""What a learner is given, and what it gives."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Protocol

import numpy as np
from scipy.special import expit

from tailcause._types import Array
from tailcause.data.clusters import among
from tailcause.data.thinning import thinned
from tailcause.learners.functions import Function


class Loss(Protocol):
    """A loss for each row, as a function of one index η (n,)."""

    @property
    def start(self) -> Array:
        """An index from which Newton's method can set out."""

    @property
    def dispersion(self) -> float | None:
        """The variance of a row's score over its information: 1 for a true likelihood, or None if it is unknown."""

    @property
    def quadratic(self) -> bool:
        """Whether one Newton step solves it."""

    def take(self, rows: Array) -> Loss: ...

    def values(self, index: Array) -> Array: ...

    def newton(self, index: Array) -> tuple[Array, Array]:
        """Each row's score, -dloss/dη, and its information, which is positive."""


@dataclass(frozen=True)
class Squared:
    """For a mean. `y` should be of order 1, and `precision`, if the rows differ in it, of mean 1."""

    y: Array
    precision: Array | None = None
    dispersion: float | None = None
    quadratic: bool = True

    @property
    def start(self) -> Array:
        return np.full(len(self.y), np.average(self.y, weights=self.precision))

    def take(self, rows: Array) -> Squared:
        return Squared(self.y[rows], None if self.precision is None else self.precision[rows])

    def values(self, index: Array) -> Array:
        return (self.y - index) * self.newton(index)[0] / 2

    def newton(self, index: Array) -> tuple[Array, Array]:
        precision = np.ones(len(index)) if self.precision is None else self.precision
        return precision * (self.y - index), precision


@dataclass(frozen=True)
class Logistic:
    """For the log odds of a `y` of 0 or 1."""

    y: Array
    dispersion: float | None = 1.0
    quadratic: bool = False

    @property
    def start(self) -> Array:
        return np.full(len(self.y), np.log((self.y.sum() + 0.5) / (len(self.y) - self.y.sum() + 0.5)))

    def take(self, rows: Array) -> Logistic:
        return Logistic(self.y[rows])

    def values(self, index: Array) -> Array:
        return np.logaddexp(0, index) - self.y * index

    def newton(self, index: Array) -> tuple[Array, Array]:
        probability, share = expit(index), self.y.mean()
        score = self.y - probability
        # The floor shortens the step where a confident fit is wrong, and leaves the solution as it is.
        floor = (np.abs(score) + 1e-3) * share * (1 - share) / 10 + 1e-9
        return score, np.maximum(probability * (1 - probability), floor)


@dataclass(frozen=True)
class Relative:
    """For the log of the mean of a `y` of 0 or more whose noise grows with that mean: the gamma's quasi-likelihood."""

    y: Array
    dispersion: float | None = None
    quadratic: bool = False

    @property
    def start(self) -> Array:
        return np.full(len(self.y), np.log(self.y.mean()))

    def take(self, rows: Array) -> Relative:
        return Relative(self.y[rows])

    def values(self, index: Array) -> Array:
        return index + self.y * np.exp(-index)

    def newton(self, index: Array) -> tuple[Array, Array]:
        return self.y * np.exp(-index) - 1, np.ones(len(index))


@dataclass(frozen=True)
class Task:
    """Find functions θ_k(x) that minimise the weighted loss of η = Σ_k factors_k θ_k(x) (Hastie and Tibshirani 1993).

    The first factor is 1. A second that is the treatment makes θ_1 its effect.
    """

    x: Array
    loss: Loss
    weights: Array
    groups: Array | None
    """Codes from 0 for rows that share their noise."""
    factors: Array

    def take(self, rows: Array) -> Task:
        return replace(
            self,
            x=self.x[rows],
            loss=self.loss.take(rows),
            weights=self.weights[rows],
            groups=among(self.groups, rows),
            factors=self.factors[rows],
        )

    def at_most(self, count: int) -> Task:
        """On some of the rows that have weight."""
        rows = np.flatnonzero(self.weights)
        return self.take(rows[thinned(len(rows), count)])

    @cached_property
    def arms(self) -> Array | None:
        """The two values of the second factor, if it is the last and has just two."""
        last = self.factors[:, -1]
        ends = np.array([last.min(), last.max()])
        return ends if self.factors.shape[1] == 2 and ends[0] < ends[1] and np.isin(last, ends).all() else None

    def index(self, theta: Array) -> Array:
        return np.einsum("nk,nk->n", theta, self.factors)

    def total(self, index: Array) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            total = float(self.weights @ self.loss.values(index))
        return total if np.isfinite(total) else np.inf

    def change(self, before: Array, after: Array) -> Array:
        """In each row's weighted loss, from one index to another."""
        with np.errstate(over="ignore", invalid="ignore"):
            return np.nan_to_num(self.weights * (self.loss.values(after) - self.loss.values(before)), posinf=1e100)

    def newton(self, index: Array) -> tuple[Array, Array]:
        """The weighted score and information."""
        score, information = self.loss.newton(index)
        return self.weights * score, self.weights * information

    def dispersion(self, score: Array, information: Array) -> float:
        """Of the weighted score. Uneven weights count against the evidence."""
        if self.loss.dispersion is None:
            return float(max(score @ score / information.sum(), 1e-12))
        return float(self.loss.dispersion * (self.weights @ information) / information.sum())

    def centring(self, information: Array) -> Array:
        """M (k, k) such that `factors @ M` are, after the first, centred and of unit variance."""
        share, rest = information / information.sum(), self.factors[:, 1:]
        centre = share @ rest
        spread = np.sqrt(share @ np.square(rest - centre)) + 1e-12
        matrix = np.diag(np.r_[1, 1 / spread])
        matrix[0, 1:] = -centre / spread
        return matrix


class Learner(Protocol):
    every_row: ClassVar[bool]
    """Whether it must be given all the training rows, however many."""

    def fit(self, task: Task, rng: np.random.Generator) -> Iterator[Function]:
        """One fit, or ever closer ones of which held-out rows pick the best. Each maps x to θ (n, k)."""
