"""The treatment given the covariates: a propensity for two arms, and for a dose a mean and a spread."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from tailcause._types import Array
from tailcause.data.thinning import thinned
from tailcause.learners.crossfit import MOST_ROWS, CrossFit, CrossFitter
from tailcause.learners.functions import Layer, evaluate
from tailcause.learners.ridge import beyond_lines
from tailcause.learners.splines import SplineFit
from tailcause.learners.task import Relative
from tailcause.nuisance.regression import conditional_mean, probability

SLICES = np.array([0.02, 0.13, 0.35, 0.35, 0.13, 0.02])
"""A dose given X is summarised by its means within slices of these sizes."""
LEAST_SPREAD = 0.2
"""No row's spread of dose counts as less than this share of the typical row's, which bounds its weight."""
CHECKED_ROWS = 5_000


@dataclass(frozen=True)
class TreatmentLaw:
    t: Array
    values: Array
    """The treatment on the scale on which it is modelled: 0 and 1 for two arms; a standardised dose, or its normal
    score."""
    fit: CrossFit
    """Of the mean of `values`."""
    fitter: CrossFitter
    binary: bool

    @property
    def mean(self) -> Array:
        """For two arms, the propensity."""
        return self.fit.theta[:, 0]

    @property
    def explained(self) -> float:
        """The share of the variance of `values` that the covariates predict."""
        weights = self.fitter.weights
        total = weights @ np.square(self.values - np.average(self.values, weights=weights))
        return float(max(1 - weights @ np.square(self.values - self.mean) / total, 0))

    @cached_property
    def spread(self) -> Array:
        """Of a dose's `values`, from splines in the size of the residuals."""
        size = np.abs(self.values - self.mean)
        unit = size.mean() or 1.0
        if not self.fitter.x.shape[1]:
            return np.full(len(size), unit)
        task = self.fitter.task(Relative(np.clip(size / unit, 1e-3, 5))).at_most(MOST_ROWS // 5)
        fitted = np.exp(evaluate(SplineFit(self.fitter.dictionary, task).function(), self.fitter.x)[:, 0])
        return unit * np.maximum(fitted, max(LEAST_SPREAD * np.median(fitted), 1e-6))

    @cached_property
    def nodes(self) -> Array:
        """(values, n): the treatments that each row might have had: the two arms, or doses with the chances SLICES."""
        if self.binary:
            return np.broadcast_to([[self.t.min()], [self.t.max()]], (2, len(self.t)))
        errors, n = np.sort((self.values - self.mean) / self.spread), len(self.t)
        totals = np.interp(np.r_[0, SLICES.cumsum()] * n, np.arange(n + 1), np.r_[0, errors.cumsum()])
        shape = np.diff(totals) / SLICES / n - errors.mean()
        shape *= errors.std() / (np.sqrt(SLICES @ shape**2) or 1)
        levels, first = np.unique(self.values, return_index=True)
        wanted = self.mean + self.spread * shape[:, None]
        return (
            np.interp(wanted, levels, self.t[first]) + (wanted - np.clip(wanted, levels[0], levels[-1])) * self.t.std()
        )

    @cached_property
    def residual(self) -> Array:
        """The treatment less its conditional mean, in its own units."""
        return self.t - (self.t.min() + np.ptp(self.t) * self.mean if self.binary else SLICES @ self.nodes)


def fit_treatment(fitter: CrossFitter, t: Array, binary: bool, learner: Any = None) -> TreatmentLaw:
    """`learner` is the user's: a classifier for two arms, and a regressor for a dose."""
    values = (t == t.max()) * 1.0 if binary else _modelled_scale(t, fitter)
    if not fitter.x.shape[1]:
        fit = CrossFit(np.full((len(t), 1), np.average(values, weights=fitter.weights)), (), {})
    elif binary:
        fit = probability(fitter, values, "the treatment", learner=learner)
    elif learner is None:
        fit = conditional_mean(fitter, values, "the treatment")
    else:
        origin = values.min() - 1e-6  # a learner for counts or costs needs positive values
        fit = conditional_mean(fitter, values - origin, "the treatment", learner=learner).then(Layer(1.0, origin))
    return TreatmentLaw(t, values, fit, fitter, binary)


def pooled(laws: list[TreatmentLaw]) -> TreatmentLaw:
    """One law with the mean over repeated splits."""
    if len(laws) == 1:
        return laws[0]
    return replace(laws[0], fit=replace(laws[0].fit, theta=np.mean([law.fit.theta for law in laws], axis=0)))


def _modelled_scale(t: Array, fitter: CrossFitter) -> Array:
    """The dose, or its normal scores if their residuals from a linear fit are clearly the more normal."""
    _, level = np.unique(t, return_inverse=True)
    mass = np.bincount(level, fitter.weights)
    scores = ndtri(np.clip((np.cumsum(mass) - mass / 2) / mass.sum(), 1e-9, 1 - 1e-9))[level]
    both = np.column_stack([t - t.mean(), scores - scores.mean()])
    both /= both.std(axis=0)
    rows = thinned(len(t), CHECKED_ROWS)
    ordered = np.sort(beyond_lines(both[rows], fitter.x[rows], 1.0), axis=0)
    normal = ndtri((np.arange(len(rows)) + 0.5) / len(rows))
    # This is Shapiro and Francia's statistic. A normal sample leaves about 3 / n of it, and a mixed one a little more.
    misfit = 1 - np.square(np.corrcoef(normal, ordered.T)[0, 1:])
    return both[:, int(misfit[0] > 2 * misfit[1] + min(0.005, 10 / len(rows)) + 3 / len(rows))]
