"""Checks on a finished fit. Each gives its diagnostics, and a warning only if the estimate may mislead."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import special

from tailcause._types import Array
from tailcause.data.sample import Sample
from tailcause.errors import FitError
from tailcause.inference.influence import Uncertainty, average, unit_sums
from tailcause.results.text import number, p_text, rows_text
from tailcause.structural.likelihoods import HIGH, LOW
from tailcause.structural.model import Model
from tailcause.structural.newton import UNFIT
from tailcause.structural.problem import Layout
from tailcause.structural.rungs import Split
from tailcause.structural.screening import WILD_SPREADS, isolated
from tailcause.structural.targets import TAIL_TARGETS, Question
from tailcause.structural.treatment import MIN_PROPENSITY

Finding: TypeAlias = tuple[dict[str, Any], str | None]

ALARM = 5e-4
"""The p-value below which a check warns. Several checks run on every fit, and clean data must stay quiet."""
MAX_OUTSIDE = 0.2
_NORMAL_L_KURTOSIS = 0.1226


@dataclass(frozen=True)
class Fitted:
    sample: Sample
    model: Model
    question: Question
    split: Split
    x: Array
    """The standardised covariates."""

    def labels(self, rows: Array) -> list[str]:
        return [self.sample.rows.label(i) for i in rows]


def survival(model: Model, theta: Array) -> Array | None:
    """Each row's fitted chance of a larger outcome: uniform if the family is right. Ties at an atom are spread out."""
    if model.family is None or "exceedance" not in model.family.targets:
        return None
    y, law = model.problem.y, model.law(theta, model.problem.t)
    above = law.sf(y)
    if model.family.outcomes.whole_line:
        return above
    return above + np.random.default_rng(0).random(len(y)) * (law.sf(y - 1e-9 * np.maximum(y, 1e-290)) - above)


def outside_range(model: Model, theta: Array, chances: Array | None) -> Array:
    """The rows that were set aside, or that lie well beyond anything the fitted distribution would give."""
    problem = model.problem
    outside = problem.weights == 0
    rare = 0.01 / len(outside)
    if chances is not None and len(suspects := np.flatnonzero(np.minimum(chances, 1 - chances) < rare)):
        law, y = model.law(theta[suspects], problem.t[suspects]), problem.y[suspects]
        # Where the fitted noise is narrow, error in θ alone can look wild, so a typical row's room is the least.
        typical = model.law(np.median(theta, axis=0), float(np.median(problem.t)))
        room = 2 * np.maximum(*(each.isf(0.25) - each.isf(0.75) for each in (law, typical)))
        outside[suspects] |= (y > law.isf(rare) + room) | (y < law.isf(1 - rare) - room)
    return outside


def run_checks(fitted: Fitted, chances: Array | None, outside: Array) -> tuple[dict[str, Any], tuple[str, ...]]:
    findings = [
        _overlap(fitted),
        _dominance(fitted),
        _intricacy(fitted),
        *_wild_covariates(fitted),
        *_extrapolation(fitted),
    ]
    if fitted.model.family is not None:
        findings += [_range(fitted, chances, outside), _linearity(fitted), _discreteness(fitted)]
    if chances is not None:
        findings += [_shape(fitted, chances[~outside]), _fixed_spread(fitted, chances[~outside])]
    diagnostics = {name: value for found, _ in findings for name, value in found.items()}
    return diagnostics, tuple(text for _, text in findings if text)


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


def _range(fitted: Fitted, chances: Array | None, outside: Array) -> Finding:
    family, rows = fitted.model.family, np.flatnonzero(outside)
    assert family is not None
    layout = fitted.model.problem.loss
    assert isinstance(layout, Layout)
    bounded = family.bounded_loss is not None and not layout.exact
    rows = rows[np.argsort(-np.abs(fitted.sample.y[rows] - np.median(fitted.sample.y)), kind="stable")]
    found: dict[str, Any] = {"n_outside_range": len(rows), "rows_outside_range": tuple(fitted.labels(rows[:100]))}
    if bounded and chances is not None:
        limits = -np.expm1(-np.exp([-HIGH, -LOW]))
        found["n_bounded_scores"] = int(((chances < limits[0]) | (chances > limits[1])).sum())
    if not len(rows):
        return found, None
    if len(rows) > max(MAX_OUTSIDE * len(outside), 3) and not layout.exact:
        raise FitError(
            f"{len(rows):,} of {len(outside):,} rows are far outside the fitted {family.name} model. {UNFIT}"
        )
    if (fitted.model.problem.weights[rows] == 0).all():
        handling = "were left out"
    else:
        handling = "were given little weight" if bounded else "were kept, and may decide the estimate"
    if family.outcomes.whole_line and fitted.question.name == "beta":
        mean, se = found["mean_effect_all_rows"], found["mean_effect_all_rows_se"] = _mean_effect(fitted)
        handling += (
            f"; with every row counted in full, the effect on the mean is {number(mean, se)} (se {number(se, se)})"
        )
    instead = "the gev family for a heavy tail, or " if family.maxima and len(family.indices) == 2 else ""
    return found, (
        f"{fitted.sample.outcome} is far outside the range of the fitted {family.name} model in "
        f"{rows_text(fitted.sample.rows.labels[fitted.sample.rows.kept[rows]])} (the furthest is "
        f"{number(fitted.sample.y[rows[0]])}). Such values {handling}. Check whether they are errors; if they are real "
        f"and part of the question, use {instead}cate or dose_response."
    )


