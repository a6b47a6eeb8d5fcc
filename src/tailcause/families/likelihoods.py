"""Negative log densities, in the functions of `maths`. Each takes the outcome, then the family's indices."""

from typing import Any

import numpy as np
from scipy.special import zeta

from tailcause.extremes.densities import gev_logpdf, gpd_logpdf, gumbel_logpdf, to_gumbel
from tailcause.families import maths
from tailcause.families.maths import (
    at_least,
    exp,
    expm1,
    gammaln,
    isinf,
    log,
    log1p,
    log_ndtr,
    polynomial,
    softplus,
    where,
)

POWER, NO_POWER = 0.1, 1e-13
"""The power of the density in the bounded losses; 0.1 widens a Gumbel shift's error by under 1%. As it vanishes they
become the likelihood, and a row beyond the support costs its inverse, so one function serves for both."""
_FLOOR = -40.0
"""A Gumbel-scale residual this low has a density of zero. Held there, it cannot overflow."""
_LOG_GAMMA = (-np.euler_gamma, *((-1) ** k * float(zeta(k)) / k for k in range(2, 14)))
"""log Γ(1 + u) / u in rising powers of u. It stays exact as the power vanishes."""


def _standardise(y: Any, location: Any, log_scale: Any) -> Any:
    return (y - location) * exp(-log_scale)


def _divergence(log_density: Any, log_scale: Any, shape: Any, power: Any) -> Any:
    """Density power divergence (Basu, Harris, Hjort and Jones 1998), ∫f^(1+a) - (1 + 1/a) f(y)^a, up to a constant.

    It is a proper score, so it is least in expectation at the truth for every shape, and a row's pull fades with its
    density. For the GEV the integral is scale^-a Γ(k) (1 + a)^-k, with k = 1 + a (1 + shape).
    """
    u = power * (1 + shape)
    log_integral = u * polynomial(_LOG_GAMMA, u) - (1 + u) * log1p(power) - power * log_scale
    return expm1(log_integral) - (1 + 1 / power) * expm1(power * (log_density - log_scale))


def gumbel(y: Any, location: Any, log_scale: Any) -> Any:
    return log_scale - gumbel_logpdf(_standardise(y, location, log_scale), maths)


def bounded_gumbel(y: Any, location: Any, log_scale: Any, power: Any) -> Any:
    z = at_least(_standardise(y, location, log_scale), _FLOOR)
    return _divergence(gumbel_logpdf(z, maths), log_scale, 0.0, power)


def gev(y: Any, location: Any, log_scale: Any, shape: Any) -> Any:
    return log_scale - gev_logpdf(_standardise(y, location, log_scale), shape, maths)


def bounded_gev(y: Any, location: Any, log_scale: Any, shape: Any, power: Any) -> Any:
    g = to_gumbel(_standardise(y, location, log_scale), shape, maths)
    g = where(isinf(g), _FLOOR, at_least(g, _FLOOR))
    return _divergence(gumbel_logpdf(g, maths) - shape * g, log_scale, shape, power)


def gpd(y: Any, log_scale: Any, odds: Any, shape: Any) -> Any:
    size = log_scale - gpd_logpdf(_standardise(y, 0.0, log_scale), shape, maths)
    return logit(1.0 * (y > 0), odds) + where(y > 0, size, 0.0)


def bounded_gpd(y: Any, log_scale: Any, odds: Any, shape: Any, power: Any) -> Any:
    """The same divergence for the size of a peak. The GPD's integral is scale^-a / k."""
    g = to_gumbel(_standardise(y, 0.0, log_scale), shape, maths)
    log_density = where(isinf(g), -np.exp(-_FLOOR), -(1 + shape) * where(isinf(g), 0.0, g))
    integral = expm1(-log1p(power * (1 + shape)) - power * log_scale)
    size = integral - (1 + 1 / power) * expm1(power * (log_density - log_scale))
    return logit(1.0 * (y > 0), odds) + where(y > 0, size, 0.0)


def squared_error(y: Any, mean: Any) -> Any:
    return (y - mean) ** 2


def gaussian(y: Any, mean: Any, log_scale: Any) -> Any:
    return log_scale + (_standardise(y, mean, log_scale) ** 2 + log(2 * np.pi)) / 2


def student_t(y: Any, location: Any, log_scale: Any, log_df: Any) -> Any:
    df, z = exp(log_df), _standardise(y, location, log_scale)
    constant = gammaln(df / 2) - gammaln((df + 1) / 2) + (log_df + log(np.pi)) / 2
    return log_scale + constant + (df + 1) / 2 * log1p(z**2 / df)


def tobit(y: Any, mean: Any, log_scale: Any) -> Any:
    return where(y > 0, gaussian(y, mean, log_scale), -log_ndtr(_standardise(0.0, mean, log_scale)))


def logit(y: Any, index: Any) -> Any:
    return softplus(index) - y * index


def probit(y: Any, index: Any) -> Any:
    return -log_ndtr((2 * y - 1) * index)


def poisson(y: Any, log_mean: Any) -> Any:
    return exp(log_mean) - y * log_mean + gammaln(y + 1)


def negbin(y: Any, log_mean: Any, log_overdispersion: Any) -> Any:
    size, odds = exp(-log_overdispersion), log_mean + log_overdispersion
    return gammaln(size) + gammaln(y + 1) - gammaln(y + size) + (y + size) * softplus(odds) - y * odds


def zero_inflated_poisson(y: Any, log_rate: Any, zero_odds: Any) -> Any:
    count = -softplus(zero_odds) - poisson(y, log_rate)
    extra = -softplus(-zero_odds)
    return -where(y > 0, count, extra + softplus(count - extra))


def gamma(y: Any, log_mean: Any, log_shape: Any) -> Any:
    shape, log_ratio = exp(log_shape), log(y) - log_mean
    return gammaln(shape) + shape * (exp(log_ratio) - log_ratio - log_shape) + log(y)


def lognormal(y: Any, log_median: Any, log_sigma: Any) -> Any:
    return gaussian(log(y), log_median, log_sigma) + log(y)


def weibull(y: Any, log_scale: Any, log_shape: Any) -> Any:
    return gumbel(-log(y), -log_scale, -log_shape) + log(y)


def beta(y: Any, mean_odds: Any, log_precision: Any) -> Any:
    a, b = exp(log_precision - softplus(-mean_odds)), exp(log_precision - softplus(mean_odds))
    return gammaln(a) + gammaln(b) - gammaln(a + b) - (a - 1) * log(y) - (b - 1) * log1p(-y)
