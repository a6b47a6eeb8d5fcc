"""Numbers such as -9999, with which records mark a missing value."""

import numpy as np

from tailcause._types import Array

_NINES = (99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99_999, 999_999, 9_999_999)
CODES = np.array([*_NINES, *(-value for value in _NINES), -9, -99, -32768])
APART = 3.0
"""In ranges of the other values."""


def missing_codes(values: Array) -> Array:
    """The usual codes that recur among finite `values`, and that no measurement like the others could be."""
    if not len(values) or not np.isin([values.min(), values.max()], CODES).any():
        return np.empty(0)
    suspect = np.isin(values, CODES)
    (codes, counts), rest = np.unique(values[suspect], return_counts=True), values[~suspect]
    if not len(rest) or (low := rest.min()) == (high := rest.max()):
        return np.empty(0)
    # Flows span so many magnitudes that -999 is near them by distance; its sign gives it away.
    apart = (np.maximum(low - codes, codes - high) > APART * (high - low)) | ((codes < 0) & (low >= 0))
    return codes[apart & (counts > 1)]
