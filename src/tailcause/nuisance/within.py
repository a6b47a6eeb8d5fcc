"""Arms compared within absorbed levels, where an additive model takes the place of overlap.

The outcome is Y = baselines + m(X) + τ(X) T. With Ť what the levels and the covariates leave of the arms' indicators,
the weights Ť (Ť'Ť)⁻¹ balance every level exactly. They correct the mean of τ(X), as inverse chances otherwise would.
Without covariates the result is the fixed-effects estimate (Frisch and Waugh 1933).
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tailcause._types import Array
from tailcause.data.absorbing import inflation
from tailcause.data.fixed_effects import FixedEffects
from tailcause.data.sample import Sample
from tailcause.data.units import check_varies_within, robust_baselines, with_units
from tailcause.inference.influence import unseen_variance
from tailcause.inference.scores import Score
from tailcause.learners.crossfit import CrossFit, CrossFitter
from tailcause.nuisance.regression import conditional_mean
from tailcause.nuisance.treatment import TreatmentLaw


def beside_absorbed(sample: Sample) -> Sample:
    """The sample with the units among its covariates summarised, and those that are absorbed left as they are."""
    if not sample.absorbed:
        return with_units(sample, sample.y)
    own = inflation(list(sample.absorbed.values()), (sample.clusters, sample.crossed))
    summarised = with_units(replace(sample, absorbed={}), sample.y)
    return replace(summarised, absorbed=sample.absorbed, inflation=own * summarised.inflation)


@dataclass(frozen=True)
class Within:
    sample: Sample
    effects: FixedEffects
    laws: list[TreatmentLaw]
    """For each arm but the control, its chance as a sum of the levels' parts and a function of the covariates."""
    columns: Array
    """What the arms are balanced on, besides the levels."""
    _solved: dict[bytes, Array] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, sample: Sample, fitter: CrossFitter) -> Within:
        effects, laws, bends = FixedEffects(list(sample.absorbed.values())), [], []
        levels, within = effects.regress(sample.t, sample.x, sample.weights)
        check_varies_within(sample, within, list(sample.absorbed))
        for t, usual in zip(sample.t.T, (effects.matrix @ levels).T, strict=True):
            fit = conditional_mean(fitter, t - usual, "the treatment")
            bends.append(fit.theta[:, 0])
            chance = np.clip((fit.theta + usual[:, None] - t.min()) / np.ptp(t), 0, 1)
            laws.append(TreatmentLaw(t, (t == t.max()) * 1.0, replace(fit, theta=chance), fitter, True))
        return cls(sample, effects, laws, np.column_stack([sample.x, *(bends if sample.x.size else [])]))

    @cached_property
    def member(self) -> Array:
        return np.column_stack([law.values for law in self.laws])

    @cached_property
    def baseline(self) -> Array:
        """Of each row's outcome, with a mean of zero."""
        sample = self.sample
        levels = robust_baselines(sample.y, np.column_stack([sample.t, sample.x]), self.effects, sample.weights)[0]
        return (values := self.effects.matrix @ levels) - values.mean()

    def riesz(self, used: Array) -> Array:
        """(n, arms but the control): the weights of the `used` rows."""
        if (key := used.tobytes()) not in self._solved:
            weights = self.sample.weights * used
            left = self.effects.regress(self.member, self.columns, weights)[1] * used[:, None]
            self._solved[key] = left @ np.linalg.inv((left.T * weights) @ left / len(left))
        return self._solved[key]

    def leverage(self, used: Array) -> Array:
        """Each row's share in telling the effects."""
        squares = np.square(self.riesz(used)) * self.sample.weights[:, None]
        return (squares / squares.sum(axis=0)).mean(axis=1)

    def levels(self, fit: CrossFit, y: Array, used: Array, share: Array) -> tuple[Score, Array]:
        """The score of each arm's mean, over the rows weighted by `share`; and the residuals.

        `fit` is of `y` less the baselines. Each level is allowed the variance that its arm's rare values leave unseen.
        """
        weights, riesz, effects = self.sample.weights, self.riesz(used), fit.theta[:, 1:]
        base = fit.theta[:, 0] + self.baseline
        raw = np.where(used, y - base - (effects * self.member).sum(axis=1), 0.0)
        # What the weights balance cannot move the estimate, so it must not count as noise either.
        columns = np.column_stack([self.columns, self.member])
        left = self.effects.regress(raw[:, None], columns, weights * used)[1][:, 0] * used
        corrections = riesz * left[:, None] + (weights * raw) @ riesz / len(raw)
        control = -corrections @ np.average(self.member, axis=0, weights=weights * share)
        values = (base + raw / used.mean())[:, None] + np.insert(effects, 0, 0, axis=1)
        corrections = control[:, None] + np.insert(corrections, 0, 0, axis=1)
        shares = riesz * weights[:, None] / len(raw)
        unseen = [
            unseen_variance(each[used], left[used], own[used] > 0)
            for each, own in zip(shares.T, self.member.T, strict=True)
        ]
        score = Score.over(values, corrections, weights, np.ones(len(raw)), share)
        return replace(score, allowance=np.r_[0, unseen]), left
