"""Refuse a treatment that the covariates wholly decide: no comparison of like with like is then left.

Each rule first asks whether chance could have made the pattern, as it can with few rows and many covariates.
Each looks at a few rows, and at all of them only when those few fit the pattern.
"""

import math
from typing import NoReturn

import numpy as np

from tailcause._types import Array
from tailcause.data.clusters import constant_within
from tailcause.data.encoding import Encoder
from tailcause.data.options import quoted
from tailcause.errors import InputError

FALSE_REFUSAL = 1e-6
FEW_CODES = 8
"""A number with at most this many values may be a category in disguise."""
MAX_PLANE_COLUMNS = 300
"""Beyond this, the search for a separating plane would cost more than the fit."""
EXACT = 1e-4
"""Residuals below this share of the treatment's typical deviation are rounding."""
CUTOFF, CURVE, PLANE = (
    "the covariate's value alone says who is treated",
    "it is an exact function",
    "a weighted sum of them says who is treated",
)
"""The ways of being decided that a model linear in the covariates can still tell apart from them."""


def check_not_decided(t: Array, name: str, x: Array, encoder: Encoder, clusters: Array | None) -> None:
    """`t` is one treatment (n,), and `x` the encoded covariates (n, p)."""
    if not x.shape[1]:
        return
    units = _independent_values(t, clusters)
    sources = np.array(encoder.sources, dtype=object)
    few = _some_rows(t, 48)
    order = np.argsort(x[few], axis=0, kind="stable")
    rise, run = np.diff(t[few][order], axis=0), np.diff(np.take_along_axis(x[few], order, axis=0), axis=0)
    for j in np.flatnonzero(~((run == 0) & (rise != 0)).any(axis=0)):
        plausible = _turns(rise[:, j]) <= 1 or np.count_nonzero(run[:, j]) < FEW_CODES
        if plausible and (how := _function_of(t, x[:, j], units, x.shape[1])):
            _refuse(name, [sources[j]], how)
    for covariate in encoder.covariates:
        if len(covariate.levels) > 1 and len(t) >= 2 * len(covariate.levels):
            dummies = np.flatnonzero(sources == covariate.name)
            code = sum((x[:, j] * (j + 1) for j in dummies), np.zeros(len(t))).astype(int)
            if constant_within(t, code) and _log_orders(t) > -math.log(FALSE_REFUSAL):
                _refuse(name, [covariate.name], "it is the same in all rows of each level")
    involved = linear_combination(t, x, len(units))
    if involved is not None:
        _refuse(name, list(dict.fromkeys(sources[involved])), "it is an exact linear combination")
    involved = _separating_columns(t, x, units)
    if involved is not None:
        _refuse(name, list(dict.fromkeys(sources[involved])), PLANE)


def linear_combination(t: Array, x: Array, units: int) -> Array | None:
    """The columns of `x` that add up to `t` exactly, if some do and there are rows to spare."""
    if units < x.shape[1] + 8:
        return None
    few = _some_rows(t, 2 * x.shape[1] + 100)
    involved = _exact_fit(t[few], x[few])
    return None if involved is None else _exact_fit(t, x)


def _exact_fit(t: Array, x: Array) -> Array | None:
    z, target = x - x.mean(axis=0), t - t.mean()
    gram = z.T @ z
    size = np.sqrt(np.diag(gram)) + (np.diag(gram) == 0)
    # The trace of ridge lets a full set of dummies through, and moves an exact fit by far less than the tolerance.
    weights = np.linalg.solve(gram / np.outer(size, size) + 1e-11 * np.eye(len(size)), z.T @ target / size)
    deviation = np.abs(t - np.median(t))
    typical = np.median(deviation[deviation > 0]) * np.mean(deviation > 0)
    if np.abs(target - z @ (weights / size)).mean() > EXACT * typical:
        return None
    return np.flatnonzero(np.abs(weights) > 1e-3 * np.abs(weights).max())


