"""Which cells of a grid can be fitted at all."""

import numpy as np

from tailcause._types import Array
from tailcause.data import gridded
from tailcause.extremes import screening
from tailcause.extremes.fits import Samples


def cell_samples(values: Array) -> Samples:
    """Of `values` (cells, n), in which a blank is NaN."""
    ordered, counts = np.sort(values, axis=1), np.count_nonzero(~np.isnan(values), axis=1)
    origins = ordered[np.arange(len(values)), counts // 2]
    return Samples(ordered.ravel(), np.arange(len(values)) * values.shape[1], counts, origins, counts)


def cell_reasons(values: Array, fewest: int) -> Array:
    """Each cell's code. Nobody reads a warning for each cell, so a value far from the rest fails its cell."""
    counts = np.count_nonzero(~np.isnan(values), axis=1)
    reasons = np.select(
        [counts == 0, counts < fewest, np.isinf(values).any(axis=1)],
        [gridded.EMPTY, gridded.TOO_FEW, gridded.OUT_OF_RANGE],
    )
    if len(rows := np.flatnonzero(reasons == gridded.FITTED)):
        samples = cell_samples(values[rows])
        wild = screening.isolated_below(samples) + screening.isolated_above(samples, samples.values[samples.starts])
        tied = screening.too_tied(*screening.tie_counts(samples))
        reasons[rows] = np.select([tied, wild > 0], [gridded.TIED, gridded.WILD])
    return reasons
