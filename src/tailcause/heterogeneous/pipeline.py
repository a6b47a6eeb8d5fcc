"""From a checked sample to an average effect under any way of treating the wild rows."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tailcause._types import Array
from tailcause.data.arms import check_arms
from tailcause.data.clusters import among
from tailcause.data.sample import Sample
from tailcause.data.yes_no import mean_range
from tailcause.diagnostics.wording import limits_text
from tailcause.estimands.populations import Estimand
from tailcause.heterogeneous.rejection import Outcome, judge_arms
from tailcause.heterogeneous.result import Answer
from tailcause.heterogeneous.xlearner import Learners, expected, outcome_model
from tailcause.inference.influence import Uncertainty
from tailcause.inference.scores import Score, infer
from tailcause.learners.bounds import at_most
from tailcause.learners.crossfit import CrossFit
from tailcause.learners.functions import Function, mean_of
from tailcause.learners.predictor import Predictor
from tailcause.nuisance.allowance import slope_allowance
from tailcause.nuisance.overlap import Overlap
from tailcause.nuisance.plan import Plan
from tailcause.nuisance.second_opinion import short_table_allowance
from tailcause.nuisance.treatment import TreatmentLaw, fit_treatment, pooled
from tailcause.nuisance.within import Within
from tailcause.results.comparison import check_ratio, level_table, lines, within

SLIGHT = 0.25
"""A share of the residual sum of squares."""


@dataclass(frozen=True)
class Estimated:
    """An answer, with its per-row values (n,) averaged over the repeated splits."""

    answer: Answer
    """As a difference."""
    scores: list[Score]
    """For each split, of the difference and then of the two arms' levels."""
    used: Array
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
        self.smaller_arm = check_arms(sample, np.ones(len(treated), dtype=bool))
        fitters = plan.fitters(sample)
        self.within = Within.of(sample, fitters[0]) if sample.absorbed else None
        if self.within is None:
            self.laws = [fit_treatment(fitter, sample.t[:, 0], True, learners.propensity) for fitter in fitters]
            self.overlap = Overlap.of(sample, pooled(self.laws), estimand, trim)
        else:
            # The additive model speaks for all rows alike, as a chance of treatment that is the same for all would.
            self.laws = [replace(self.within.laws[0], fitter=fitter) for fitter in fitters]
            self.overlap = Overlap.even(sample, estimand)
        self.baseline = 0.0 if self.within is None else self.within.baseline
        self.population = population = self.overlap.population
        if not population.all():
            self.smaller_arm = self._check_trimmed()
        elif trim is None:
            self.overlap.refuse_unidentified(" or trim=0.05 (--trim 0.05) to leave the others out")
        self.clusters, self.crossed = among(sample.clusters, population), among(sample.crossed, population)
        self.least = float(sample.y.min()) if sample.y.min() >= 0 else -np.inf
        self.two_valued = bool(np.isfinite(mean_range(sample.y)).all())
        self.rejection = judge_arms(sample, treated * 1, fitters[0], self.baseline, huber=huber)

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
            rest = outcome if self.within is None else Outcome(outcome.values - self.baseline, outcome.used)
            models = [outcome_model(law, rest, self.learners) for law in laws]
        splits = [self._split(law, fit, outcome) for law, (fit, _) in zip(self.laws, models, strict=True)]
        scores = [split.score for split in splits]
        estimate, spread = self._infer(scores, outcome.used)
        assert self.sample.arms is not None
        names = ["", *(f"{self.sample.treatments[0]} = {arm}" for arm in self.sample.arms)]
        most = float(np.ptp(ends := mean_range(self.sample.y)))
        answer = Answer(
            **within(lines(estimate, spread, level), -most, most).iloc[0].to_dict(),
            levels=within(level_table(names, estimate, spread, level)[1:].reset_index(drop=True), *ends),
            predictor=Predictor(self.sample.encoder, at_most(mean_of([effect for _, effect in models]), most)),
        )
        psi = np.array([split.score.psi[:, 0] for split in splits])
        return Estimated(
            answer,
            scores,
            used=outcome.used,
            repeats=np.average(psi, axis=1, weights=splits[0].score.weights),
            effects=np.mean([fit.theta[:, 1] for fit, _ in models], axis=0).clip(-most, most),
            psi=psi.mean(axis=0),
            residual_square=np.mean([np.square(split.residuals) for split in splits], axis=0) / outcome.used.mean(),
            allowance=float(np.mean([split.allowance for split in splits])),
            models=models,
        )

    def as_ratio(self, found: Estimated, level: float) -> Estimated:
        """With the treated level over the controls' as its answer, and the scores of that ratio's log."""
        assert found.answer.levels is not None
        what = f"the mean of {self.sample.outcome}"
        check_ratio(found.answer.levels, what, level, y=self.sample.y)
        scores = [score.log_ratio() for score in found.scores]
        line = lines(*self._infer(scores, found.used), level, logged=True).iloc[0].to_dict()
        psi = np.array([score.psi[:, 0] for score in scores])
        repeats = np.exp(np.average(psi, axis=1, weights=scores[0].weights))
        return replace(found, answer=replace(found.answer, **line), psi=psi.mean(axis=0), repeats=repeats)

    def residuals(self, method: str, law: TreatmentLaw) -> list[tuple[Array, Array]]:
        """For a benchmark: of the outcome that `method` is left with, given the covariates of the law's fitter."""
        rejection, used = self.rejection, ~self.rejection.outliers | (method != "shift")
        values = {"mean": self.sample.y, "shift": rejection.inlier_outcome, "huber": rejection.huber_outcome}[method]
        fit = outcome_model(law, Outcome(values, used, self.least), self.learners)[0]
        return [(used * (values - expected(fit, self.treated)), self.sample.weights * self.overlap.tilt * used)]

    def _infer(self, scores: list[Score], used: Array) -> tuple[Array, Uncertainty]:
        shares = scores[0].weights / scores[0].weights.sum()
        if self.within is not None:
            shares = self.within.leverage(used)
        elif not self.sample.x.shape[1]:  # the arms' means were not held out
            shares = shares * self.overlap.balancing_weights(used)
        spread_of = partial(Uncertainty.of, clusters=self.clusters, crossed=self.crossed, leverage=shares)
        estimate, spread = infer(scores, spread_of)
        # The smaller arm's share of the variance is known no better than its size allows.
        return estimate, replace(spread.times(self.sample.inflation), dof=np.minimum(spread.dof, self.smaller_arm - 1))

    def _split(self, law: TreatmentLaw, fit: CrossFit, outcome: Outcome) -> _Split:
        """The doubly robust score: each row's effect, plus its residual times a balancing weight."""
        overlap, treated, rows, weights = self.overlap, self.treated, self.population, self.sample.weights
        if self.within is not None:
            score, residuals = self.within.levels(fit, outcome.values, outcome.used, overlap.share)
            allowance = np.sum(score.allowance) * np.array([1, 0.5, 0.5])
            return _Split(residuals, Score(score.psi @ [[-1, 1, 0], [1, 0, 1]], weights, allowance), 0.0)
        residuals = np.where(outcome.used, outcome.values - expected(fit, treated), 0.0)
        # The columns are the difference, the controls' level and the treated level.
        values, own = fit.theta @ [[0, 1, 1], [1, 0, 1]], np.where(treated[:, None], [1, 0, 1], [-1, 1, 0])
        corrections = own * (overlap.balancing_weights(outcome.used) * residuals)[:, None]
        parts = values, corrections, weights, overlap.tilt, overlap.share
        score = Score.over(*(part[rows] for part in parts))
        bias = slope_allowance(fit, law, overlap, law.values)
        bias = bias or short_table_allowance(law, fit.theta[:, 0], residuals, weights * outcome.used * rows)
        allowance = overlap.unshown_variance(residuals, fit.theta[:, 1], outcome.used) + bias**2
        return _Split(residuals, replace(score, allowance=allowance * np.array([1, 0.5, 0.5])), bias)

    def _check_trimmed(self) -> int:
        sample, overlap = self.sample, self.overlap
        context = (
            f"The covariates, above all {sample.encoder.sources[overlap.telling_column()]!r}, all but decide the "
            f"treatment: {1 - self.population.mean():.0%} of rows have a chance of treatment outside "
            f"{limits_text(overlap.limits)}, and were trimmed. "
        )
        return check_arms(sample, self.population, context)
