"""An allowance for confounding that the networks have learned only in part.

The bias left in the estimate is the product of the errors in α(X) and in the treatment's mean. It matters when both
needed a network, and for the same pattern. Each error's size is judged by how much the folds' networks disagree, and
how far the two errors line up by the correlation between the two networks.
"""

import numpy as np

from tailcause._types import Array
from tailcause.structural.fitted import ThetaFit, network_inputs
from tailcause.structural.selection import thinned

DISAGREEMENT = 1.5
"""A network's squared error over its variance between folds, as found in simulations with known answers."""


def remainder(outcome: list[ThetaFit], treatment: list[ThetaFit], x: Array) -> float:
    """The likely size of the remaining bias, in standard errors. It is zero unless both models kept a network."""
    if not all(any(fit.network for fit in fits) for fits in (outcome, treatment)):
        return 0.0
    inputs = network_inputs(x[thinned(len(x), 4000)])
    first, second = (np.array([_in_noise_units(fit, inputs) for fit in fits]) for fits in (outcome, treatment))
    alignment = abs(np.corrcoef(first.mean(axis=0), second.mean(axis=0))[0, 1])
    errors = [np.sqrt(DISAGREEMENT * each.var(axis=0, ddof=1).mean()) for each in (first, second)]
    return float(alignment * errors[0] * errors[1] * np.sqrt(len(x)))


def _in_noise_units(fit: ThetaFit, inputs: Array) -> Array:
    if fit.network is None:
        return np.zeros(len(inputs))
    correction = fit.network.of_inputs(inputs)[:, 0].astype(float)
    return (correction - correction.mean()) / fit.network.gain[0]
