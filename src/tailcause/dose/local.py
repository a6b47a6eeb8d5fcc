"""The second stage: smooth the adjusted outcome on the dose, under a choice of loss."""

from dataclasses import dataclass

import numpy as np

from tailcause._types import Array
from tailcause.data.scaling import median
from tailcause.dose.adjustment import Adjusted
from tailcause.inference.dependence import Units, uncertainty
from tailcause.inference.influence import combined
from tailcause.robust.losses import Loss
from tailcause.robust.smoother import Cells, Smoother, choose_bandwidth


@dataclass(frozen=True)
class Smoothing:
    """What every curve from one sample shares."""

    cells: Cells
    at_cells: Smoother
    at_points: Smoother
    """At the grid, followed by any further doses at which the curve is kept for contrasts."""
    n_grid: int
    groupings: tuple[Units, ...]
    shares: Array
    """Each row's weight in the population that the curve is for."""
    weights: Array
    """The sample weights times the density ratio."""
    bandwidth: float | None
    """The user's, in the dose's units."""
    baselines: bool
    """Whether the outcome model gives each unit its own."""
    inflation: float
    """Of the variance, for baselines that were fitted beforehand."""

    def by_unit_and_cell(self, units: Units, values: Array) -> Array:
        shape = (units.count, len(self.cells.centres))
        return np.bincount(units.codes * shape[1] + self.cells.index, values, np.prod(shape)).reshape(shape)


class LocalFit:
    """One curve: the smoother's bandwidth, the rows' robustness weights and their residuals."""

    def __init__(self, smoothing: Smoothing, adjusted: Adjusted, kept: Array) -> None:
        """Least squares on the `kept` rows, which also choose the bandwidth."""
        self.smoothing, self.adjusted = smoothing, adjusted
        cells, residuals = smoothing.cells, adjusted.fit.residuals
        # Each row slides along the pilot curve to its cell's centre, so that coarse cells add no bias.
        moved = adjusted.fit.curve(cells.centres)[cells.index] + residuals
        self.level = median(moved)
        self.outcome = moved - self.level
        self.modes = smoothing.groupings[0].modes(kept * residuals + adjusted.loadings[:, 0])
        weights = smoothing.weights * kept
        if smoothing.bandwidth is not None or cells.discrete:
            self.bandwidth = smoothing.bandwidth or 0.0
        else:
            sums = (smoothing.by_unit_and_cell(units, weights * residuals) for units in smoothing.groupings)
            noise = combined([uncertainty(each, self.modes) for each in sums]).covariance
            inflation = len(kept) / max(len(kept) - adjusted.fit.ridge.dof, 1)
            mass, totals = cells.sums(weights), cells.sums(weights * self.outcome)
            self.bandwidth = choose_bandwidth(smoothing.at_cells, mass, totals, inflation * noise)
        self.refit(kept.astype(float))

    def refit(self, robustness: Array) -> Array:
        """Weighted least squares. Returns the residuals."""
        cells, weights = self.smoothing.cells, self.smoothing.weights * robustness
        self.robustness = self.curvature = robustness
        self.mass, self.totals = cells.sums(weights), cells.sums(weights * self.outcome)
        self.hat = self.smoothing.at_cells.operator(self.bandwidth, self.mass)[0]
        self.residuals = self.outcome - (self.hat @ self.totals)[cells.index]
        return self.residuals

    def minimise(self, loss: Loss, scale: Array) -> Array:
        """Reweight from the present fit until `loss` is least. Returns the standardised residuals."""
        z = loss.minimise(self.residuals / scale, lambda robustness: self.refit(robustness) / scale)
        self.curvature = loss.curvature(z)
        return z
