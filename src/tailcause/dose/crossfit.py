"""A learner in place of the built-in outcome model, cross-fitted and reduced to the covariates' part of the outcome."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from tailcause._types import Array
from tailcause.dose.adjustment import Offset
from tailcause.dose.options import Options
from tailcause.dose.study import Study
from tailcause.robust.basis import Basis
from tailcause.robust.learners import Split, cross_fit
from tailcause.robust.regression import Problem, least_squares


class _Splines(BaseEstimator):
    """The built-in model as a learner, for when folds are asked for. The first `n_doses` features are the doses."""

    def __init__(self, n_doses: int) -> None:
        self.n_doses = n_doses

    def fit(self, features: Array, y: Array, sample_weight: Array | None = None) -> "_Splines":
        dose, x = np.split(features, [self.n_doses], axis=1)
        self.model_ = least_squares(Problem.of(y, x, dose, sample_weight)).model
        return self

    def predict(self, features: Array) -> Array:
        dose, x = np.split(features, [self.n_doses], axis=1)
        return self.model_.predict(x, dose)


@dataclass(frozen=True)
class _Loadings:
    """Predict each row at a few doses, and keep the coefficients of those predictions on the dose factors."""

    doses: Array
    projection: Array
    calendar: Array
    calendar_values: Array

    def __call__(self, model: Any, features: Array) -> Array:
        """(rows, 2, factors): with the rows' own calendar, then with it held constant."""
        own = held = self._at(model, features.copy())
        if len(self.calendar):
            features[:, self.calendar] = self.calendar_values
            held = self._at(model, features)
        return np.stack([own, held], axis=1)

    def _at(self, model: Any, features: Array) -> Array:
        predictions = []
        for dose in self.doses:
            features[:, : len(dose)] = dose
            predictions.append(np.ravel(model.predict(features)).copy())
        return np.column_stack(predictions) @ self.projection.T


def learner_offset(study: Study, options: Options, basis: Basis, kept: Array, splits: list[Split]) -> Offset:
    """Train on the `kept` rows. The learner sees the doses, then the covariates, in the user's units."""
    problem = study.problem
    n, k = problem.dose.shape
    count = 3 * basis.n_factors
    doses = problem.dose[
        np.argsort(problem.dose[:, 0], kind="stable")[((np.arange(count) + 0.5) * n / count).astype(int)]
    ]
    if len(distinct := np.unique(problem.dose, axis=0)) <= count:
        doses = distinct
    calendar = np.flatnonzero((study.sampled_x != problem.x).any(axis=0))
    projection = np.linalg.pinv(basis.dose_factors(doses), rcond=0.03)
    loadings, _ = cross_fit(
        _Splines(k) if options.learner is None else options.learner,
        np.column_stack([problem.dose, problem.x]),
        problem.y,
        problem.weights * kept,
        splits,
        seed=options.seed,
        n_jobs=options.n_jobs,
        predict=_Loadings(doses, projection, k + calendar, study.sampled_x[0, calendar]),
    )
    loadings -= np.average(loadings, axis=0, weights=problem.weights)
    return Offset((loadings[:, 0] * basis.dose_factors(problem.dose)).sum(axis=1), loadings[:, 1])
