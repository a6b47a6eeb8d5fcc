"""The parametric fit: an M-estimator on a few terms and all the rows, for where the data are few."""

from dataclasses import dataclass, field, replace

import numpy as np

from tailcause._types import Array
from tailcause.data.sample import Sample
from tailcause.data.thinning import thinned
from tailcause.data.units import LOG_SPREAD, SINGLED, SPREAD, summary_columns
from tailcause.errors import FitError
from tailcause.families.registry import FAMILIES
from tailcause.learners.functions import Function
from tailcause.nuisance.overlap import Overlap, treatment_chances
from tailcause.nuisance.treatment import TreatmentLaw
from tailcause.structural.coefficients import Coefficients
from tailcause.structural.curvature import expected_curvature
from tailcause.structural.fitted import ThetaFit
from tailcause.structural.model import Model
from tailcause.structural.newton import UNFIT, Solution
from tailcause.structural.problem import FamilyLoss, Problem, family_problem, positive
from tailcause.structural.sandwich import Influence, influence_of
from tailcause.structural.series import Entry, Series, fit_series, pilot
from tailcause.structural.support import feasible, wild, without
from tailcause.structural.targets import TargetSet
from tailcause.structural.term_selection import (
    always_entered,
    in_each_confounded,
    informative_rows,
    linear_entries,
    ordinary,
    select_series,
)
from tailcause.structural.terms import CONSTANT, LINEAR
lazy from tailcause.structural.absorbed import with_baselines
lazy from tailcause.structural.conditional import conditioned


@dataclass(frozen=True)
class Split:
    """One answer: from all rows at once, or from one way of dealing them into folds. θ is standardised."""

    problem: Problem
    """As it was finally solved: rows that were set aside have no weight."""
    theta: Array
    gradient: Array
    function: Function
    """θ at any standardised covariates."""
    treatment: TreatmentLaw
    influences: tuple[Influence, ...]
    coefficients: Coefficients | None
    min_eigenvalue: float
    members: dict[str, float] = field(default_factory=dict)
    """If it was cross-fitted, the weight of each learner."""
    allowance: float = 0.0
    """For confounding that was learned only in part, in β."""


def unit_entries(fit: Model, sample: Sample, model: str) -> list[Entry]:
    """Where units differ in spread, each gets its own scale, and a shift may grow with it.

    Those spreads are taken as known, which an average can bear. A unit that is asked about has its scale fitted.
    """
    if (scale := fit.problem.coordinate(1)) is None or not isinstance(loss := fit.problem.loss, FamilyLoss):
        return []
    grows = model != "constant" and loss.family.indices[0].units == "outcome"
    scales = summary_columns(sample, LOG_SPREAD) + summary_columns(sample, SINGLED)
    return linear_entries(scale, scales) + grows * linear_entries(1, summary_columns(sample, SPREAD))


def choose_terms(problem: Problem, x: Array, treatment: TreatmentLaw, model: str, given: list[Entry]) -> Series:
    """α holds the terms that predict the treatment, whether or not they are seen to predict the outcome."""
    required = list(given)
    if x.shape[1]:
        family = FAMILIES["logit" if treatment.binary and not problem.absorbed else "linear"]
        assignment = family_problem(family, treatment.values, None, problem.weights, problem.clusters, {})
        required += select_series(replace(assignment, baselines=problem.baselines), x)
    slopes, favoured = list(range(1, len(problem.start)))[:1], []
    if model == "linear":
        required += [entry for j in slopes for entry in linear_entries(j, ordinary(problem, x.shape[1]))]
    elif model != "constant" and x.shape[1]:
        unbalanced = _unbalanced(problem, x, treatment.residual)
        favoured = [entry for j in slopes for entry in linear_entries(j, unbalanced)]
    return select_series(
        problem, x, required=required, favoured=favoured, closed=slopes if model in ("constant", "linear") else ()
    )


