"""θ(X) from terms and the published network, trained on the loss itself.

It serves the published recipe, a custom loss, and a caller who sets the network's size or training.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tailcause._types import Array
from tailcause.inference.folds import assign_folds
from tailcause.learners.crossfit import CrossFitter
from tailcause.learners.functions import mean_of
from tailcause.structural.curvature import observed_curvature
from tailcause.structural.fitted import ThetaFit
from tailcause.structural.learning import learn
from tailcause.structural.problem import Problem
from tailcause.structural.series import Series
from tailcause.structural.stacked import Learned
from tailcause.structural.training import Training


@dataclass(frozen=True)
class Recipe:
    training: Training
    observed: bool
    """Whether Λ is a second model, of the observed Hessians."""
    three_way: bool
    """Whether θ and Λ are fitted on separate rows, three fifths and two fifths of each training set."""


def learn_by_network(problem: Problem, fitter: CrossFitter, series: Series, recipe: Recipe) -> Learned:
    assert fitter.folds is not None
    found = fitter.each_fold(partial(_fit_fold, problem, fitter, series, recipe), "the outcome: network")
    fits, thetas, curvatures = zip(*found, strict=True)
    function = mean_of([fit.as_function(fitter.x.shape[1]) for fit in fits])
    learned = Learned(fitter.folds.gather(thetas), function, networks_kept=sum(fit.network is not None for fit in fits))
    return replace(learned, curvature=fitter.folds.gather(curvatures)) if recipe.observed else learned


def _fit_fold(
    problem: Problem, fitter: CrossFitter, series: Series, recipe: Recipe, fold: int
) -> tuple[ThetaFit, Array, Array | None]:
    assert fitter.folds is not None
    x, rng = fitter.x, np.random.default_rng([fitter.seed, fold])
    first = second = rows = fitter.folds.training(fold)
    if recipe.three_way:
        fifth = assign_folds(len(rows), 5, rng, clusters=problem.take(rows).kept_whole)
        first, second = rows[fifth < 3], rows[fifth >= 3]
    fit, new_x = learn(problem.take(first), x[first], series, recipe.training, rng), x[fitter.folds.tests[fold]]
    if not recipe.observed:
        return fit, fit(new_x), None
    return (
        fit,
        fit(new_x),
        observed_curvature(problem.take(second), x[second], fit(x[second]), new_x, recipe.training, rng),
    )
