"""The default pipeline: a robust outcome model, the density ratio, then the local smoother on the dose itself."""

from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from tailcause._types import Array
from tailcause.data.scaling import robust_scale
from tailcause.dose.adjustment import Adjusted, Offset
from tailcause.dose.crossfit import learner_offset, misses_pattern
from tailcause.dose.local import LocalFit, Smoothing
from tailcause.dose.nuisances import Nuisances
from tailcause.dose.options import Options
from tailcause.dose.study import Study
from tailcause.dose.variance import Estimates, estimates_of
from tailcause.learners.crossfit import CrossFit
from tailcause.learners.dictionary import Dictionary
from tailcause.learners.variables import N_SHAPES
from tailcause.nuisance.allowance import slope_allowance
from tailcause.robust import losses
from tailcause.robust.decision import Decision, decide
from tailcause.robust.regression import Fit, Regression, RobustFit, robust_fit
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


def judge(study: Study, options: Options, residuals: Array, scale: Array, outliers: Array) -> Decision:
    problem = study.problem
    return decide(
        residuals, scale, outliers, problem.dose, problem.weights, units=problem.units, cutoff=options.rejection_cutoff
    )


def analyse(study: Study, options: Options, layout: Smoothing, nuisances: Nuisances, repeat: int) -> Analysis:
    """The robust splines, fitted without folds, alone judge the rows, so every repeat makes the same decision."""
    problem, fitter = study.problem, nuisances.fitters[repeat]
    dictionary = fitter.dictionary if problem.x.shape == fitter.x.shape else Dictionary.of(problem.x)
    cutoff, constant = options.rejection_cutoff, options.welsch.constant
    fit_splines = partial(
        robust_fit, dictionary=dictionary, cutoff=cutoff, welsch_constant=constant, window=study.window
    )
    first = robust = fit_splines(problem)

    def less_learner(kept: Array) -> tuple[Regression, Offset | None]:
        """What the learner leaves, for the splines to fit: learners shrink, and bounded weights undo only part."""
        if not cross_fits:
            return problem, None
        offset = learner_offset(study, fitter, first.fit, kept, options.learner)
        return replace(problem, y=problem.y - offset.values), offset

    # Two arms' weights can be large, and would multiply the error of a model that had seen the row. A dose that is
    # not linear in the covariates would follow whatever such a model missed.
    exposed = problem.x.shape != fitter.x.shape or (nuisances.overlap is not None and fitter.x.size > 0)
    always = options.cross_fits or (exposed and fitter.folds is not None)
    cross_fits = always or (fitter.folds is not None and misses_pattern(fitter, first))
    rest, offset = less_learner(~first.outliers)
    if offset is not None and not (always or offset.fit.beyond_splines):
        cross_fits, rest, offset = False, problem, None
    if cross_fits:
        robust = fit_splines(rest)
    members, allowances = {"splines": 1.0}, np.zeros(problem.dose.shape[1])
    if offset is not None:
        members, allowances = offset.fit.members, _allowances(offset.fit, first.fit, nuisances)

    def estimates(local: LocalFit) -> Estimates:
        tilts = allowances
        if (overlap := nuisances.overlap) is not None:
            used, arms = local.robustness > 0, np.unique(problem.dose)[:, None]
            effects = local.adjusted.loadings @ np.diff(first.fit.basis.doses.factors(arms), axis=0)[0]
            tilts = np.sqrt(
                tilts**2
                + overlap.unshown_variance(local.residuals * local.robustness, effects, used) / np.ptp(arms) ** 2
            )
        return estimates_of(local, robust.scale, tilts)

    adjusted = Adjusted.of(robust.fit, rest, study.sampled_x, offset)
    judged = Adjusted.of(first.fit, problem, study.sampled_x, None) if cross_fits else adjusted
    local, weights = _shift(LocalFit(layout, judged, ~first.outliers), first, options)
    outliers, residuals = local.robustness == 0, local.residuals
    decision = judge(study, options, residuals, first.scale, outliers)
    if cross_fits:
        local = LocalFit(layout, adjusted, ~outliers)
    inliers = estimates(local)

    def mean_of(kept: Array) -> Estimates:
        extremes = np.flatnonzero(kept & outliers)
        if len(np.unique(extremes if problem.units is None else problem.units[extremes])) <= FEW_EXTREMES:
            return estimates(LocalFit(layout, adjusted, kept))
        rest, offset = less_learner(kept)
        fit = robust.fit.refit(rest.y, problem.weights * kept, problem.units)
        return estimates(LocalFit(layout, Adjusted.of(fit, rest, study.sampled_x, offset), kept))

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
        members,
        float(allowances[0]),
    )


def _allowances(outcome: CrossFit, pilot: Fit, nuisances: Nuisances) -> Array:
    """For each dose, in the outcome's units for each of its own."""
    factors = pilot.basis.doses.factors(np.column_stack([law.t for law in nuisances.laws]))
    found = []
    for law, line in zip(nuisances.laws, factors.T[1::N_SHAPES], strict=True):
        found.append(slope_allowance(outcome, law, nuisances.overlap, line) * line.std() / law.t.std())
    return np.array(found)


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
