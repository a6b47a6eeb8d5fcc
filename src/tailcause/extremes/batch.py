"""Many samples as one padded matrix, so that one NumPy call serves them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tailcause._types import Array

CELLS = 1 << 15
"""Values in one batch: enough to hide the cost of a call, few enough to stay in the processor's cache."""
POINT, ABOVE, BELOW, TRUNCATED = range(4)
"""The columns of a sample's bounds: a point, and how many rows are known only to be above it, are known only to be
below it, and were recorded only because they passed it. The points rise."""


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
    bounds: Array | None = None
    """(rows, points, 4): what is censored or truncated, padded with counts of 0. `values` has only exact values."""

    @classmethod
    def full(cls, values: Array, maxima: bool) -> Batch:
        return cls(values, np.full(len(values), values.shape[1]), maxima)

    def take(self, rows: Array) -> Batch:
        weights = None if self.weights is None else self.weights[rows]
        bounds = None if self.bounds is None else self.bounds[rows]
        return Batch(self.values[rows], self.counts[rows], self.maxima, weights, bounds)

    def ends(self) -> tuple[Array, Array]:
        """The least and the greatest point that each row's support must reach."""
        least, greatest = self.values[:, 0], self.values[:, -1]
        if self.bounds is None:
            return least, greatest
        points = self.bounds[:, :, POINT]
        return (
            np.minimum(least, points.min(axis=1, where=self.bounds[:, :, BELOW] > 0, initial=np.inf)),
            np.maximum(greatest, points.max(axis=1, where=self.bounds[:, :, ABOVE] > 0, initial=-np.inf)),
        )

    def weighted(self, terms: Array) -> Array:
        return terms if self.weights is None else terms * self.weights

    def quantile(self, probability: float) -> Array:
        """Each sample's nearest order statistic."""
        return self.values[np.arange(len(self.counts)), (probability * self.counts).astype(int)]


def _padded_bounds(bounds: Sequence[Array], origins: Array) -> Array | None:
    padded = np.zeros((len(bounds), max(map(len, bounds)), 4))
    for row, each in enumerate(bounds):
        padded[row, : len(each)] = each - [origins[row], 0, 0, 0]
    return padded if padded.size else None


def batches(
    values: Array, starts: Array, counts: Array, origins: Array, maxima: bool, bounds: Sequence[Array] | None = None
) -> Iterator[tuple[Array, Batch]]:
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
        limits = None if bounds is None else _padded_bounds([bounds[row] for row in rows], origins[rows])
        yield rows, Batch(padded, counts[rows], maxima, weights, limits)
