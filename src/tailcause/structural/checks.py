"""Checks on a finished fit. Each gives its diagnostics, and a finding only if the estimate may mislead."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.diagnostics.influential import influential, variance_shares
from tailcause.diagnostics.rows import listed
from tailcause.diagnostics.wording import finding
from tailcause.errors import FitError, InputError
from tailcause.families.laws import Extreme, Peaks
from tailcause.inference.groups import score_test
from tailcause.nuisance.treatment import LEAST_SPREAD, SLICES
from tailcause.results.finding import Finding
from tailcause.results.text import number
from tailcause.structural.adequacy import family_findings
from tailcause.structural.checked import ALARM, Checked, Fitted
from tailcause.structural.newton import UNFIT
from tailcause.structural.preconditions import WILD_SPREADS, isolated
from tailcause.structural.wording import treatment_names


def run_checks(fitted: Fitted, chances: Array | None, outside: Array) -> tuple[dict[str, Any], tuple[Finding, ...]]:
    _refuse_short_periods(fitted)
    checked = [
        _overlap(fitted),
        _dominance(fitted),
        *_wild_covariates(fitted),
        *_extrapolation(fitted),
        _end_point(fitted),
    ]
    if fitted.model.family is not None:
        checked += [_discreteness(fitted), *family_findings(fitted, chances, outside), _linearity(fitted)]
    diagnostics = {name: value for found, _ in checked for name, value in found.items()}
    return diagnostics, tuple(found for _, found in checked if found)


def _refuse_short_periods(fitted: Fitted) -> None:
    model, asked = fitted.model, fitted.asked
    if model.threshold is None or not asked.periods:
        return
    for name, value in zip(treatment_names(fitted.sample, asked), asked.treatments, strict=True):
        rate = np.average(model.law(fitted.split.theta, model.t.standardise(value)).sf(0.0), weights=fitted.weights)
        if min(asked.periods) <= (wait := 1 / (rate * model.threshold.rows_per_span)):
            raise InputError(
                f"period is {min(asked.periods):g}, but at {name} the threshold itself is passed only once in "
                f"{number(wait)} {model.span}s, and the model says nothing short of it. Ask for a longer period."
            )


def _overlap(fitted: Fitted) -> Checked:
    law, overlap = fitted.split.treatment, fitted.overlap
    found: dict[str, Any] = {"unexplained_treatment_variance": float(law.residual.var() / law.t.var())}
    if overlap is None:
        found["rows_with_bounded_weight"] = int(np.sum(law.spread <= LEAST_SPREAD * np.median(law.spread)))
        return {"overlap": found}, None
    found |= {"min_propensity": float(law.mean.min()), "max_propensity": float(law.mean.max())}
    found["rows_with_bounded_weight"] = int(np.count_nonzero(overlap.shortfall))
    return {"overlap": found, "unmatched_share": overlap.unmatched}, None


def _dominance(fitted: Fitted) -> Checked:
    shares = variance_shares(fitted.split.influences[0].psi[:, 0], fitted.weights)
    top = np.argsort(-shares, kind="stable")[:5]
    found = {"influential_rows": tuple(fitted.labels(top)), "influential_shares": shares[top]}
    sample = fitted.sample
    labels = sample.rows.labels[sample.rows.kept]
    # A row whose dose lies far out is fitted so closely that its score shows nothing.
    leans = influential(shares, labels, "estimate") or influential(
        variance_shares(sample.t[:, 0], fitted.weights), labels, "treatment"
    )
    return found, next(iter(leans), None)


def _linearity(fitted: Fitted) -> Checked:
    """A score test for the square and the cube of the part of T that X does not explain."""
    if fitted.sample.binary:
        return {}, None
    problem, split = fitted.model.problem, fitted.split
    root = problem.root_information(split.theta)[:, :1] * np.sqrt(problem.weights)[:, None]
    part = split.treatment.residual / (split.treatment.residual.std() or 1)
    variance = SLICES @ np.square(split.treatment.nodes - problem.t + split.treatment.residual) + 1e-12
    line, held = np.column_stack([np.ones(len(part)), part, variance / variance.mean()]), np.clip(part, -4, 4)
    bends = np.column_stack([held**2, held**3])
    bends -= line @ np.linalg.lstsq(line * root, bends * root, rcond=1e-8)[0]
    scores = bends * (split.gradient[:, 0] * problem.weights)[:, None]
    statistic = score_test(scores / (np.linalg.norm(scores, axis=0) + 1e-300), problem.clusters, problem.crossed)[0]
    p_value = float(np.exp(-statistic / 2))
    bent = (
        None if p_value > ALARM else finding("nonlinear_effect", treatment=fitted.sample.treatments[0], p_value=p_value)
    )
    return {"linearity_p_value": p_value}, bent


def _discreteness(fitted: Fitted) -> Checked:
    """A heap in an outcome that the family takes as continuous, or a yes/no outcome that is predicted perfectly."""
    family, problem, name = fitted.model.family, fitted.model.problem, fitted.sample.outcome
    assert family is not None
    values, counts = np.unique(fitted.sample.y, return_counts=True)
    if family.outcomes.whole_line and len(family.indices) > 1 and counts.max() > max(0.4 * counts.sum(), 15):
        if counts.max() > 0.8 * counts.sum():
            raise FitError(f"{name} is {number(values[counts.argmax()])} in over 80% of rows. {UNFIT}")
        share = counts.max() / counts.sum()
        return {}, finding("point_mass", outcome=name, family=family.name, value=values[counts.argmax()], share=share)
    if len(values) == 2 and not family.outcomes.whole_line:
        null = np.tile(problem.start, (len(problem.y), 1))
        if problem.values(fitted.split.theta).sum() < 0.05 * problem.values(null).sum():
            return {}, finding("separation", outcome=name, parameter=family.indices[0].meaning)
    return {}, None


def _wild_covariates(fitted: Fitted) -> Iterator[Checked]:
    sample, x = fitted.sample, fitted.x
    for a in np.flatnonzero(np.maximum(x.max(axis=0), -x.min(axis=0)) > WILD_SPREADS):
        if len(rows := np.flatnonzero(isolated(x[:, a]))):
            name, labels = sample.encoder.names[a], sample.rows.labels[np.sort(sample.rows.kept[rows])]
            yield {}, finding("covariate_outliers", covariate=name, value=sample.x[rows[0], a], **listed(labels))


def _extrapolation(fitted: Fitted) -> Iterator[Checked]:
    low, high = fitted.sample.t.min(), fitted.sample.t.max()
    for value in fitted.asked.treatments:
        if not low <= value <= high:
            yield {}, finding("extrapolation", treatment=fitted.sample.treatments[0], value=value, low=low, high=high)


def _end_point(fitted: Fitted) -> Checked:
    model, asked = fitted.model, fitted.asked
    if asked.threshold is None or model.family is None or not model.family.ends:
        return {}, None
    for name, value in zip(treatment_names(fitted.sample, asked), asked.treatments, strict=True):
        law = model.law(fitted.split.theta, model.t.standardise(value))
        assert isinstance(law, Extreme | Peaks)
        ends = law.end()
        if ends.max() <= model.y.standardise(asked.threshold):
            end = model.y.restore(ends.max())
            return {}, finding("threshold_beyond_end_point", at=name, end_point=end, threshold=asked.threshold)
    return {}, None
