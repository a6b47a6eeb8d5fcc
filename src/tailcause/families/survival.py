"""Censored and truncated amounts: each family's log P(Y > y), and the likelihood that it gives."""

from typing import Any

from tailcause.families.family import Family
from tailcause.families.maths import exp, gammaincc, gammaln, held, log, log_ndtr, only, where

_STEP = 1e-3
_UNDERFLOW = 1e-280


def weibull(y: Any, log_scale: Any, log_shape: Any) -> Any:
    return -exp(exp(log_shape) * (log(y) - log_scale))


def lognormal(y: Any, log_median: Any, log_sigma: Any) -> Any:
    return log_ndtr((log_median - log(y)) * exp(-log_sigma))


def gamma(y: Any, log_mean: Any, log_shape: Any) -> Any:
    """Exact in its value and in two derivatives, which is all that a fit takes.

    The incomplete gamma function Q(a, x) has no closed derivative in a, so a parabola through three shapes
    stands in for it. In u = log x, log Q has slope -h and curvature -h (h + a - x), where h = x^a e^-x / (Γ(a) Q).
    """
    u, centre = log(y) - log_mean, held(log_shape)
    du, steps = u - held(u), (log_shape - centre) / _STEP
    log_q, h, rise = zip(*(_gamma_tail(exp(centre + k * _STEP), exp(held(u))) for k in (-1, 0, 1)), strict=True)
    value, slope, bend = log_q[1], (log_q[2] - log_q[0]) / 2, log_q[2] - 2 * log_q[1] + log_q[0]
    along = h[1] + steps * (h[2] - h[0]) / 2 + du * rise[1] / 2
    return value + steps * (slope + steps * bend / 2) - du * along


def _gamma_tail(a: Any, ratio: Any) -> tuple[Any, Any, Any]:
    """log Q, h and h (h + a - x), at `ratio` times the mean."""
    x = a * ratio
    q, log_density = gammaincc(a, x), a * log(x) - x - gammaln(a)
    log_q = where(q > _UNDERFLOW, log(q), log_density - log(x + 1 - a))
    h = exp(log_density - log_q)
    return log_q, h, h * (h + a - x)


def censored_loss(family: Family, row: Any, *indices: Any) -> Any:
    """-log f(y), or -log S(y) if y is a lower bound; plus log S(t) if the row was recorded only because it passed t.

    `row` is y, whether it is censored, and t, which is 0 or less for none.
    """
    assert family.log_survival is not None
    y, censored, floor = row
    seen = only(censored <= 0, family.loss, y, *indices) - only(censored > 0, family.log_survival, y, *indices)
    return seen + only(floor > 0, family.log_survival, where(floor > 0, floor, y), *indices)
