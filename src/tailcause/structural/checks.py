"""Checks on a finished fit. Each gives its diagnostics, and a warning only if the estimate may mislead."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.errors import FitError
from tailcause.inference.groups import score_test
from tailcause.inference.influence import average
from tailcause.results.finding import uncoded
from tailcause.results.text import number, p_text
from tailcause.structural.adequacy import family_findings
from tailcause.structural.findings import ALARM, Finding, Fitted
from tailcause.structural.laws import Extreme
from tailcause.structural.newton import UNFIT
from tailcause.structural.problem import Layout
from tailcause.structural.screening import WILD_SPREADS, isolated
from tailcause.structural.treatment import MIN_PROPENSITY
from tailcause.structural.wording import treatment_names


def run_checks(fitted: Fitted, chances: Array | None, outside: Array) -> tuple[dict[str, Any], tuple[Any, ...]]:
    findings = [
        _overlap(fitted),
        _dominance(fitted),
        _intricacy(fitted),
        *_wild_covariates(fitted),
        *_extrapolation(fitted),
        _end_point(fitted),
    ]
    if fitted.model.family is not None:
        findings += [_discreteness(fitted), *family_findings(fitted, chances, outside), _linearity(fitted)]
    diagnostics = {name: value for found, _ in findings for name, value in found.items()}
    return diagnostics, uncoded(text for _, text in findings if text)


def _overlap(fitted: Fitted) -> Finding:
    law, t, name = fitted.split.treatment, fitted.model.problem.t, fitted.sample.treatments[0]
    unexplained, thin = float(law.residual.var() / t.var()), int(law.thin.sum())
    overlap: dict[str, Any] = {"unexplained_treatment_variance": unexplained, "rows_with_bounded_weight": thin}
    consequence = (
        "No row was trimmed, so the estimate is still for all rows, but for those it rests on the model and not on "
        "comparisons. Restrict the data to where the treatment varies, or drop covariates that affect only it."
    )
    text = None
    if law.propensity is not None:
        overlap |= {"min_propensity": float(law.propensity.min()), "max_propensity": float(law.propensity.max())}
        if thin > max(0.1 * len(t), 15):
            text = (
                f"Overlap is poor: {thin:,} of {len(t):,} rows have a chance of treatment below {MIN_PROPENSITY:.0%} "
                f"or above {1 - MIN_PROPENSITY:.0%}. {consequence}"
            )
    elif unexplained < 0.05:
        text = f"Overlap is poor: the covariates explain {1 - unexplained:.1%} of the variance of {name}. {consequence}"
    elif thin > max(0.1 * len(t), 15):
        text = f"Overlap is poor: in {thin:,} of {len(t):,} rows the covariates almost fix {name}. {consequence}"
    return {"overlap": overlap}, text


def _intricacy(fitted: Fitted) -> Finding:
    if fitted.split.remainder < 1:
        return {}, None
    return {}, (
        "The covariates drive both the outcome and the treatment in a pattern too intricate to learn in "
        f"full. The error was widened {np.hypot(1, fitted.split.remainder):.1f} times to allow for that, and may still "
        "be too small. If you know the pattern, such as an eligibility rule, add it as a covariate."
    )


def variance_shares(psi: Array, weights: Array) -> Array:
    squares = average(psi, weights)[1] ** 2
    return squares / (squares.sum() or 1)


def _dominance(fitted: Fitted) -> Finding:
    shares = variance_shares(fitted.split.influences[0].psi[:, 0], fitted.model.problem.weights)
    top = np.argsort(-shares, kind="stable")[:5]
    found = {"influential_rows": tuple(fitted.labels(top)), "influential_shares": shares[top]}
    if shares[top[0]] < 0.35 + 0.6 * np.exp(-len(shares) / 500):
        return found, None
    return found, (
        f"One row ({fitted.labels(top)[0]}) makes up {shares[top[0]]:.0%} of the estimate's variance, so the answer "
        "leans on it. Check its values, and fit again without it."
    )


def _linearity(fitted: Fitted) -> Finding:
    """A score test for the square and the cube of the part of T that X does not explain."""
    if fitted.sample.binary:
        return {}, None
    problem, split = fitted.model.problem, fitted.split
    assert isinstance(problem.loss, Layout)
    root = problem.loss.leverage(split.theta, problem.t, problem.constants)[:, :1] * np.sqrt(problem.weights)[:, None]
    part = split.treatment.residual / (split.treatment.residual.std() or 1)
    variance = (split.treatment.chances * (split.treatment.nodes - problem.t + split.treatment.residual) ** 2).sum(
        axis=0
    )
    line, held = np.column_stack([np.ones(len(part)), part, variance / variance.mean()]), np.clip(part, -4, 4)
    bends = np.column_stack([held**2, held**3])
    bends -= line @ np.linalg.lstsq(line * root, bends * root, rcond=1e-8)[0]
    scores = bends * (split.gradient[:, 0] * problem.weights)[:, None]
    statistic = score_test(scores / (np.linalg.norm(scores, axis=0) + 1e-300), problem.clusters, problem.crossed)[0]
    p_value = float(np.exp(-statistic / 2))
    if p_value > ALARM:
        return {"linearity_p_value": p_value}, None
    return {"linearity_p_value": p_value}, (
        f"The effect of {fitted.sample.treatments[0]} is not a straight line ({p_text(p_value)}), so one "
        "slope can hide it. Use dose_response (the command: tailcause curve) to see the curve."
    )


def _discreteness(fitted: Fitted) -> Finding:
    """A heap in an outcome that the family takes as continuous, or a yes/no outcome that is predicted perfectly."""
    family, problem, name = fitted.model.family, fitted.model.problem, fitted.sample.outcome
    assert family is not None
    values, counts = np.unique(fitted.sample.y, return_counts=True)
    if family.outcomes.whole_line and len(family.indices) > 1 and counts.max() > max(0.4 * counts.sum(), 15):
        if counts.max() > 0.8 * counts.sum():
            raise FitError(f"{name} is {number(values[counts.argmax()])} in over 80% of rows. {UNFIT}")
        return {}, (
            f"{name} is exactly {number(values[counts.argmax()])} in {counts.max() / counts.sum():.0%} of rows, which "
            f"the {family.name} family cannot describe: its location follows that heap and is not a mean. For an "
            "effect on the mean, use the linear family, cate or dose_response."
        )
    if len(values) == 2 and not family.outcomes.whole_line:
        null = np.tile(problem.start, (len(problem.y), 1))
        if problem.values(fitted.split.theta).sum() < 0.05 * problem.values(null).sum():
            return {}, (
                f"{name} is predicted almost perfectly, so the effect on the {family.indices[0].meaning} has no "
                "finite estimate and the interval means little. Use the linear family, for a difference in means."
            )
    return {}, None


def _wild_covariates(fitted: Fitted) -> Iterator[Finding]:
    sample, x = fitted.sample, fitted.x
    for a in np.flatnonzero(np.maximum(x.max(axis=0), -x.min(axis=0)) > WILD_SPREADS):
        if len(rows := np.flatnonzero(isolated(x[:, a]))):
            yield (
                {},
                (
                    f"{sample.encoder.names[a]} is {number(sample.x[rows[0], a])} in {sample.rows.text(rows)}, "
                    "far from its other values, which weakens the adjustment for it. If that is a code for a missing "
                    "value, blank it."
                ),
            )


def _extrapolation(fitted: Fitted) -> Iterator[Finding]:
    low, high = fitted.sample.t.min(), fitted.sample.t.max()
    for value in fitted.question.treatments:
        if not low <= value <= high:
            yield (
                {},
                (
                    f"{fitted.sample.treatments[0]} = {value:g} is outside the data, which run from {number(low)} to "
                    f"{number(high)}. The answer rests on the straight line alone. Choose a value in that range."
                ),
            )


def _end_point(fitted: Fitted) -> Finding:
    model, question = fitted.model, fitted.question
    if question.threshold is None or model.family is None or not model.family.ends:
        return {}, None
    for name, value in zip(treatment_names(fitted.sample, question), question.treatments, strict=True):
        law = model.law(fitted.split.theta, model.t.standardise(value))
        assert isinstance(law, Extreme)
        ends = law.location - law.scale / np.minimum(law.shape, -1e-9)
        if ends.max() <= model.y.standardise(question.threshold):
            return {}, (
                f"At {name} the fitted tail ends at {number(model.y.restore(ends.max()))}, short of "
                f"{question.threshold:g}, so that chance is estimated as 0. Fitted ends are often passed: quote the "
                "upper limit, which allows for a tail that goes on."
            )
    return {}, None
