"""Profile-likelihood limits, by a root search on the signed root of the deviance."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from tailcause._types import Array
from tailcause.extremes.batch import CELLS, Batch
from tailcause.extremes.likelihood import LOC, LOG_SCALE, SHAPE, growth, log_likelihood, reach, widen
from tailcause.extremes.solvers import SHAPE_CEILING, SHAPE_FLOOR, increasing_root, maximise

SIDES = np.array([-1.0, 1.0])
MAX_FAILED_CLIMBS = 1
FARTHEST = 40.0
"""A level e^40 times its estimate is as good as unbounded."""
RAYS = 96
SHAPE_SHRINKAGE = (0.97, 0.9, 0.8, 0.6, 0.3, 0.0)

Pin = Callable[[Array, Array, Array], tuple[Array, Array, Array]]
"""(parameters, target, rows) -> the value that one parameter must take, and its gradient and Hessian in the others."""


@dataclass(frozen=True)
class Peak:
    """A batch with each sample's fit."""

    batch: Batch
    theta: Array
    loglik: Array
    covariance: Array
    free: Array

    def take(self, rows: Array) -> Peak:
        return Peak(self.batch.take(rows), self.theta[rows], self.loglik[rows], self.covariance[rows], self.free)


def critical_value(level: float) -> float:
    return float(ndtri(0.5 + level / 2))


class _Profile:
    """The likelihood maximised with one parameter pinned to a target. Even rows go down from it and odd rows up."""

    def __init__(self, peak: Peak, pinned: int, pin: Pin | None, estimate: Array, gradient: Array) -> None:
        self.source = np.repeat(np.arange(len(estimate)), 2)
        self.peak, self.pinned, self.pin = peak.take(self.source), pinned, pin
        self.free = peak.free & (np.arange(3) != pinned)
        self.side, self.estimate = np.tile(SIDES, len(estimate)), estimate[self.source]
        direction = (peak.covariance @ gradient[:, :, None])[:, :, 0]
        variance = (direction * gradient).sum(axis=1)
        self.se = np.sqrt(variance)[self.source]
        # Each climb starts on the line through the last two solutions; the first, along the quadratic's ridge.
        self.theta, self.target = self.peak.theta.copy(), self.estimate.copy()
        self.slope = (direction / variance[:, None])[self.source]
        self.converged = np.ones(len(self.source), dtype=bool)
        self.failures = np.zeros(len(self.source), dtype=int)

    def _complete(self, theta: Array, target: Array, rows: Array) -> Array:
        whole = theta.copy()
        whole[:, self.pinned] = target if self.pin is None else self.pin(theta, target, self.source[rows])[0]
        return whole

    def _start(self, batch: Batch, target: Array, rows: Array) -> Array:
        move = self.slope[rows] * (target - self.target[rows])[:, None]
        theta = self.theta[rows] + move / np.maximum(np.abs(move[:, SHAPE, None]) / 0.5, 1)
        theta[:, SHAPE] = np.clip(theta[:, SHAPE], SHAPE_FLOOR, SHAPE_CEILING)
        if self.pinned == SHAPE:
            return widen(batch, self._complete(theta, target, rows))
        for factor in SHAPE_SHRINKAGE:
            whole = self._complete(theta, target, rows)
            outside = ~((reach(batch, whole) < 1) & np.isfinite(whole).all(axis=1))
            if not outside.any():
                break
            theta[outside, SHAPE] *= factor
            if factor < 0.5:
                theta[outside, LOC] = batch.values[outside, 0] * batch.maxima
        return self._complete(theta, target, rows)

    def root_deviance(self, target: Array, rows: Array) -> Array:
        batch = self.peak.batch.take(rows)

        def objective(theta: Array, active: Array) -> tuple[Array, Array, Array]:
            part = batch if len(active) == len(rows) else batch.take(active)
            if self.pin is None:
                return log_likelihood(part, theta)
            whole = theta.copy()
            whole[:, self.pinned], slope, bend = self.pin(theta, target[active], self.source[rows[active]])
            value, gradient, hessian = log_likelihood(part, whole)
            chain = np.tile(np.eye(3), (len(active), 1, 1))
            chain[:, self.pinned] = slope
            curvature = chain.transpose(0, 2, 1) @ hessian @ chain + gradient[:, self.pinned, None, None] * bend
            return value, (gradient[:, None] @ chain)[:, 0], curvature

        top = maximise(objective, self._start(batch, target, rows), self.free, tolerance=1e-5)
        self.converged[rows] = top.converged
        self.failures[rows] += ~top.converged
        good = top.converged & (target != self.target[rows])
        moved, theta = rows[good], self._complete(top.theta, target, rows)[good]
        self.slope[moved] = (theta - self.theta[moved]) / (target[good] - self.target[moved])[:, None]
        self.theta[moved], self.target[moved] = theta, target[good]
        root = self.side[rows] * np.sqrt(2 * np.maximum(self.peak.loglik[rows] - top.value, 0))
        return np.where(self.failures[rows] > MAX_FAILED_CLIMBS, np.nan, root)

    def limits(self, level: float, bounds: tuple[Array | float, Array | float]) -> Array:
        wanted = self.side * critical_value(level)
        found = increasing_root(
            lambda target, rows: self.root_deviance(target, rows) - wanted[rows],
            (self.estimate, -wanted),
            self.estimate + wanted * self.se,
            bounds,
            tolerance=2e-3,
        )
        # A climb that failed understates the profile, so the data have not been shown to set a limit on that side.
        return np.where(self.converged & ~np.isnan(found), found, self.side * np.inf).reshape(-1, 2)


