"""What an attribution study reports, each with its profile-likelihood interval.

Each function returns (3, records): the estimates, then their lower and upper limits. A limit that the data do not set
is infinite.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, stdtrit

from tailcause._types import Array
from tailcause.attribution.climbing import climb
from tailcause.attribution.records import LOC, LOG_SCALE, SHAPE, SLOPE, Records
from tailcause.extremes.densities import LEAST_CHANCE
from tailcause.extremes.profile import SHAPE_SHRINKAGE
from tailcause.extremes.solvers import Maximum, increasing_root

FURTHEST = float(np.arcsinh(-np.log(LEAST_CHANCE)))
"""Chances and ratios are searched for as the asinh of their log odds or log, on which a profile is fairly even."""

type Pin = Callable[[Records, Array, Array, Array], Array]
"""(records, the parameters that are searched, the target, which records these are) -> the model's parameters."""


@dataclass(frozen=True)
class Fit:
    records: Records
    theta: Array
    loglik: Array
    covariance: Array
    level: float

    @classmethod
    def of(cls, records: Records, best: Maximum, level: float) -> Fit:
        """Of the records whose maximum is `interior`."""
        rows, both = np.flatnonzero(best.interior), np.outer(records.free, records.free)
        covariance = np.linalg.inv(np.where(both, -best.hessian[rows], np.eye(len(both)))) * both
        return cls(records.take(rows), best.theta[rows], best.value[rows], covariance, level)

    def take(self, rows: Array) -> Fit:
        return Fit(self.records.take(rows), self.theta[rows], self.loglik[rows], self.covariance[rows], self.level)

    @property
    def critical(self) -> Array:
        """The root deviance at a limit. It is exact for a normal regression, and the usual one for long records."""
        n = self.records.known.sum(axis=1)
        dof = n - self.records.x.shape[2] - 1 - self.records.law.has_shape
        return np.sqrt(n * np.log1p(stdtrit(dof, (1 + self.level) / 2) ** 2 / dof))


def _chance(records: Records, theta: Array, z: Array, at: Array | float) -> Array:
    """Of passing z, where the driver is `at` and the covariates are at their reference."""
    r = records.carried(z, theta[:, SLOPE] * at) - theta[:, LOC]
    return np.minimum(records.law.sf(r, theta[:, LOG_SCALE], theta[:, SHAPE]), 1)


def _height(records: Records, theta: Array, chance: Array) -> Array:
    return records.law.isf(chance, theta[:, LOG_SCALE], theta[:, SHAPE])


def _with(theta: Array, column: int, values: Array) -> Array:
    changed = theta.copy()
    changed[:, column] = values
    return changed


