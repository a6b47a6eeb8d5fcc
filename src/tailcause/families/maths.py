"""The functions in which the likelihoods are written, once, for three kinds of argument.

NumPy's arrays give values, and jets give derivatives. JAX's arrays serve the published network and a user's own loss,
and only they load JAX.
"""

from collections.abc import Callable
from functools import cache, reduce
from typing import Any

import numpy as np
from scipy import special
lazy import jax
lazy import jax.numpy as jnp
lazy import jax.scipy.special as jax_special

from tailcause._types import Array
from tailcause.families.jets import Jet, choose, scattered, value_of

_PLAIN = (np.ndarray, np.generic, float, int)
_OURS = (*_PLAIN, Jet)


def _function(
    plain: Callable[..., Any], derivatives: Callable[[Array, Array], tuple[Any, Any]], traced: Callable[[Any], Any]
) -> Callable[[Any], Any]:
    """`derivatives` gives the first two from the argument and the value."""

    def function(x: Any) -> Any:
        if isinstance(x, Jet):
            value = plain(x.value)
            return x.through(value, *derivatives(x.value, value))
        return plain(x) if isinstance(x, _PLAIN) else traced(x)

    return function


def _of_log(x: Array) -> tuple[Array, Array]:
    first = 1 / x
    return first, -first * first


def _of_softplus(x: Array, _: Array) -> tuple[Array, Array]:
    first = special.expit(x)
    return first, first * special.expit(-x)


def _of_log_ndtr(x: Array, _: Array) -> tuple[Array, Array]:
    first = np.sqrt(2 / np.pi) / special.erfcx(-x / np.sqrt(2))
    return first, -first * (x + first)


exp = _function(np.exp, lambda _, value: (value, value), lambda x: jnp.exp(x))
expm1 = _function(np.expm1, lambda x, _: (np.exp(x),) * 2, lambda x: jnp.expm1(x))
log = _function(np.log, lambda x, _: _of_log(x), lambda x: jnp.log(x))
log1p = _function(np.log1p, lambda x, _: _of_log(1 + x), lambda x: jnp.log1p(x))
softplus = _function(
    lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))), _of_softplus, lambda x: jax.nn.softplus(x)
)
gammaln = _function(
    special.gammaln, lambda x, _: (special.psi(x), special.zeta(2, x)), lambda x: jax_special.gammaln(x)
)
log_ndtr = _function(special.log_ndtr, _of_log_ndtr, lambda x: jax_special.log_ndtr(x))


def held(x: Any) -> Any:
    """The value, as a constant. Conditions are put to this."""
    return value_of(x) if isinstance(x, _OURS) else jax.lax.stop_gradient(x)


def gammaincc(a: Any, x: Any) -> Any:
    """Of constants."""
    return (special if isinstance(a, _PLAIN) and isinstance(x, _PLAIN) else jax_special).gammaincc(a, x)


def isinf(x: Any) -> Any:
    return abs(held(x)) == np.inf


def where(condition: Any, yes: Any, no: Any) -> Any:
    if isinstance(yes, Jet) or isinstance(no, Jet):
        return choose(condition, yes, no)
    plain = isinstance(condition, _PLAIN) and isinstance(yes, _PLAIN) and isinstance(no, _PLAIN)
    return (np if plain else jnp).where(condition, yes, no)


def only(condition: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    """A costly `function` where the condition holds, and 0 elsewhere. JAX works it out everywhere."""
    if not isinstance(condition, np.ndarray):
        return where(condition, function(*arguments), 0.0)
    return scattered(function(*(each[condition] for each in arguments)), condition) if condition.any() else 0.0


def at_least(x: Any, floor: float) -> Any:
    return where(x < floor, floor, x)


def polynomial(coefficients: tuple[float, ...], u: Any) -> Any:
    """In rising powers of u."""
    if not isinstance(u, Jet):
        return reduce(lambda total, coefficient: total * u + coefficient, coefficients[::-1])
    powers = np.ones((len(coefficients), *np.shape(u.value)))
    for k in range(1, len(powers)):
        np.multiply(powers[k - 1], u.value, out=powers[k])
    return u.through(*(_with_derivatives(coefficients) @ powers))


@cache
def _with_derivatives(coefficients: tuple[float, ...]) -> Array:
    return np.array([np.pad(np.polynomial.polynomial.polyder(coefficients, k), (0, k)) for k in range(3)])
