"""Three or more arms: the mean that everyone would have under each, and each arm against the control.

A level is the mean of μ_a(X) + 1(A = a) (Y - μ_a(X)) / e_a(X) (Cattaneo 2010). All are for the same rows, so the
contrasts can be compared with one another, which fits to pairs of arms would not allow.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.data.arms import check_arms
from tailcause.data.sample import Sample
from tailcause.data.yes_no import mean_range
from tailcause.diagnostics.additive import about_additive
from tailcause.diagnostics.blanks import about_blanks
from tailcause.diagnostics.wording import finding
from tailcause.errors import InputError
from tailcause.estimands.populations import ESTIMANDS
from tailcause.heterogeneous.arms_result import ArmsAnswer, ArmsResult
from tailcause.heterogeneous.methods import describe
from tailcause.heterogeneous.rejection import Outcome, Rejection, judge_arms
from tailcause.heterogeneous.verdict import COUNTED, apart_finding
from tailcause.heterogeneous.xlearner import Learners
from tailcause.inference.groups import joint_p_value
from tailcause.inference.influence import Uncertainty
from tailcause.inference.scores import Score, infer
from tailcause.learners.bounds import at_most
from tailcause.learners.crossfit import CrossFit, CrossFitter
from tailcause.learners.functions import Beside, Layer, mean_of
from tailcause.learners.predictor import Predictor
from tailcause.nuisance.allowance import slope_allowance
from tailcause.nuisance.balance import between_arms
from tailcause.nuisance.overlap import Overlap
from tailcause.nuisance.plan import Plan
from tailcause.nuisance.regression import conditional_mean
from tailcause.nuisance.second_opinion import short_table_allowance
from tailcause.nuisance.treatment import TreatmentLaw, fit_treatment, pooled
from tailcause.nuisance.within import Within
from tailcause.results.comparison import COLUMNS, check_ratio, level_table, lines, log_ratio_slopes, within
from tailcause.results.finding import Finding, distinct
from tailcause.results.scores import Scores
from tailcause.robust.decision import Decision, decide


@dataclass(frozen=True)
class _Estimated:
    answer: ArmsAnswer
    fits: list[CrossFit]
    """For each split, the control's mean and then each arm's effect."""
    psi: Array


class Arms:
    """Each arm has its own propensity, and its own overlap with all the others."""

    def __init__(self, sample: Sample, learners: Learners, plan: Plan, settings: dict[str, Any]) -> None:
        assert sample.arms is not None
        self.sample, self.learners, self.settings = sample, learners, settings
        self.names = [f"{sample.treatments[0]} = {arm}" for arm in sample.arms]
        self.smallest = check_arms(sample, np.ones(len(sample.y), dtype=bool))
        self.member = np.eye(len(sample.arms))[sample.arm]
        self.fitters = plan.fitters(sample)
        self.within = Within.of(sample, self.fitters[0]) if sample.absorbed else None
        self.baseline = 0.0 if self.within is None else self.within.baseline
        self.laws = [self._laws(fitter) for fitter in self.fitters]
        self.overlaps = []
        for name, own, laws in zip(self.names, self.member.T, zip(*self.laws, strict=True), strict=True):
            alone = replace(sample, t=own[:, None], treatments=(name,), arms=("0", "1"), binary=True)
            everyone = ESTIMANDS["ate"]
            overlap = Overlap.even(alone, everyone) if self.within else Overlap.of(alone, pooled(list(laws)), everyone)
            self.overlaps.append(overlap)
            try:
                overlap.refuse_unidentified(", after keeping the rows of two arms")
            except InputError as error:
                raise InputError(f"For the arm {name} against the others: {error}") from None

    def _laws(self, fitter: CrossFitter) -> list[TreatmentLaw]:
        if self.within is not None:
            return [self.within.laws[0], *self.within.laws]  # the control's is never used
        laws = [fit_treatment(fitter, own, True, self.learners.propensity) for own in self.member.T]
        total = sum(law.fit.theta for law in laws)
        return [replace(law, fit=replace(law.fit, theta=law.fit.theta / total)) for law in laws]

    def _outcome_model(self, fitter: CrossFitter, outcome: Outcome) -> CrossFit:
        fit = partial(conditional_mean, fitter, outcome.values - self.baseline, "the outcome")
        if self.learners.outcome is None:
            return fit(used=outcome.used, treatment=self.sample.t)
        means = [fit(used=outcome.used & (own > 0), learner=self.learners.outcome) for own in self.member.T]
        by_fold = tuple(map(Beside, zip(*(each.functions for each in means), strict=True)))
        levels = CrossFit(np.hstack([each.theta for each in means]), by_fold, means[0].members)
        return levels.then(Layer(np.linalg.inv(_to_levels(len(means))), 0.0))

    def _levels(self, laws: list[TreatmentLaw], fit: CrossFit, outcome: Outcome) -> Score:
        if self.within is not None:
            return self.within.levels(fit, outcome.values, outcome.used, np.ones(len(outcome.used)))[0]
        to_levels = _to_levels(len(laws))
        means = fit.theta @ to_levels
        residuals = np.where(outcome.used, outcome.values - (means * self.member).sum(axis=1), 0.0)
        allowances = []
        for code, (law, overlap) in enumerate(zip(laws, self.overlaps, strict=True)):
            own = fit.then(Layer(np.outer(to_levels[:, code], [1, 0]), 0.0))
            unshown = overlap.unshown_variance(residuals, means[:, code] - means.mean(axis=1), outcome.used)
            bias = slope_allowance(own, law, overlap, law.values) or short_table_allowance(
                law, means.mean(axis=1), residuals, self.sample.weights * outcome.used
            )
            allowances.append(unshown + bias**2)
        psi = means + self.balance(outcome.used) * residuals[:, None]
        return Score(psi, self.sample.weights, np.array(allowances))

    def balance(self, used: Array) -> Array:
        """(n, arms): the weights by which each arm's rows stand for everyone."""
        return self.member * np.column_stack([overlap.balancing_weights(used) for overlap in self.overlaps])

    def estimate(self, outcome: Outcome, *, needed: bool) -> _Estimated:
        """An answer that is not `needed` is blank where it has no ratio."""
        sample, level, ratio = self.sample, self.settings["level"], self.settings["comparison"] == "ratio"
        fits = [self._outcome_model(fitter, outcome) for fitter in self.fitters]
        scores = [self._levels(laws, fit, outcome) for laws, fit in zip(self.laws, fits, strict=True)]
        shares = sample.weights / sample.weights.sum()
        if self.within is not None:
            shares = self.within.leverage(outcome.used)
        elif not sample.x.shape[1]:  # the arms' means were not held out
            shares = shares * self.balance(outcome.used).sum(axis=1)
        spread_of = partial(Uncertainty.of, clusters=sample.clusters, crossed=sample.crossed, leverage=shares)
        means, spread = infer(scores, spread_of)
        spread = replace(spread.times(sample.inflation), dof=np.minimum(spread.dof, self.smallest - 1))
        levels, psi = level_table(self.names, means, spread, level), np.mean([each.psi for each in scores], axis=0)
        estimate, slopes, blank = means[1:] - means[0], log_ratio_slopes(np.ones(len(means))), 1.0
        if ratio:
            try:
                check_ratio(levels, f"the mean of {sample.outcome}", level, y=sample.y)
                estimate, slopes = np.log(means[1:] / means[0]), log_ratio_slopes(means)
            except InputError:
                if needed:
                    raise
                blank = np.nan
        # Satterthwaite's degrees of freedom, from each level's part in a contrast.
        parts = np.square(slopes) * np.diag(spread.covariance)[:, None] + 1e-150
        dof = 1 / (np.square(parts / parts.sum(axis=0)).T @ (1 / spread.dof))
        joint = Uncertainty(slopes.T @ spread.covariance @ slopes, np.minimum(dof, self.smallest - 1))
        table = lines(estimate, joint, level, logged=ratio) * blank
        band = (estimate + np.outer([-1, 1], joint.joint_margin(level, self.settings["seed"]))) * blank
        units = len(sample.y) if sample.clusters is None else int(sample.clusters.max()) + 1
        effects = Layer(np.eye(len(means))[:, 1:], 0.0)
        function, ends = mean_of([fit.then(effects).function for fit in fits]), mean_range(sample.y)
        answer = ArmsAnswer(
            **{name: table[name].to_numpy() for name in COLUMNS},
            band_lower=np.exp(band[0]) if ratio else band[0],
            band_upper=np.exp(band[1]) if ratio else band[1],
            joint_p_value=joint_p_value(np.eye(len(estimate)), estimate, joint, units) * blank,
            levels=within(levels, *ends),
            predictor=Predictor(sample.encoder, at_most(function, float(np.ptp(ends)))),
        )
        return _Estimated(answer, fits, estimate + (psi - means) @ slopes)


