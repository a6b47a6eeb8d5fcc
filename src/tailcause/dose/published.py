"""The SHIFT paper's pipeline: residualise on the covariates, fit robust local lines, and integrate their slopes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from sklearn.ensemble import HistGradientBoostingRegressor

from tailcause._types import Array
from tailcause.data.scaling import robust_scale
from tailcause.dose.local import Smoothing
from tailcause.dose.nuisances import Nuisances
from tailcause.dose.options import Options
from tailcause.dose.pipeline import Analysis, judge
from tailcause.dose.study import Study
from tailcause.dose.variance import Estimates, variances
from tailcause.inference.dependence import Units
from tailcause.inference.influence import Uncertainty, combined
from tailcause.learners.crossfit import CrossFitter
from tailcause.nuisance.regression import conditional_mean
from tailcause.robust import losses
from tailcause.robust.scale import SMALLEST_SCALE, mad
from tailcause.robust.smoother import local_fit

NODES = 41
WINDOW_BANDWIDTHS = 3.0
WINDOW_ROWS = 20
FLAG_WEIGHT = 0.1


@dataclass(frozen=True)
class _Line:
    """One window's robust line."""

    rows: Array
    kernel: Array
    coefficients: Array
    influence: Array
    """(rows, 2): each row's weight in the intercept and the slope."""
    residuals: Array
    scale: float
    robustness: Array


def analyse_published(
    study: Study, options: Options, smoothing: Smoothing, nuisances: Nuisances, repeat: int
) -> Analysis:
    problem = study.problem
    y, dose = problem.y, problem.dose[:, 0]
    expected_y, expected_dose = (_expected(nuisances.fitters[repeat], target, options.learner) for target in (y, dose))
    level, centre = (np.average(values, weights=problem.weights) for values in (expected_y, expected_dose))
    y, dose = y - expected_y, dose - expected_dose
    bandwidth = options.bandwidth or 1.06 * float(dose.std()) * len(dose) ** -0.2
    points = smoothing.at_points.points[:, 0] - centre
    # Annealed on its own MAD, a window that is nearly half outliers would drift to their mean.
    annealing_scale = robust_scale(y)[1] / 2
    nodes = np.linspace(points.min(), points.max(), NODES)
    # The curve is linear in the windows' slopes and intercepts: trapezoid sums, anchored to the mean intercept.
    integral = (nodes[1] - nodes[0]) * (np.tri(NODES) - np.eye(NODES) / 2 - np.eye(NODES)[0] / 2)
    integral -= integral.mean(axis=0)
    between = np.column_stack([np.interp(points, nodes, unit) for unit in np.eye(NODES)])

    def lines(method: str) -> list[_Line]:
        return [_line(y, dose - node, problem.weights, bandwidth, annealing_scale, method, options) for node in nodes]

    def curve(found: list[_Line]) -> Estimates:
        intercepts, slopes = np.array([line.coefficients for line in found]).T
        at_grid = between[: smoothing.n_grid]

        def unit_errors(units: Units) -> tuple[Array, Array]:
            """Each unit's contribution to the values at the points, and to the slopes at the grid."""
            sums = np.array(
                [
                    [
                        np.bincount(units.codes[line.rows], part * line.residuals, units.count)
                        for part in line.influence.T
                    ]
                    for line in found
                ]
            )
            average = np.bincount(units.codes, problem.weights * (expected_y - level)) / len(y)
            value_sums = (between @ integral @ sums[:, 1] + sums[:, 0].mean(axis=0) + average).T
            return value_sums, (at_grid @ sums[:, 1]).T

        errors = [unit_errors(units) for units in study.groupings]

        def slope_spread(at: Array) -> Uncertainty:
            return combined([Uncertainty.of(of_slopes[:, at]) for _, of_slopes in errors])

        return Estimates(
            level + intercepts.mean() + between @ integral @ slopes,
            combined([Uncertainty.of(of_values) for of_values, _ in errors]),
            (at_grid @ slopes)[:, None],
            variances(slope_spread, len(at_grid))[:, None],
            at_grid @ [1 / np.square(line.influence[:, 0]).sum() for line in found],
            bandwidth,
        )

    shift = lines("shift")
    inliers, all_rows = curve(shift), curve(lines("mean"))
    headline = {"shift": inliers, "mean": all_rows}.get(options.method) or curve(lines(options.method))
    weights, residuals, scale = _by_row(shift, y)
    outliers = weights < FLAG_WEIGHT
    decision = judge(study, options, residuals, scale, outliers)
    adjusted = problem.y - expected_y + level
    return Analysis(inliers, all_rows, headline, inliers, decision, adjusted, residuals, scale, weights, outliers)


def _expected(fitter: CrossFitter, target: Array, learner: Any) -> Array:
    """E[target | covariates], out of fold."""
    if fitter.x.shape[1] == 0:
        return np.full(len(target), np.average(target, weights=fitter.weights))
    if learner is None:
        learner = HistGradientBoostingRegressor()
    return conditional_mean(fitter, target, "a column", learner=learner).theta[:, 0]


def _line(
    y: Array, offset: Array, weights: Array, bandwidth: float, annealing_scale: float, method: str, options: Options
) -> _Line:
    distance, least = np.abs(offset), min(WINDOW_ROWS, len(y)) - 1
    bandwidth = max(bandwidth, np.partition(distance, least)[least] / WINDOW_BANDWIDTHS)
    rows = np.flatnonzero(distance <= WINDOW_BANDWIDTHS * bandwidth * (1 + 1e-9))
    y, kernel = y[rows], weights[rows] * np.exp(-0.5 * np.square(offset[rows] / bandwidth))
    powers = np.column_stack([np.ones(len(rows)), offset[rows]])
    centre, raw_scale = robust_scale(y)

    def fit(robustness: Array) -> tuple[Array, Array, Array]:
        influence = local_fit(powers, kernel * robustness, 2) * (kernel * robustness)[:, None]
        coefficients = y @ influence
        return coefficients, influence, y - powers @ coefficients

    rejects = method in ("shift", "gnc_fixed")
    loss = options.welsch if rejects else options.loss_of(method)
    start = annealing_scale if rejects else raw_scale
    z = loss.minimise((y - centre) / start, lambda robustness: fit(robustness)[2] / start)
    scale = start * max(mad(z), SMALLEST_SCALE) if method == "shift" else raw_scale
    z *= start / scale
    last = losses.rejection(options.rejection_cutoff) if rejects else loss
    coefficients, influence, residuals = fit(last.weights(z))
    gain = 1 / np.clip(kernel @ last.curvature(z) / (kernel @ last.weights(z)), 0.2, 1)
    return _Line(
        rows, kernel, coefficients, gain * influence, residuals, scale, loss.weights(z) * (last.weights(z) > 0)
    )


def _by_row(lines: list[_Line], y: Array) -> Array:
    """Each row's Welsch weight, residual and scale, averaged over its windows. A row in none keeps weight 1."""
    centre, spread = robust_scale(y)
    total, sums = np.full(len(y), 1e-12), 1e-12 * np.array([np.ones(len(y)), y - centre, np.full(len(y), spread)])
    for line in lines:
        total[line.rows] += line.kernel
        sums[:, line.rows] += line.kernel * [line.robustness, line.residuals, np.full(len(line.rows), line.scale)]
    return sums / total
