"""Simple functions of the standardised covariates, from which the starting fit is built.

A term is (degree, a, b). Degree 0 is the product of covariates a and b, each held within CLIP, where -1 stands for
the number one. Degree -1 is covariate a as it is. Degree k > 0 is the Chebyshev polynomial of tanh(covariate a / 2),
which cannot run away at the edge of the data.
"""

import numpy as np

from tailcause._types import Array
from tailcause.learners.functions import Beside, Chain, Function, Layer, Monomial, chebyshev, polynomial

type Term = tuple[int, int, int]

CONSTANT: Term = (0, -1, -1)
LINEAR = -1
MAX_DEGREE = 6
CLIP = 4.0


def evaluate(terms: list[Term] | Array, x: Array) -> Array:
    """The terms' columns, (n, len(terms))."""
    degree, a, b = np.asarray(terms).T
    columns = np.ones((len(x), len(degree)), order="F")
    columns[:, degree == LINEAR] = x[:, a[degree == LINEAR]]
    for factor in (a, b):
        used = (degree == 0) & (factor >= 0)
        columns[:, used] *= np.clip(x[:, factor[used]], -CLIP, CLIP)
    for covariate in np.unique(a[degree > 0]):
        used = (degree > 0) & (a == covariate)
        powers = np.polynomial.chebyshev.chebvander(np.tanh(x[:, covariate] / 2), degree[used].max())
        columns[:, used] = powers[:, degree[used]]
    return columns


def as_function(terms: Array, coefficients: Array, width: int) -> Function:
    """`evaluate(terms, x) @ coefficients` for `width` covariates: a polynomial in them as they are, held and bent."""
    monomials: list[Monomial] = []
    for (degree, a, b), coefficient in zip(terms.tolist(), coefficients, strict=True):
        if degree == LINEAR:
            monomials.append(((a,), coefficient))
        elif degree == 0:
            held = tuple(width + factor for factor in (a, b) if factor >= 0)
            monomials.append((held, coefficient * CLIP ** len(held)))
        else:
            monomials += chebyshev(2 * width + a, degree, coefficient)
    return Chain((Beside((Chain(), Layer(1 / CLIP, 0.0, "clip"), Layer(0.5, 0.0, "tanh"))), polynomial(monomials)))


def covariates_of(terms: list[Term] | Array) -> list[int]:
    """The covariates that enter any of the terms."""
    return sorted({int(a) for term in terms for a in term[1:] if a >= 0})
