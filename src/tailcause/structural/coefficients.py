"""The table of coefficients: each parameter averaged over the rows, and the slope on each plain covariate."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from tailcause._types import Array
from tailcause.data.sample import Sample
from tailcause.inference.influence import Uncertainty, average, pool_repeats
from tailcause.results.text import number
from tailcause.structural.model import Model
from tailcause.structural.newton import Solution, solve_positive
from tailcause.structural.problem import FamilyLoss, Problem
from tailcause.structural.sandwich import corrections
from tailcause.structural.series import Series
from tailcause.structural.terms import LINEAR, covariates_of

MAX_COVARIATES = 12


@dataclass(frozen=True)
class Coefficients:
    """The mean of each coordinate of the standardised θ, then α's slope on each of the `covariates`."""

    estimate: Array
    spread: Uncertainty
    covariates: tuple[int, ...] = ()

    @classmethod
    def of(cls, problem: Problem, psi: Array, covariates: tuple[int, ...] = ()) -> Coefficients:
        estimate, contributions = average(psi, problem.weights)
        return cls(estimate, problem.uncertainty(contributions), covariates)

    @classmethod
    def of_series(cls, problem: Problem, series: Series, solution: Solution) -> Coefficients:
        """A covariate has a slope if α holds it as one straight line, and in no other term."""
        design, share, entries = solution.design, problem.weights / problem.weights.sum(), list(series)
        bent = covariates_of([term for j, term in entries if j == 0 and term[0] != LINEAR])
        unshown = {*bent, *problem.baselines}
        lines = [k for k, (j, term) in enumerate(entries) if j == 0 and term[0] == LINEAR and term[1] not in unshown]
        lines = lines[:MAX_COVARIATES]
        means = (share @ design.columns)[:, None] * (design.coordinate[:, None] == np.arange(design.d))
        slopes = np.column_stack([design.tie.T @ means, np.eye(design.tie.shape[1])[:, lines]]) * problem.weights.sum()
        psi = corrections(problem, solution, solve_positive(solution.curvature, -slopes))
        psi += np.pad(solution.coefficients[lines], (design.d, 0)) - share @ psi
        psi[:, : design.d] += solution.theta
        return cls.of(problem, psi, tuple(entries[k][1][1] for k in lines))


def coefficient_table(
    sample: Sample, model: Model, repeats: list[Coefficients], x_spread: Array, level: float
) -> dict[str, Array]:
    """In the user's units, one line for each coordinate of θ in its order, and then the covariates."""
    covariates, d = list(repeats[0].covariates), len(model.names)
    matrix = block_diag(model.matrix, np.diag(model.matrix[0, 0] / x_spread[covariates]))
    names, logged, tested = list(model.names), np.zeros(len(matrix), dtype=bool), np.ones(len(matrix), dtype=bool)
    if isinstance(loss := model.problem.loss, FamilyLoss):
        treatment, t = sample.treatments[0], sample.t[:, 0]
        for k, (j, slope) in enumerate(zip(loss.index, loss.times_t, strict=True)):
            index = loss.family.indices[j]
            logged[k] = j > 0 and not slope and index.meaning.startswith("log ") and "odds" not in index.meaning
            tested[k] = slope or not index.log
            names[k] = index.meaning.removeprefix("log ") if logged[k] else index.meaning
            if slope:
                names[k] += (
                    f", {treatment} = {sample.arms[1]}"
                    if sample.arms and np.ptp(t) == 1
                    else f", per unit of {treatment}"
                )
            elif loss.index.count(j) > 1:
                # An intercept is at zero, as is usual. A scale carried that far, as to the year 0, would mean nothing.
                at = t.min() if sample.binary else t.mean() if j else 0.0
                matrix[k] += at * matrix[k + 1]
                names[k] += f" at {treatment} = {sample.arms[0] if sample.arms else number(at)}"
    meaning = names[0].partition(" at ")[0]
    shown, sources = sample.encoder.names, sample.encoder.sources
    names += [f"{meaning}, {'per unit of ' * (shown[a] == sources[a])}{shown[a]}" for a in covariates]

    estimate, spread = pool_repeats(np.array([each.estimate for each in repeats]), [each.spread for each in repeats])
    estimate = matrix @ estimate + np.pad(model.shift, (0, len(matrix) - d))
    spread = Uncertainty(matrix @ spread.covariance @ matrix.T, spread.dof)
    limits = estimate + np.outer([0, -1, 1], spread.margin(level))
    with np.errstate(over="ignore"):
        value, lower, upper = np.where(logged, np.exp(np.where(logged, limits, 0)), limits)
    return {
        "coefficient": np.array(names),
        "estimate": value,
        "se": spread.se * np.where(logged, value, 1),
        "ci_lower": lower,
        "ci_upper": upper,
        "p_value": np.where(tested, spread.p_value(estimate), np.nan),
    }


def exponentiated(table: dict[str, Array]) -> dict[str, Array]:
    """Three more columns, if any coefficient is on a log or logit scale: its exponential, with limits."""
    logged = np.strings.startswith(table["coefficient"], "log ")
    shown = {"exp": "estimate", "exp_lower": "ci_lower", "exp_upper": "ci_upper"} if logged.any() else {}
    with np.errstate(over="ignore"):
        return {name: np.exp(np.where(logged, table[source], np.nan)) for name, source in shown.items()}
