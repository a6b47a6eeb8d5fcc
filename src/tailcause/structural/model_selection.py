"""Model selection: a parametric fit to all rows, or a cross-fitted one where the data call for it."""

from dataclasses import replace

import numpy as np

from tailcause._types import Array
from tailcause.nuisance.overlap import Overlap
from tailcause.nuisance.second_opinion import is_short, short_table_allowance
from tailcause.nuisance.treatment import TreatmentLaw
from tailcause.structural.parametric import Split, choose_terms, effect_form, fit_whole, linear_start
from tailcause.structural.problem import FamilyLoss, Problem
from tailcause.structural.route import Route
from tailcause.structural.scoring import Step
from tailcause.structural.series import Entry, Series
from tailcause.structural.support import wild
from tailcause.structural.targets import TargetSet
from tailcause.structural.term_selection import select_series
lazy from tailcause.structural.networked import learn_by_network
lazy from tailcause.structural.stacked import Learned, beats_terms, learn_by_stack
lazy from tailcause.structural.targeting import targeted_split


def select_model(
    problem: Problem,
    laws: list[TreatmentLaw],
    overlap: Overlap | None,
    asked: TargetSet,
    route: Route,
    *,
    required: list[Entry],
    model: str,
    level: float,
    decided: bool,
) -> tuple[str, list[Split], Series]:
    """The kind of model that was kept, its splits, and the terms that were chosen. `laws` has one for each repeat."""
    x = laws[0].fitter.x
    if route.published or decided:
        series = linear_start(problem, x, slopes=model == "linear")
    elif route.cross_fit and not route.on_trial and route.recipe is None:
        series = select_series(problem, x, required=required)
    else:
        series = choose_terms(problem, x, laws[0], model, required)

    def learn(law: TreatmentLaw) -> Learned:
        if route.recipe is None:
            return learn_by_stack(problem, law.fitter, series)
        return learn_by_network(problem, law.fitter, series, route.recipe)

    if route.cross_fit:
        first = learn(laws[0])
        if not route.on_trial or _earns_its_place(problem, first, laws[0], series):
            learned = zip([first, *map(learn, laws[1:])], laws, strict=True)
            splits = [
                targeted_split(problem, each, law, overlap, asked, route.published, level) for each, law in learned
            ]
            return "network", splits if route.recipe else [*map(_allowing, splits)], series
    whole = fit_whole(problem, series, laws[0], overlap, asked, level)
    return effect_form(series), [_allowing(whole, len(series)) if model == "auto" and not decided else whole], series


def _allowing(split: Split, n_terms: int = 0) -> Split:
    """With the allowance for a pattern that a short table's terms missed. Fitting them shrank the residuals."""
    problem, law, loss = split.problem, split.treatment, split.problem.loss
    if split.allowance or not (is_short(law) and isinstance(loss, FamilyLoss)) or problem.absorbed or problem.peaks:
        return split
    located = loss.family.outcomes.whole_line and not problem.linear_score
    step = Step.residual(problem, split.theta) if located else Step.fisher(problem, split.theta)
    left_out = step.move / max(1 - n_terms / len(law.t), 0.5)
    baseline = split.theta[:, 0] + step.move - left_out
    size = short_table_allowance(law, baseline, left_out, problem.weights * step.information)
    return replace(split, allowance=size / np.ptp(law.t) if law.binary else size)


def _earns_its_place(problem: Problem, learned: Learned, law: TreatmentLaw, series: Series) -> bool:
    if learned.index is None:
        assert law.fitter.folds is not None
        return 2 * learned.networks_kept > len(law.fitter.folds.tests)
    # Terms cannot hold a pattern for which the outcome, or the treatment, needed more than splines.
    intricate = learned.index.beyond_splines > 0 or law.fit.beyond_splines > 0
    return (intricate or beats_terms(problem, learned, law.fitter.x, series)) and _reaches_record(
        problem, learned.theta
    )


def _reaches_record(problem: Problem, theta: Array) -> bool:
    """Whether some row's law allows the largest outcome. Out of fold, nothing makes a bounded tail do so."""
    loss = problem.loss
    if not (isinstance(loss, FamilyLoss) and loss.family.ends):
        return True
    return bool(np.any(loss.law(theta, problem.t, problem.constants).sf(problem.y[~wild(problem, theta)].max())))
