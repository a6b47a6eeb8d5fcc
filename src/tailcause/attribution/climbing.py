"""The maximum of the trend model's likelihood, free or under a constraint.

Derivatives are finite differences, so any law, under any constraint, needs only its density.
"""

from collections.abc import Callable
from functools import reduce

import numpy as np

from tailcause._types import Array
from tailcause.attribution.records import LOC, SHAPE, SLOPE, Records
from tailcause.extremes.solvers import Maximum, maximise

STEP = 2e-5

type Derivatives = tuple[Array, Array, Array]
"""A value, and its first and second derivatives."""


def _differences(after: Callable[[Array], Array], moving: Array) -> Derivatives:
    """Of what is found `after` a step in the `moving` coordinates, which are the derivatives' first axes."""
    steps, here = STEP * np.eye(len(moving))[moving], after(np.zeros(len(moving)))
    up, down = (np.array([after(sign * step) - here for step in steps]) for sign in (1, -1))
    second = np.empty((len(steps), *up.shape))
    for j, step in enumerate(steps):
        second[j, j] = up[j] + down[j]
        for k in range(j):
            second[j, k] = second[k, j] = after(step + steps[k]) - here - up[j] - up[k]
    second /= STEP**2
    return here, (up - down) / (2 * STEP), second


def _of_block(records: Records, theta: Array, free: Array) -> Derivatives:
    """The slopes and the location act through each value's r alone, so one difference in that serves for them all."""
    x, trend, own = records.x, records.trend(theta), np.flatnonzero(free[LOC:]) + LOC
    z, pace, bend, stretch = records.carrying(trend)
    location, s, shape = theta[:, LOC:].T
    terms, first, second = _differences(
        lambda step: records.terms(z - (location + step[0]), s + step[1], shape + step[2]), free[LOC:]
    )
    stretch = stretch * (records.counts * records.known).T
    gradient, hessian = np.zeros(theta.shape), np.zeros((*theta.shape, len(free)))
    gradient[:, :LOC], gradient[:, own] = np.vecmat((stretch - first[0] * pace).T, x), first.sum(axis=1).T
    crossed = -(second[0] * pace).transpose(2, 0, 1) @ x
    hessian[:, :LOC, :LOC] = (x.mT * (second[0, 0] * pace**2 - first[0] * bend).T[:, None]) @ x
    hessian[:, own, :LOC], hessian[:, :LOC, own] = crossed, crossed.mT
    hessian[:, own[:, None], own] = second.sum(axis=2).T
    return (terms + stretch * trend).sum(axis=0), gradient, hessian


def derivatives(records: Records, theta: Array, free: Array) -> Derivatives:
    """Of the log likelihood, in the slopes, the location, and the law's other parameters if they are `free`."""
    values, gradients, hessians = zip(*(_of_block(each, theta, free) for each in records.blocks()), strict=True)
    return reduce(np.add, values), reduce(np.add, gradients), reduce(np.add, hessians)


def constrained(records: Records, theta: Array, free: Array, complete: Callable[[Array], Array]) -> Derivatives:
    """Of the log likelihood at `complete(theta)`, by the chain rule.

    A small step in `theta` can move an end point far, so differences taken through both would lose the curvature.
    """
    moving = free.copy()
    moving[SLOPE + 1 : LOC] = False  # no constraint involves a covariate
    whole, slopes, bends = _differences(lambda step: complete(theta + step), moving)
    value, first, second = derivatives(records, whole, records.free)
    jacobian, own = np.tile(np.diag(1.0 * free), (len(theta), 1, 1)), np.flatnonzero(moving)
    jacobian[:, own] = slopes.transpose(1, 0, 2)
    hessian = jacobian @ second @ jacobian.mT
    hessian[:, own[:, None], own] += np.vecdot(bends, first).T
    return value, np.matvec(jacobian, first), hessian


def climb(records: Records, start: Array, free: Array, tolerance: float, complete: Callable | None = None) -> Maximum:
    """`complete(records, parameters, rows)` turns those of a constrained problem into the model's own."""

    def objective(theta: Array, rows: Array) -> Derivatives:
        part = records if len(rows) == len(records.z) else records.take(rows)
        if complete is None:
            return derivatives(part, theta, free)
        return constrained(part, theta, free, lambda each: complete(part, each, rows))

    return maximise(objective, start, free, tolerance)


@np.errstate(all="ignore")
def maximum_likelihood(records: Records) -> Maximum:
    """The shape is freed last, since from a poor start it may run to an edge."""
    free = records.free
    first = climb(records, records.start(), np.r_[free[:SHAPE], False], 1e-2 if free[SHAPE] else 1e-8)
    return climb(records, first.theta, free, 1e-8) if free[SHAPE] else first
