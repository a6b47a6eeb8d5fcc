"""The three kinds of regression in the X-learner, each by the built-in splines or by a user's learner."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from tailcause._types import Array
from tailcause.data.scaling import robust_scale
from tailcause.errors import InputError
from tailcause.heterogeneous.splines import held_out, logistic_spline, mean_spline
from tailcause.heterogeneous.steps import Step, find_steps, with_steps
from tailcause.results.base import unsaved
from tailcause.robust.learners import cross_fit, splits_of
from tailcause.robust.regression import Fit, Problem, Regression

TRAINING_ROWS = 200_000
"""A spline learns from at most this many rows, which bounds its memory. Every row still counts in the averages."""


@dataclass(frozen=True)
class LearnerModel:
    """A user's learner, fitted once per fold on standardised covariates. It predicts the mean over the folds."""

    centre: Array
    spread: Array
    outcome_unit: float | None
    """None for a classifier."""
    fitted: tuple[Any, ...] | None = field(
        default=None, metadata=unsaved("predict() will not work after loading, since it needs your own learner")
    )

    def predict(self, x: Array) -> Array:
        if self.fitted is None:
            raise InputError(
                "This result was fitted with your own learner, which a saved file cannot hold, so it cannot predict. "
                "Fit it again, or use the built-in learners."
            )
        return np.mean([self.predict_with(model, (x - self.centre) / self.spread) for model in self.fitted], axis=0)

    def predict_with(self, model: Any, features: Array) -> Array:
        if self.outcome_unit is None:
            return model.predict_proba(features)[:, 1]
        return np.ravel(model.predict(features)) * self.outcome_unit


@dataclass(frozen=True)
class SplineModel:
    steps: tuple[Step, ...]
    regression: Regression
    """On the covariates and the indicators of the steps."""
    logistic: bool

    def predict(self, x: Array) -> Array:
        values = self.regression.predict(with_steps(x, self.steps))
        return expit(values) if self.logistic else values


Model = SplineModel | LearnerModel


@dataclass(frozen=True)
class Prediction:
    """A model, and for every row a value that it gave without having seen that row or its cluster."""

    model: Model
    held_out: Array


@dataclass(frozen=True)
class Learners:
    """The user's scikit-learn estimators. None stands for the built-in splines."""

    outcome: Any = None
    effect: Any = None
    propensity: Any = None

    @property
    def built_in(self) -> bool:
        return self.outcome is None and self.effect is None and self.propensity is None


@dataclass(frozen=True)
class CrossFitter:
    """Regressions on the covariates under one split of the rows. `folds` of None leaves out one row at a time."""

    x: Array
    weights: Array
    clusters: Array | None
    folds: Array | None
    learners: Learners
    seed: int
    n_jobs: int | None
    progress: bool

    def propensity(self, treated: Array) -> Prediction:
        every = np.ones(len(treated), dtype=bool)
        if self.learners.propensity is not None:
            return self._by_learner(self.learners.propensity, treated.astype(int), every, None, "Propensity")
        return self._by_spline(logistic_spline, treated.astype(float), every)

    def outcome(self, y: Array, used: Array) -> Prediction:
        if self.learners.outcome is not None:
            return self._by_learner(self.learners.outcome, y, used, float(y[used].std()) or 1.0, "Outcome")
        # Shrinking a confounder's slope would leave part of its confounding in.
        return self._by_spline(partial(mean_spline, free_slopes=True), y, used)

    def effect(self, gain: Array, used: Array, caution: float) -> Prediction:
        if self.learners.effect is not None:
            return self._by_learner(self.learners.effect, gain, used, float(gain[used].std()) or 1.0, "Effect")
        return self._by_spline(partial(mean_spline, free_slopes=False, caution=caution), gain, used)

    def _by_spline(self, spline: Callable[[Problem], Fit], y: Array, used: Array) -> Prediction:
        if (count := used.sum()) > TRAINING_ROWS:
            used = used & (np.random.default_rng(self.seed).random(len(y)) < TRAINING_ROWS / count)
        problem, logistic = problem_on(used, y, self.x, self.weights, self.clusters), spline is logistic_spline
        steps = find_steps(problem)
        fit = spline(replace(problem, x=with_steps(problem.x, steps)))
        values = held_out(fit, with_steps(self.x, steps), used, self.folds)
        return Prediction(SplineModel(steps, fit.model, logistic), expit(values) if logistic else values)

    def _by_learner(self, learner: Any, y: Array, used: Array, unit: float | None, label: str) -> Prediction:
        """The outcome is scaled but not centred, so that a learner for counts or costs still gets positive values."""
        assert self.folds is not None
        centre, spread = robust_scale(self.x)
        values, fitted = cross_fit(
            learner,
            (self.x - centre) / spread,
            y if unit is None else y / unit,
            self.weights * used,
            splits_of(self.folds),
            seed=self.seed,
            n_jobs=self.n_jobs,
            progress=f"{label} model" if self.progress else None,
            predict=LearnerModel(centre, spread, unit).predict_with,
        )
        return Prediction(LearnerModel(centre, spread, unit, tuple(fitted)), values)


def problem_on(used: Array, y: Array, x: Array, weights: Array, clusters: Array | None) -> Problem:
    """The regression of `y` on `x` among the rows `used`."""
    return Problem.of(y[used], x[used], None, weights[used], None if clusters is None else clusters[used])
