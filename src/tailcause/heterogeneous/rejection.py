"""Which rows are wild, judged within each arm, and the outcome that each method is then left with."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tailcause._types import Array
from tailcause.data.clusters import among
from tailcause.data.sample import Sample
from tailcause.data.yes_no import mean_range
from tailcause.inference.parallel import parallel_map
from tailcause.learners.crossfit import CrossFitter
from tailcause.learners.dictionary import Dictionary
from tailcause.robust import losses
from tailcause.robust.regression import Regression, robust_fit

LEAST_SLOPE = 0.3


@dataclass(frozen=True)
class Outcome:
    """Every method is least squares on some `values` (n,), among the rows `used`, so any learner can serve it."""

    values: Array
    used: Array
    least: float = -np.inf
    """The lowest true outcome, where none is negative. A learner for counts or costs is shown nothing below it."""


@dataclass(frozen=True)
class Rejection:
    """One entry per row."""

    residuals: Array
    scale: Array
    outliers: Array
    weights: Array
    inlier_outcome: Array
    huber_outcome: Array
    """Each is a robust fit plus its loss's score over the score's mean slope: least squares on it is a Newton step."""

    @classmethod
    def none(cls, y: Array) -> Rejection:
        return cls(y - y.mean(), np.full(len(y), y.std() or 1.0), np.zeros(len(y), dtype=bool), np.ones(len(y)), y, y)

    @classmethod
    def join(cls, parts: list[Rejection], arm: Array) -> Rejection:
        place = np.argsort(np.argsort(arm, kind="stable"))
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(each)[place] for each in fields))


def judge_arms(sample: Sample, arm: Array, fitter: CrossFitter, baseline: Array | float, *, huber: bool) -> Rejection:
    """`arm` has codes from 0, and `baseline` is a known part of the outcome.

    Either value of a yes/no outcome is ordinary, however rare.
    """
    if np.isfinite(mean_range(sample.y)).all():
        return Rejection.none(sample.y)
    y = sample.y - baseline
    problems = [
        Regression.of(y[rows], sample.x[rows], None, sample.weights[rows], among(sample.clusters, rows))
        for rows in (arm == code for code in range(arm.max() + 1))
    ]
    work = partial(_judge_arm, dictionary=fitter.dictionary, huber=huber)
    label = "Finding wild rows" if fitter.progress else None
    found = Rejection.join(parallel_map(work, problems, n_jobs=fitter.for_splines.n_jobs, progress=label), arm)
    return replace(found, inlier_outcome=found.inlier_outcome + baseline, huber_outcome=found.huber_outcome + baseline)


def _judge_arm(problem: Regression, *, dictionary: Dictionary, huber: bool) -> Rejection:
    y = problem.y
    if np.ptp(y) == 0:
        return Rejection.none(y)
    robust = robust_fit(problem, dictionary)
    residuals, kept = robust.fit.residuals, ~robust.outliers

    def mean_slope(loss: losses.Loss, z: Array) -> float:
        return max(float(np.average(loss.curvature(z), weights=problem.weights)), LEAST_SLOPE)

    inlier_outcome = y
    if robust.outliers.any():
        # Rows near the cutoff come and go with the fit, which a plain refit would leave out of its error.
        stretch = np.average(kept, weights=problem.weights) / mean_slope(losses.rejection(), residuals / robust.scale)
        inlier_outcome = np.clip(y + kept * residuals * max(stretch - 1, 0), 0 if y.min() >= 0 else None, None)
    weights, huber_outcome = robust.weights, y
    if huber:
        own = robust.reweighted(problem, losses.HUBER).residuals
        weights = losses.HUBER.weights(own / robust.scale)
        huber_outcome = y - own + own * weights / mean_slope(losses.HUBER, own / robust.scale)
    return Rejection(residuals, robust.scale, robust.outliers, weights, inlier_outcome, huber_outcome)