@np.errstate(all="ignore")
def parameter_limits(peak: Peak, index: int, level: float) -> Array:
    """(rows, 2) limits for loc, log scale or shape."""
    gradient = np.tile(np.eye(3)[index], (len(peak.theta), 1))
    bounds = (SHAPE_FLOOR, SHAPE_CEILING) if index == SHAPE else (-np.inf, np.inf)
    return _Profile(peak, index, None, peak.theta[:, index], gradient).limits(level, bounds)


def level_and_gradient(theta: Array, g: Array, shortfall: bool) -> tuple[Array, Array]:
    """The level at the Gumbel variate g, and its gradient (rows, 3) in (loc, log scale, shape)."""
    height, first, _ = growth(g, theta[:, SHAPE], shortfall)
    scale = np.exp(theta[:, LOG_SCALE])
    return theta[:, LOC] + scale * height, np.stack([np.ones_like(scale), scale * height, scale * first], axis=1)


def _far_limits(peak: Peak, g: Array, shortfall: bool, level: float) -> Array:
    """Pin the scale, and search on the log of the level above the sample's foot, where the profile is nearly even."""
    foot = peak.batch.values[:, 0] * peak.batch.maxima
    unanchored = peak.batch.maxima and peak.batch.bounds is not None  # the exact values may all lie above the level
    if unanchored:
        foot = np.minimum(foot, peak.theta[:, LOC] - 3 * np.exp(peak.theta[:, LOG_SCALE]))

    def pin(theta: Array, target: Array, rows: Array) -> tuple[Array, Array, Array]:
        height, first, second = growth(g[rows], theta[:, SHAPE], shortfall)
        rise = foot[rows] + np.exp(target) - theta[:, LOC]
        slope, bend = np.zeros_like(theta), np.zeros((len(theta), 3, 3))
        slope[:, LOC], slope[:, SHAPE] = -1 / rise, -first / height
        bend[:, LOC, LOC], bend[:, SHAPE, SHAPE] = -1 / rise**2, (first / height) ** 2 - second / height
        return np.log(rise / height), slope, bend

    estimate, gradient = level_and_gradient(peak.theta, g, shortfall)
    profile = _Profile(peak, LOG_SCALE, pin, np.log(estimate - foot), gradient / (estimate - foot)[:, None])
    limits = profile.limits(level, (profile.estimate - FARTHEST, profile.estimate + FARTHEST))
    return np.where(np.isinf(limits) & unanchored, limits, foot[:, None] + np.exp(limits))


