"""The rows on which a step is done when it does not need them all."""

import numpy as np

from tailcause._types import Array


def thinned(n: int, most: int) -> Array:
    """At most `most` rising row positions, the same on every call. Even steps could fall in with a season."""
    return np.arange(n) if n <= most else np.sort(np.random.default_rng(0).choice(n, most, replace=False))