def _to_levels(count: int) -> Array:
    """From the control's mean and the effects to each arm's mean."""
    return np.vstack([np.ones(count), np.eye(count)[1:]])


def several_arms(sample: Sample, learners: Learners, plan: Plan, settings: dict[str, Any]) -> ArmsResult:
    assert sample.arms is not None
    arms, method, every = Arms(sample, learners, plan, settings), settings["method"], np.ones(len(sample.y), dtype=bool)
    law = arms.laws[0][0]
    rejection = judge_arms(sample, sample.arm, law.fitter, arms.baseline, huber=method == "huber")
    wild = rejection.outliers
    found = {"mean": arms.estimate(Outcome(sample.y, every), needed=method == "mean" or not wild.any())}
    inliers = Outcome(rejection.inlier_outcome, ~wild)
    found["shift"] = arms.estimate(inliers, needed=method == "shift") if wild.any() else found["mean"]
    if method == "huber":
        found["huber"] = arms.estimate(Outcome(rejection.huber_outcome, every), needed=True)
    chosen, rows, balance = found[method], sample.rows, arms.balance(every) * sample.weights[:, None]
    decision = decide(
        rejection.residuals, rejection.scale, wild, sample.t, balance.sum(axis=1), units=sample.clusters, noun="answer"
    )
    beyond = max(chosen.fits[0].beyond_splines, *(each.fit.beyond_splines for each in arms.laws[0]))
    kept = ~wild if method == "shift" else every
    notes, findings = zip(*(overlap.describe() for overlap in arms.overlaps), strict=True)
    assumed, warned = about_additive(sample)
    chances = (
        [each.mean for each in arms.within.laws] if arms.within else [each.propensity for each in arms.overlaps[1:]]
    )
    return ArmsResult(
        **{name: value for name, value in vars(chosen.answer).items() if name != "predictor"},
        outcome=sample.outcome,
        treatment=sample.treatments[0],
        control=sample.arms[0],
        arms=sample.arms[1:],
        comparison=settings["comparison"],
        level=settings["level"],
        method=method,
        reason=f"{COUNTED[method]} {decision.advice}",
        inliers=found["shift"].answer,
        all_rows=found["mean"].answer,
        chosen=chosen.answer,
        psi_values=rows.expand(chosen.psi),
        effects=rows.expand(np.mean([fit.theta[:, 1:] for fit in chosen.fits], axis=0)),
        propensity=rows.expand(np.column_stack(chances)),
        weights=rows.expand(rejection.weights),
        outliers=rows.expand(wild, fill=False),
        scores=Scores(rows, sample.weights, sample.clusters, crossed=sample.crossed),
        diagnostics={
            "n_rows": dict(zip(sample.arms, np.bincount(sample.arm).tolist(), strict=True)),
            "effective_rows": dict(zip(sample.arms, balance.sum(axis=0) ** 2 / (balance**2).sum(axis=0), strict=True)),
            "unmatched_share": max(overlap.unmatched for overlap in arms.overlaps),
            "cross_fitting": law.fitter.description,
            "outcome_learners": chosen.fits[0].members,
            "treatment_learners": law.fit.members,
        },
        methods=describe(sample, settings, chosen.fits[0], law, arms.overlaps, wild, beyond),
        covariate_balance=between_arms(sample, sample.weights * arms.balance(kept).sum(axis=1), "ate"),
        findings=distinct(
            [*_about_rejection(sample, rejection, decision, method), *sum(findings, warned), *about_blanks(sample)]
        ),
        notes=(
            *sample.notes,
            *assumed,
            *(f"{name}: {each}" for name, own in zip(arms.names, notes, strict=True) for each in own),
        ),
        settings=settings,
    )


def _about_rejection(sample: Sample, rejection: Rejection, decision: Decision, method: str) -> list[Finding]:
    if not decision.matters:
        return []
    tail = finding("real_tail", outcome=sample.outcome, n_rows=rejection.outliers.sum())
    return [tail] * (method != "mean" and decision.real_tail) + apart_finding(sample, rejection, decision, method)
