"""The sampling error of a local fit.

Given its weights the curve is linear in the outcomes, through the smoother and through the outcome model's
coefficients, so each unit's contribution is known exactly. Averaging over the covariates adds a second contribution.
Two allowances widen the result: for smoothing bias, and for a window that by chance holds less noise than the sample
as a whole suggests.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from tailcause._types import Array
from tailcause.dose.local import LocalFit
from tailcause.inference.dependence import Units, grouping, independent, uncertainty
from tailcause.inference.influence import Uncertainty, combined, left_out
from tailcause.learners.ridge import chunks

FINER = 0.6
"""Smoothing bias is judged against a fit with this share of the bandwidth."""
POINTS_AT_ONCE = 128
OWN_BASELINE = 0.5
"""A unit with its own baseline has a leverage of 1 in the outcome model. Those of the other grouping have far less."""


@dataclass(frozen=True)
class Estimates:
    """One curve at the smoothing's points, and its k slopes at the grid."""

    values: Array
    spread: Uncertainty
    slopes: Array
    """(g, k), as is `slope_variances`."""
    slope_variances: Array
    effective_rows: Array
    """At each grid point, how many equally weighted rows would give the same precision."""
    bandwidth: float


def variances(spread_at: Callable[[Array], Uncertainty], count: int) -> Array:
    """At `count` points, a few at a time, so that the cost does not grow with the number of their pairs."""
    blocks = np.array_split(np.arange(count), -(-count // POINTS_AT_ONCE))
    return np.concatenate([spread_at(block).covariance.diagonal() for block in blocks])


def estimates_of(local: LocalFit, scale: Array, tilts: Array) -> Estimates:
    """`scale` (n,) need only be proportional to the noise. `tilts` (k,) are further errors in the slopes."""
    smoothing, terms = local.smoothing, [_Terms(local, units, scale) for units in local.smoothing.groupings]
    smoother, doses = smoothing.at_points, local.adjusted.fit.basis.doses
    operators = smoother.operator(local.bandwidth, local.mass, slopes=True)
    finer = smoother.operator(FINER * local.bandwidth, local.mass, slopes=True)
    # An M-estimate moves by its score over its mean curvature, which is below the mean weight.
    kernel = smoother.kernel(2 * local.bandwidth)
    curvature = kernel @ smoothing.cells.sums(smoothing.weights * local.curvature)
    gain = 1 / np.clip(curvature / (kernel @ local.mass + 1e-100), 0.2, 1)

    points, steps = smoother.points, np.diag(1e-2 * doses.variables.spread)
    factors = [doses.factors(points)]
    factors += [(doses.factors(points + s) - doses.factors(points - s)) / (2 * s.sum()) for s in steps]

    def spread_at(order: int, at: Array) -> Uncertainty:
        parts = operators[order, at], finer[order, at], factors[order][at], gain[at]
        return combined([each.spread(*parts) for each in terms])

    values, n_grid = operators @ local.totals, smoothing.n_grid
    spread = spread_at(0, np.arange(len(points)))
    moves = (points - np.average(smoothing.cells.centres, axis=0, weights=local.mass)) * tilts
    spread = Uncertainty(spread.covariance + moves @ moves.T, spread.dof)
    slope_variances = [variances(partial(spread_at, 1 + j), n_grid) + tilt**2 for j, tilt in enumerate(tilts)]
    squares = smoothing.cells.sums(np.square(smoothing.weights * local.robustness))
    effective_rows = 1 / np.maximum(np.square(operators[0, :n_grid]) @ squares, 1e-100)
    slopes = values[1:, :n_grid].T, np.column_stack(slope_variances)
    return Estimates(values[0] + local.level, spread, *slopes, effective_rows, local.bandwidth)


class _Terms:
    """The sums by unit and by cell from which the error of any linear function of the cells follows."""

    def __init__(self, local: LocalFit, units: Units, scale: Array) -> None:
        smoothing, fit = local.smoothing, local.adjusted.fit
        cells, ridge = smoothing.cells, fit.ridge
        split, weights = fit.basis.n_dose_columns, smoothing.weights * local.robustness
        self.local, self.inverse = local, ridge.inverse[split:]

        self.cell_design = np.zeros((len(cells.centres), len(self.inverse)))
        scores = np.zeros((units.count, len(ridge.inverse)))
        unit_design = np.zeros((units.count, len(self.inverse)))
        model_scores = ridge.weights * local.residuals
        for rows in chunks(len(weights)):
            block, codes = ridge.design[rows].astype(float, copy=False), units.codes[rows]
            covariates = np.ascontiguousarray(block[:, split:])
            self.cell_design += grouping(cells.index[rows], len(cells.centres), weights[rows]) @ covariates
            scores += grouping(codes, units.count, model_scores[rows]) @ block
            unit_design += grouping(codes, units.count, ridge.weights[rows]) @ covariates

        by_cell, tiny = smoothing.by_unit_and_cell(units, weights), 1e-100
        leverage = ((by_cell @ local.hat) * by_cell).sum(axis=1) / (by_cell.sum(axis=1) + tiny)
        own = ((unit_design @ self.inverse[:, split:]) * unit_design).sum(axis=1)
        own /= np.bincount(units.codes, ridge.weights) + tiny
        # A unit with a baseline of its own fixes that baseline, and hides nothing of its error in the curve by it.
        leverage += np.where(own > OWN_BASELINE, 0, own) if smoothing.baselines else own
        factor = left_out(leverage)[:, None] * np.sqrt(smoothing.inflation)
        self.noise = smoothing.by_unit_and_cell(units, weights * local.residuals) * factor
        self.noise_covariance = (apart := independent(self.noise, local.modes)).T @ apart
        self.scores = scores * factor
        shares = smoothing.shares / smoothing.shares.sum()
        self.average = grouping(units.codes, units.count, shares) @ local.adjusted.loadings

        size = local.robustness * local.residuals / scale
        pooled = np.square(size).sum() / max(np.count_nonzero(local.robustness) - ridge.dof, 1)
        self.pooled = pooled * cells.sums(np.square(smoothing.weights * scale) * (local.robustness > 0))

    def spread(self, operator: Array, finer: Array, factors: Array, gain: Array) -> Uncertainty:
        modes, scaled = self.local.modes, operator * gain[:, None]
        noise = self.noise @ scaled.T
        through_model = operator @ self.cell_design @ self.inverse
        found = uncertainty(noise - self.scores @ through_model.T + self.average @ factors.T, modes)

        root, change = scaled * np.sqrt(self.pooled), finer - operator
        pooled = np.vecdot(root, root)
        by_chance = np.maximum(np.vecdot(change @ self.noise_covariance, change), 0) * np.square(gain)
        extra = np.maximum(pooled - np.square(independent(noise, modes)).sum(axis=0), 0)
        # At a kink the finer fit keeps part of the bias, so a change beyond chance is scaled up to the whole.
        extra += by_chance + np.maximum(np.square(change @ self.local.totals) - 2 * by_chance, 0) / (1 - FINER) ** 2
        # The allowances are local, as the smoother's noise is, so they take its correlation and reach contrasts.
        root *= np.sqrt(extra / np.maximum(pooled, 1e-200))[:, None]
        return Uncertainty(found.covariance + root @ root.T, found.dof)
