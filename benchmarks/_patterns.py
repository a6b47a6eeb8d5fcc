"""Confounding whose pattern is itself drawn at random, so that no learner can have been written for it."""

from collections.abc import Callable
from types import SimpleNamespace

import numpy as np
from scipy.special import expit, ndtr

from tailcause._types import Array

Generator = np.random.Generator
MARGINS: tuple[Callable[[Array], Array], ...] = (
    lambda z: z,
    lambda z: z,
    ndtr,
    lambda z: np.exp(0.6 * z),
    lambda z: np.floor(np.exp(0.8 + 0.5 * z)),
    lambda z: (z > 0.3) * 1.0,
)
"""Normal (twice as often), uniform, skewed, a count, and yes or no."""


def _rule(u: Array, rng: Generator) -> Array:
    count = rng.integers(1, min(u.shape[1], 3) + 1)
    return (u[:, :count] > np.quantile(u[:, :count], 1 - rng.uniform(0.3, 0.6) ** (1 / count), axis=0)).all(axis=1)


def _ridge(u: Array, rng: Generator) -> Array:
    bends = (np.sin, np.abs, np.tanh, lambda v: np.maximum(v, 0))
    return sum(bends[rng.integers(4)](rng.uniform(1, 2.5) * v + rng.normal(0, 0.7)) for v in u.T[: rng.integers(1, 3)])


def _product(u: Array, rng: Generator) -> Array:
    return np.prod(2 * np.tanh(u[:, : rng.integers(2, 4)] / 2 + rng.normal(0, 0.1)), axis=1)


def _bump(u: Array, rng: Generator) -> Array:
    distance = np.square(u - rng.normal(0, 0.5, u.shape[1])).sum(axis=1)
    return np.exp(-distance / (rng.uniform(0.5, 1.2) * np.median(distance)))


KINDS = {"rule": _rule, "ridge": _ridge, "product": _product, "bump": _bump}


def _standard(values: Array) -> Array:
    return (values - values.mean(axis=0)) / values.std(axis=0)


def pattern(kind: str, seed: int, n: int = 2000, binary: bool = True, noise: str = "normal") -> SimpleNamespace:
    """One pattern in 2 to 4 of 4 to 10 correlated covariates, rotated at random, drives treatment and outcome.

    It has a standard deviation of 1 to 2 in the outcome, whose noise has 1. In half of the draws the effect varies.
    The average effect is 1, and the average curve is `curve(t)`.
    """
    rng = np.random.default_rng([seed, list(KINDS).index(kind)])
    p, shared = rng.integers(4, 11), rng.uniform(0, 0.3)
    z = np.sqrt(1 - shared) * rng.normal(size=(n, p)) + np.sqrt(shared) * rng.normal(size=(n, 1))
    margins = np.r_[rng.integers(len(MARGINS) - 1, size=2), rng.integers(len(MARGINS), size=p - 2)]
    X = np.column_stack([MARGINS[k](column) for k, column in zip(margins, z.T, strict=True)])
    count = rng.integers(2, 5)
    rotated = _standard(X[:, :count]) @ np.linalg.qr(rng.normal(size=(count, count)))[0]
    shape = _standard(KINDS[kind](rotated, rng) * 1.0)
    lines = _standard(X) @ rng.normal(size=(p, 2)) / np.sqrt(p)

    pull = rng.choice([-1, 1]) * rng.uniform(0.7, 1.5) * shape + 0.3 * lines[:, 0]
    T = (rng.random(n) < 0.1 + 0.8 * expit(1.5 * pull)) * 1.0 if binary else 0.7 * pull + rng.normal(size=n)
    tau = 1 + 0.5 * rng.integers(2) * np.tanh(z[:, rng.integers(2)])
    base = rng.uniform(1, 2) * shape + lines[:, 1]
    errors = rng.normal(size=n) if noise == "normal" else rng.gumbel(-np.euler_gamma, 1, n)
    return SimpleNamespace(
        Y=base + tau * T + errors, T=T, X=X[:, rng.permutation(p)], tau=tau, base=base, effect=1.0, curve=lambda t: t
    )
