"""Whether the rejected rows are errors or real, and what the user must be told about them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.sample import Sample
from tailcause.diagnostics.rows import listed
from tailcause.diagnostics.wording import finding
from tailcause.heterogeneous.pipeline import Estimated, Pipeline
from tailcause.heterogeneous.rejection import Rejection
from tailcause.heterogeneous.result import ROWS_LISTED
from tailcause.inference.influence import Uncertainty
from tailcause.nuisance.regression import probability
from tailcause.results.finding import Finding
from tailcause.robust.decision import HANDFUL, Decision, decide, real_tail_advice

COUNTED = {
    "mean": "The estimate is the effect on the mean of all rows.",
    "shift": "The estimate is the inlier effect, as method='shift' asks.",
    "huber": "The estimate is the Huber effect, which bounds the pull of wild rows, as asked.",
}
CLEAR_GATHERING = 0.002
"""The p-value below which rows are said to gather in one arm."""
TAIL_REACH = 10.0
"""Values within this multiple of a real tail's largest may still belong to it."""


def judge(pipeline: Pipeline, balance: Array) -> Decision:
    """The decision of the robust core, with `balance` (n,) for each row's weight in the average effect."""
    sample, found = pipeline.sample, pipeline.rejection
    decision = decide(
        found.residuals, found.scale, found.outliers, sample.t, balance, units=sample.clusters, noun="effect"
    )
    return _keeping_subgroup(pipeline, _keeping_stretched_tail(pipeline, decision))


def _keeping_stretched_tail(pipeline: Pipeline, decision: Decision) -> Decision:
    """Where the tail is real, a treatment that stretches it opens a gap in one arm, and that gap is the effect."""
    found = pipeline.rejection
    if not decision.real_tail or not decision.errors.any():
        return decision
    rest, beyond = found.residuals[~decision.errors], decision.errors
    near = beyond & (found.residuals <= TAIL_REACH * rest.max()) & (found.residuals >= TAIL_REACH * rest.min())
    upward = found.residuals[found.outliers & ~beyond].sum() > 0
    along = beyond & ((found.residuals > 0) == upward)
    # A code for "missing" repeats one value, and is no part of any tail.
    if len(np.unique(pipeline.sample.y[along])) > along.sum() / 2 and _gathering_arm(pipeline, along, CLEAR_GATHERING):
        near |= along
    one_arm = len(np.unique(pipeline.treated[near])) == 1
    if not (one_arm or (near.any() and _gathering_arm(pipeline, near, 0.1))):
        return decision
    return _keeping(decision, near, "the outcome has a real tail whose largest values gather in one arm")


def _keeping_subgroup(pipeline: Pipeline, decision: Decision) -> Decision:
    """Rows that stand apart in one arm, and that the covariates pick out, are a subgroup with a large effect."""
    errors = decision.errors
    if errors.sum() < HANDFUL or not (arm := _gathering_arm(pipeline, errors, 0.05)):
        return decision
    rows = pipeline.treated == (arm == "treated")
    fitter = replace(pipeline.laws[0].fitter, folds=None)
    chance = probability(fitter, errors, "the wild rows", used=rows).theta[errors & rows, 0]
    if np.count_nonzero(chance > 0.6) < max(HANDFUL, 0.1 * len(chance)):
        return decision
    expected = errors & rows
    # Rows at the subgroup's edge are picked out less surely, and are kept too unless errors are common elsewhere.
    expected[errors & rows] = chance > (0.4 if np.median(chance) < 0.5 else 0.0)
    return _keeping(decision, expected, f"the covariates pick out the outlying rows of the {arm} arm as a subgroup")


def _keeping(decision: Decision, real: Array, why: str) -> Decision:
    errors = decision.errors & ~real
    return replace(decision, real_tail=True, errors=errors, advice=real_tail_advice(why, errors, "effect"))


def _wildest_first(rejection: Rejection, among: Array) -> Array:
    rows, z = np.flatnonzero(among), rejection.residuals / rejection.scale
    return rows[np.argsort(-np.abs(z[rows]), kind="stable")]


def wildest(pipeline: Pipeline, among: Array) -> pd.DataFrame:
    sample, rejection = pipeline.sample, pipeline.rejection
    rows, z = _wildest_first(rejection, among)[:ROWS_LISTED], rejection.residuals / rejection.scale
    return pd.DataFrame(
        {
            "row": [sample.rows.label(i) for i in rows],
            "arm": np.array(sample.arms)[pipeline.treated[rows].astype(int)],
            "outcome": sample.y[rows],
            "expected": sample.y[rows] - rejection.residuals[rows],
            "standard deviations": z[rows],
        }
    )


def rejection_findings(
    pipeline: Pipeline, decision: Decision, method: str, found: dict[str, Estimated]
) -> Iterator[Finding]:
    """`found` has the answers under "mean" and "shift"."""
    if not decision.matters:
        return
    sample, rejection = pipeline.sample, pipeline.rejection
    mean, inliers = ((found[name].answer.estimate, found[name].answer.se) for name in ("mean", "shift"))
    if method != "mean" and decision.real_tail:
        yield finding("real_tail", outcome=sample.outcome, n_rows=rejection.outliers.sum(), all_rows=mean)
    yield from apart_finding(sample, rejection, decision, method, all_rows=mean, inliers=inliers)
    doubted = decision.errors if method == "mean" else rejection.outliers
    if doubted.any() and (arm := _gathering_arm(pipeline, doubted, CLEAR_GATHERING)):
        yield finding("concentrated_outliers", treatment=sample.treatments[0], arm=arm, all_rows=mean)


def apart_finding(
    sample: Sample, rejection: Rejection, decision: Decision, method: str, **answers: tuple[float, float]
) -> list[Finding]:
    if not len(apart := _wildest_first(rejection, decision.errors)):
        return []
    return [
        finding(
            "gross_outliers",
            outcome=sample.outcome,
            **listed(sample.rows.labels[sample.rows.kept[apart]]),
            worst=sample.y[apart[0]],
            expected=sample.y[apart[0]] - rejection.residuals[apart[0]],
            included=method == "mean",
            real_tail=decision.real_tail,
            **answers,
        )
    ]


def _gathering_arm(pipeline: Pipeline, rows: Array, p_value: float) -> str | None:
    """The arm in which these rows are more common, if that is significant."""
    weights, treated = pipeline.sample.weights, pipeline.treated
    parts = weights * (treated - np.average(treated, weights=weights)) * (rows - np.average(rows, weights=weights))
    if Uncertainty.of(parts, pipeline.sample.clusters).p_value(parts.sum(keepdims=True)).item() > p_value:
        return None
    return "treated" if parts.sum() > 0 else "control"
