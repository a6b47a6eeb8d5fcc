"""The density ratio f(dose) / f(dose | covariates), which makes the curve doubly robust and measures overlap."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from tailcause._types import Array
from tailcause.data.clusters import constant_within
from tailcause.robust.regression import Problem, least_squares

CAP = 2.5
"""The bound on the ratio up to 800 rows. Unbounded, its variance is infinite under quite ordinary confounding."""
FOLDS = 5


@dataclass(frozen=True)
class Overlap:
    ratio: Array
    """(n,) bounded."""
    explained: Array
    """(k,) the share of each dose's variance, on the scale of normal scores, that the covariates predict."""
    cap: float
    n_capped: int

    @property
    def effective_share(self) -> float:
        """Kish's effective sample size under the ratio, as a share of the rows."""
        return float(self.ratio.mean() ** 2 / np.square(self.ratio).mean())


def normal_scores(values: Array, weights: Array) -> Array:
    """The normal quantile of each value's mid-rank, standardised."""
    _, level = np.unique(values, return_inverse=True)
    mass = np.bincount(level, weights)
    scores = ndtri(np.clip((np.cumsum(mass) - mass / 2) / mass.sum(), 1e-9, 1 - 1e-9))[level]
    scores -= np.average(scores, weights=weights)
    return scores / np.sqrt(np.average(np.square(scores), weights=weights))


def density_ratio(problem: Problem) -> Overlap:
    """Model the doses' normal scores as normal about a spline regression on the covariates.

    The bound grows with the sample, so that a large one is protected more fully from a wrong outcome model.
    """
    n, k = problem.dose.shape
    cap = CAP * max(n / 800, 1) ** 0.25
    if problem.x.shape[1] == 0:
        return Overlap(np.ones(n), np.zeros(k), cap, 0)
    scores = np.column_stack([normal_scores(values, problem.weights) for values in problem.dose.T])
    on_covariates = replace(problem, dose=problem.dose[:, :0])
    residuals = np.column_stack([_unpredicted(replace(on_covariates, y=score)) for score in scores.T])
    log_ratio = _log_density(scores, problem.weights) - _log_density(residuals, problem.weights)
    explained = np.maximum(1 - problem.weights @ np.square(residuals) / n, 0)
    ratio = np.exp(np.clip(log_ratio, -2 * np.log(cap), np.log(cap)))
    return Overlap(ratio, explained, cap, int((log_ratio > np.log(cap)).sum()))


def _unpredicted(problem: Problem) -> Array:
    """Held-out residuals. Leaving out one row would not do where the rest of its cluster gives its dose away."""
    fit = least_squares(problem)
    if problem.units is None or (problem.indicators and not constant_within(problem.y, problem.units)):
        return fit.held_out()
    folds, residuals = problem.units % FOLDS, np.empty(len(problem.y))
    for fold in np.unique(folds):
        residuals[folds == fold] = fit.ridge.fit(problem.y, problem.weights * (folds != fold))[folds == fold]
    return residuals


def _log_density(values: Array, weights: Array) -> Array:
    covariance = (values.T * weights) @ values / len(values) + 1e-9 * np.eye(values.shape[1])
    return -0.5 * (((values @ np.linalg.inv(covariance)) * values).sum(axis=1) + np.linalg.slogdet(covariance)[1])
