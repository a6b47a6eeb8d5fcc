"""Many samples as one padded matrix, so that one NumPy call serves them all."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tailcause._types import Array

CELLS = 1 << 15
"""Values in one batch: enough to hide the cost of a call, few enough to stay in the processor's cache."""


@dataclass(frozen=True)
class Batch:
    """Sorted samples, one to a row, each padded on the right with its own largest value."""

    values: Array
    """(rows, width): block maxima, or excesses over a threshold."""
    counts: Array
    maxima: bool
    """Whether the model is the GEV; otherwise it is the GPD, whose location is zero."""
    weights: Array | None = None
    """(rows, width): 0 on padding and 1 elsewhere; None when nothing is padded."""

    @classmethod
    def full(cls, values: Array, maxima: bool) -> Batch:
        return cls(values, np.full(len(values), values.shape[1]), maxima)

    def take(self, rows: Array) -> Batch:
        weights = None if self.weights is None else self.weights[rows]
        return Batch(self.values[rows], self.counts[rows], self.maxima, weights)

    def weighted(self, terms: Array) -> Array:
        return terms if self.weights is None else terms * self.weights

    def quantile(self, probability: float) -> Array:
        """Each sample's nearest order statistic."""
        return self.values[np.arange(len(self.counts)), (probability * self.counts).astype(int)]


def batches(values: Array, starts: Array, counts: Array, origins: Array, maxima: bool) -> Iterator[tuple[Array, Batch]]:
    """Yield (which samples, their batch). Sample i is the sorted `values[starts[i]:][:counts[i]] - origins[i]`."""
    order = np.argsort(-counts, kind="stable")
    done = 0
    while done < len(order):
        width = counts[order[done]]
        rows = order[done : done + max(1, CELLS // width)]
        done += len(rows)
        last, columns = counts[rows, None] - 1, np.arange(width)
        padded = values[starts[rows, None] + np.minimum(columns, last)] - origins[rows, None]
        weights = None if counts[rows[-1]] == width else (columns <= last).astype(float)
        yield rows, Batch(padded, counts[rows], maxima, weights)
