"""The sampling error of a local fit.

Given its weights the curve is linear in the outcomes, through the smoother and through the outcome model's
coefficients, so each unit's contribution is known exactly. Averaging over the covariates adds a second contribution.
Two allowances widen the result: for smoothing bias, and for a window that by chance holds less noise than the sample
as a whole suggests.
"""

from dataclasses import dataclass

import numpy as np

from tailcause._types import Array
from tailcause.dose.local import LocalFit
from tailcause.inference.dependence import Units, grouping, independent, uncertainty
from tailcause.inference.influence import Uncertainty, combined, left_out
from tailcause.learners.ridge import chunks

FINER = 0.6
"""Smoothing bias is judged against a fit with this share of the bandwidth."""
OWN_BASELINE = 0.5
"""A unit with its own baseline has a leverage of 1 in the outcome model. Those of the other grouping have far less."""


@dataclass(frozen=True)
class Estimates:
    """One curve at the smoothing's points, and its k slopes at the grid."""

    values: list[Array]
    spreads: list[Uncertainty]
    effective_rows: Array
    """At each grid point, how many equally weighted rows would give the same precision."""
    bandwidth: float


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
    values, spreads, centre = [], [], np.average(smoothing.cells.centres, axis=0, weights=local.mass)
    for order, (operator, fine, factor) in enumerate(zip(operators, finer, factors, strict=True)):
        wanted = slice(smoothing.n_grid if order else None)
        values.append(operator[wanted] @ local.totals + (0 if order else local.level))
        parts = operator[wanted], fine[wanted], factor[wanted], gain[wanted]
        spread = combined([each.spread(*parts) for each in terms])
        moves = (
            np.tile(tilts * np.eye(len(tilts))[order - 1], (smoothing.n_grid, 1))
            if order
            else (points - centre) * tilts
        )
        spreads.append(Uncertainty(spread.covariance + moves @ moves.T, spread.dof))
    squares = smoothing.cells.sums(np.square(smoothing.weights * local.robustness))
    effective_rows = 1 / np.maximum(np.square(operators[0, : smoothing.n_grid]) @ squares, 1e-100)
    return Estimates(values, spreads, effective_rows, local.bandwidth)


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

        def variance(sums: Array) -> Array:
            return np.square(independent(sums, modes)).sum(axis=0)

        pooled = (scaled * self.pooled) @ scaled.T
        change = finer - operator
        by_chance = variance(self.noise @ change.T) * np.square(gain)
        extra = np.maximum(pooled.diagonal() - variance(noise), 0)
        # At a kink the finer fit keeps part of the bias, so a change beyond chance is scaled up to the whole.
        extra += by_chance + np.maximum(np.square(change @ self.local.totals) - 2 * by_chance, 0) / (1 - FINER) ** 2
        # The allowances are local, as the smoother's noise is, so they take its correlation and reach contrasts.
        stretch = np.sqrt(extra / np.maximum(pooled.diagonal(), 1e-200))
        return Uncertainty(found.covariance + pooled * np.outer(stretch, stretch), found.dof)
