"""One order for a set of rows, whatever order they came in.

Folds, subsamples and sums all follow it, so that the same rows always give the same numbers. It is also as good as
random: the first rows, or every tenth, are a fair sample.
"""

import numpy as np

from tailcause._types import Array


def canonical_order(x: Array, *others: Array) -> Array:
    """Sort by the covariates (n, p), break ties by the `others` in turn, then shuffle in a way that is fixed by n.

    A change of units leaves the order as it is.
    """
    rng, key = np.random.default_rng(0), np.zeros(len(x))
    for column in x.T:
        key += (column - column.min()) * (rng.uniform(1, 2) / np.ptp(column))
    order = np.argsort(key)
    if (np.diff(key[order]) == 0).any():
        order = np.lexsort((*others[::-1], key))
    return order[np.random.default_rng(0).permutation(len(x))]