def _mean_effect(fitted: Fitted) -> tuple[float, float]:
    """The fitted slope plus the least-squares slope of every row's residual on its unexplained treatment."""
    sample, model, theta = fitted.sample, fitted.model, fitted.split.theta
    residual = model.y.standardise(sample.y) - theta[:, 0] - theta[:, 1] * model.problem.t
    part = fitted.split.treatment.residual
    psi = theta[:, 1] + part * (residual - residual.mean()) / np.average(part**2, weights=sample.weights)
    mean, contributions = average(psi * model.matrix[1, 1], sample.weights)
    return float(mean), float(Uncertainty.of(contributions, sample.clusters).se[0])


def _shape(fitted: Fitted, chances: Array) -> Finding:
    """The L-skewness and L-kurtosis of the normal scores, against those of a normal sample."""
    family, n = fitted.model.family, len(chances)
    assert family is not None
    scores, rank = np.sort(-special.ndtri(np.clip(chances, 1e-5, 1 - 1e-5))), (2 * np.arange(n) + 1) / n - 1
    second, third, fourth = np.polynomial.legendre.legvander(rank, 3)[:, 1:].T @ (scores - scores.mean())
    gaps = np.array([third, fourth]) / (second or 1) - [0, _NORMAL_L_KURTOSIS]
    p_value = float(np.exp(-n * (gaps**2 / [0.19, 0.09]).sum() / 2))  # the ratios' variances in a normal sample
    found = {"shape_check": {"skewness_gap": float(gaps[0]), "kurtosis_gap": float(gaps[1]), "p_value": p_value}}
    tail = fitted.question.name in TAIL_TARGETS
    # Error in θ blurs the residuals a little at any size, so the gap must matter as well as be significant.
    if p_value > ALARM / 5 or np.abs(gaps).max() < (0.06 if tail else 0.09):
        return found, None
    if abs(gaps[0]) > abs(gaps[1]):
        how = "more skewed to the extreme side" if gaps[0] > 0 else "less skewed to the extreme side"
    else:
        how = "heavier in the tails" if gaps[1] > 0 else "lighter in the tails"
    matter = (
        "This target depends on that shape" if tail else "A shift of the whole distribution is still estimated well"
    )
    other = "family='gev'" if family.maxima and len(family.indices) == 2 else "another family"
    return found, (
        f"The residuals do not have the {family.name} shape: they are {how} ({p_text(p_value)}). {matter}. "
        f"Look at the QQ plot, and compare with {other}."
    )


def _fixed_spread(fitted: Fitted, chances: Array) -> Finding:
    layout = fitted.model.problem.loss
    assert isinstance(layout, Layout)
    held = [index.option for j, index in enumerate(layout.family.indices) if j not in layout.index and index.log]
    if not held:
        return {}, None
    ratio = float(np.ptp(np.quantile(special.ndtri(np.clip(chances, 1e-300, 1 - 1e-16)), [0.25, 0.75])) / 1.349)
    if abs(np.log(ratio + 1e-9)) < np.log(1.3) + 4 / np.sqrt(len(chances)):
        return {"residual_spread": ratio}, None
    return {"residual_spread": ratio}, (
        f"The residuals are {number(ratio, ratio / 5)} times as wide as the fixed {held[0]} implies, which makes the "
        f"estimate unreliable. Leave {held[0]} out, and it is learned."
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
    sums = unit_sums(bends * (split.gradient[:, 0] * problem.weights)[:, None], problem.clusters)
    p_value = float(np.exp(-(sums @ np.linalg.lstsq(sums, np.ones(len(sums)), rcond=1e-8)[0]).sum() / 2))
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
                    f"{sample.encoder.names[a]} is {number(sample.x[rows[0], a])} in {rows_text(fitted.labels(rows))}, "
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
