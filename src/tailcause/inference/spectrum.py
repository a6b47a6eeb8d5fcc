"""Square roots of large covariances at a cost that follows their rank, which for a smooth curve is low."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from tailcause._types import Array

SMALL = 256
NEGLIGIBLE = 1e-9
"""The share of each estimate's variance that may be left out."""


def positive_spectrum(parts: Sequence[Array], signs: Sequence[float] = (1.0,)) -> tuple[Array, Array]:
    """The eigenvalues (r,), none below zero, and eigenvectors (k, r) of a signed sum of covariances (k, k).

    Their diagonals should be of order 1. Eigenvalues of zero may be left out.
    """
    size = len(parts[0])
    roots = [_root(part) for part in parts] if size > SMALL else []
    ranks = [root.shape[1] for root in roots]
    if 0 < sum(ranks) < size / 2:
        basis, triangle = np.linalg.qr(np.hstack(roots))
        values, vectors = np.linalg.eigh((triangle * np.repeat(signs, ranks)) @ triangle.T)
        return np.maximum(values, 0), basis @ vectors
    values, vectors = np.linalg.eigh(np.sum([sign * part for sign, part in zip(signs, parts, strict=True)], axis=0))
    return np.maximum(values, 0), vectors


def _root(covariance: Array) -> Array:
    """L (k, rank) such that L L' is the covariance, by Cholesky's method with pivoting."""
    lower, order, rank, _ = lapack.dpstrf(covariance.T, tol=NEGLIGIBLE, lower=True)
    return np.tril(lower[:, :rank])[np.argsort(order)]
