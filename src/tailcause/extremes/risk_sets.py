"""What a censored or truncated sample says without a model, and its test against one.

Each function takes the sorted exact values and the `bounds` of one sample, as in `Batch`.
"""

import numpy as np

from tailcause._types import Array
from tailcause.extremes.batch import ABOVE, BELOW, POINT, TRUNCATED
from tailcause.extremes.densities import from_gumbel, to_gumbel
from tailcause.extremes.likelihood import LOC, LOG_SCALE, SHAPE
from tailcause.extremes.mle import gumbel_variate

ROUNDS = 50


def _from_top(weights: Array) -> Array:
    """Each entry's sum with those after it, and then 0."""
    return np.append(np.cumsum(weights[::-1])[::-1], 0)


def at_risk(values: Array, bounds: Array, weights: Array) -> Array:
    """For each value, the rows that could have been seen to take it and are known to have reached it."""
    censored = _from_top(bounds[:, ABOVE])[np.searchsorted(bounds[:, POINT], values)]
    unseen = _from_top(bounds[:, TRUNCATED])[np.searchsorted(bounds[:, POINT], values, side="right")]
    return _from_top(weights)[:-1] + censored - unseen


@np.errstate(divide="ignore")
def share_above(values: Array, bounds: Array, threshold: float) -> tuple[float, float]:
    """The product-limit estimate of P(X > threshold), and Greenwood's variance of its logarithm.

    They are the product of 1 - 1/r and the sum of 1 / (r (r - 1)) over the values up to the threshold, with r rows at
    risk (Kaplan and Meier 1958). Under truncation the chance is conditional on passing the least truncation point.
    """
    risk = at_risk(values, bounds, np.ones(len(values)))[values <= threshold]
    return float(np.prod(1 - 1 / risk)), float(np.sum(1 / (risk * (risk - 1))))


@np.errstate(divide="ignore")
def n_hidden(values: Array, bounds: Array) -> float:
    """The rows that truncation hid: 1 / S(t) - 1 for each one seen above its point t, with S as in `share_above`."""
    survival = np.cumprod(np.append(1, 1 - 1 / at_risk(values, bounds, np.ones(len(values)))))
    points = bounds[bounds[:, TRUNCATED] > 0]
    return float(points[:, TRUNCATED] @ (1 / survival[np.searchsorted(values, points[:, POINT])] - 1))


def plotting_positions(values: Array, bounds: Array) -> Array:
    """Each value's empirical chance of being passed: the product of r / (r + 1), which is rank / (n + 1) if complete.

    A row known only to lie below a point is shared among the values there until the shares agree with the estimate
    (Turnbull 1976).
    """
    below = bounds[bounds[:, BELOW] > 0]
    reach = np.searchsorted(values, below[:, POINT], side="right")
    lowest, counts, reach = below[reach == 0, BELOW].sum(), below[reach > 0, BELOW], reach[reach > 0]
    weights = np.ones(len(values))
    for _ in range(ROUNDS if len(reach) else 0):
        hazard = weights / at_risk(values, bounds, weights)
        mass = hazard * np.cumprod(np.append(1, 1 - hazard[:-1]))
        shares = np.bincount(reach - 1, counts / np.cumsum(mass)[reach - 1], len(values))
        weights = 1 + mass * _from_top(shares)[:-1]
    risk = at_risk(values, bounds, weights)
    return np.cumprod(1 - weights / (risk + 1)) * (1 - lowest / (risk[0] + 1 + lowest))


def cumulative_hazard(points: Array, theta: Array, maxima: bool) -> Array:
    """Minus the logarithm of the fitted chance of passing each point."""
    g = to_gumbel((points - theta[LOC]) * np.exp(-theta[LOG_SCALE]), theta[SHAPE])
    with np.errstate(all="ignore"):
        return -np.log(-np.expm1(-np.exp(-g))) if maxima else g


def as_complete(values: Array, bounds: Array, theta: Array, maxima: bool) -> Array:
    """A complete standard sample that departs from the fit `theta` as this one does, for the usual test of fit.

    Under the model, the hazard that the rows at risk run up between one exact value and the next is exponential (the
    total time on test), and so are a complete sample's normalised spacings (Renyi 1953). Rows known only to lie below
    a point are first spread evenly under it, which makes the test conservative.
    """
    limits = cumulative_hazard(bounds[:, POINT], theta, maxima)
    spread = [
        -np.log1p(np.expm1(-limit) * (np.arange(count) + 0.5) / count)
        for limit, count in zip(limits, bounds[:, BELOW], strict=True)
        if count
    ]
    events = np.sort(np.concatenate([cumulative_hazard(values, theta, maxima), *spread]))
    net, later = bounds[:, ABOVE] - bounds[:, TRUNCATED], np.arange(len(events), 0, -1)
    passed = np.searchsorted(limits, events)
    ended = np.append(0, np.cumsum(np.where(net != 0, net * limits, 0)))
    total = np.cumsum(events) + (later - 1 + _from_top(net)[passed]) * events + ended[passed]
    chance = np.exp(-np.cumsum(np.diff(total, prepend=0) / later)).clip(1e-300, 1 - 1e-12)
    return from_gumbel(gumbel_variate(chance, maxima), theta[SHAPE])
