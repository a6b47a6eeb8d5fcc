"""What the shared core gives a curve: the folds, the laws of the doses, their overlap, and the balancing weights."""

from dataclasses import dataclass, replace

import numpy as np

from tailcause._types import Array
from tailcause.data.clusters import constant_within
from tailcause.data.sample import Sample
from tailcause.diagnostics.additive import about_additive
from tailcause.dose.options import Options
from tailcause.dose.study import Study
from tailcause.estimands.populations import estimand_of
from tailcause.inference.folds import Folds
from tailcause.learners.crossfit import CrossFitter
from tailcause.learners.ridge import beyond_lines
from tailcause.nuisance.overlap import Overlap, dose_findings
from tailcause.nuisance.plan import FOLDS, Plan
from tailcause.nuisance.treatment import TreatmentLaw, fit_treatment
from tailcause.results.finding import Finding

CAP = 2.5
"""The bound on the density ratio up to 800 rows. Unbounded, its variance is infinite under ordinary confounding."""
BENT_Z = 3.0


@dataclass(frozen=True)
class Nuisances:
    fitters: list[CrossFitter]
    """One for each repeat."""
    laws: list[TreatmentLaw]
    """One for each dose."""
    overlap: Overlap | None
    """For two arms."""
    ratio: Array
    """(n,): the weight that makes the rows at each dose stand for the whole population."""
    cap: float
    notes: list[str]
    findings: list[Finding]
    population: Array | None = None
    """The weights by which the curve is averaged over the rows, if not the sampling weights."""
    additive: bool = False
    """Whether levels are absorbed. The outcome's model then speaks alone, with neither weights nor a learner."""

    @classmethod
    def of(cls, sample: Sample, study: Study, options: Options) -> Nuisances:
        problem, estimand = study.problem, estimand_of(options.estimand, sample)
        # The rest of a unit gives away a dose that they share, so such units stay whole even beside their indicators.
        shared = problem.units is not None and constant_within(problem.dose[:, 0], problem.units)
        sample = replace(
            sample, y=problem.y, t=problem.dose, x=problem.x, weights=problem.weights, clusters=problem.units
        )
        fitters = _fitters(replace(sample, nested=()) if shared else sample, study, options)
        laws = [fit_treatment(fitters[0], dose, sample.binary) for dose in problem.dose.T]
        if sample.absorbed:
            share = estimand.share(np.full(len(problem.y), 0.5), sample.treated)
            notes, findings = about_additive(
                replace(sample, absorbed={k: v[study.order] for k, v in sample.absorbed.items()})
            )
            return cls(fitters, laws, None, np.ones(len(share)), np.inf, notes, findings, problem.weights * share, True)
        if not sample.binary:
            cap = CAP * max(len(problem.y) / 800, 1) ** 0.25
            findings = dose_findings(laws, sample.treatments, study.covariate_names)
            return cls(fitters, laws, None, _density_ratio(laws, cap), cap, [], findings)
        overlap = Overlap.of(sample, laws[0], estimand, names=study.covariate_names)
        overlap.refuse_unidentified()
        ratio = overlap.tilt * overlap.balancing_weights(np.ones(len(problem.y), dtype=bool))
        return cls(
            fitters, laws, overlap, ratio, float(ratio.max()), *overlap.describe(), problem.weights * overlap.share
        )

    @property
    def effective_share(self) -> float:
        """Kish's effective sample size under the ratio, as a share of the rows."""
        return float(self.ratio.mean() ** 2 / np.square(self.ratio).mean())

    def bends(self) -> Array:
        """(n, at most k): what each dose's mean holds beyond a line in each covariate, where that predicts the dose.

        With these as covariates, whatever the outcome's model misses along them cannot pass for an effect.
        """
        x, found = self.fitters[0].x, []
        for law in [] if self.additive else self.laws:
            bend = beyond_lines(law.mean - law.mean.mean(), x, 1e-6)
            score = bend * (law.values - law.mean + bend)
            if score.sum() > BENT_Z * np.linalg.norm(score) and bend.std() > 1e-3:
                found.append(bend)
        return np.array(found).reshape(len(found), len(x)).T


def _fitters(sample: Sample, study: Study, options: Options) -> list[CrossFitter]:
    shared = {name: getattr(options, name) for name in ("seed", "n_folds", "n_repeats", "n_jobs", "progress")}
    plan, n = Plan(**shared, own_learner=options.published or options.learner is not None), len(sample.y)
    if sample.absorbed:  # The doses' laws then serve only to describe them, for which one fit of the splines will do.
        return plan.over(sample, [None])
    if not (study.groupings[0].serial and options.cross_fits):
        return plan.fitters(sample)
    lags = max(options.dose_lags or 0, options.outcome_lags or 0)
    buffer = min(int(np.sqrt(n) / 2) + lags, n // 10) if options.buffer is None else options.buffer
    shifts = [plan.rng(repeat).uniform(-0.4, 0.4) if repeat else 0.0 for repeat in range(options.n_repeats)]
    return plan.over(sample, [Folds.blocks(n, options.n_folds or FOLDS, buffer, shift) for shift in shifts])


def _density_ratio(laws: list[TreatmentLaw], cap: float) -> Array:
    """f(doses) / f(doses | covariates), both normal on the scales on which the doses are modelled.

    The bound grows with the sample, so that a large one is protected more fully from a wrong outcome model.
    """
    weights = laws[0].fitter.weights

    def log_density(columns: list[Array]) -> Array:
        values = np.column_stack(columns)
        values = values - np.average(values, axis=0, weights=weights)
        covariance = (values.T * weights) @ values / len(values) + 1e-9 * np.eye(values.shape[1])
        return -(((values @ np.linalg.inv(covariance)) * values).sum(axis=1) + np.linalg.slogdet(covariance)[1]) / 2

    log_ratio = log_density([law.values for law in laws]) - log_density([law.values - law.mean for law in laws])
    return np.exp(np.clip(log_ratio, -2 * np.log(cap), np.log(cap)))
