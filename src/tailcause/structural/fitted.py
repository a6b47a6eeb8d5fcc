"""θ(X) once it is fitted, in NumPy."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.learners.functions import Blend, Chain, Function, Layer, perceptron
from tailcause.structural.terms import CLIP, as_function, evaluate

BLOCK = 8192


def network_inputs(x: Array) -> Array:
    """Standardised covariates with their tails drawn in, padded so that similar widths share a compiled program."""
    inputs = np.zeros((len(x), -(-x.shape[1] // 8) * 8), np.float32)
    inputs[:, : x.shape[1]] = x
    return CLIP * np.tanh(inputs / CLIP)


def forward(flat: Any, widths: tuple[int, ...], inputs: Any, gain: Any, bias_gain: Any, xp: Any = np) -> Any:
    """A perceptron whose weights and biases lie layer by layer in `flat`."""
    start = 0
    for layer, (before, after) in enumerate(zip(widths, widths[1:], strict=False)):
        stop = start + before * after
        product, bias = inputs @ flat[start:stop].reshape(before, after), flat[stop : stop + after]
        start = stop + after
        if layer < len(widths) - 2:
            half = (product + bias) / 2
            inputs = half * (1 + xp.tanh(half))  # SiLU, in a form that cannot overflow
    return gain * product + bias_gain * bias


@dataclass(frozen=True)
class Network:
    parameters: Array
    widths: tuple[int, ...]
    gain: Array
    bias_gain: Array

    def of_inputs(self, inputs: Array) -> Array:
        return forward(self.parameters, self.widths, inputs, self.gain, self.bias_gain)

    def as_function(self, width: int) -> Function:
        layers = perceptron(self.parameters, self.widths, width, self.gain, self.bias_gain)
        return Chain((Layer(1 / CLIP, 0.0, "tanh"), Layer(CLIP, 0.0), layers))


@dataclass(frozen=True)
class ThetaFit:
    """A sum of terms (k, 3) with coefficients (k, d), plus the network's correction where one was kept."""

    terms: Array
    coefficients: Array
    network: Network | None = None

    @classmethod
    def of(cls, series: dict[tuple[int, tuple[int, int, int]], float], d: int) -> ThetaFit:
        place = {term: k for k, term in enumerate(dict.fromkeys(term for _, term in series))}
        coefficients = np.zeros((len(place), d))
        for (j, term), value in series.items():
            coefficients[place[term], j] = value
        return cls(np.array(list(place)), coefficients)

    def __call__(self, x: Array) -> Array:
        theta = np.empty((len(x), self.coefficients.shape[1]))
        for start in range(0, len(x), BLOCK):
            rows = slice(start, start + BLOCK)
            theta[rows] = evaluate(self.terms, x[rows]) @ self.coefficients
            if self.network is not None:
                theta[rows] += self.network.of_inputs(network_inputs(x[rows]))
        return theta

    def as_function(self, width: int) -> Function:
        """The same function of `width` standardised covariates, in the form that a result keeps."""
        terms = as_function(self.terms, self.coefficients, width)
        return terms if self.network is None else Blend((terms, self.network.as_function(width)), np.ones(2))
