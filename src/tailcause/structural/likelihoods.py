"""Negative log densities of one outcome, written for JAX. Each takes the outcome, then the family's indices."""

from typing import Any

import jax.numpy as jnp
from jax.nn import log_sigmoid, sigmoid, softplus
from jax.scipy.special import gammaln, log_ndtr

from tailcause.extremes.densities import gev_logpdf, gumbel_logpdf, to_gumbel

LOW, HIGH = -2.0, 8.0
"""The bounded losses are the likelihood between these Gumbel-scale residuals, which hold 999 rows in 1,000."""
SUPPORT_MARGIN = 0.15
"""Where 1 + shape * z falls below this, the bounded GEV loss goes straight on across the end of the support."""


def _standardise(y: Any, location: Any, log_scale: Any) -> Any:
    return (y - location) * jnp.exp(-log_scale)


def _level_off(z: Any, g: Any, shape: Any) -> Any:
    """The GEV loss of the Gumbel-scale residual `g`, continued beyond LOW and HIGH with a slope that fades to zero.

    Far out it grows as log|z|, which cancels the log scale: such a row then says nothing about any parameter.
    """
    edge = jnp.clip(g, LOW, HIGH)
    limit = jnp.where(g > 0, HIGH, LOW)
    gone = (g - edge) / jnp.where(edge == g, limit, g)  # 0 within the limits, and 1 far beyond them
    body = (1 - jnp.exp(-edge)) * limit * gone - gumbel_logpdf(edge, jnp)
    return body + shape * (edge + limit * gone) * (1 - gone**2) + jnp.log1p((z * gone / HIGH) ** 2) / 2


def gumbel(y: Any, location: Any, log_scale: Any) -> Any:
    return log_scale - gumbel_logpdf(_standardise(y, location, log_scale), jnp)


def bounded_gumbel(y: Any, location: Any, log_scale: Any) -> Any:
    z = _standardise(y, location, log_scale)
    return log_scale + _level_off(z, z, 0.0)


def gev(y: Any, location: Any, log_scale: Any, shape: Any) -> Any:
    return log_scale - gev_logpdf(_standardise(y, location, log_scale), shape, jnp)


def bounded_gev(y: Any, location: Any, log_scale: Any, shape: Any) -> Any:
    z = _standardise(y, location, log_scale)
    inside = 1 + shape * z > SUPPORT_MARGIN
    held = jnp.where(inside, z, (SUPPORT_MARGIN - 1) / jnp.where(inside, 1.0, shape))
    past = jnp.where(inside, 0.0, z - held)
    barrier = 100 * jnp.maximum(0, -0.5 - shape) ** 3  # below -0.5 the likelihood has no standard errors
    return log_scale + _level_off(z, to_gumbel(held, shape, jnp) + past / SUPPORT_MARGIN, shape) + barrier


def squared_error(y: Any, mean: Any) -> Any:
    return (y - mean) ** 2


def gaussian(y: Any, mean: Any, log_scale: Any) -> Any:
    return log_scale + (_standardise(y, mean, log_scale) ** 2 + jnp.log(2 * jnp.pi)) / 2


def student_t(y: Any, location: Any, log_scale: Any, log_df: Any) -> Any:
    df, z = jnp.exp(log_df), _standardise(y, location, log_scale)
    constant = gammaln(df / 2) - gammaln((df + 1) / 2) + (log_df + jnp.log(jnp.pi)) / 2
    return log_scale + constant + (df + 1) / 2 * jnp.log1p(z**2 / df)


def tobit(y: Any, mean: Any, log_scale: Any) -> Any:
    return jnp.where(y > 0, gaussian(y, mean, log_scale), -log_ndtr(_standardise(0.0, mean, log_scale)))


def logit(y: Any, index: Any) -> Any:
    return softplus(index) - y * index


def probit(y: Any, index: Any) -> Any:
    return -log_ndtr((2 * y - 1) * index)


def poisson(y: Any, log_mean: Any) -> Any:
    return jnp.exp(log_mean) - y * log_mean + gammaln(y + 1)


def negbin(y: Any, log_mean: Any, log_overdispersion: Any) -> Any:
    size, odds = jnp.exp(-log_overdispersion), log_mean + log_overdispersion
    return gammaln(size) + gammaln(y + 1) - gammaln(y + size) + (y + size) * softplus(odds) - y * odds


def zero_inflated_poisson(y: Any, log_rate: Any, zero_odds: Any) -> Any:
    count = log_sigmoid(-zero_odds) - poisson(y, log_rate)
    return -jnp.where(y > 0, count, jnp.logaddexp(log_sigmoid(zero_odds), count))


def gamma(y: Any, log_mean: Any, log_shape: Any) -> Any:
    shape, log_ratio = jnp.exp(log_shape), jnp.log(y) - log_mean
    return gammaln(shape) + shape * (jnp.exp(log_ratio) - log_ratio - log_shape) + jnp.log(y)


def weibull(y: Any, log_scale: Any, log_shape: Any) -> Any:
    return gumbel(-jnp.log(y), -log_scale, -log_shape) + jnp.log(y)


def beta(y: Any, mean_odds: Any, log_precision: Any) -> Any:
    a, b = sigmoid(mean_odds) * jnp.exp(log_precision), sigmoid(-mean_odds) * jnp.exp(log_precision)
    return gammaln(a) + gammaln(b) - gammaln(a + b) - (a - 1) * jnp.log(y) - (b - 1) * jnp.log1p(-y)
