"""The same terms fitted under each kind of effect, with their likelihoods."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.thinning import thinned
from tailcause.errors import FitError, InputError
from tailcause.families.effects import effects_of
from tailcause.inference.influence import average
from tailcause.structural.fitted import ThetaFit
from tailcause.structural.model import Model
from tailcause.structural.parametric import solve
from tailcause.structural.problem import FamilyLoss
from tailcause.structural.result import MAX_COMPARED
from tailcause.structural.sandwich import influence_of
from tailcause.structural.series import Series, constants, fit_series, pilot
from tailcause.structural.support import feasible, without
from tailcause.structural.targets import TargetSet

MAX_COEFFICIENTS = 200
"""Beyond this the comparison would take longer than the answer."""


def compare_effects(
    chosen: Model,
    series: Series,
    x: Array,
    outside: Array,
    model_of: Callable[[str], Model],
    targets_of: Callable[[Model], TargetSet] | None,
) -> pd.DataFrame | None:
    """One line for each effect that can be fitted, with its answer unless `targets_of` is None.

    The likelihoods are plain maxima, in the outcome's units, over the rows that are not `outside` the chosen fit.
    """
    loss = chosen.problem.loss
    if chosen.family is None or not isinstance(loss, FamilyLoss) or chosen.problem.coordinate(1) is None:
        return None
    if len(series) > MAX_COEFFICIENTS or len(effects_of(chosen.family)) < 2:
        return None
    lines = []
    for effect in effects_of(chosen.family):
        try:
            model = chosen if effect == chosen.effect else model_of(effect)
            lines.append({"effect": effect, **_line(model, chosen, series, x, outside, targets_of)})
        except InputError, FitError, np.linalg.LinAlgError:
            continue
    if len(lines) < 2:
        return None
    table = pd.DataFrame(lines)
    return table.assign(AIC=2 * (table["parameters"] - table["log likelihood"]))


def _line(
    model: Model,
    chosen: Model,
    series: Series,
    x: Array,
    outside: Array,
    targets_of: Callable[[Model], TargetSet] | None,
) -> dict[str, float | str]:
    rows = thinned(len(x), MAX_COMPARED)
    problem, x, loss = model.problem.take(rows), x[rows], model.problem.family_loss
    start = {
        (model.names.index(chosen.names[j]), term): value
        for (j, term), value in series.items()
        if chosen.names[j] in model.names
    }
    same_scale = model.y == chosen.y  # otherwise only the list of terms carries over
    start = constants(problem) | start if same_scale else pilot(problem, x, list(start))
    line: dict[str, float | str] = {}
    if targets_of is not None and len(rows) == len(outside):
        asked = targets_of(model)
        solved, start, solution = solve(problem, x, start)
        psi = influence_of(solved, solution, replace(asked.targets[-1], is_level=False), 0.95).psi[:, 0]
        estimate, contributions = average(psi, solved.weights * asked.targets[-1].population(len(psi))[0])
        line = {"estimate": float(estimate), "se": solved.uncertainty(contributions).se.item()}
        if asked.name == "beta":
            line = {"slope of": loss.family.indices[0].meaning, **line}
    exact = without(problem, outside[rows], ThetaFit.of(start, len(problem.start))(x)).likelihood()
    solution = fit_series(exact, x, feasible(exact, x, start), tolerance=0.02, cox_reid=False)[1]
    if not solution.converged:
        raise FitError("The likelihood has no maximum.")
    densities = 1 if exact.bounds is None else 1 - exact.bounds[:, 0]
    total = -exact.weights @ (exact.values(solution.theta) + densities * np.log(abs(model.y.spread)))
    return line | {"parameters": len(start), "log likelihood": float(total)}
