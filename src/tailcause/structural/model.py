"""A family on standardised data, with the way back to the user's units."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.data.options import check_number, quoted
from tailcause.data.sample import Sample
from tailcause.data.scaling import robust_scale
from tailcause.errors import InputError
from tailcause.structural.family import Family
from tailcause.structural.laws import Law
from tailcause.structural.problem import Layout, Problem, family_problem

WILD_SPREADS, WILD_GAP = 100, 20
"""A wild value lies this many robust spreads from the median, and this many times as far out as any other value."""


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

    def user_theta(self, theta: Array) -> Array:
        return self.shift + theta @ self.matrix.T

    def law(self, theta: Array, t: Array | float) -> Law:
        """The distribution of each row's standardised outcome at the standardised treatment `t`."""
        layout = self.problem.loss
        assert isinstance(layout, Layout)
        return layout.family.law(*layout.indices(theta, t, self.problem.constants))


def family_model(sample: Sample, family: Family, given: dict[str, Any], *, minima: bool, published: bool) -> Model:
    """`given` holds the user's fixed values, such as `scale`, in the user's units."""
    _check_outcomes(sample, family)
    if family.outcomes.whole_line:
        centre, spread = robust_scale(sample.y)
        y = Scaling(float(centre), float(-spread if minima else spread))
    elif any(index.units != "none" for index in family.indices):
        y = Scaling(0.0, float(np.median(sample.y[sample.y > 0])))
    else:
        y = Scaling()
    t = Scaling(float(sample.t.mean()), float(sample.t.std()))

    outcome, weights = y.standardise(sample.y), sample.weights
    if family.fragile and not published and (wild := isolated(outcome)).any():
        outcome, weights = np.where(wild, np.median(outcome), outcome), np.where(wild, 0.0, weights)
    fixed = _fixed_indices(family, given, y, published)
    problem = family_problem(family, outcome, t.standardise(sample.t[:, 0]), weights, sample.clusters, fixed, published)

    assert isinstance(problem.loss, Layout)
    names, shift, matrix = [], np.zeros(len(problem.start)), np.eye(len(problem.start))
    for k, (j, times_t) in enumerate(zip(problem.loss.index, problem.loss.times_t, strict=True)):
        index = family.indices[j]
        names.append(index.coefficients[times_t])
        matrix[k, k] = y.spread if index.units == "outcome" else 1
        if times_t:
            matrix[k, k] /= t.spread
            matrix[k - 1, k] = -t.centre * matrix[k, k]
        else:
            shift[k] = {"outcome": y.centre, "log outcome": np.log(abs(y.spread)), "none": 0}[index.units]
    return Model(problem, family, tuple(names), shift, matrix, y, t)


def isolated(values: Array) -> Array:
    """The few values, if any, that a wide gap parts from all the others: codes such as -9999, and slipped digits."""
    centre, spread = robust_scale(values)
    distance = np.abs(values - centre) / spread
    largest = np.sort(distance)[-max(2, len(values) // 50 + 1) :]
    gaps = np.flatnonzero(largest[1:] > np.maximum(WILD_GAP * largest[:-1], WILD_SPREADS))
    return distance > (largest[gaps[0]] if len(gaps) else np.inf)


def _check_outcomes(sample: Sample, family: Family) -> None:
    bad = np.flatnonzero(~family.outcomes.holds(sample.y))
    if len(bad):
        more = f" (and {len(bad) - 1:,} more rows are out of range)" if len(bad) > 1 else ""
        raise InputError(
            f"{sample.outcome!r} is {sample.y[bad[0]]:g} in row {sample.rows.label(bad[0])}{more}, but the "
            f"{family.name} family describes only {family.outcomes.text}. Correct the data or choose another family."
        )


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
