"""A conditional mean or probability out of fold, by the stack or by a user's learner, in the column's own units."""

from dataclasses import replace
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.learners.crossfit import MOST_ROWS, CrossFit, CrossFitter
from tailcause.learners.dictionary import Dictionary
from tailcause.learners.foreign import fit_foreign
from tailcause.learners.functions import Layer
from tailcause.learners.splines import SplineFit
from tailcause.learners.stack import stack
from tailcause.learners.task import Logistic, Squared, Task


def conditional_mean(
    fitter: CrossFitter,
    y: Array,
    label: str,
    *,
    used: Array | None = None,
    treatment: Array | None = None,
    learner: Any = None,
) -> CrossFit:
    """E[y | x]; or with `treatment`, its value at no treatment and then its slope in each."""
    seen = y if used is None else y[used]
    centre, spread = float(seen.mean()), float(seen.std()) or 1.0
    if learner is None:
        fit = stack(fitter, fitter.task(Squared((y - centre) / spread), used, treatment), label)
        return fit.then(Layer(spread, centre * np.eye(1, fit.theta.shape[1])[0]))
    # Not centred, so that a learner for counts or costs gets no negative value; and a yes or no stays 0 or 1.
    centre, spread = (seen.min(), np.ptp(seen) or 1.0) if len(np.unique(seen)) <= 2 else (0.0, spread)
    return fit_foreign(fitter, fitter.task(Squared((y - centre) / spread), used), learner, label).then(
        Layer(spread, centre)
    )


def probability(
    fitter: CrossFitter, event: Array, label: str, *, used: Array | None = None, learner: Any = None
) -> CrossFit:
    task = fitter.task(Logistic(event * 1.0), used)
    fit = (
        _calibrated(stack(fitter, task, label), task) if learner is None else fit_foreign(fitter, task, learner, label)
    )
    return fit.then(Layer(1.0, 0.0, "logistic"))


def _calibrated(fit: CrossFit, task: Task) -> CrossFit:
    """A spline in the held-out log odds, which bends them back where chances level off short of 0 and 1.

    A sum of terms would run on, and give a few rows far more weight than they have.
    """
    if len(fit.functions) == 1 or np.ptp(fit.theta) < 1e-6:
        return fit
    along = replace(task, x=fit.theta).at_most(MOST_ROWS)
    return fit.then(SplineFit(Dictionary.of(along.x), along).function())
