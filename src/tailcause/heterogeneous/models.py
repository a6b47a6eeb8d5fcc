"""The three kinds of regression in the X-learner, each by the built-in splines or by a user's learner."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit

from tailcause._types import Array
from tailcause.data.scaling import robust_scale
from tailcause.errors import InputError
from tailcause.heterogeneous.splines import effect_spline, held_out, logistic_spline
from tailcause.results.base import unsaved
from tailcause.robust.learners import cross_fit, splits_of
from tailcause.robust.regression import Problem, Regression, least_squares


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
class LogisticModel:
    log_odds: Regression

    def predict(self, x: Array) -> Array:
        return expit(self.log_odds.predict(x))


@dataclass(frozen=True)
class Prediction:
    """A model, and for every row a value that it gave without having seen that row or its cluster."""

    model: Regression | LogisticModel | LearnerModel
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
        fit = logistic_spline(self._problem(treated.astype(float), every))
        return Prediction(LogisticModel(fit.model), expit(held_out(fit, self.x, every, self.folds)))

    def outcome(self, y: Array, used: Array) -> Prediction:
        if self.learners.outcome is not None:
            return self._by_learner(self.learners.outcome, y, used, float(y[used].std()) or 1.0, "Outcome")
        fit = least_squares(self._problem(y, used))
        return Prediction(fit.model, held_out(fit, self.x, used, self.folds))

    def effect(self, gain: Array, used: Array, caution: float) -> Prediction:
        if self.learners.effect is not None:
            return self._by_learner(self.learners.effect, gain, used, float(gain[used].std()) or 1.0, "Effect")
        fit = effect_spline(self._problem(gain, used), caution)
        return Prediction(fit.model, held_out(fit, self.x, used, self.folds))

    def _problem(self, y: Array, used: Array) -> Problem:
        return problem_on(used, y, self.x, self.weights, self.clusters)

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
