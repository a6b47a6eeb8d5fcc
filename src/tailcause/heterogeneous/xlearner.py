"""The X-learner (Künzel, Sekhon, Bickel and Yu 2019), and the doubly robust scores that follow from it."""

from dataclasses import dataclass

import numpy as np

from tailcause._types import Array
from tailcause.data.scaling import robust_scale
from tailcause.heterogeneous.models import CrossFitter, Model, Prediction
from tailcause.heterogeneous.overlap import Overlap
from tailcause.heterogeneous.rejection import Outcome


@dataclass(frozen=True)
class EffectModel:
    """The effect as learnt from each arm, and the propensity that blends the two."""

    from_control: Model
    from_treated: Model
    propensity: Model

    def predict(self, x: Array) -> Array:
        return _blend(self.from_control.predict(x), self.from_treated.predict(x), self.propensity.predict(x))


def _blend(from_control: Array, from_treated: Array, propensity: Array) -> Array:
    """The controls' gains rest on the treated arm's model, so they count where the treated are many."""
    return propensity * from_control + (1 - propensity) * from_treated


@dataclass(frozen=True)
class Learnt:
    """One split's model, and its held-out values (n,)."""

    model: EffectModel
    effects: Array
    residuals: Array
    """0 for rows that were not used."""
    balance: Array
    """The weight that each residual has in its score."""
    psi: Array
    """Doubly robust scores: their mean, in any group set by the covariates, estimates the effect there."""


def x_learner(
    fitter: CrossFitter, treated: Array, outcome: Outcome, propensity: Prediction, overlap: Overlap
) -> Learnt:
    y, arms = outcome.values, (outcome.used & ~treated, outcome.used & treated)
    control_mean, treated_mean = (fitter.outcome(y, arm).held_out for arm in arms)
    gain = np.where(treated, y - control_mean, treated_mean - y)
    # The other arm's fitting error is smooth in the covariates, and would pass for a varying effect.
    from_control, from_treated = (
        fitter.effect(gain, arm, caution=outcome.used.sum() / (outcome.used & ~arm).sum()) for arm in arms
    )
    chance = propensity.held_out
    effects = _blend(from_control.held_out, from_treated.held_out, chance)

    # A small arm's mean is best told by the large arm's and the effect, so each is rebuilt from their mixture.
    expected = chance * treated_mean + (1 - chance) * control_mean + (treated - chance) * effects
    residuals = np.where(outcome.used, y - expected, 0.0)
    balance = overlap.balancing_weights(chance, treated, outcome.used, fitter.weights)
    balance = _calibrated(balance, fitter, overlap.population)
    model = EffectModel(from_control.model, from_treated.model, propensity.model)
    return Learnt(model, effects, residuals, balance, effects + balance * residuals)


def _calibrated(balance: Array, fitter: CrossFitter, population: Array) -> Array:
    """Tilt each arm's weights until its covariate means match the population's, as far as its size allows.

    A shrunken propensity leaves some imbalance, which the outcome model's slopes make up for. Their noise is then in
    the estimate, and only weights that balance put it in the standard error too.
    """
    centre, spread = robust_scale(fitter.x[:: 1 + len(balance) // 20_000])
    z = np.clip((fitter.x - centre) / spread, -8, 8)
    share = fitter.weights * population / (fitter.weights @ population)
    z -= share @ z
    z /= np.sqrt(np.einsum("i,ij,ij->j", share, z, z)) + 1e-9
    balance = balance.copy()
    for arm in (population & (balance > 0), population & (balance < 0)):
        mass, own = share[arm] * np.abs(balance[arm]), z[arm]
        gap = mass @ own
        own -= gap
        units = len(mass) if fitter.clusters is None else len(np.unique(fitter.clusters[arm]))
        ridge = np.eye(len(gap)) * ((len(gap) / units) ** 2 + 1e-3)
        balance[arm] *= 1 - own @ np.linalg.solve((own.T * mass) @ own + ridge, gap)
    return balance