def _near_limits(peak: Peak, g: Array, shortfall: bool, level: float) -> Array:
    """Pin the location: a GEV level this close to it says little about the scale."""
    estimate, gradient = level_and_gradient(peak.theta, g, shortfall)
    unit = np.exp(peak.theta[:, LOG_SCALE])

    def pin(theta: Array, target: Array, rows: Array) -> tuple[Array, Array, Array]:
        height, first, second = np.exp(theta[:, LOG_SCALE]) * np.array(growth(g[rows], theta[:, SHAPE]))
        slope, bend = np.zeros_like(theta), np.zeros((len(theta), 3, 3))
        slope[:, LOG_SCALE], slope[:, SHAPE] = -height, -first
        bend[:, LOG_SCALE], bend[:, SHAPE, LOG_SCALE], bend[:, SHAPE, SHAPE] = slope, -first, -second
        return target * unit[rows] - height, slope, bend

    profile = _Profile(peak, LOC, pin, estimate / unit, gradient / unit[:, None])
    return unit[:, None] * profile.limits(level, (-np.inf, np.inf))


@np.errstate(all="ignore")
def level_limits(peak: Peak, g: Array, level: float, shortfall: bool = False) -> Array:
    """(rows, 2) limits for each row's level at its own Gumbel variate g."""
    limits = np.empty((len(g), 2))
    near = (g < 1.5) & peak.batch.maxima
    for search, rows in ((_near_limits, np.flatnonzero(near)), (_far_limits, np.flatnonzero(~near))):
        if rows.size:
            limits[rows] = search(peak.take(rows), g[rows], shortfall, level)
    return limits


@np.errstate(all="ignore")
def region_edge(peak: Peak, level: float) -> Array:
    """(rows, RAYS, 3): points around each GPD's likelihood region, along rays from its fit in scale and shape.

    The extremes of a function over that edge are its profile limits. This serves where no parameter can be solved for.
    """
    angles = 2 * np.pi * np.arange(RAYS) / RAYS
    rays = np.linalg.cholesky(peak.covariance[:, 1:, 1:]) @ np.array([np.cos(angles), np.sin(angles)])
    stretch, turn = rays[:, 0].ravel(), rays[:, 1].ravel()
    source, z = np.repeat(np.arange(len(rays)), RAYS), critical_value(level)
    room = (np.where(turn < 0, SHAPE_FLOOR, SHAPE_CEILING) - peak.theta[source, SHAPE]) / turn
    longest = np.minimum(np.abs(room), np.where(stretch < 0, -(1 - 1e-9) / stretch, np.inf))

    def along(radius: Array, rows: Array) -> Array:
        move = [np.zeros(len(rows)), np.log1p(radius * stretch[rows]), radius * turn[rows]]
        return peak.theta[source[rows]] + np.column_stack(move)

    def gap(radius: Array, rows: Array) -> Array:
        theta, owners = along(radius, rows), source[rows]
        parts = np.array_split(
            np.arange(len(rows)), min(len(rows), 1 + len(rows) * peak.batch.values.shape[1] // CELLS)
        )
        value = np.concatenate([log_likelihood(peak.batch.take(owners[part]), theta[part])[0] for part in parts])
        return np.where(np.isfinite(value), np.sqrt(2 * np.maximum(peak.loglik[owners] - value, 0)) - z, np.inf)

    wanted = np.full(len(source), z)
    radius = increasing_root(gap, (0 * wanted, -wanted), wanted, (0, longest), tolerance=2e-3)
    return along(np.fmin(radius, longest), np.arange(len(source))).reshape(-1, RAYS, 3)
