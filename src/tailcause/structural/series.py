"""The fit in which each coordinate of θ is a short sum of terms: the small-sample answer, and the network's start."""

from typing import TypeAlias

import numpy as np

from tailcause._types import Array
from tailcause.structural.newton import Design, Solution, minimise
from tailcause.structural.problem import Layout, Problem
from tailcause.structural.restricted import Adjustment
from tailcause.structural.terms import CONSTANT, Term, evaluate

Entry: TypeAlias = tuple[int, Term]
"""A coordinate of θ and a term that adds to it."""
Series: TypeAlias = dict[Entry, float]
"""The coefficient of each entry."""

ADJUST_BELOW = 200
"""Rows for each coefficient of the first index. With more, adjusting would move the scale by under 0.3%."""


def constants(problem: Problem) -> Series:
    return {(j, CONSTANT): float(value) for j, value in enumerate(problem.start)}


def prior_precision(problem: Problem, entries: list[Entry]) -> Array:
    return np.array([(problem.constant_sd if term == CONSTANT else problem.term_sd)[j] for j, term in entries]) ** -2.0


def design_of(entries: list[Entry], x: Array, d: int) -> Design:
    coordinate = np.array([j for j, _ in entries])
    return Design(evaluate([term for _, term in entries], x), coordinate, d, np.eye(len(entries)))


def fit_series(problem: Problem, x: Array, start: Series, tolerance: float = 1e-3) -> tuple[Series, Solution]:
    """Refit the entries of `start`, from its coefficients."""
    entries, coefficients = list(start), np.array(list(start.values()))
    design = design_of(entries, x, len(problem.start))
    centre = np.array([problem.start[j] * (term == CONSTANT) for j, term in entries])
    precision = prior_precision(problem, entries)
    main, adjustment = problem.main[design.coordinate], None
    if isinstance(problem.loss, Layout) and not main.all() and len(x) < ADJUST_BELOW * main.sum():
        slopes = np.array(problem.loss.times_t)[design.coordinate[main]]
        columns = design.columns[:, main] * np.where(slopes, problem.t[:, None], 1)
        adjustment = Adjustment(problem, columns, precision[main], design.theta(coefficients))
    solution = minimise(
        problem, design, coefficients, centre=centre, precision=precision, adjustment=adjustment, tolerance=tolerance
    )
    return dict(zip(entries, solution.coefficients.tolist(), strict=True)), solution


def pilot(problem: Problem, x: Array, entries: list[Entry]) -> Series:
    """Starting coefficients. A location starts at the least-absolute-deviations fit, and its scale at what is left.

    A bounded loss started from a constant would take a small group with a large effect for outliers.
    """
    start = dict.fromkeys(entries, 0.0) | constants(problem)
    layout = problem.loss
    if not (isinstance(layout, Layout) and layout.family.outcomes.whole_line):
        return start
    main = [(j, term) for j, term in start if problem.main[j]]
    columns = evaluate([term for _, term in main], x)
    columns[:, [layout.times_t[j] for j, _ in main]] *= problem.t[:, None]
    size = np.maximum(np.abs(problem.y), 1.0)
    for _ in range(12):
        weighted = columns.T * (problem.weights / np.maximum(size, 0.3 * np.median(size) + 1e-9))
        gram = weighted @ columns
        coefficients = np.linalg.solve(gram + 1e-10 * np.diag(np.diag(gram) + 1), weighted @ problem.y)
        size = np.abs(problem.y - columns @ coefficients)
    start.update(zip(main, coefficients.tolist(), strict=True))
    for k, j in enumerate(layout.index):
        if layout.family.indices[j].units == "log outcome" and not layout.times_t[k]:
            start[k, CONSTANT] = float(np.log(np.quantile(size, 0.9) + 1e-9))
    return start