def _interval(
    fit: Fit,
    quantity: Callable[[Array], Array],
    pin: Pin,
    pinned: int,
    *,
    searched: Callable[[Array], Array] = lambda theta: theta,
    furthest: float = np.inf,
) -> Array:
    """`quantity` and `searched` take the model's parameters, for all records. Beyond `furthest` is infinity."""
    count, width = fit.theta.shape
    estimate, steps = quantity(fit.theta), 1e-5 * np.eye(width)
    slope = np.column_stack([(quantity(fit.theta + step) - estimate) / 1e-5 for step in steps])
    direction = (fit.covariance @ slope[:, :, None])[:, :, 0]
    se = np.sqrt((direction * slope).sum(axis=1))
    # The first climb starts along the ridge of the quadratic, and each later one on the line through the last two.
    ridge = (searched(fit.theta + 1e-4 * direction / se[:, None]) - searched(fit.theta)) / (1e-4 * se[:, None])

    source = np.tile(np.flatnonzero(~np.isnan(estimate)), 2)
    side, free = np.repeat([-1.0, 1.0], len(source) // 2), fit.records.free.copy()
    wanted, free[pinned] = side * fit.critical[source], False
    reached, at, along = searched(fit.theta)[source], estimate[source].clip(-furthest, furthest), ridge[source]
    along = np.where(np.isfinite(along).all(axis=1, keepdims=True), along, 0)

    missed = np.zeros(len(source))

    def climbed(start: Array, target: Array, own: Array) -> Maximum:
        records = fit.records.take(own)
        for factor in SHAPE_SHRINKAGE:
            if not (outside := ~records.possible(pin(records, start, target, own))).any():
                break
            start[outside, SHAPE] *= factor
        return climb(records, start, free, 1e-4, lambda part, theta, some: pin(part, theta, target[some], own[some]))

    def excess(target: Array, rows: Array) -> Array:
        move, own = along[rows] * (target - at[rows])[:, None], source[rows]
        start = reached[rows] + move / np.maximum(np.abs(move[:, LOG_SCALE:]).max(axis=1, keepdims=True) / 0.3, 1)
        start[:, SHAPE] = np.maximum(start[:, SHAPE], -0.95)
        top = climbed(start, target, own)
        if len(failed := np.flatnonzero(~top.converged)):
            again = climbed(_with(searched(fit.theta)[own[failed]], SHAPE, np.zeros(1)), target[failed], own[failed])
            better = again.value > top.value[failed]
            for name in ("theta", "converged", "value"):
                getattr(top, name)[failed[better]] = getattr(again, name)[better]
        missed[rows] = side[rows] * np.sqrt(2 * np.maximum(fit.loglik[own] - top.value, 0)) - wanted[rows]
        # Beyond a limit the top may lie on a plateau, such as a chance of 0, which no later climb could leave.
        good = top.converged & (target != at[rows]) & (missed[rows] * side[rows] < 0)
        along[rows[good]] = (top.theta - reached[rows])[good] / (target - at[rows])[good, None]
        reached[rows[good]], at[rows[good]] = top.theta[good], target[good]
        return missed[rows]

    first, known = at.copy(), -wanted
    if len(inward := np.flatnonzero((estimate[source] * side < 0) & (np.abs(first) == furthest))):
        known[inward] = excess(first[inward], inward)
    stride = np.where(np.isfinite(se[source]) & (np.abs(first) < furthest), np.abs(wanted) * se[source], 1.0)
    guess = first + side * np.clip(stride, 1e-6, 1 if np.isfinite(furthest) else np.inf)
    limits = np.where(known * side > 0, estimate[source], side * np.inf)
    rows = np.flatnonzero((known * side < 0) & (first * side < furthest))
    found = increasing_root(
        lambda target, some: excess(target, rows[some]),
        (first[rows], known[rows]),
        guess[rows],
        (-furthest, furthest),
        5e-3,
    )
    # A search that ends at a jump, and not at a root, was stopped by a climb that failed. The data set no limit there.
    limits[rows] = np.where(
        np.isnan(found) | (np.abs(missed[rows]) > 0.1) & np.isfinite(found), side[rows] * np.inf, found
    )
    answer = np.full((3, count), np.nan)
    answer[0], answer[1:, source[: len(source) // 2]] = estimate, limits.reshape(2, -1)
    return answer


@np.errstate(all="ignore")
def slope(fit: Fit) -> Array:
    """The driver's b."""
    return _interval(
        fit, lambda theta: theta[:, SLOPE], lambda _, theta, target, __: _with(theta, SLOPE, target), SLOPE
    )


@np.errstate(all="ignore")
def chance(fit: Fit, z: Array, at: Array) -> Array:
    """Of passing each record's z where its driver is `at`."""

    def pin(records: Records, theta: Array, target: Array, rows: Array) -> Array:
        carried = records.carried(z[rows], theta[:, SLOPE] * at[rows])
        return _with(theta, LOC, carried - _height(records, theta, expit(np.sinh(target))))

    found = _interval(
        fit, lambda theta: np.arcsinh(logit(_chance(fit.records, theta, z, at))), pin, LOC, furthest=FURTHEST
    )
    return expit(np.sinh(found))


@np.errstate(all="ignore")
def level(fit: Fit, chances: Array, at: float) -> Array:
    """The z that is passed with each record's chance where the driver is `at`."""

    def quantity(theta: Array) -> Array:
        return fit.records.carried(theta[:, LOC] + _height(fit.records, theta, chances), -theta[:, SLOPE] * at)

    def pin(records: Records, theta: Array, target: Array, rows: Array) -> Array:
        return _with(theta, LOC, records.carried(target, theta[:, SLOPE] * at) - _height(records, theta, chances[rows]))

    return _interval(fit, quantity, pin, LOC)


@np.errstate(all="ignore")
def ratio(fit: Fit, z: Array, at: Array) -> Array:
    """The chance of passing z in the reference climate over that where the driver is `at`; NaN if both are 0.

    The search has the log odds of the larger chance in the location's place. With the ratio, that fixes both chances,
    and so the location and the slope.
    """

    def both(theta: Array) -> Array:
        return np.array([_chance(fit.records, theta, z, each) for each in (0, at)])

    def pin(records: Records, theta: Array, target: Array, rows: Array) -> Array:
        log_ratio = np.sinh(target)
        now, then = (
            _height(records, theta, expit(theta[:, LOC]) * np.exp(np.minimum(s * log_ratio, 0))) for s in (1, -1)
        )
        slope = records.trend_between(z[rows], z[rows] - now + then) / at[rows]
        return _with(_with(theta, LOC, z[rows] - now), SLOPE, slope)

    def quantity(theta: Array) -> Array:
        chances = both(theta)
        log_ratio = np.where(chances.any(axis=0), np.subtract(*np.log(chances)), -at * theta[:, SLOPE] * np.inf)
        return np.arcsinh(log_ratio)

    def searched(theta: Array) -> Array:
        least = np.where(both(theta).any(axis=0), LEAST_CHANCE, 1 / fit.records.seen.sum(axis=1))
        return _with(theta, LOC, logit(both(theta).max(axis=0).clip(least, 1 - LEAST_CHANCE)))

    found = np.exp(np.sinh(_interval(fit, quantity, pin, SLOPE, searched=searched, furthest=FURTHEST)))
    impossible = ~both(fit.theta).any(axis=0)
    found[1:, impossible & (found[1] == found[2])] = [[0], [np.inf]]
    found[0, impossible] = np.nan
    return found


@np.errstate(all="ignore")
def _bounded(found: Array, now: Array, then: Array) -> Array:
    """A ratio, whose limits cannot pass those that its two chances' own limits give.

    These take over where a chance is 1 but for rounding, as the search then cannot tell how far out the event lies.
    """
    least, most = now[1] / then[2], now[2] / then[1]
    lost = np.array([np.maximum(then[2], now[0]), np.maximum(now[2], then[0])]) >= 1 - LEAST_CHANCE
    return np.vstack([found[0], np.where(lost, [least, most], [np.fmax(found[1], least), np.fmin(found[2], most)])])


def event_answers(fit: Fit, event: Array, at: Array, per_span: Array | float = 1.0) -> dict[str, Array]:
    """All that is reported of each record's `event`, in the user's units. `at` is its counterfactual driver.

    Periods count spans of `per_span` rows.
    """
    records, z = fit.records, fit.records.standardise(event)
    rise = -at * slope(fit)
    with np.errstate(all="ignore"):
        if records.model.proportional:
            change = -event * np.expm1(-records.log_factor(rise))
        else:
            change = records.model.sign * records.spread * rise
        change = np.vstack([change[0], np.sort(change[1:], axis=0)])
        # A percentage needs a counterfactual event on the same side of zero as the real one.
        percent = np.where(
            (event - change) * event > 0, 100 * change / np.abs(event - change), np.sign(change) * np.inf
        )
        now, then = (chance(fit, z, driver) for driver in (0 * at, at))
        periods = [1 / (per_span * each[[0, 2, 1]]) for each in (now, then)]
    return {
        "return_period": periods[0],
        "counterfactual_return_period": periods[1],
        "probability_ratio": _bounded(ratio(fit, z, at), now, then),
        "intensity_change": change,
        "percent_change": percent,
    }
