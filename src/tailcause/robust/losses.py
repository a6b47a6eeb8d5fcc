"""Losses, as the weight that each gives a standardised residual, and the loop that minimises any of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tailcause._types import Array

CUTOFF = 3.75
"""Rows beyond this many robust standard deviations are rejected: about 2 in 10,000 under normal noise."""

# These three give 95% efficiency under normal noise.
WELSCH_CONSTANT = 2.985
TUKEY_CONSTANT = 4.685
HUBER_CONSTANT = 1.345

# Graduated non-convexity: the constant starts wider, where the loss has fewer local minima. A start much wider than
# this lets one-sided outliers undo the L1 fit that comes before.
ANNEALING = (1.5, 1.25, 1.0, 1.0)


@dataclass(frozen=True)
class Loss:
    shape: Callable[[Array], Array]
    """The weight, from 1 down to 0, of |residual| / constant."""
    constant: float
    schedule: tuple[float, ...]
    """The multiple of the constant at each step of reweighted least squares."""

    def weights(self, z: Array) -> Array:
        return self.shape(np.minimum(np.abs(z) / self.constant, 1e150))

    def curvature(self, z: Array) -> Array:
        """The score's slope, over half a standard deviation each way so that a jump in the score counts too."""
        z = np.clip(z, -1e6, 1e6)
        return (z + 0.5) * self.weights(z + 0.5) - (z - 0.5) * self.weights(z - 0.5)

    def minimise(self, z: Array, refit: Callable[[Array], Array]) -> Array:
        """Reweight from the standardised residuals `z`; `refit` turns weights into new ones. Returns the last."""
        for multiple in self.schedule:
            z = refit(self.weights(z / multiple))
        return z


def _bounded(ratio: Array) -> Array:
    return 1 / np.maximum(ratio, 1)


def welsch(constant: float = WELSCH_CONSTANT) -> Loss:
    return Loss(lambda ratio: np.exp(-np.square(np.minimum(ratio, 20))), constant, ANNEALING)


def rejection(cutoff: float = CUTOFF) -> Loss:
    """Least squares on the rows inside the cutoff."""
    return Loss(lambda ratio: (ratio <= 1).astype(float), cutoff, (1.0,))


def winsorised(cutoff: float = CUTOFF) -> Loss:
    """Least squares with residuals pulled in to the cutoff."""
    return Loss(_bounded, cutoff, (1.0,) * 10)


SQUARED = Loss(np.ones_like, 1.0, (1.0,))
HUBER = Loss(_bounded, HUBER_CONSTANT, (1.0,) * 10)
TUKEY = Loss(lambda ratio: np.square(1 - np.square(np.minimum(ratio, 1))), TUKEY_CONSTANT, ANNEALING)
ABSOLUTE = Loss(lambda ratio: 1 / np.hypot(ratio, 1), 0.2, (1.0,) * 20)
"""Absolute deviations, rounded off within a fifth of a standard deviation."""
