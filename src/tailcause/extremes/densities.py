"""The GEV and GPD on standardised values z = (x - loc) / scale. A positive shape is a heavy tail.

Both are a change of variable, `to_gumbel`, away from their shape-0 member. Given `families.maths` as `xp`, a
function can be differentiated, with finite derivatives through shape 0.
"""

from types import ModuleType
from typing import Any

import numpy as np

# The closed forms' second derivatives in the shape lose (shape z)^-2 to cancellation: two digits at this limit.
SERIES_LIMIT = 0.1
LOG_SERIES = tuple((-1.0) ** power / (power + 1) for power in range(16))
"""log1p(u) / u in rising powers of u."""
LEAST_CHANCE = 1e-12
"""No interval for a chance claims to resolve less than this."""


def to_gumbel(z: Any, shape: Any, xp: ModuleType = np) -> Any:
    """log1p(shape z) / shape: standard Gumbel where z is GEV, standard exponential where z is GPD.

    It is -inf below a lower end point and +inf above an upper one, with zero derivatives there.
    """
    u = shape * z
    if xp is np or isinstance(u, np.ndarray):
        # Nothing differentiates NumPy, so the closed form is exact wherever it is defined.
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(shape == 0, z, np.log1p(np.maximum(u, -1)) / shape)
    small, outside = abs(xp.held(u)) < SERIES_LIMIT, xp.held(u) <= -1
    # Each branch is given harmless arguments where it is not chosen, or its NaN would reach the gradient.
    series = z * xp.polynomial(LOG_SERIES, xp.where(small, u, 0.0))
    closed = xp.log1p(xp.where(outside, 0.0, u)) / xp.where(small, 1.0, shape)
    return xp.where(outside, xp.where(xp.held(z) > 0, np.inf, -np.inf), xp.where(small, series, closed))


def from_gumbel(g: Any, shape: Any) -> Any:
    """expm1(shape g) / shape, the inverse of `to_gumbel` for finite g."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.where(shape == 0, g, np.expm1(shape * g) / shape)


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
    return xp.where(outside, -np.inf, gumbel_logpdf(g, xp) - shape * g)


def gpd_logpdf(z: Any, shape: Any, xp: ModuleType = np) -> Any:
    """The standard GPD log density, -inf outside the support. Subtract log(scale) for the density of x."""
    g = to_gumbel(z, shape, xp)
    outside = xp.isinf(g) | (z < 0)
    return xp.where(outside, -np.inf, -(1 + shape) * xp.where(outside, 0.0, g))
