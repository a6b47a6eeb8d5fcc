"""A built-in family's loss and its derivatives on each row, in blocks that stay in the processor's cache."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.families.jets import Jet

BLOCK = 4096


def _blocks(y: Array, indices: list[Array]) -> Iterator[tuple[slice, Any, list[Array]]]:
    for start in range(0, len(y), BLOCK):
        rows = slice(start, start + BLOCK)
        yield rows, y[rows] if y.ndim == 1 else tuple(y[rows].T), [index[rows] for index in indices]


@np.errstate(all="ignore")
def row_values(loss: Callable[..., Any], y: Array, indices: list[Array]) -> Array:
    """`loss(y, *indices)`, (n,). A `y` with columns is passed as a tuple of them."""
    values = np.empty(len(y))
    for rows, seen, block in _blocks(y, indices):
        values[rows] = loss(seen, *block)
    return values


@np.errstate(all="ignore")
def row_derivatives(loss: Callable[..., Any], y: Array, indices: list[Array]) -> tuple[Array, Array]:
    """Each row's gradient (n, m) and Hessian (n, m, m) in the indices."""
    n, m = len(y), len(indices)
    gradient, hessian = np.empty((n, m), order="F"), np.empty((n, m, m), order="F")
    for rows, seen, block in _blocks(y, indices):
        found = loss(seen, *Jet.variables(block))
        gradient[rows], hessian[rows] = found.slope.T, found.bend.T
    return gradient, hessian
