"""The predictors of format 1, from plain dicts and arrays to the same functions in today's records.

The constants are those of tailcause 0.1.0, which did not save them. They never change.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.learners.functions import (
    Beside,
    Blend,
    Chain,
    Curves,
    Foreign,
    Function,
    Layer,
    Monomial,
    Products,
    Trees,
    chebyshev,
    mean_of,
    perceptron,
    polynomial,
    standardised,
)

type Part = dict[str, Any]

REACH, MAX_DEGREE = 4.0, 6
TABLE_POINTS = 129
SHAPE_SIZES = np.array([1.0, 0.5, 0.4])
FREQUENCIES, MAX_MIXED = 80, 6


def theta_function(predictor: Part) -> Function:
    """shift + matrix θ, where θ is the mean of the fits at the standardised covariates."""
    centre = predictor["x_centre"]
    mean = mean_of([_theta_fit(fit, len(centre)) for fit in predictor["fits"]])
    return Chain((standardised(centre, predictor["x_spread"]), mean, Layer(predictor["matrix"].T, predictor["shift"])))


def _theta_fit(fit: Part, width: int) -> Function:
    """A term (degree, a, b) is z_a for degree -1; for degree 0, z_a z_b, each held within `REACH`, where -1 is the
    number one; and otherwise the Chebyshev polynomial of tanh(z_a / 2). The network takes REACH tanh(z / REACH)."""
    monomials: list[Monomial] = []
    for (degree, a, b), coefficient in zip(fit["terms"], fit["coefficients"], strict=True):
        if degree == -1:
            monomials.append(((a,), coefficient))
        elif degree == 0:
            held = tuple(width + factor for factor in (a, b) if factor >= 0)
            monomials.append((held, coefficient * REACH ** len(held)))
        elif degree <= MAX_DEGREE:
            monomials += chebyshev(2 * width + a, degree, coefficient)
        else:
            raise ValueError(f"a term has degree {degree}")
    terms = Chain((Beside((Chain(), Layer(1 / REACH, 0.0, "clip"), Layer(0.5, 0.0, "tanh"))), polynomial(monomials)))
    if (network := fit["network"]) is None:
        return terms
    widths = network["widths"]
    if len(widths) > 10 or min(widths) < 1 or {network["gain"].shape, network["bias_gain"].shape} != {widths[-1:]}:
        raise ValueError("a network's arrays do not match its widths")
    layers = perceptron(
        network["parameters"], [int(each) for each in widths], width, network["gain"], network["bias_gain"]
    )
    return Blend((terms, Chain((Layer(1 / REACH, 0.0, "tanh"), Layer(REACH, 0.0), layers))), np.ones(2))


def effect_function(models: Sequence[Part]) -> Function:
    """The mean over the splits of e τ₀ + (1 - e) τ₁, for the propensity e and the effect as learnt from each arm."""
    blend = polynomial([((2, 0), 1.0), ((1,), 1.0), ((2, 1), -1.0)])
    names = ("from_control", "from_treated", "propensity")
    return mean_of([Chain((Beside(tuple(_model(split[name]) for name in names)), blend)) for split in models])


def _model(model: Part) -> Function:
    if "regression" not in model:
        unit = model["outcome_unit"]
        return Foreign(classifier=unit is None)
    with_steps = Beside((Chain(), *map(_indicator, model["steps"])))
    link = Layer(1.0, 0.0, "logistic" if model["logistic"] else "identity")
    return Chain((with_steps, _regression(model["regression"]["basis"], model["regression"]["coefficients"]), link))


def _indicator(cuts: Sequence[Part]) -> Trees:
    """1 where every cut holds. A node for each cut leads on to the next, or to the last leaf, which is 0."""
    count = len(cuts)
    children = [(count + 1, node + 1)[:: cut["side"]] for node, cut in enumerate(cuts)]
    # Either side leaves out the value itself.
    thresholds = [math.nextafter(cut["value"], -math.inf) if cut["side"] < 0 else float(cut["value"]) for cut in cuts]
    return Trees(
        roots=np.zeros(1, dtype=int),
        depth=count,
        column=np.array([int(cut["column"]) for cut in cuts] + [0, 0]),
        threshold=np.array([*thresholds, 0, 0]),
        children=np.array([*children, (count, count), (count + 1, count + 1)]),
        value=np.array([0.0] * count + [1.0, 0.0]),
    )


def _regression(basis: Part, coefficients: Array) -> Function:
    """A polynomial in the standardised covariates z, in the offset and cosines of each that bends, and in the waves.

    The coefficients are those of 1, of each z, of each spline, of each pair, and of the surface, in that order. Every
    column but the first was centred.
    """
    variables, curved, pairs = basis["covariates"], basis["curved"], basis["pairs"]
    width, count = len(variables["centre"]), int(basis["covariate_waves"]) if len(curved) else 1
    means = np.concatenate([basis["means"], basis.get("surface_means", [])])
    sizes = [1, width, len(curved) * (count + 2), len(pairs) * 9]
    if count < 1 or sum(sizes) > len(coefficients) or {variables[k].shape for k in ("centre", "spread")} != {(width,)}:
        raise ValueError("a regression's coefficients do not match its terms")
    constant, lines, splines, crossed, surface = np.split(coefficients.reshape(1 + len(means)), np.cumsum(sizes))

    bent = np.union1d(curved, pairs).astype(int).tolist()
    offset = {j: width + i * (1 + count) for i, j in enumerate(bent)}
    monomials: list[Monomial] = [((), constant[0] - means @ coefficients[1:])]
    monomials += [((j,), slope) for j, slope in enumerate(lines)]
    for j, (square, cube, *cosines) in zip(curved, splines.reshape(len(curved), count + 2), strict=True):
        monomials += [((offset[j],) * 2, 2 * square), ((offset[j],) * 3, 4 * cube)]
        monomials += [((offset[j] + k,), size / k**2) for k, size in enumerate(cosines, 1)]
    for pair, matrix in zip(pairs, crossed.reshape(-1, 3, 3), strict=True):
        monomials += _pair([int(j) for j in pair], matrix, variables["whitening"], offset)
    features: list[Function] = [Chain(), *_positions(variables, bent, count)]
    if "mixed" in basis:
        waves, further = _surface(basis, surface, width + len(bent) * (1 + count))
        features.append(waves)
        monomials += further

    low, high = variables["fence"].reshape(width, 2).T
    half, middle = (high - low) / 2, (high + low) / 2
    fenced = (Layer(1 / half, -middle / half, "clip"), Layer(half, middle))
    standard = standardised(variables["centre"], variables["spread"])
    return Chain((standard, *fenced, Beside(tuple(features)), polynomial(monomials)))


def _positions(variables: Part, columns: list[int], count: int) -> Iterator[Function]:
    """For each column, the offset u - 1/2 and cos(k π u) for k up to `count`. Its position u is a table in asinh z."""
    angles = np.pi * np.arange(1, count + 1)
    with_cosines = Beside((Chain(), Layer(angles[None], angles / 2, "cos")))
    tables, spans = variables["table"].reshape(-1, TABLE_POINTS), variables["span"].reshape(-1, 2)
    for j in columns:
        table = Curves(0, np.linspace(spans[j, 0], spans[j, 1], TABLE_POINTS), tables[j, :, None] - 0.5)
        yield Chain((Products(np.array([[j]])), Layer(1.0, 0.0, "asinh"), table, with_cosines))


def _pair(pair: list[int], matrix: Array, whitening: Array, offset: dict[int, int]) -> list[Monomial]:
    """Each covariate has three shapes: 1, z, 4 (u - 1/2)² and -cos(π u), times its `whitening`."""
    first, second = (whitening[j].reshape(4, 3) * np.outer([1, 1, 4, -1], SHAPE_SIZES) for j in pair)
    raw = (((), (j,), (offset[j],) * 2, (offset[j] + 1,)) for j in pair)
    return [(a + b, size) for (a, b), size in zip(product(*raw), (first @ matrix @ second.T).ravel(), strict=True)]


def _surface(basis: Part, coefficients: Array, start: int) -> tuple[Function, list[Monomial]]:
    """Three-way products of the covariates `mixed`, then random Fourier features, which are columns from `start` on."""
    mixed = basis["mixed"]
    if mixed.size > MAX_MIXED:
        raise ValueError(f"a surface has {mixed.size:,} covariates")
    frequencies = np.tile(basis["frequencies"].reshape(len(mixed), FREQUENCIES), 2)
    waves = Chain((Products(mixed[:, None]), Layer(frequencies, np.repeat([0, -np.pi / 2], FREQUENCIES), "cos")))
    terms: list[Monomial] = [(triple, 1 / 4) for triple in combinations(mixed.tolist(), 3)]
    terms += [((start + k,), 1.0) for k in range(2 * FREQUENCIES)]
    sizes = coefficients / math.sqrt(FREQUENCIES)
    return waves, [(columns, share * size) for (columns, share), size in zip(terms, sizes, strict=True)]
