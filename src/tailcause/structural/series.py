"""The fit in which each coordinate of θ is a short sum of terms: the small-sample answer, and the learners' start."""

import numpy as np

from tailcause._types import Array
from tailcause.data.scaling import median
from tailcause.structural.cox_reid import Adjustment
from tailcause.structural.newton import Design, Objective, Solution, minimise
from tailcause.structural.problem import FamilyLoss, Problem
from tailcause.structural.terms import CONSTANT, Term, evaluate

type Entry = tuple[int, Term]
"""A coordinate of θ and a term that adds to it."""
type Series = dict[Entry, float]
"""The coefficient of each entry."""

ADJUST_BELOW = 200
"""Rows for each coefficient of the first index. With more, adjusting would move the scale by under 0.3%."""


def constants(problem: Problem) -> Series:
    return {(j, CONSTANT): float(value) for j, value in enumerate(problem.start)}


def prior_centre(problem: Problem, entries: list[Entry]) -> Array:
    return np.array([problem.start[j] * (term == CONSTANT) for j, term in entries])


def prior_precision(problem: Problem, entries: list[Entry]) -> Array:
    return np.array([(problem.constant_sd if term == CONSTANT else problem.term_sd)[j] for j, term in entries]) ** -2.0


def design_of(entries: list[Entry], x: Array, d: int) -> Design:
    coordinate = np.array([j for j, _ in entries])
    return Design(evaluate([term for _, term in entries], x), coordinate, d, np.eye(len(entries)))


def is_adjusted(problem: Problem, series: Series) -> bool:
    """Whether the sample is small enough, beside its terms, for Cox and Reid's adjustment or Firth's."""
    main = problem.main[[j for j, _ in series]]
    wanted = (problem.firth or not main.all()) and len(problem.y) < ADJUST_BELOW * main.sum()
    return bool(wanted) and isinstance(problem.loss, FamilyLoss) and not problem.peaks


def fit_series(
    problem: Problem,
    x: Array,
    start: Series,
    tolerance: float = 1e-3,
    *,
    cox_reid: bool = True,
    offset: Array | float = 0.0,
) -> tuple[Series, Solution]:
    """Refit the entries of `start`, from its coefficients. With `cox_reid`, a small sample gets their adjustment."""
    entries, coefficients = list(start), np.array(list(start.values()))
    design = design_of(entries, x, len(problem.start))
    centre, precision = prior_centre(problem, entries), prior_precision(problem, entries)
    main, adjustment = problem.main[design.coordinate], None
    if cox_reid and is_adjusted(problem, start):
        slopes = np.array(problem.family_loss.times_t)[design.coordinate[main]]
        columns = design.columns[:, main] * np.where(slopes, problem.t[:, None], 1)
        adjustment = Adjustment(
            problem, columns, precision[main], None if problem.firth else design.theta(coefficients)
        )
    solution = minimise(Objective(problem, design, centre, precision, offset, adjustment), coefficients, tolerance)
    return dict(zip(entries, solution.coefficients.tolist(), strict=True)), solution


def pilot(problem: Problem, x: Array, entries: list[Entry]) -> Series:
    """Starting coefficients. A location starts at the least-absolute-deviations fit, and its scale at what is left.

    A bounded loss started from a constant would take a small group with a large effect for outliers.
    """
    start = dict.fromkeys(entries, 0.0) | constants(problem)
    loss = problem.loss
    if not (isinstance(loss, FamilyLoss) and loss.family.outcomes.whole_line):
        return start
    main = [(j, term) for j, term in start if problem.main[j]]
    columns = evaluate([term for _, term in main], x)
    columns[:, [loss.times_t[j] for j, _ in main]] *= problem.t[:, None]
    y = np.log(np.maximum(loss.factor * problem.y, 1e-3)) if loss.factor else problem.y
    size = np.maximum(np.abs(y), 1.0)
    for _ in range(12):
        weighted = columns.T * (problem.weights / np.maximum(size, 0.3 * median(size) + 1e-9))
        gram = weighted @ columns
        coefficients = np.linalg.solve(gram + 1e-10 * np.diag(np.diag(gram) + 1), weighted @ y)
        size = np.abs(y - columns @ coefficients)
    start.update(zip(main, coefficients.tolist(), strict=True))
    if (k := problem.coordinate(1)) is not None and (loss.factor or loss.family.indices[1].units == "log outcome"):
        start[k, CONSTANT] = float(np.log(np.quantile(size, 0.9) + 1e-9))
    return start
