"""A conditional mean or probability out of fold, by the stack or by a user's learner, in the column's own units."""

from typing import Any

import numpy as np
from scipy.special import expit
lazy from scipy.optimize import minimize

from tailcause._types import Array
from tailcause.data.thinning import thinned
from tailcause.learners.crossfit import MOST_ROWS, CrossFit, CrossFitter
from tailcause.learners.foreign import fit_foreign
from tailcause.learners.functions import Chain, Function, Layer
from tailcause.learners.stack import stack
from tailcause.learners.task import Logistic, Squared

LIMIT_COST = 3.0
"""In log likelihood, for a least chance as high as the overall one. It keeps chance alone from setting a limit."""
STRAY_EVENTS = 4.0
"""So many of the rows behind a limit are put down to an edge that the fit misplaced. They must not hide a region in
which an arm never occurs."""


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
    if not fitter.x.shape[1]:
        task = fitter.task(Squared(y), used, treatment)
        weighted = task.factors.T * task.weights
        constant = Layer(np.zeros((0, len(weighted))), np.linalg.solve(weighted @ task.factors, weighted @ y))
        return CrossFit(constant(fitter.x), (constant,), {})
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
    if learner is not None:
        return fit_foreign(fitter, task, learner, label).then(Layer(1.0, 0.0, "logistic"))
    fit = stack(fitter, task, label)
    if len(fit.functions) == 1 or np.ptp(fit.theta) < 1e-6:
        return fit.then(Layer(1.0, 0.0, "logistic"))
    return fit.then(calibration(fit.theta[:, 0], event * 1.0, task.weights))


def calibration(log_odds: Array, y: Array, weights: Array) -> Function:
    """From held-out log odds η to the chance low + (1 - low - high) expit(a + b η), by penalised likelihood.

    Where chances level off short of 0 and 1, a sum of terms runs on, and would give a few rows far more weight than
    they have. Rows there that take the unlikely value raise `low` or `high`.
    """
    log_odds, y, weights = (each[thinned(len(y), MOST_ROWS)] for each in (log_odds, y, weights))
    shares = np.array([weights @ y, weights @ (1 - y)]) / weights.sum()
    weights = weights * weights.sum() / (weights @ weights)

    def loss(p: Array) -> tuple[float, Array]:
        plain, span = expit(p[0] + p[1] * log_odds), 1 - p[2:] @ shares
        chance = p[2] * shares[0] + span * plain
        slope = weights * (chance - y) / (chance * (1 - chance))
        inner = slope * span * plain * (1 - plain)
        limits = shares * [slope @ (1 - plain), -slope @ plain] + LIMIT_COST
        value = -weights @ np.log(np.where(y, chance, 1 - chance)) + (p[1] - 1) ** 2 / 2 + LIMIT_COST * p[2:].sum()
        return value, np.r_[inner.sum(), inner @ log_odds + p[1] - 1, limits]

    bounds = [(None, None), (0, None), (1e-6, 0.9), (1e-6, 0.9)]
    a, b, *limits = minimize(loss, [0, 1, 0.05, 0.05], jac=True, method="L-BFGS-B", bounds=bounds).x
    plain = expit(a + b * log_odds)
    events = limits * shares * [weights @ (1 - plain), weights @ plain]
    limits = limits * np.maximum(1 - STRAY_EVENTS / events, 0)
    return Chain((Layer(b, a, "logistic"), Layer(1 - shares @ limits, shares[0] * limits[0])))
