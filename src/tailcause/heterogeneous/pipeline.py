"""From a checked sample to an average effect under any way of treating the wild rows."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tailcause._types import Array
from tailcause.data.arms import check_arms
from tailcause.data.clusters import among
from tailcause.data.sample import Sample
from tailcause.diagnostics.wording import limits_text
from tailcause.estimands.populations import Estimand
from tailcause.heterogeneous.rejection import Outcome, Rejection, judge_arm
from tailcause.heterogeneous.result import Answer
from tailcause.heterogeneous.xlearner import Learners, expected, outcome_model
from tailcause.inference.influence import Uncertainty
from tailcause.inference.parallel import parallel_map
from tailcause.inference.scores import Score, infer
from tailcause.learners.crossfit import CrossFit
from tailcause.learners.functions import Function, mean_of
from tailcause.learners.predictor import Predictor
from tailcause.nuisance.allowance import slope_allowance
from tailcause.nuisance.overlap import Overlap
from tailcause.nuisance.plan import Plan
from tailcause.nuisance.treatment import TreatmentLaw, fit_treatment, pooled
from tailcause.robust.regression import Regression

SLIGHT = 0.25
"""A share of the residual sum of squares."""


@dataclass(frozen=True)
class Estimated:
    """An answer, with its per-row values (n,) averaged over the repeated splits."""

    answer: Answer
    repeats: Array
    effects: Array
    psi: Array
    residual_square: Array
    allowance: float
    """For confounding that was learned only in part, in the outcome's units."""
    models: list[tuple[CrossFit, Function]]


@dataclass(frozen=True)
class _Split:
    residuals: Array
    score: Score
    allowance: float


class Pipeline:
    """Finds the wild rows, the propensity and the overlap once; `estimate` then gives any number of answers."""

    def __init__(
        self, sample: Sample, estimand: Estimand, learners: Learners, plan: Plan, *, huber: bool, trim: float | None
    ) -> None:
        self.sample, self.learners, self.plan = sample, learners, plan
        self.treated = treated = sample.treated
        self.smaller_arm = check_arms(sample, treated, np.ones(len(treated), dtype=bool))
        self.laws = [
            fit_treatment(fitter, sample.t[:, 0], True, learners.propensity) for fitter in plan.fitters(sample)
        ]
        self.overlap = Overlap.of(sample, pooled(self.laws), estimand, trim)
        self.population = population = self.overlap.population
        if not population.all():
            self.smaller_arm = self._check_trimmed()
        elif trim is None:
            self.overlap.refuse_unidentified(" or trim=0.05 (--trim 0.05) to leave the others out")
        self.clusters, self.crossed = among(sample.clusters, population), among(sample.crossed, population)
        # Either value of a yes/no outcome is ordinary, however rare.
        self.two_valued = bool(np.isin(sample.y, (sample.y.min(), sample.y.max())).all())
        self.rejection = Rejection.none(sample.y) if self.two_valued else self._judge(huber)

    def estimate(self, outcome: Outcome, level: float, other: Estimated | None = None) -> Estimated:
        """The models of an `other` answer serve again if the rows left out now can hardly have moved them.

        Otherwise they at least tell whether the splines will do.
        """
        squares = 0 if other is None else other.residual_square
        if other and self.learners.outcome is None and np.sum(squares * ~outcome.used) < SLIGHT * np.sum(squares):
            models = other.models
        else:
            plain = other is not None and not any(
                each.beyond_splines for each in (other.models[0][0], self.laws[0].fit)
            )
            laws = [replace(law, fitter=replace(law.fitter, splines_only=plain)) for law in self.laws]
            models = [outcome_model(law, outcome, self.learners) for law in laws]
        splits = [self._split(law, fit, outcome) for law, (fit, _) in zip(self.laws, models, strict=True)]
        shares = splits[0].score.weights / splits[0].score.weights.sum()
        spread_of = partial(Uncertainty.of, clusters=self.clusters, crossed=self.crossed, leverage=shares)
        estimate, spread = infer([split.score for split in splits], spread_of)
        # The smaller arm's share of the variance is known no better than its size allows.
        spread = replace(spread, dof=np.minimum(spread.dof, self.smaller_arm - 1))
        answer = Answer(
            estimate=estimate.item(),
            se=spread.se.item(),
            ci_lower=(estimate - spread.margin(level)).item(),
            ci_upper=(estimate + spread.margin(level)).item(),
            p_value=spread.p_value(estimate).item(),
            predictor=Predictor(self.sample.encoder, mean_of([effect for _, effect in models])),
        )
        psi = np.array([split.score.psi[:, 0] for split in splits])
        return Estimated(
            answer,
            repeats=np.average(psi, axis=1, weights=splits[0].score.weights),
            effects=np.mean([fit.theta[:, 1] for fit, _ in models], axis=0),
            psi=psi.mean(axis=0),
            residual_square=np.mean([np.square(split.residuals) for split in splits], axis=0) / outcome.used.mean(),
            allowance=float(np.mean([split.allowance for split in splits])),
            models=models,
        )

    def _split(self, law: TreatmentLaw, fit: CrossFit, outcome: Outcome) -> _Split:
        """The doubly robust score: each row's effect, plus its residual times a balancing weight."""
        overlap, treated, rows, weights = self.overlap, self.treated, self.population, self.sample.weights
        residuals = np.where(outcome.used, outcome.values - expected(fit, treated), 0.0)
        balance, tilt = overlap.balancing_weights(outcome.used) * np.where(treated, 1, -1), overlap.tilt
        parts = fit.theta[:, 1:], (balance * residuals)[:, None], weights, tilt, overlap.share
        score = Score.over(*(part[rows] for part in parts))
        bias = slope_allowance(fit, law, overlap, law.values)
        allowance = overlap.unshown_variance(residuals, fit.theta[:, 1], outcome.used) + bias**2
        return _Split(residuals, replace(score, allowance=allowance), bias)

    def _check_trimmed(self) -> int:
        sample, overlap = self.sample, self.overlap
        context = (
            f"The covariates, above all {sample.encoder.sources[overlap.telling_column()]!r}, all but decide the "
            f"treatment: {1 - self.population.mean():.0%} of rows have a chance of treatment outside "
            f"{limits_text(overlap.limits)}, and were trimmed. "
        )
        return check_arms(sample, self.treated, self.population, context)

    def _judge(self, huber: bool) -> Rejection:
        sample, dictionary = self.sample, self.laws[0].fitter.dictionary
        arms = [
            Regression.of(sample.y[arm], sample.x[arm], None, sample.weights[arm], among(sample.clusters, arm))
            for arm in (~self.treated, self.treated)
        ]
        label = "Finding wild rows" if self.plan.progress else None
        work = partial(judge_arm, dictionary=dictionary, huber=huber)
        control, treated = parallel_map(work, arms, n_jobs=self.plan.n_jobs, progress=label)
        return Rejection.join(control, treated, self.treated)
