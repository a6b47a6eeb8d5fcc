"""The expected cost of a layer of cover, under a GPD."""

import numpy as np

from tailcause._types import Array
from tailcause.extremes.densities import endless_to_gumbel, from_gumbel, to_gumbel
from tailcause.extremes.likelihood import LOG_SCALE, SHAPE


@np.errstate(all="ignore")
def layer_mean(theta: Array, start: Array | float, end: Array | float) -> Array:
    """E[min(Y, end) - min(Y, start)] for an excess Y: the integral of its survival function S from `start` to `end`.

    That is scale (S(start)^(1 - shape) - S(end)^(1 - shape)) / (1 - shape). `theta` is (..., 3).
    """
    scale, shape = np.exp(theta[..., LOG_SCALE]), theta[..., SHAPE]
    low, high = to_gumbel(start / scale, shape), to_gumbel(end / scale, shape)
    return np.where(np.isinf(low), 0, scale * np.exp((shape - 1) * low) * from_gumbel(high - low, shape - 1))


@np.errstate(all="ignore")
def endless_layer_mean(theta: Array, start: float, end: float, rows: float) -> float:
    """The same for one fit whose bounded tail goes on, as in `endless_to_gumbel`."""
    scale, shape = np.exp(theta[LOG_SCALE]), theta[SHAPE]
    if shape >= 0:
        return float(layer_mean(theta, start, end))
    bend = np.clip(scale * from_gumbel(np.log(rows), shape), start, end)
    slope = scale * rows**shape
    beyond = slope * np.exp(-endless_to_gumbel(bend / scale, shape, rows)) * -np.expm1((bend - end) / slope)
    return float(layer_mean(theta, start, bend) + beyond)
