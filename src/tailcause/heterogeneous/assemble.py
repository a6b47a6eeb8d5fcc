"""Gather the answers, with their diagnostics and findings, into a result."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.diagnostics.additive import about_additive
from tailcause.diagnostics.blanks import about_blanks
from tailcause.errors import InputError
from tailcause.heterogeneous.methods import describe
from tailcause.heterogeneous.pipeline import Estimated, Pipeline
from tailcause.heterogeneous.rejection import Outcome
from tailcause.heterogeneous.result import Answer, CateResult
from tailcause.heterogeneous.variation import find_variation, profile
from tailcause.heterogeneous.verdict import COUNTED, judge, rejection_findings, wildest
from tailcause.nuisance.allowance import allowance_findings
from tailcause.nuisance.balance import under_overlap
from tailcause.results.comparison import COLUMNS
from tailcause.results.scores import Scores
from tailcause.robust.decision import NEGLIGIBLE, Decision


def assemble(pipeline: Pipeline, method: str, level: float, settings: dict[str, Any]) -> CateResult:
    sample, rejection, population = pipeline.sample, pipeline.rejection, pipeline.population
    every = np.ones(len(sample.y), dtype=bool)
    overlap = pipeline.overlap
    balance = overlap.balancing_weights(every) * sample.weights * overlap.tilt
    decision = judge(pipeline, balance)
    mean = pipeline.estimate(Outcome(sample.y, every), level)
    found = {"mean": mean, "shift": mean}
    if rejection.outliers.any():
        inliers = Outcome(rejection.inlier_outcome, ~rejection.outliers, pipeline.least)
        found["shift"] = pipeline.estimate(inliers, level, None if method == "shift" else mean)
    if method == "huber":
        found["huber"] = pipeline.estimate(Outcome(rejection.huber_outcome, every, pipeline.least), level)
    if method == "mean" and decision.real_tail and decision.errors.any():
        found["without errors"] = pipeline.estimate(Outcome(sample.y, ~decision.errors), level, mean)
    chosen, but_errors = found[method], found.get("without errors")
    doubtful = decision.errors if but_errors else rejection.outliers
    differ = (
        decision.matters
        and decision.errors.any()
        and _differ((but_errors or found["shift"]).answer, found["mean"].answer)
    )

    rows, averaged = sample.rows, sample.rows.keep(population)
    weights = (sample.weights * overlap.tilt)[population]
    heterogeneity_p_value, modifiers, bands = _variation(pipeline, chosen, weights, level)
    notes, findings = about_additive(sample) if pipeline.within else overlap.describe()
    findings += allowance_findings(chosen.allowance, chosen.answer.se)
    findings = [*rejection_findings(pipeline, decision, method, found), *findings, *about_blanks(sample)]
    reason, diagnostics = (
        f"{COUNTED[method]} {_advice(pipeline, decision, found)}",
        _diagnostics(pipeline, chosen, balance),
    )
    if settings["comparison"] == "ratio":
        found = {name: _ratio(pipeline, each, level, each is chosen) for name, each in found.items()}
        chosen, but_errors = found[method], found.get("without errors")
    riesz_square = pipeline.within.riesz(every)[:, 0] ** 2 if pipeline.within else overlap.riesz_square()
    assert sample.arms is not None
    return CateResult(
        comparison=settings["comparison"],
        levels=chosen.answer.levels,
        **{name: getattr(chosen.answer, name) for name in ("estimate", "se", "ci_lower", "ci_upper", "p_value")},
        level=level,
        psi_values=averaged.expand(chosen.psi),
        scores=Scores(
            averaged,
            weights,
            pipeline.clusters,
            riesz_square[population] * population.mean(),
            chosen.residual_square[population],
            pipeline.treated[population],
            pipeline.crossed,
            chosen.allowance,
        ),
        outcome=sample.outcome,
        treatment=sample.treatments[0],
        arms=sample.arms,
        estimand=overlap.estimand.name,
        method=method,
        reason=reason,
        inliers=found["shift"].answer,
        all_rows=found["mean"].answer,
        chosen=chosen.answer,
        n_doubtful=int(doubtful.sum()) if differ else 0,
        but_errors=but_errors.answer if but_errors else None,
        effects=rows.expand(chosen.effects),
        propensity=rows.expand(pipeline.laws[0].mean if pipeline.within else overlap.propensity),
        weights=rows.expand(rejection.weights),
        outliers=rows.expand(rejection.outliers, fill=False),
        trimmed=rows.expand(~population, fill=False),
        heterogeneity_p_value=heterogeneity_p_value,
        modifiers=modifiers,
        profile=bands,
        treated=rows.expand(pipeline.treated, fill=False),
        residuals=rows.expand(rejection.residuals / rejection.scale),
        rejected=wildest(pipeline, rejection.outliers),
        diagnostics=diagnostics | {"repeat_estimates": chosen.repeats},
        methods=describe(
            sample, settings, chosen.models[0][0], pipeline.laws[0], [overlap], rejection.outliers, chosen.allowance
        ),
        covariate_balance=under_overlap(overlap, chosen.used),
        findings=tuple(findings),
        notes=(*sample.notes, *notes),
        settings=settings,
    )


def _ratio(pipeline: Pipeline, found: Estimated, level: float, needed: bool) -> Estimated:
    """An answer that is only shown beside the estimate may have no ratio."""
    try:
        return pipeline.as_ratio(found, level)
    except InputError:
        if needed:
            raise
        blank: dict[str, Any] = dict.fromkeys(COLUMNS, np.nan)
        return replace(found, answer=replace(found.answer, **blank))


def _differ(without: Answer, every: Answer) -> bool:
    """Whether either end of the interval moves by enough to matter."""
    moves = (every.ci_lower - without.ci_lower, every.ci_upper - without.ci_upper)
    return max(map(abs, moves)) > NEGLIGIBLE * without.se


def _advice(pipeline: Pipeline, decision: Decision, found: dict[str, Estimated]) -> str:
    if pipeline.two_valued:
        return "The outcome has two values, so no row counts as wild."
    mean, inliers = found["mean"].answer, found["shift"].answer
    # A tail can move both arms' means and leave their difference alone.
    if (
        decision.real_tail
        and not decision.errors.any()
        and abs(mean.estimate - inliers.estimate) < NEGLIGIBLE * mean.se
    ):
        return "The outlying values continue from the bulk as a real tail would; here the two effects are close."
    return decision.advice


def _variation(
    pipeline: Pipeline, chosen: Estimated, weights: Array, level: float
) -> tuple[float, pd.DataFrame, pd.DataFrame]:
    sample, population, psi = pipeline.sample, pipeline.population, chosen.psi
    if not sample.x.shape[1]:
        return np.nan, pd.DataFrame({"covariate": [], "p_value": []}), pd.DataFrame()
    x = sample.x if population.all() else sample.x[population]
    # A score's variance is inverse to e (1 - e), so this weighting gives the test most power.
    precision = (sample.weights * pipeline.overlap.chances.prod(axis=0))[population]
    variation = find_variation(psi, x, precision, pipeline.clusters, pipeline.crossed)
    order = np.lexsort((-variation.strength, variation.p_values))
    adjusted = np.minimum(variation.p_values[order] * len(order), 1)
    modifiers = pd.DataFrame({"covariate": np.array(sample.encoder.names)[order], "p_value": adjusted})
    bands = profile(
        psi, chosen.effects[population], x[:, order[0]], weights, pipeline.clusters, pipeline.crossed, level
    )
    return variation.p_value, modifiers, bands


def _diagnostics(pipeline: Pipeline, chosen: Estimated, balance: Array) -> dict[str, Any]:
    sample, outliers = pipeline.sample, pipeline.rejection.outliers
    facts: dict[str, Any] = {"n_rows": len(sample.y), "n_trimmed": int(np.count_nonzero(~pipeline.population))}
    for name, arm in (("treated", pipeline.treated), ("control", ~pipeline.treated)):
        facts[f"n_{name}"] = int(np.count_nonzero(arm & pipeline.population))
        facts[f"effective_{name}"] = float(balance[arm].sum() ** 2 / np.square(balance[arm]).sum())
        facts[f"rejected_share_{name}"] = float(np.average(outliers[arm], weights=sample.weights[arm]))
    size, law = sample.weights * np.abs(sample.y), pipeline.laws[0]
    return facts | {
        "rejected_share_of_outcome": float(size[outliers].sum() / size.sum()),
        "n_clusters": None if sample.clusters is None else int(sample.clusters.max()) + 1,
        "cross_fitting": law.fitter.description,
        "outcome_learners": chosen.models[0][0].members,
        "treatment_learners": law.fit.members,
        "bias_allowance": chosen.allowance / (chosen.answer.se or 1),
        "unmatched_share": pipeline.overlap.unmatched,
        "two_valued_outcome": pipeline.two_valued,
    }
