"""The range of an outcome with two values, beyond which no mean of it can lie."""

import numpy as np

from tailcause._types import Array

UNBOUNDED = (-np.inf, np.inf)


def mean_range(y: Array) -> tuple[float, float]:
    """The two values of a yes/no outcome. Any other has no range that its sample could show."""
    low, high = float(y.min()), float(y.max())
    return (low, high) if ((y == low) | (y == high)).all() else UNBOUNDED
