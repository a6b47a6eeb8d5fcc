"""Fitted functions as plain arrays. Every learner ends in these, so a saved result predicts with NumPy alone.

A function maps rows (n, p) to outputs (n, d). It holds all that it needs: none leans on a constant of this package.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from scipy.special import expit

from tailcause._types import Array
from tailcause.errors import InputError

Function: TypeAlias = Callable[[Array], Array]

BLOCK = 4096
ACTIVATIONS: dict[str, Function] = {
    "identity": lambda z: z,
    "tanh": np.tanh,
    "logistic": expit,
    "silu": lambda z: z * expit(z),
    "cos": np.cos,
}


@dataclass(frozen=True)
class Curves:
    """m functions of one column: straight between the rising `knots` (k,), where they are `values` (k, m), and level
    beyond them."""

    column: int
    knots: Array
    values: Array

    def __call__(self, x: Array) -> Array:
        along = np.clip(x[:, self.column], self.knots[0], self.knots[-1])
        left = np.searchsorted(self.knots[1:-1], along, "right")
        share = ((along - self.knots[left]) / np.diff(self.knots)[left])[:, None]
        return self.values[left] * (1 - share) + self.values[left + 1] * share


@dataclass(frozen=True)
class Products:
    """For each row of `factors` (m, r), the product of those columns. Column -1 is the number one."""

    factors: Array

    def __call__(self, x: Array) -> Array:
        columns = np.vstack([x.T, np.ones(len(x))])
        return np.prod([columns[each] for each in self.factors.T], axis=0).T


@dataclass(frozen=True)
class Layer:
    """activation(x @ weights + bias)."""

    weights: Array
    bias: Array
    activation: str = "identity"

    def __call__(self, x: Array) -> Array:
        return ACTIVATIONS[self.activation](x @ self.weights + self.bias)


@dataclass(frozen=True)
class Trees:
    """The sum, (n, 1), of the `value` of the leaf that a row reaches from each of `roots`.

    A row goes to `children[node, 1]` where its `column` is above `threshold`. A leaf is its own child.
    """

    roots: Array
    depth: int
    column: Array
    threshold: Array
    children: Array
    value: Array

    def __call__(self, x: Array) -> Array:
        node, flat, start = np.tile(self.roots, (len(x), 1)), x.ravel(), x.shape[1] * np.arange(len(x))[:, None]
        for _ in range(min(self.depth, len(self.value))):
            node = self.children.take(2 * node + (flat.take(start + self.column[node]) > self.threshold[node]))
        return self.value[node].sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Chain:
    """Each part takes the outputs of the one before. With no parts, the rows as they are."""

    parts: tuple[Function, ...] = ()

    def __call__(self, x: Array) -> Array:
        for part in self.parts:
            x = part(x)
        return x


@dataclass(frozen=True)
class Beside:
    """The parts' outputs, side by side."""

    parts: tuple[Function, ...]

    def __call__(self, x: Array) -> Array:
        return np.hstack([part(x) for part in self.parts])


@dataclass(frozen=True)
class Blend:
    """The weighted sum of the parts' outputs."""

    parts: tuple[Function, ...]
    weights: Array

    def __call__(self, x: Array) -> Array:
        return sum(weight * part(x) for weight, part in zip(self.weights, self.parts, strict=True))


@dataclass(frozen=True)
class Foreign:
    """A user's fitted scikit-learn estimator, (n, 1): its prediction, or a classifier's chance of its last class."""

    classifier: bool
    model: Any = field(
        default=None, metadata={"unsaved": "predict() will not work after loading, since it needs your own learner"}
    )

    def __call__(self, x: Array) -> Array:
        if self.model is None:
            raise InputError(
                "This result was fitted with your own learner, which a saved file cannot hold, so it cannot predict. "
                "Fit it again, or use the built-in learners."
            )
        return self.model.predict_proba(x)[:, -1:] if self.classifier else np.reshape(self.model.predict(x), (-1, 1))


def mean_of(parts: list[Function]) -> Function:
    return Blend(tuple(parts), np.full(len(parts), 1 / len(parts)))


def evaluate(function: Function, x: Array) -> Array:
    """`function` on any number of rows, a block at a time so that its inner columns take little memory."""
    return np.concatenate([function(x[start : start + BLOCK]) for start in range(0, max(len(x), 1), BLOCK)])
