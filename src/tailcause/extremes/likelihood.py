"""The GEV and GPD log-likelihoods with exact derivatives. Parameters are rows of (loc, log scale, shape)."""

import numpy as np

from tailcause._types import Array
from tailcause.extremes.batch import ABOVE, BELOW, POINT, TRUNCATED, Batch
from tailcause.extremes.densities import from_gumbel, gumbel_logpdf, to_gumbel

LOC, LOG_SCALE, SHAPE = range(3)
NEAR_ZERO = 1e-5
"""Below this shape the closed-form derivatives cancel, and two terms of their series are more accurate."""


def _through_g(z: Array, g: Array, shape: Array, pull: Array, bend: Array | None) -> tuple[Array, Array, Array]:
    """The gradient and Hessian of a sum of functions of g, and g's own slopes (rows, 3, width).

    `pull` and `bend` are each term's first derivative in g, and minus its second. Those in loc are per unit of scale.
    """
    xi = shape[:, None]
    slopes = np.empty((3, *z.shape))
    np.divide(-1, 1 + xi * z, out=slopes[LOC])
    np.multiply(z, slopes[LOC], out=slopes[LOG_SCALE])
    np.divide(slopes[LOG_SCALE] + g, -xi, out=slopes[SHAPE])
    small = np.flatnonzero(np.abs(shape) < NEAR_ZERO)
    if small.size:
        near, u = g[small], xi[small] * g[small]
        slopes[SHAPE, small] = near**2 * (u / 6 - 0.5)
    slopes = slopes.transpose(1, 0, 2)
    across = slopes.transpose(0, 2, 1)
    pulled = slopes * pull[:, None]
    gradient, products = pulled.sum(axis=2), pulled @ across

    # Each second derivative of g is a product of its first ones, so their sums are already at hand.
    hessian = np.empty_like(products)
    hessian[:, LOC, LOC] = -shape * products[:, LOC, LOC]
    hessian[:, LOC, LOG_SCALE] = hessian[:, LOG_SCALE, LOC] = products[:, LOC, LOC]
    hessian[:, LOG_SCALE, LOG_SCALE] = products[:, LOC, LOG_SCALE]
    hessian[:, :SHAPE, SHAPE] = hessian[:, SHAPE, :SHAPE] = products[:, :SHAPE, LOG_SCALE]
    hessian[:, SHAPE, SHAPE] = -(products[:, LOG_SCALE, LOG_SCALE] + 2 * gradient[:, SHAPE]) / shape
    if small.size:
        hessian[small, SHAPE, SHAPE] = (pull[small] * near**2 * near * (2 / 3 - u / 2)).sum(axis=1)
    if bend is not None:
        hessian -= (slopes * bend[:, None]) @ across
    return gradient, hessian, slopes


def _of_bounds(bounds: Array, theta: Array, maxima: bool) -> tuple[Array, Array, Array]:
    """Log S for each row that is above a point, log F for each below, and -log S for each truncated at it."""
    z = (bounds[:, :, POINT] - theta[:, LOC, None]) * np.exp(-theta[:, LOG_SCALE, None])
    g = to_gumbel(z, theta[:, SHAPE, None])
    above, below = bounds[:, :, ABOVE] - bounds[:, :, TRUNCATED], bounds[:, :, BELOW]
    # Beyond an end of the support, a bound is either certain or impossible.
    impossible = ((g == np.inf) & (above != 0) | (g == -np.inf) & (below > 0)).any(axis=1)
    z, g, above, below = (np.where(np.isfinite(g), part, 0) for part in (z, g, above, below))
    terms, pull, bend = -above * g, -above, None
    if maxima:
        t = np.exp(-np.maximum(g, -600))
        hazard = t / np.expm1(t)
        terms = above * np.log(-np.expm1(-t)) - below * t
        pull, bend = below * t - above * hazard, below * t + above * hazard * (hazard + t - 1)
    gradient, hessian, _ = _through_g(z, g, theta[:, SHAPE], pull, bend)
    return np.where(impossible, -np.inf, terms.sum(axis=1)), gradient, hessian


def log_likelihood(batch: Batch, theta: Array) -> tuple[Array, Array, Array]:
    """Value (rows,), gradient (rows, 3) and Hessian (rows, 3, 3). The value is not finite outside the support."""
    xi, precision = theta[:, SHAPE, None], np.exp(-theta[:, LOG_SCALE])
    z = (batch.values - theta[:, LOC, None]) * precision[:, None]
    g = to_gumbel(z, xi)

    # The log density depends on the data through g alone.
    if batch.maxima:
        bend = batch.weighted(np.exp(-g))
        pull = bend - batch.weighted(1 + xi)
        value = batch.weighted(gumbel_logpdf(g) - xi * g).sum(axis=1)
    else:
        pull = batch.weighted(np.broadcast_to(-1 - xi, g.shape))
        value = (pull * g).sum(axis=1)
    gradient, hessian, slopes = _through_g(z, g, theta[:, SHAPE], pull, bend if batch.maxima else None)

    # What remains are the explicit terms -shape * g and -log scale.
    totals = (slopes if batch.weights is None else slopes * batch.weights[:, None]).sum(axis=2)
    hessian[:, SHAPE] -= totals
    hessian[:, :, SHAPE] -= totals
    gradient[:, SHAPE] -= batch.weighted(g).sum(axis=1)
    gradient[:, LOG_SCALE] -= batch.counts
    if batch.bounds is not None:
        more = _of_bounds(batch.bounds, theta, batch.maxima)
        value, gradient, hessian = value + more[0], gradient + more[1], hessian + more[2]
    gradient[:, LOC] *= precision
    hessian[:, LOC] *= precision[:, None]
    hessian[:, :, LOC] *= precision[:, None]
    return value - batch.counts * theta[:, LOG_SCALE], gradient, hessian


def reach(batch: Batch, theta: Array) -> Array:
    """How far each sample goes from loc toward the end point, as a share of the way: under 1 inside the support."""
    shape, (least, greatest) = theta[:, SHAPE], batch.ends()
    extreme = np.where(shape < 0, greatest, least)
    return -shape * (extreme - theta[:, LOC]) * np.exp(-theta[:, LOG_SCALE])


def widen(batch: Batch, theta: Array) -> Array:
    """Raise the scale of each row that leaves some of its sample outside the support."""
    share = reach(batch, theta)
    wider = theta.copy()
    wider[:, LOG_SCALE] += np.log(np.where(share < 1, 1, share * (1 + 1 / batch.counts)))
    return wider


def growth(g: Array, shape: Array, shortfall: bool = False) -> tuple[Array, Array, Array]:
    """(level - loc) / scale at the Gumbel variate g, and its first two derivatives in the shape.

    With `shortfall` the level is the GPD's mean beyond that quantile, which is NaN from shape 1.
    """
    level, rise = from_gumbel(g, shape), np.exp(shape * g)
    small = np.abs(shape) < NEAR_ZERO
    first = np.where(small, g**2 * (1 / 2 + shape * g / 3), (g * rise - level) / shape)
    second = np.where(small, g**3 * (1 / 3 + shape * g / 4), (g**2 * rise - 2 * first) / shape)
    if shortfall:
        room = np.where(shape < 1, 1 - shape, np.nan)
        level = (level + 1) / room
        first = (first + level) / room
        second = (second + 2 * first) / room
    return level, first, second
