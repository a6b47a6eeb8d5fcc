"""One row on which an answer leans."""

import numpy as np

from tailcause._types import Array
from tailcause.data.rows import value_text
from tailcause.diagnostics.wording import finding
from tailcause.inference.influence import average
from tailcause.results.finding import Finding


def variance_shares(values: Array, weights: Array) -> Array:
    squares = average(values, weights)[1] ** 2
    return squares / (squares.sum() or 1)


def influential(shares: Array, labels: Array, variance: str) -> list[Finding]:
    """`shares` are the rows' parts of that `variance`. In a short table one row may have much of it by chance."""
    if shares[top := np.argmax(shares)] < 0.35 + 0.6 * np.exp(-len(shares) / 500):
        return []
    return [finding("influential_row", row=value_text(labels[top]), share=shares[top], variance=variance)]
