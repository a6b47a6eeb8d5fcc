"""Sample splits for cross-fitting."""

import numpy as np

from tailcause._types import Array
from tailcause.errors import InputError


def assign_folds(
    n: int, n_folds: int, rng: np.random.Generator, *, clusters: Array | None = None, strata: Array | None = None
) -> Array:
    """The fold of each row. A cluster (codes from 0) stays whole; each stratum is spread evenly over the folds."""
    unit = np.arange(n) if clusters is None else clusters
    n_units = int(unit.max()) + 1
    if n_folds > n_units:
        what = "rows" if clusters is None else "clusters"
        raise InputError(f"n_folds is {n_folds}, but there are only {n_units} {what}. Use fewer folds.")
    order = rng.permutation(n_units)
    if strata is not None:
        stratum = np.bincount(unit, strata) / np.bincount(unit)
        order = order[np.argsort(stratum[order], kind="stable")]
    fold = np.empty(n_units, dtype=int)
    fold[order] = np.arange(n_units) % n_folds
    return fold[unit]
