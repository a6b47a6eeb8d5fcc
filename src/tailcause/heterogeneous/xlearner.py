"""The outcome in each arm, and from it the effect: in one fit, or by the X-learner."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.heterogeneous.rejection import Outcome
from tailcause.learners.crossfit import CrossFit
from tailcause.learners.functions import Beside, Chain, Function, Layer, polynomial
from tailcause.nuisance.regression import conditional_mean
from tailcause.nuisance.treatment import TreatmentLaw


@dataclass(frozen=True)
class Learners:
    """The user's scikit-learn estimators. None stands for the stack."""

    outcome: Any = None
    effect: Any = None
    propensity: Any = None
    by_arm: bool = False
    """Whether the X-learner is asked for even without them."""


def outcome_model(law: TreatmentLaw, outcome: Outcome, learners: Learners) -> tuple[CrossFit, Function]:
    """The controls' mean and the effect, side by side; and the effect alone, as it predicts for new rows."""
    if learners.outcome is None and learners.effect is None and not learners.by_arm:
        fit = conditional_mean(law.fitter, outcome.values, "the outcome", used=outcome.used, treatment=law.values)
        return fit, Chain((fit.function, Layer(np.array([[0.0], [1.0]]), 0.0)))
    return _x_learner(law, outcome, learners)


def _x_learner(law: TreatmentLaw, outcome: Outcome, learners: Learners) -> tuple[CrossFit, Function]:
    """Künzel, Sekhon, Bickel and Yu (2019). Each row's gain is its outcome against the other arm's model."""
    y, treated, e = outcome.values, law.values == 1, law.mean
    arms = outcome.used & ~treated, outcome.used & treated
    shown = y if learners.outcome is None else np.maximum(y, outcome.least)
    means = [conditional_mean(law.fitter, shown, "the outcome", used=arm, learner=learners.outcome) for arm in arms]
    control_mean, treated_mean = (each.theta[:, 0] for each in means)
    gain = np.where(treated, y - control_mean, treated_mean - y)
    gains = [conditional_mean(law.fitter, gain, "the effect", used=arm, learner=learners.effect) for arm in arms]
    # The controls' gains rest on the treated arm's model, so they count where the treated are many.
    effects = e * gains[0].theta[:, 0] + (1 - e) * gains[1].theta[:, 0]
    blend = polynomial([((0, 2), 1.0), ((1,), 1.0), ((1, 2), -1.0)])
    function = Chain((Beside((gains[0].function, gains[1].function, law.fit.function)), blend))
    # A small arm's mean is best told by the large arm's and the effect, so each is rebuilt from their mixture.
    theta = np.column_stack([e * treated_mean + (1 - e) * control_mean - e * effects, effects])
    difference = Layer(np.array([[1.0, -1.0], [0.0, 1.0]]), 0.0)
    by_fold = (Chain((Beside(pair), difference)) for pair in zip(*(each.functions for each in means), strict=True))
    return CrossFit(theta, tuple(by_fold), means[0].members), function


def expected(fit: CrossFit, treated: Array) -> Array:
    return fit.theta[:, 0] + treated * fit.theta[:, 1]
