"""Columns whose levels each get a baseline: those of `absorb=`, and categories with too many levels for indicators."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.clusters import constant_within
from tailcause.data.columns import as_text, plural
from tailcause.data.frames import Columns
from tailcause.errors import InputError

MAX_ABSORBED = 4
MANY_LEVELS = 50
ROWS_PER_LEVEL = 10
"""What a level needs on average to be described by its own rows; for arms, half of that in the smallest."""


def absorbed_codes(given: Columns) -> dict[str, Array]:
    """For each column, codes from 0 in the order of its labels, and -1 where it is blank."""
    if not 1 <= len(given.series) <= MAX_ABSORBED:
        raise InputError(f"absorb has {plural(len(given.series), 'column')}, but must have from 1 to {MAX_ABSORBED}.")
    return {
        str(each.name): pd.factorize(each if pd.api.types.is_numeric_dtype(each) else as_text(each), sort=True)[0]
        for each in given.series
    }


def alone(absorbed: dict[str, Array], usable: Array) -> Array:
    """The rows that have a level to themselves, or come to once those are gone. Its baseline would fit them exactly."""
    left = usable.copy()
    while True:
        single = [left & (np.bincount(codes + 1, left)[codes + 1] == 1) for codes in absorbed.values()]
        if not np.any(single):
            return usable & ~left
        left &= ~np.any(single, axis=0)


def has_many_levels(codes: Array, t: Array, arms: bool, clusters: Sequence[Array]) -> bool:
    """Whether a category is to be described by a few numbers for each level, in place of its indicators."""
    if (count := int(codes.max()) + 1) <= MANY_LEVELS:
        return False
    rows = 2 * np.unique(t @ np.arange(1, t.shape[1] + 1), return_counts=True)[1].min() if arms else len(t)
    return bool(rows >= ROWS_PER_LEVEL * count) or names_clusters(codes, clusters)


def names_clusters(codes: Array, clusters: Sequence[Array | None]) -> bool:
    """Whether each level lies within one cluster, of either grouping."""
    return any(each is not None and constant_within(each, codes) for each in clusters)


def inflation(groupings: Sequence[Array], clusters: Sequence[Array | None]) -> float:
    """The factor by which fitting the baselines has shrunk the variance of the scores.

    A baseline that lies within a cluster takes nothing from that cluster's sum (Cameron and Miller 2015).
    """
    n = len(groupings[0])
    spent = sum(int(codes.max()) for codes in groupings if not names_clusters(codes, clusters))
    return n / max(n - spent, 1)
