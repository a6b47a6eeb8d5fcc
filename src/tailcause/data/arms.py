"""The least that each arm of a yes/no treatment must hold."""

import numpy as np

from tailcause._types import Array
from tailcause.data.columns import plural
from tailcause.data.sample import Sample
from tailcause.errors import InputError

FEWEST_ROWS = 10
FEWEST_CLUSTERS = 4


def check_arms(sample: Sample, treated: Array, among: Array, context: str = "") -> int:
    """Refuse an arm that is too small to fit. Returns the independent rows or clusters in the smaller one."""
    assert sample.arms is not None
    sizes = []
    for label, arm in zip(sample.arms, (among & ~treated, among & treated), strict=True):
        rows = int(arm.sum())
        sizes.append(rows if sample.clusters is None else len(np.unique(sample.clusters[arm])))
        if rows < FEWEST_ROWS or sizes[-1] < FEWEST_CLUSTERS:
            seen, needed = plural(rows, "row"), f"{FEWEST_ROWS} rows"
            if sample.clusters is not None:
                seen, needed = f"{seen} in {plural(sizes[-1], 'cluster')}", f"{needed} in {FEWEST_CLUSTERS} clusters"
            raise InputError(
                f"{context}The arm {sample.treatments[0]} = {label} has {'only ' * (rows > 0)}{seen}, which is too "
                f"small to fit: each arm needs at least {needed}. Use data with more rows in that arm."
            )
    return min(sizes)
