"""The GEV and GPD on standardised values z = (x - loc) / scale. A positive shape is a heavy tail.

Both are a change of variable, `to_gumbel`, away from their shape-0 member. Each function takes the array module as
`xp` (NumPy or `jax.numpy`), keeps its input's precision, and has finite derivatives of every order through shape 0.
"""

from math import factorial
from types import ModuleType
from typing import Any

import numpy as np

# The closed forms' second derivatives in the shape lose (shape z)^-2 to cancellation: two digits at this limit.
SERIES_LIMIT = 0.1
LOG_SERIES = tuple((-1.0) ** power / (power + 1) for power in range(16))
"""log1p(u) / u in rising powers of u."""
EXP_SERIES = tuple(1 / factorial(power + 1) for power in range(11))
"""expm1(u) / u in rising powers of u."""
LEAST_CHANCE = 1e-12
"""No interval for a chance claims to resolve less than this."""


def polynomial(coefficients: tuple[float, ...], u: Any) -> Any:
    total: Any = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * u + coefficient
    return total


def to_gumbel(z: Any, shape: Any, xp: ModuleType = np) -> Any:
    """log1p(shape z) / shape: standard Gumbel where z is GEV, standard exponential where z is GPD.

    It is -inf below a lower end point and +inf above an upper one, with zero derivatives there.
    """
    u = shape * z
    if xp is np:
        # Nothing differentiates NumPy, so the closed form is exact wherever it is defined.
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(shape == 0, z, np.log1p(np.maximum(u, -1)) / shape)
    small, outside = xp.abs(u) < SERIES_LIMIT, u <= -1
    # Each branch is given harmless arguments where it is not chosen, or its NaN would reach the gradient.
    series = z * polynomial(LOG_SERIES, xp.where(small, u, 0.0))
    closed = xp.log1p(xp.where(outside, 0.0, u)) / xp.where(small, 1.0, shape + xp.zeros_like(u))
    inside = xp.where(small, series, closed)
    return xp.where(outside & (z > 0), xp.inf, xp.where(outside, -xp.inf, inside))


def from_gumbel(g: Any, shape: Any, xp: ModuleType = np) -> Any:
    """expm1(shape g) / shape, the inverse of `to_gumbel` for finite g."""
    u = shape * g
    if xp is np:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.where(shape == 0, g, np.expm1(u) / shape)
    small = xp.abs(u) < SERIES_LIMIT
    series = g * polynomial(EXP_SERIES, xp.where(small, u, 0.0))
    return xp.where(small, series, xp.expm1(u) / xp.where(small, 1.0, shape + xp.zeros_like(u)))


def endless_to_gumbel(z: Any, shape: Any, rows: Any) -> Any:
    """`to_gumbel` for a bounded tail that goes on, since a record of so many `rows` cannot show that it ends.

    Beyond the level that the record should reach once, the chance keeps falling at the rate that it has there.
    """
    last = np.minimum(z, np.where(shape < 0, from_gumbel(np.log(rows), shape), np.inf))
    return to_gumbel(last, shape) + (z - last) / np.maximum(1 + shape * last, 1e-12)


def gumbel_logpdf(g: Any, xp: ModuleType = np) -> Any:
    """The standard Gumbel log density, for maxima."""
    return -g - xp.exp(-g)


def gev_logpdf(z: Any, shape: Any, xp: ModuleType = np) -> Any:
    """The standard GEV log density, -inf outside the support. Subtract log(scale) for the density of x."""
    g = to_gumbel(z, shape, xp)
    outside = xp.isinf(g)
    g = xp.where(outside, 0.0, g)
    return xp.where(outside, -xp.inf, gumbel_logpdf(g, xp) - shape * g)


def gpd_logpdf(z: Any, shape: Any, xp: ModuleType = np) -> Any:
    """The standard GPD log density, -inf outside the support. Subtract log(scale) for the density of x."""
    g = to_gumbel(z, shape, xp)
    outside = xp.isinf(g) | (z < 0)
    return xp.where(outside, -xp.inf, -(1 + shape) * xp.where(outside, 0.0, g))
