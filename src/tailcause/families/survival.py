"""Censored and truncated amounts: each family's log P(Y > y) in JAX, and the likelihood that it gives."""

from typing import Any

import jax.numpy as jnp
from jax.lax import stop_gradient
from jax.scipy.special import gammaincc, gammaln, log_ndtr

from tailcause.families.family import Family

_STEP = 1e-3
_UNDERFLOW = 1e-280


def weibull(y: Any, log_scale: Any, log_shape: Any) -> Any:
    return -jnp.exp(jnp.exp(log_shape) * (jnp.log(y) - log_scale))


def lognormal(y: Any, log_median: Any, log_sigma: Any) -> Any:
    return log_ndtr((log_median - jnp.log(y)) * jnp.exp(-log_sigma))


def gamma(y: Any, log_mean: Any, log_shape: Any) -> Any:
    """Exact in its value and in two derivatives, which is all that a fit takes.

    JAX has no second derivative of the incomplete gamma function Q(a, x) in a, so a parabola through three shapes
    stands in for it. In u = log x, log Q has slope -h and curvature -h (h + a - x), where h = x^a e^-x / (Γ(a) Q).
    """
    u, centre = jnp.log(y) - log_mean, stop_gradient(log_shape)
    a = jnp.exp(centre + _STEP * jnp.array([-1, 0, 1]))
    x, du, steps = a * jnp.exp(stop_gradient(u)), u - stop_gradient(u), (log_shape - centre) / _STEP
    q, log_density = gammaincc(a, x), a * jnp.log(x) - x - gammaln(a)
    log_q = jnp.where(q > _UNDERFLOW, jnp.log(q), log_density - jnp.log(x + 1 - a))
    h = jnp.exp(log_density - log_q)
    value, slope, bend = log_q[1], (log_q[2] - log_q[0]) / 2, log_q[2] - 2 * log_q[1] + log_q[0]
    along = h[1] + steps * (h[2] - h[0]) / 2 + du * (h * (h + a - x))[1] / 2
    return value + steps * (slope + steps * bend / 2) - du * along


def censored_loss(family: Family, row: Any, *indices: Any) -> Any:
    """-log f(y), or -log S(y) if y is a lower bound; plus log S(t) if the row was recorded only because it passed t.

    `row` is y, whether it is censored, and t, which is 0 or less for none.
    """
    assert family.log_survival is not None
    y, censored, floor = row
    seen = jnp.where(censored > 0, -family.log_survival(y, *indices), family.loss(y, *indices))
    return seen + jnp.where(floor > 0, family.log_survival(jnp.where(floor > 0, floor, y), *indices), 0)
