"""Sample splits for cross-fitting."""

from collections.abc import Sequence
from dataclasses import dataclass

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


@dataclass(frozen=True)
class Folds:
    """The rows that each fold predicts. It trains on the others, but in a series not on those within `buffer`."""

    tests: tuple[Array, ...]
    buffer: int = 0

    @classmethod
    def of(cls, codes: Array) -> Folds:
        return cls(tuple(np.flatnonzero(codes == fold) for fold in range(codes.max() + 1)))

    @classmethod
    def blocks(cls, n: int, n_folds: int, buffer: int, shift: float = 0.0) -> Folds:
        """Runs of rows in time order. `shift`, from -1/2 to 1/2 of a block, moves the cuts so that repeats differ."""
        cuts = ((np.arange(1, n_folds) + shift) * n / n_folds).astype(int)
        folds = cls(tuple(np.split(np.arange(n), cuts)), buffer)
        if min(map(len, folds.tests)) == 0 or min(len(folds.training(k)) for k in range(n_folds)) < max(n // 5, 5):
            raise InputError(
                f"{n_folds} folds with a buffer of {buffer} rows leave too few of the {n:,} rows to train or test on. "
                "Use a smaller buffer or another n_folds."
            )
        return folds

    def training(self, fold: int) -> Array:
        test, usable = self.tests[fold], np.ones(sum(map(len, self.tests)), dtype=bool)
        usable[slice(max(test[0] - self.buffer, 0), test[-1] + 1 + self.buffer) if self.buffer else test] = False
        return np.flatnonzero(usable)

    def gather(self, values: Sequence[Array]) -> Array:
        """Each fold's values for its own rows, as one array in the rows' order."""
        joined = np.concatenate(values)
        whole = np.empty_like(joined)
        whole[np.concatenate(self.tests)] = joined
        return whole