def _separating_columns(t: Array, x: Array, units: Array) -> Array | None:
    """The columns of a plane that has one arm wholly on each side, if there is one."""
    n, p = len(units), x.shape[1]
    if p > min(MAX_PLANE_COLUMNS, n / 2) or ((t != t.min()) & (t != t.max())).any():
        return None
    # Planes can split n points in at most 2 (e n / p)^p ways (Cover 1965).
    if _log_orders(units) + math.log(FALSE_REFUSAL / 2) < p * (1 + math.log(n / p)):
        return None
    count = 100 + 10 * p
    while True:
        few = _some_rows(t, count)
        weights = _separating_plane(np.where(t[few] == t.max(), 1.0, -1.0), x[few])
        if weights is None or len(few) == len(t):
            return None if weights is None else np.flatnonzero(np.abs(weights) > 0.05 * np.abs(weights).max())
        count *= 8


def _separating_plane(side: Array, x: Array) -> Array | None:
    """Newton steps on the logistic loss, which falls to zero if the sides can be parted and otherwise levels off."""
    size = x.std(axis=0)
    z = np.column_stack([(x - x.mean(axis=0)) / np.where(size > 0, size, 1), np.ones(len(x))]) * side[:, None]
    weights, last = np.zeros(z.shape[1]), math.inf
    for _ in range(60):
        margin = z @ weights
        if margin.min() > 1e-6:
            return weights[:-1]
        losses = np.logaddexp(0, -margin)
        if losses.sum() > 0.99 * last:
            break
        last, wrong = losses.sum(), -np.expm1(-losses)
        curvature = (z.T * (wrong * (1 - wrong))) @ z
        weights = weights + np.linalg.solve(curvature + 1e-10 * (1 + curvature.max()) * np.eye(len(weights)), wrong @ z)
    return None


def _some_rows(t: Array, count: int) -> Array:
    """Rows spread through the data, among them some in which a rare treatment differs from its usual value."""
    spread = np.arange(0, len(t), 1 + len(t) // (count + 1))
    unusual = np.flatnonzero(t != np.sort(t[spread])[len(spread) // 2])
    return np.union1d(spread, unusual[:: 1 + len(unusual) // 24])


def _independent_values(t: Array, clusters: Array | None) -> Array:
    """The treatment of each cluster where it is assigned by cluster, and else of each row."""
    if clusters is None or not constant_within(t, clusters):
        return t
    return t[np.unique(clusters, return_index=True)[1]]


def _turns(rise: Array) -> int:
    return int(np.count_nonzero(np.diff(np.sign(rise[rise != 0]))))


def _log_orders(t: Array) -> float:
    """The log of the number of different orders in which the values could have come."""
    counts = np.unique(t, return_counts=True)[1]
    return math.lgamma(len(t) + 1) - sum(math.lgamma(count + 1) for count in counts[counts > 1])


def _function_of(t: Array, column: Array, units: Array, tried: int) -> str | None:
    """How `t` follows from `column`, if it does and chance, over `tried` columns, cannot explain it."""
    if np.array_equal(t, column):
        return "the two are equal"
    values, code = np.unique(column, return_inverse=True)
    if not constant_within(t, code):
        return None
    by_value = np.empty(len(values))
    by_value[code] = t
    turns = _turns(np.diff(by_value))
    counts = np.unique(units, return_counts=True)[1]
    evidence = _log_orders(units) + math.log(FALSE_REFUSAL / (2 * tried))
    if turns <= 1 and evidence > turns * np.log1p(counts).sum():
        return CUTOFF if len(counts) == 2 else CURVE
    if len(values) <= FEW_CODES and evidence > len(values) * math.log(len(counts)):
        return "it is the same in all rows of each value"
    return None


def _refuse(name: str, covariates: list[str], how: str) -> NoReturn:
    noun, pronoun = ("covariate", "it") if len(covariates) == 1 else ("covariates", "one of them")
    unless = ", unless the outcome is known to be linear in it, as structural_dml with model='constant' assumes"
    raise InputError(
        f"The treatment {name!r} is wholly decided by the {noun} {quoted(covariates)} ({how}), so no two rows are "
        f"alike but for the treatment, and its effect cannot be told apart. Leave {pronoun} out if it only restates "
        "the treatment; if it is a confounder, these data cannot give the effect"
        f"{unless if how in (CUTOFF, CURVE, PLANE) else ''}."
    )
