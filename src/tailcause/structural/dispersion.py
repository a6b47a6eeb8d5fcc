"""Whether counts vary more than a Poisson law allows."""

import numpy as np
from scipy import special

from tailcause._types import Array
from tailcause.families.laws import ZeroInflated
from tailcause.structural.checked import ALARM, Fitted
from tailcause.structural.model import Model
from tailcause.structural.preconditions import isolated

SLIGHT = 1.2
"""A ratio of variance to mean that does not matter, however significant it is."""


def is_poisson(model: Model) -> bool:
    """Whether the counts, apart from any extra zeros, are given a variance equal to their mean."""
    family = model.family
    return family is not None and family.counts and not any(index.option for index in family.indices)


def overdispersion(model: Model, theta: Array, outside: Array) -> float | None:
    """The ratio of variance to mean, if it is clearly above 1 even without the rows `outside` the law's range.

    Under a Poisson law (y - μ)² - y has mean 0 and variance 2μ² (Dean and Lawless 1989). Where zeros are inflated,
    only positive counts are used, among which its mean is -μ² / (exp(μ) - 1). Rows count in inverse proportion to
    1 + μ, as in Pearson's statistic, so that a slight error in the largest mean does not pass for dispersion.
    """
    problem, law = model.problem, model.problem.law(theta)
    y, mean = problem.y, (law.counts if isinstance(law, ZeroInflated) else law).mean()
    weights, excess = problem.weights / (1 + mean), np.square(y - mean) - y
    if isinstance(law, ZeroInflated):
        weights, excess = weights * (y > 0), excess + mean / special.exprel(np.minimum(mean, 500))
    ratio, rest = float(1 + weights @ excess / (weights @ mean)), weights * ~outside
    needed = max(-special.ndtri(ALARM) * np.sqrt(2) * np.linalg.norm(rest * mean), (SLIGHT - 1) * rest @ mean)
    return ratio if ratio > SLIGHT and (outside.mean() > 0.5 or rest @ excess > needed) else None


def poisson_se(fitted: Fitted) -> float | None:
    """The slope's error from the information alone, as a GLM prints it. It holds only for true Poisson counts."""
    model, information = fitted.model, fitted.split.influences[0].riesz_square
    if not is_poisson(model) or fitted.asked.name != "beta" or information is None or model.problem.grouped:
        return None
    assert model.family is not None
    weights, exact = model.problem.weights, len(model.family.indices) == 1 and "exceedance" in model.family.targets
    return float(np.sqrt(np.square(weights) @ information) / weights.sum()) if exact else None


def isolated_amounts(model: Model, theta: Array) -> Array:
    """Where no law says how far values may lie, only a wide gap from all the others marks one as wild."""
    y, mean, wild = model.problem.y, model.problem.law(theta).mean(), np.zeros(len(theta), dtype=bool)
    wild[y > 0] = isolated((y / np.maximum(mean, np.median(mean)))[y > 0])
    return wild
