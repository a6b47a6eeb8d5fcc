"""The outcome with the covariates' part taken out: what each row would show if its covariates were average."""

from dataclasses import dataclass

import numpy as np

from tailcause._types import Array
from tailcause.robust.basis import chunks
from tailcause.robust.regression import Fit, Problem
from tailcause.robust.ridge import product


@dataclass(frozen=True)
class Offset:
    """The covariates' part of the outcome according to a cross-fitted learner."""

    values: Array
    """(n,) at each row's own dose."""
    loadings: Array
    """As in `Adjusted`."""


@dataclass(frozen=True)
class Adjusted:
    fit: Fit
    outcome: Array
    """(n,)"""
    loadings: Array
    """(n, factors): a row's covariates shift its outcome at dose t by loadings @ dose_factors(t)."""

    @classmethod
    def of(cls, fit: Fit, problem: Problem, sampled_x: Array, offset: Offset | None) -> "Adjusted":
        """`sampled_x` is x with whatever is not a random draw, such as the calendar, held constant."""
        basis, design = fit.model.basis, fit.ridge.design
        split = basis.n_dose_columns
        coefficients = fit.model.coefficients[split:]
        by_factor = coefficients[:, None] * (basis.factor_of[:, None] == np.arange(basis.n_factors))
        loadings = np.concatenate([basis.features(sampled_x[rows]) @ by_factor for rows in chunks(len(design))])
        if offset is not None:
            loadings += offset.loadings
        loadings -= np.average(loadings, axis=0, weights=problem.weights)
        return cls(fit, problem.y - product(design[:, split:], coefficients), loadings)

    def pilot(self, dose: Array) -> Array:
        """The outcome model's own curve."""
        model = self.fit.model
        return model.basis.dose_columns(dose) @ model.coefficients[: model.basis.n_dose_columns]
