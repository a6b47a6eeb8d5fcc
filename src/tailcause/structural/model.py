"""A family on standardised data, with the way back to the user's units."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.data.options import check_number, quoted
from tailcause.data.sample import Sample
from tailcause.data.scaling import robust_scale
from tailcause.data.thinning import thinned
from tailcause.errors import InputError
from tailcause.families.effects import as_factors, needs_factor
from tailcause.families.family import Family
from tailcause.families.laws import Law
from tailcause.structural.fitted import ThetaFit
from tailcause.structural.peaks import Threshold
from tailcause.structural.preconditions import check_proportional, isolated
from tailcause.structural.problem import Problem, family_problem
from tailcause.structural.series import pilot
from tailcause.structural.term_selection import always_entered

ROUNDING = 1e-7
"""Noise of this share of the outcome's spread stands in for rounding, so that an exact fit still has a scale."""


@dataclass(frozen=True)
class Scaling:
    """user's value = centre + spread * standardised value. Minima have a negative spread."""

    centre: float = 0.0
    spread: float = 1.0

    def standardise(self, values: Any) -> Any:
        return (values - self.centre) / self.spread

    def restore(self, values: Any) -> Any:
        return self.centre + self.spread * values


@dataclass(frozen=True)
class Model:
    """The user's θ is `shift + matrix @ θ` of the standardised problem."""

    problem: Problem
    family: Family | None
    names: tuple[str, ...]
    shift: Array
    matrix: Array
    y: Scaling = Scaling()
    t: Scaling = Scaling()
    effect: str = "both"
    threshold: Threshold | None = None

    @property
    def span(self) -> str:
        """What a period counts."""
        return "block" if self.threshold is None else self.threshold.span

    def user_theta(self, theta: Array) -> Array:
        return self.shift + theta @ self.matrix.T

    def law(self, theta: Array, t: Array | float) -> Law:
        """The distribution of each row's standardised outcome at the standardised `t`, for an exposure of 1."""
        loss = self.problem.family_loss
        return loss.law(theta, t, self.problem.constants)


def family_model(
    sample: Sample,
    x: Array,
    family: Family,
    given: dict[str, Any],
    effect: str,
    *,
    minima: bool,
    published: bool,
    threshold: Threshold | None,
) -> Model:
    """`given` holds the user's fixed values, such as `scale`, in the user's units."""
    named, sign = family, -1 if minima else 1
    if factor := sign * needs_factor(family, effect):
        check_proportional(sample, given)
        family, y = as_factors(family), Scaling(0.0, sign * float(np.median(sample.y[sample.y > 0])))
    elif threshold is not None:
        excess = np.abs(sample.y - threshold.above)
        y = Scaling(threshold.above, sign * float(np.median(excess[excess > 0])))
    elif family.outcomes.whole_line:
        centre, spread = robust_scale(sample.y)
        y = Scaling(float(centre), sign * float(spread))
    elif any(index.units != "none" for index in family.indices):
        # A quasi-likelihood takes the variance for the mean, and must not seem to know less than it does.
        most = sample.y.var() / sample.y.mean() if family.counts else np.inf
        y = Scaling(0.0, float(min(np.median(sample.y[sample.y > 0]), most)))
    else:
        y = Scaling()
    t = Scaling(float(sample.t.mean()), float(sample.t.std()))

    outcome, fixed = y.standardise(sample.y), _fixed_indices(family, given, y, published)
    if family.outcomes.whole_line and not published:
        outcome += ROUNDING * np.random.default_rng(0).gumbel(size=len(outcome))

    def pose(values: Array, weights: Array) -> Problem:
        doses, first_only = t.standardise(sample.t[:, 0]), effect != "both"
        posed = family_problem(
            family, values, doses, weights, sample.clusters, fixed, published, first_only=first_only, factor=factor
        )
        if sample.exposure is not None:
            start = posed.start - np.log(sample.exposure.mean()) * np.eye(1, len(posed.start))[0]
            posed = replace(posed, offset=np.log(sample.exposure), start=start)
        if sample.bounds is not None:
            posed = replace(posed, bounds=sample.bounds / [1, y.spread])
        posed = replace(posed, absorbed=tuple(sample.absorbed.values()), inflation=sample.inflation)
        return replace(posed, crossed=sample.crossed, baselines=tuple(sample.indicators.tolist()))

    problem = pose(outcome, sample.weights)
    if family.fragile and not published and (wild := _wild_rows(problem, x, sample.y)).any():
        problem = pose(np.where(wild, np.median(outcome), outcome), np.where(wild, 0.0, sample.weights))

    names, shift, matrix = [], np.zeros(len(problem.start)), np.eye(len(problem.start))
    for k, (j, times_t) in enumerate(zip(problem.family_loss.index, problem.family_loss.times_t, strict=True)):
        index = family.indices[j]
        names.append(index.coefficients[times_t])
        matrix[k, k] = y.spread if index.units == "outcome" else 1
        if times_t:
            matrix[k, k] /= t.spread
            matrix[k - 1, k] = -t.centre * matrix[k, k]
        else:
            shift[k] = {"outcome": y.centre, "log outcome": np.log(abs(y.spread)), "none": 0}[index.units]
    return Model(problem, named, tuple(names), shift, matrix, y, t, effect, threshold)


def _wild_rows(problem: Problem, x: Array, y: Array) -> Array:
    """The rows isolated from a robust linear fit, if they are very few or share one value. More are a real tail."""
    rows, residuals = thinned(len(x), 10_000), y
    if 3 * np.unique(y[rows], return_counts=True)[1].max() < len(rows):  # a fit through a heap would isolate the rest
        theta = ThetaFit.of(
            pilot(problem.take(rows), x[rows], always_entered(problem, x.shape[1])), len(problem.start)
        )(x)
        residuals = problem.y - problem.family_loss.indices(theta, problem.t, problem.constants)[0]
    wild = isolated(residuals)
    return wild & (len(np.unique(y[wild])) <= max(2, len(y) // 1000))


def _fixed_indices(family: Family, given: dict[str, Any], y: Scaling, published: bool) -> dict[int, float]:
    options = [index.option for index in family.indices if index.option]
    for name in given:
        if name not in options:
            can = f"It can have {quoted(options)} fixed." if options else "It has nothing to fix."
            raise InputError(f"{name} does not apply to the {family.name} family. {can} Leave {name} out.")
    fixed = {}
    for j, index in enumerate(family.indices):
        value = given.get(index.option or "", index.published if published else None)
        if value is not None:
            check_number(str(index.option), value, above=0 if index.log else -0.9)
            unit = abs(y.spread) if index.units == "log outcome" else 1
            fixed[j] = float(np.log(value / unit) if index.log else value)
    return fixed
