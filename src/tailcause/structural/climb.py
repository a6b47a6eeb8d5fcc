"""Climbing the ladder: each rung is fitted only where the one below leaves doubt."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from tailcause._types import Array
from tailcause.structural.crossfit import Recipe, cross_fit
from tailcause.structural.problem import Layout, Problem
from tailcause.structural.rungs import Split, choose_terms, effect_form, fit_whole, linear_start
from tailcause.structural.series import Entry, Series
from tailcause.structural.support import wild
from tailcause.structural.targets import Question
from tailcause.structural.terms import CONSTANT, LINEAR
from tailcause.structural.treatment import fit_treatment

LEAST_CHECKS = 12
MAX_RIVAL_ROWS = 200_000


def climb(
    problem: Problem,
    x: Array,
    question: Question,
    recipe: Recipe | None,
    *,
    binary: bool,
    required: list[Entry],
    model: str,
    level: float,
    n_jobs: int | None,
    progress: bool,
) -> tuple[str, list[Split], Series]:
    """The name of the rung that was reached, its splits, and the terms that were chosen."""
    treatment = fit_treatment(problem, x, binary)
    published = recipe is not None and recipe.published
    start = linear_start(problem, x) if published else choose_terms(problem, x, treatment, model, required)
    if recipe is not None:
        run: Callable[..., list[Split]] = partial(cross_fit, problem, x, level=level, n_jobs=n_jobs, progress=progress)
        usual = not published and isinstance(problem.loss, Layout)
        # A skewed dose is modelled on a log scale, where a network's noise would be magnified. It keeps its terms.
        bent = usual and treatment.pole is None and _straight(treatment.series) != treatment.series
        plain = treatment
        if bent:
            # Error in θ can now cause bias, which is worse than noise, so any gain on held-out rows keeps a network.
            eager = replace(recipe.training, margin=0.0)
            recipe = replace(recipe, training=eager, treatment_training=eager)
        if bent and not binary:  # two arms say too little for a network alone
            # Terms that only approximate a pattern miss the same part of it in the outcome and in the treatment, which
            # is bias. A well-trained network errs more at random, so it alone models a dose that is not linear.
            recipe = replace(recipe, treatment_training=replace(recipe.training, least_checks=LEAST_CHECKS))
            opinion = treatment.in_sample(x, problem.t).residual
            plain = replace(treatment, series=_straight(treatment.series), second_opinion=opinion)
        splits = run(start, plain, question, recipe)
        if bent and _mostly_kept(splits) and len(x) <= MAX_RIVAL_ROWS:
            # The outcome's terms fell short too. Its own network alone takes over, unless it is clearly worse.
            thorough = replace(recipe.training, least_checks=2 * LEAST_CHECKS)
            rivals = run(
                _straight(start), plain, question, replace(recipe, training=thorough, treatment_training=thorough)
            )
            excess = problem.weights * (_held_out_loss(problem, rivals) - _held_out_loss(problem, splits))
            if excess.mean() < 2 * excess.std() / np.sqrt(len(x)):
                splits = rivals
        if not recipe.on_trial or (_mostly_kept(splits) and _reaches_record(problem, splits[0].theta)):
            return "network", splits, start
    return effect_form(start), [fit_whole(problem, x, start, treatment, question, level)], start


def _reaches_record(problem: Problem, theta: Array) -> bool:
    """Whether some row's law allows the largest outcome. Out of fold, nothing makes a bounded tail do so."""
    layout = problem.loss
    if not (isinstance(layout, Layout) and layout.family.ends):
        return True
    return bool(layout.law(theta, problem.t, problem.constants).sf(problem.y[~wild(problem, theta)].max()).any())


def _straight(series: Series) -> Series:
    """Only the constants and the terms that are linear in one covariate."""
    return {(j, term): value for (j, term), value in series.items() if term[0] == LINEAR or term[::2] == CONSTANT[::2]}


def _mostly_kept(splits: list[Split]) -> bool:
    return bool(np.mean([fit.network is not None for split in splits for fit in split.fits]) > 0.5)


def _held_out_loss(problem: Problem, splits: list[Split]) -> Array:
    return np.mean([problem.values(split.theta) for split in splits], axis=0)
