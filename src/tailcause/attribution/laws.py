"""The distributions of an attribution study, as functions of r, a standardised value less the location.

Each has a log scale s and a shape, which only the GEV and the GPD use. Large values are the extreme ones.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from tailcause._types import Array
from tailcause.extremes.densities import from_gumbel, gev_logpdf, gpd_logpdf, to_gumbel
from tailcause.extremes.mle import gumbel_variate

FAMILIES = ("gev", "gumbel", "gpd", "normal", "lognormal", "gamma")
LOGGED = ("lognormal", "gamma")
"""These are laws of the outcome's logarithm, so a driver can only multiply it."""

type Formula = Callable[[Any, Any, Any], Any]


@dataclass(frozen=True)
class Law:
    logpdf: Formula
    sf: Formula
    """The chance of a larger value."""
    isf: Formula
    """From that chance to r."""
    has_shape: bool = False


def law_of(family: str, sign: int) -> Law:
    """`sign` is -1 where the values were negated, which matters to the gamma alone: it is not for extremes."""
    if family in ("gev", "gumbel"):
        return Law(
            lambda r, s, shape: gev_logpdf(r * np.exp(-s), shape) - s,
            lambda r, s, shape: -np.expm1(-np.exp(-to_gumbel(r * np.exp(-s), shape))),
            lambda p, s, shape: np.exp(s) * from_gumbel(gumbel_variate(p, True), shape),
            family == "gev",
        )
    if family == "gpd":  # of all rows, with its origin where the chance would be 1, so that it holds the rate too
        return Law(
            lambda r, s, shape: gpd_logpdf(r * np.exp(-s), shape) - s,
            lambda r, s, shape: np.exp(-to_gumbel(r * np.exp(-s), shape)),
            lambda p, s, shape: np.exp(s) * from_gumbel(-np.log(p), shape),
            True,
        )
    if family == "gamma":
        return _log_gamma(sign)
    return Law(
        lambda r, s, _: -(np.square(r * np.exp(-s)) + np.log(2 * np.pi)) / 2 - s,
        lambda r, s, _: special.ndtr(-r * np.exp(-s)),
        lambda p, s, _: -np.exp(s) * special.ndtri(p),
    )


def _log_gamma(sign: int) -> Law:
    """The log of a gamma over its mean. exp(s) is the coefficient of variation."""
    beyond, inverse = (special.gammaincc, special.gammainccinv) if sign > 0 else (special.gammainc, special.gammaincinv)

    def logpdf(r: Array, s: Array, _: Array) -> Array:
        k = np.exp(-2 * s)
        return k * (sign * r - np.exp(sign * r) - 2 * s) - special.gammaln(k)

    return Law(
        logpdf,
        lambda r, s, _: beyond(np.exp(-2 * s), np.exp(sign * r - 2 * s)),
        lambda p, s, _: sign * (np.log(inverse(np.exp(-2 * s), p)) + 2 * s),
    )
