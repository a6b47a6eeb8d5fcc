"""Fitted functions as plain arrays. Every learner ends in these, so a saved result predicts with NumPy alone.

A function maps rows (n, p) to outputs (n, d). It holds all that it needs: none leans on a constant of this package.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit

from tailcause._types import Array
from tailcause.errors import InputError

type Function = Callable[[Array], Array]
type Monomial = tuple[tuple[int, ...], Any]
"""The columns that are multiplied, and the coefficient of their product: a number, or one for each output."""

BLOCK = 4096
ACTIVATIONS: dict[str, Function] = {
    "identity": lambda z: z,
    "tanh": np.tanh,
    "logistic": expit,
    "silu": lambda z: z * expit(z),
    "cos": np.cos,
    "asinh": np.arcsinh,
    "clip": lambda z: np.clip(z, -1, 1),
}


@dataclass(frozen=True)
class Curves:
    """m functions of one column: straight between the rising `knots` (k,), where they are `values` (k, m), and level
    beyond them."""

    column: int
    knots: Array
    values: Array

    def __call__(self, x: Array) -> Array:
        knots, along = self.knots, x[:, self.column]
        if self.values.shape[1] == 1:
            return np.interp(along, knots, self.values[:, 0])[:, None]
        along, inner = np.clip(along, knots[0], knots[-1]), knots[1:-1]
        # Counting a few knots is several times faster than a search, whose branches cannot be foreseen.
        if len(inner) < 128:
            left = (along >= inner[:, None]).view(np.uint8).sum(axis=0, dtype=np.uint8).astype(int)
        else:
            left = np.searchsorted(inner, along, "right")
        share = (along - knots.take(left)) / np.maximum(np.diff(knots), np.finfo(float).tiny).take(left)
        values = np.diff(self.values.T).take(left, axis=1) * share
        values += self.values.T.take(left, axis=1)
        return values.T


@dataclass(frozen=True)
class Products:
    """For each row of `factors` (m, r), the product of those columns. Column -1 is the number one."""

    factors: Array

    def __call__(self, x: Array) -> Array:
        columns, product = np.ascontiguousarray(x.T), np.ones((len(self.factors), len(x)))
        for each, factors in zip(product, self.factors.tolist(), strict=True):
            for column in factors:
                if column != -1:
                    each *= columns[column]
        return product.T


@dataclass(frozen=True)
class Layer:
    """activation(x @ weights + bias). Where `weights` is a number or a vector, each column is multiplied by its own."""

    weights: Array | float
    bias: Array | float
    activation: str = "identity"

    def __call__(self, x: Array) -> Array:
        product = np.matmul(x, self.weights) if np.ndim(self.weights) == 2 else x * self.weights
        return ACTIVATIONS[self.activation](product + self.bias)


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
        x = np.asfortranarray(x)  # most parts read one column
        return np.vstack([part(x).T for part in self.parts]).T


@dataclass(frozen=True)
class Blend:
    """The weighted sum of the parts' outputs."""

    parts: tuple[Function, ...]
    weights: Array

    def __call__(self, x: Array) -> Array:
        return np.asarray(sum(weight * part(x) for weight, part in zip(self.weights, self.parts, strict=True)))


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
        if not len(x):  # which scikit-learn refuses
            return np.empty((0, 1))
        return self.model.predict_proba(x)[:, -1:] if self.classifier else np.reshape(self.model.predict(x), (-1, 1))


def mean_of(parts: list[Function]) -> Function:
    return Blend(tuple(parts), np.full(len(parts), 1 / len(parts)))


def standardised(centre: Array, spread: Array) -> Function:
    """(x - centre) / spread, in that order, so that a large centre costs no digits."""
    return Chain((Layer(1.0, -centre), Layer(1 / spread, 0.0)))


def polynomial(monomials: Sequence[Monomial]) -> Function:
    """The sum of the monomials."""
    total: dict[tuple[int, ...], Any] = {}
    for columns, coefficient in monomials:
        total[columns] = total.get(columns, 0) + coefficient
    degree = max(map(len, total))
    factors = np.array([columns + (-1,) * (degree - len(columns)) for columns in total], dtype=int)
    return Chain((Products(factors), Layer(np.array(list(total.values()), dtype=float).reshape(len(total), -1), 0.0)))


def chebyshev(column: int, degree: int, coefficient: Any) -> list[Monomial]:
    """`coefficient` times the Chebyshev polynomial of that `degree` in a column."""
    powers = np.polynomial.chebyshev.cheb2poly([0] * degree + [1])
    return [((column,) * power, size * coefficient) for power, size in enumerate(powers) if size]


def perceptron(flat: Array, widths: Sequence[int], inputs: int, gain: Array, bias_gain: Array) -> Function:
    """SiLU layers whose weights and biases lie one after another in `flat`, then gain (x @ weights) + bias_gain bias.

    Only the first `inputs` of the first width are given: the rest are padding, and always zero.
    """
    weights, biases, rest = [], [], flat.astype(float)
    for before, after in zip(widths, widths[1:], strict=False):
        matrix, bias, rest = np.split(rest, [before * after, (before + 1) * after])
        weights.append(matrix.reshape(before, after))
        biases.append(bias)
    weights[0] = weights[0][:inputs]
    hidden = (Layer(matrix, bias, "silu") for matrix, bias in zip(weights[:-1], biases, strict=False))
    return Chain((*hidden, Layer(weights[-1] * gain, biases[-1] * bias_gain)))


def evaluate(function: Function, x: Array) -> Array:
    """`function` on any number of rows, a block at a time so that its inner columns take little memory."""
    return np.concatenate([function(x[start : start + BLOCK]) for start in range(0, max(len(x), 1), BLOCK)])
