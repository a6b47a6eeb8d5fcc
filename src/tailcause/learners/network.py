"""A small network, fitted in NumPy by damped Gauss-Newton steps, with weight decay set by the evidence (MacKay 1992).

It finds what terms in a few covariates cannot: patterns along directions that mix several. Nothing is compiled.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.linalg import lapack

from tailcause._types import Array
from tailcause.learners.bounds import bounded
from tailcause.learners.functions import Beside, Blend, Chain, Function, Layer, evaluate
from tailcause.learners.ridge import inverse_of
from tailcause.learners.task import Task

FIRST, SECOND = 10, 5
"""The widths of the two tanh layers. The output sees both, and the inputs too."""
STAGES = (14, 10, 12, 16, 20, 28, 40)
"""The steps between one look at the held-out rows and the next."""
CHARGE = 2.0
"""What each degree of freedom costs. The evidence is of a linear model, and misses the freedom to choose features."""
DEAD = 1e3
"""A decay this strong holds a weight within a few hundredths of zero."""
MOST_ROWS = 12_000


@dataclass(frozen=True)
class Network:
    inputs: Function
    """From x to a few standardised columns."""
    rest: Function
    """The part of θ that is held as it is."""
    every_row: ClassVar[bool] = False

    def fit(self, task: Task, rng: np.random.Generator) -> Iterator[Function]:
        task = task.at_most(MOST_ROWS)
        training = _Training(task, evaluate(self.inputs, task.x), task.index(evaluate(self.rest, task.x)), rng)
        for steps in STAGES:
            for _ in range(steps):
                training.step()
            yield bounded(Blend((self.rest, Chain((self.inputs, training.function()))), np.ones(2)), task)


class _Training:
    """Arrays hold one row of the data in each column, and each layer's inputs end in a constant."""

    def __init__(self, task: Task, inputs: Array, offset: Array, rng: np.random.Generator) -> None:
        (n, q), k = inputs.shape, task.factors.shape[1]
        self.task, self.offset, self.x = task, offset, np.vstack([inputs.T, np.ones(n)]).astype(np.float32)
        self.centring = task.centring(task.newton(task.loss.start)[1])
        self.factors = np.ascontiguousarray((task.factors @ self.centring).T, np.float32)
        self.shapes = [(FIRST, q + 1), (SECOND, FIRST + 1), (k, SECOND + FIRST + q + 1)]
        self.ends = np.cumsum([rows * columns for rows, columns in self.shapes])
        first, second = (rng.normal(size=shape) / np.sqrt(shape[1] - 1) for shape in self.shapes[:2])
        last = np.zeros(self.shapes[2])
        last[0, -1] = np.mean(task.loss.start - offset)
        self.weights = _flat(1.2 * first, second, last)

        # A weight's decay is a product of one factor for where it comes from and one for where it goes. So a covariate
        # or a unit can be switched off, and a unit that marks an edge can grow as sharp as the data show it to be.
        (into_1, from_1), (into_2, from_2), (into_3, from_3) = (np.indices(shape) for shape in self.shapes)
        layer = np.searchsorted([SECOND, SECOND + FIRST, SECOND + FIRST + q], from_3, "right")
        labels = [(from_1, 0 * from_2, 4 * into_3 + layer), (into_1, into_2, last.shape[1] * into_3 + from_3)]
        labels.append((into_1, from_2, 0 * from_3))
        self.groupings = [np.unique(_flat(3 * a, 3 * b + 1, 3 * c + 2), return_inverse=True)[1] for a, b, c in labels]
        self.tuned = _flat(np.ones_like(first), np.ones_like(second), layer < 3) > 0
        self.decay, self.damping, self.steps = np.where(self.tuned, 1.0, 1e-3), 10.0, 0
        self.live = np.ones(len(self.weights), dtype=bool)
        self.jacobian = np.empty((len(self.weights), n), np.float32)
        self.index, self.hidden, self.features = self._forward(self.weights)

    def step(self) -> None:
        score, information = self.task.newton(self.index)
        noise = self.task.dispersion(score, information)
        root = np.sqrt(information / noise).astype(np.float32)
        jacobian, live = self._scaled_jacobian(root), self.live
        jacobian = jacobian if live.all() else jacobian[live]
        gram = (jacobian @ jacobian.T).astype(float) * (1 + 1e-6 * np.eye(len(jacobian)))
        slope = jacobian @ (score / noise / np.maximum(root, 1e-20)).astype(np.float32)
        self.steps += 1
        if self.steps > 5 and self.steps % 2 == 0:
            self._tune(gram)

        def objective(index: Array, weights: Array) -> float:
            return self.task.total(index) / noise + self.decay @ np.square(weights) / 2

        before, slope = objective(self.index, self.weights), slope - (self.decay * self.weights)[live]
        for _ in range(8):
            _, move, failed = lapack.dposv(gram + np.diag(self.decay[live] + self.damping), slope, overwrite_a=True)
            trial = self.weights.copy()
            trial[live] += move
            if not failed and objective((moved := self._forward(trial))[0], trial) < before:
                self.weights, (self.index, self.hidden, self.features) = trial, moved
                self.damping /= 3
                return
            self.damping = max(4 * self.damping, 0.1)

    def function(self) -> Function:
        first, second, last = self._layers(self.weights)
        first_layer, second_layer = (Layer(each[:, :-1].T, each[:, -1], "tanh") for each in (first, second))
        hidden, last = Chain((first_layer, Beside((second_layer, Chain())))), self.centring @ last
        return Chain((Beside((hidden, Chain())), Layer(last[:, :-1].T, last[:, -1])))

    def _tune(self, gram: Array) -> None:
        dof, decay = np.zeros(len(self.decay)), self.decay[self.live]
        dof[self.live] = np.maximum(1 - decay * inverse_of(gram + np.diag(decay)).diagonal(), 1e-6)
        # A weight that the data no longer inform stays as it is, next to zero. Most do, which makes later steps cheap.
        self.live = self.live & ((dof > 1e-3) | (self.decay < DEAD))
        for groups in self.groupings:
            size = np.bincount(groups, self.live * self.decay * np.square(self.weights))
            ratio = np.clip((CHARGE * np.bincount(groups, dof) + 0.1) / (size + 0.1), 1 / 3, 3)
            self.decay = np.where(self.tuned, np.clip(self.decay * ratio[groups], 1e-4, 1e5), self.decay)

    def _layers(self, weights: Array) -> list[Array]:
        return [part.reshape(shape) for part, shape in zip(np.split(weights, self.ends[:-1]), self.shapes, strict=True)]

    def _forward(self, weights: Array) -> tuple[Array, Array, Array]:
        first, second, last = self._layers(weights.astype(np.float32))
        hidden = np.concatenate([np.tanh(first @ self.x), self.x[-1:]])
        features = np.concatenate([np.tanh(second @ hidden), hidden[:-1], self.x])
        return self.offset + ((last @ features) * self.factors).sum(axis=0), hidden, features

    def _scaled_jacobian(self, root: Array) -> Array:
        """(weights, n): the derivative of each row's index, times `root`."""
        _, second, last = self._layers(self.weights.astype(np.float32))
        at_output = self.factors * root
        back = last[:, : SECOND + FIRST].T @ at_output
        at_second = back[:SECOND] * (1 - np.square(self.features[:SECOND]))
        at_first = (back[SECOND:] + second[:, :FIRST].T @ at_second) * (1 - np.square(self.hidden[:FIRST]))
        pairs = (at_first, self.x), (at_second, self.hidden), (at_output, self.features)
        for part, (after, before) in zip(np.split(self.jacobian, self.ends[:-1]), pairs, strict=True):
            np.multiply(after[:, None], before, out=part.reshape(len(after), len(before), -1))
        return self.jacobian


def _flat(*layers: Array) -> Array:
    return np.concatenate([layer.ravel() for layer in layers])
