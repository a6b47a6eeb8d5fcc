"""The default pipeline: a robust outcome model, the density ratio, then the local smoother on the dose itself."""

from copy import copy
from dataclasses import dataclass, field

import numpy as np

from tailcause._types import Array
from tailcause.data.scaling import robust_scale
from tailcause.dose.local import LocalFit, Smoothing
from tailcause.dose.nuisances import Nuisances
from tailcause.dose.options import Options
from tailcause.dose.outcome import OutcomeModel
from tailcause.dose.study import Study
from tailcause.dose.variance import Estimates, estimates_of
from tailcause.robust import losses
from tailcause.robust.decision import Decision, decide
from tailcause.robust.regression import RobustFit
from tailcause.robust.scale import mad

FEW_EXTREMES = 10
"""So few rejected rows or events cannot show how extremes depend on the covariates. Refitting the outcome model to
them would hand a heat wave to whichever covariate was high that week, so their mean keeps the inliers' adjustment."""


@dataclass(frozen=True)
class Analysis:
    """The curves from one split of the sample, and how each row (n,) was treated."""

    inliers: Estimates
    all_rows: Estimates
    headline: Estimates
    but_errors: Estimates
    """The curve if the rows that stand apart are errors: the inliers', or beside a real tail the mean of the rest."""
    decision: Decision
    adjusted: Array
    residuals: Array
    scale: Array
    weights: Array
    outliers: Array
    members: dict[str, float] = field(default_factory=dict)
    """The weight of each learner in the outcome's model."""
    allowance: float = 0.0
    """For confounding that was learned only in part, in the slope on the first dose."""
    cross_fitted: bool = False
    """Whether a cross-fitted learner came before the splines."""


def judge(study: Study, options: Options, residuals: Array, scale: Array, outliers: Array) -> Decision:
    problem = study.problem
    return decide(
        residuals, scale, outliers, problem.dose, problem.weights, units=problem.units, cutoff=options.rejection_cutoff
    )


def analyse(study: Study, options: Options, smoothing: Smoothing, nuisances: Nuisances, repeat: int) -> Analysis:
    """The robust splines, fitted without folds, alone judge the rows, so every repeat makes the same decision."""
    problem, model = study.problem, OutcomeModel(study, options, nuisances, repeat)
    first, robust, adjusted, judged = model.first, model.robust, model.adjusted, model.without_learner

    def estimates(local: LocalFit) -> Estimates:
        return estimates_of(local, robust.scale, model.slope_errors(local))

    local, weights = _shift(LocalFit(smoothing, judged, ~first.outliers), first, options)
    outliers, residuals = local.robustness == 0, local.residuals
    decision = judge(study, options, residuals, first.scale, outliers)
    if judged is not adjusted:
        local = LocalFit(smoothing, adjusted, ~outliers)
    inliers = estimates(local)

    def mean_of(kept: Array) -> Estimates:
        extremes = np.flatnonzero(kept & outliers)
        few = len(np.unique(extremes if problem.units is None else problem.units[extremes])) <= FEW_EXTREMES
        return estimates(LocalFit(smoothing, adjusted if few else model.least_squares(kept), kept))

    all_rows = mean_of(np.ones_like(outliers)) if outliers.any() else inliers
    method, but_errors = options.method, inliers
    if method == "mean" and decision.real_tail and decision.errors.any():
        but_errors = mean_of(~decision.errors)
    if method in ("shift", "mean"):
        headline = inliers if method == "shift" else all_rows
    else:
        other = _under_loss(copy(local), method, robust.scale, problem.y, options)
        headline, weights = estimates(other), other.robustness
    return Analysis(
        inliers,
        all_rows,
        headline,
        but_errors,
        decision,
        judged.outcome,
        residuals,
        first.scale,
        weights,
        outliers,
        model.members,
        float(model.allowances[0]),
        model.offset is not None,
    )


def _shift(local: LocalFit, robust: RobustFit, options: Options) -> tuple[LocalFit, Array]:
    """Annealed Welsch loss, then least squares inside the cutoff, in MADs of the residuals that annealing left.

    Returns the fit and the Welsch weights. A row is rejected only if the outcome model rejects it too: the misfit of
    either at a sharp bend is not an outlier.
    """
    z = local.minimise(options.welsch, robust.scale)
    z = z / max(mad(z[~robust.outliers]), 1)
    cutoff = losses.rejection(options.rejection_cutoff)
    kept = np.maximum(cutoff.weights(z), ~robust.outliers)
    local.refit(kept)
    local.curvature = cutoff.curvature(z)
    return local, kept * options.welsch.weights(z)


def _under_loss(local: LocalFit, method: str, scale: Array, y: Array, options: Options) -> LocalFit:
    if method == "gnc_fixed":
        local.minimise(options.welsch, scale)
        local.minimise(losses.rejection(options.rejection_cutoff), np.full(len(y), robust_scale(y)[1]))
    else:
        local.minimise(options.loss_of(method), scale)
    return local
