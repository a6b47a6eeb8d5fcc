"""The outcome with the covariates' part taken out: what each row would show if its covariates were average."""

from dataclasses import dataclass

import numpy as np

from tailcause._types import Array
from tailcause.learners.crossfit import CrossFit
from tailcause.learners.ridge import chunks, product
from tailcause.robust.regression import Fit, Regression


@dataclass(frozen=True)
class Offset:
    """The covariates' part of the outcome according to a cross-fitted learner."""

    values: Array
    """(n,) at each row's own dose."""
    loadings: Array
    """As in `Adjusted`."""
    fit: CrossFit


@dataclass(frozen=True)
class Adjusted:
    fit: Fit
    outcome: Array
    """(n,)"""
    loadings: Array
    """(n, factors): a row's covariates shift its outcome at dose t by loadings @ dose_factors(t)."""

    @classmethod
    def of(cls, fit: Fit, problem: Regression, sampled_x: Array, offset: Offset | None) -> Adjusted:
        """`sampled_x` is x with whatever is not a random draw, such as the calendar, held constant."""
        basis, design = fit.basis, fit.ridge.design
        split = basis.n_dose_columns
        coefficients = fit.coefficients[split:]
        by_factor = coefficients[:, None] * (basis.factor_of[:, None] == np.arange(basis.doses.n_factors))
        loadings = np.concatenate([basis.features(sampled_x[rows]) @ by_factor for rows in chunks(len(design))])
        if offset is not None:
            loadings += offset.loadings
        loadings -= np.average(loadings, axis=0, weights=problem.shares)
        return cls(fit, problem.y - product(design[:, split:], coefficients), loadings)
