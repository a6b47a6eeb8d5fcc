"""The jackknife form of a regression's sandwich: HC3, and CR3 for clusters (MacKinnon, Nielsen and Webb 2023).

It is `influence.left_out` for a unit whose leverage differs from one direction to another.
"""

from collections.abc import Callable

import numpy as np

from tailcause._types import Array
from tailcause.inference.influence import unit_sums

MAX_CELLS = 20_000_000
"""Units times coefficients squared. Beyond it no single unit has leverage enough to matter."""


def jackknife(
    parts: Callable[[slice], tuple[Array, Array]], units: Array, direction: Array, prior: Array | float = 0.0
) -> Array | None:
    """Each row's score' H₋ᵤ⁻¹ H `direction`, where H₋ᵤ is the curvature H without the row's unit; None if that would
    change nothing. `parts` gives some rows' scores (m, k) and curvatures (m, k, k), and `prior` H's own diagonal."""
    n, size, count = len(units), len(direction), int(units.max()) + 1
    if count > 1000 * size or count * size**2 > MAX_CELLS:
        return None
    own, scores, chunk = np.zeros((count, size, size)), np.empty((n, size)), max(1, 2_000_000 // size**2)
    for start in range(0, n, chunk):
        rows = slice(start, start + chunk)
        scores[rows], curvatures = parts(rows)
        present, codes = np.unique(units[rows], return_inverse=True)
        own[present] += unit_sums(curvatures.reshape(len(codes), -1), codes).reshape(-1, size, size)
    whole = own.sum(axis=0) + prior * np.eye(size)
    directions = np.linalg.solve(whole * (1 + 1e-9 * np.eye(size)) - own, whole @ direction)
    return np.column_stack([np.einsum("nk,nk->n", scores, each[units]) for each in np.moveaxis(directions, 2, 0)])