def _unbalanced(problem: Problem, x: Array, residual: Array) -> list[int]:
    """The covariates that enter β on slight evidence.

    A fit with a constant effect counts each row by the square of its unexplained treatment, and by its exposure.
    Where that shifts the mean of a covariate, an effect that varies with it would be averaged over the wrong
    population.
    """
    counted = problem.weights * residual**2 * np.exp(problem.offset)
    shift = (counted / counted.sum() - problem.weights / problem.weights.sum()) @ x
    units = len(x) if problem.clusters is None else problem.clusters.max() + 1
    size = units * shift**2 / (x.var(axis=0) + 1e-300)
    size[list(problem.baselines)] = 0
    largest = np.argsort(-size, kind="stable")[: int(min(informative_rows(problem) // 20, 20))]
    return [int(a) for a in largest if size[a] > 4 * np.log(x.shape[1]) + 4]


def linear_start(problem: Problem, x: Array, *, slopes: bool = False) -> Series:
    """Lines in α, and with `slopes` in β, and no term selected: for the published recipe, whose network does all the
    bending, and for a treatment that the covariates decide, which any bend could imitate."""
    entries = always_entered(problem, x.shape[1]) + linear_entries(1, ordinary(problem, x.shape[1])) * slopes
    return fit_series(problem, x, pilot(problem, x, in_each_confounded(problem, entries)))[0]


def effect_form(series: Series) -> str:
    """How β depends on X in a series fit: "constant", "linear" or "curved"."""
    degrees = {term[0] for j, term in series if j == 1 and term != CONSTANT}
    return "constant" if not degrees else "linear" if degrees == {LINEAR} else "curved"


def solve(problem: Problem, x: Array, start: Series) -> tuple[Problem, Series, Solution]:
    """The fit to all rows, and the problem that it solves. Nothing in it is random.

    Absorbed levels need the likelihood too: under a bounded loss each could fit one row, and the scale fall to zero.
    """
    if isinstance(problem.loss, FamilyLoss) and (problem.loss.family.ends or (problem.absorbed and problem.bounded)):
        # This fit only finds the wild rows. Beside an end point it has cusps, over which Newton's method crawls.
        start, robust = fit_series(problem, x, start, tolerance=max(0.1, len(x) / 20_000))
        problem = without(problem, wild(problem, robust.theta), robust.theta).likelihood()
        del robust  # it holds the whole design
        start = feasible(problem, x, start)
    series, solution = fit_series(problem, x, start, tolerance=1e-10)
    if not solution.converged:
        raise FitError(f"The fit of {len(series)} coefficients to {len(x):,} rows did not converge. {UNFIT}")
    return problem, series, solution


def fit_whole(
    problem: Problem, start: Series, law: TreatmentLaw, overlap: Overlap | None, asked: TargetSet, level: float
) -> Split:
    x = law.fitter.x
    problem, series, solution = solve(problem, x, start)
    free = series
    if problem.absorbed:
        del solution
        series, free, solution = with_baselines(problem, x, series, asked.targets + asked.arms)
    if problem.strata is not None:
        series, free, solution = conditioned(problem, x, series, solution)
    if isinstance(problem.loss, FamilyLoss):
        curvature = expected_curvature(problem, solution.theta, solution.hessian, law, treatment_chances(law, overlap))
    else:
        curvature = positive(solution.hessian.mean(axis=0), 0.0)[None]
    influences = tuple(influence_of(problem, solution, target, level) for target in asked.targets + asked.arms)
    function = ThetaFit.of(series, len(problem.start)).as_function(x.shape[1])
    coefficients = Coefficients.of_series(problem, free, solution) if asked.with_coefficients else None
    return Split(
        problem,
        solution.theta,
        solution.gradient,
        function,
        law,
        influences,
        coefficients,
        smallest_eigenvalue(curvature),
    )


def smallest_eigenvalue(curvature: Array) -> float:
    return float(np.linalg.eigvalsh(curvature[thinned(len(curvature), 50_000)])[:, 0].min())
