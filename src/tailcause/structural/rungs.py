"""The ladder of models: an M-estimator on a few terms where the data are few, and the cross-fitted network beyond."""

from dataclasses import dataclass

import numpy as np

from tailcause._types import Array
from tailcause.errors import FitError
from tailcause.structural.curvature import expected_curvature
from tailcause.structural.fitted import ThetaFit
from tailcause.structural.problem import Layout, Problem, positive
from tailcause.structural.sandwich import Influence, influence_of
from tailcause.structural.selection import has_room_for_all, informative_rows, linear_entries, select_series
from tailcause.structural.series import Series, fit_series, pilot
from tailcause.structural.targets import Question
from tailcause.structural.terms import CONSTANT, LINEAR
from tailcause.structural.treatment import TreatmentLaw, treatment_problem

MODELS = ("auto", "constant", "linear", "network")
NETWORK_ROWS, NETWORK_ARM, NETWORK_CLUSTERS = 400, 80, 100
"""The network needs this many informative rows, twice-counted rows in the smaller arm, and clusters."""


@dataclass(frozen=True)
class Split:
    """One answer: from all rows at once, or from one way of dealing them into folds. θ is standardised."""

    theta: Array
    gradient: Array
    fits: tuple[ThetaFit, ...]
    treatment: TreatmentLaw
    influences: tuple[Influence, ...]
    min_eigenvalue: float


@dataclass(frozen=True)
class Start:
    """The terms chosen for the outcome and for the treatment, with their coefficients."""

    outcome: Series
    treatment: Series
    treatment_problem: Problem
    binary: bool


def supports_network(problem: Problem, binary: bool) -> bool:
    clusters = np.inf if problem.clusters is None else problem.clusters.max() + 1
    varied = informative_rows(treatment_problem(problem, binary))
    return informative_rows(problem) >= NETWORK_ROWS and varied >= NETWORK_ARM and clusters >= NETWORK_CLUSTERS


def choose_terms(problem: Problem, x: Array, binary: bool, model: str) -> Start:
    second = treatment_problem(problem, binary)
    treatment = select_series(second, x)
    required = [entry for entry in treatment if entry[0] == 0]
    # An effect that varies with the treatment's own spread biases a constant-effect fit, so such terms come cheap.
    weighting = {term[1] for j, term in treatment if j == 1 and term != CONSTANT}
    slopes = list(range(1, len(problem.start)))[:1]
    if model == "linear":
        required += [entry for j in slopes for entry in linear_entries(j, x.shape[1])]
    outcome = select_series(
        problem,
        x,
        required=required,
        familiar=[(1, (LINEAR, a, -1)) for a in weighting],
        closed=slopes if model in ("constant", "linear") else (),
    )
    return Start(outcome, treatment, second, binary)


def linear_start(problem: Problem, x: Array, binary: bool) -> Start:
    """For the published recipe, which selects no terms for the outcome: the network does all the bending."""
    second = treatment_problem(problem, binary)
    entries = linear_entries(0, x.shape[1]) if has_room_for_all(problem, x.shape[1]) else []
    return Start(fit_series(problem, x, pilot(problem, x, entries))[0], select_series(second, x), second, binary)


def effect_form(series: Series) -> str:
    """How β depends on X in a series fit: "constant", "linear" or "curved"."""
    degrees = {term[0] for j, term in series if j == 1 and term != CONSTANT}
    return "constant" if not degrees else "linear" if degrees == {LINEAR} else "curved"


def fit_whole(problem: Problem, x: Array, start: Start, question: Question, level: float) -> Split:
    """The lower rungs. Nothing in them is random."""
    series, solution = fit_series(problem, x, start.outcome, tolerance=1e-12)
    if not solution.converged:
        raise FitError(
            f"The fit of {len(series)} coefficients to {len(x):,} rows did not converge. The outcome may have too few "
            "distinct values or too little noise for this family. Try fewer covariates, or family='linear'."
        )
    assigned = ThetaFit.of(start.treatment, len(start.treatment_problem.start))(x)
    treatment = TreatmentLaw.of(assigned, problem.t, start.binary)
    if isinstance(problem.loss, Layout):
        curvature = expected_curvature(problem, solution.theta, solution.hessian, treatment)
    else:
        curvature = positive(solution.hessian.mean(axis=0), 0.0)[None]
    influences = tuple(influence_of(problem, solution, target, level) for target in question.targets)
    fits = (ThetaFit.of(series, len(problem.start)),)
    return Split(solution.theta, solution.gradient, fits, treatment, influences, smallest_eigenvalue(curvature))


def smallest_eigenvalue(curvature: Array) -> float:
    """Over at most 50,000 evenly spaced rows."""
    return float(np.linalg.eigvalsh(curvature[:: -(-len(curvature) // 50_000)])[:, 0].min())
