"""The default learner: splines, a network and boosting, each fitted within the folds and weighted by held-out rows.

This is stacking (Breiman 1996). Only the members' weights, and how long each trains, are chosen across the folds.
"""

from functools import partial

import numpy as np
lazy from scipy.optimize import nnls

from tailcause._types import Array
from tailcause.data.thinning import thinned
from tailcause.learners.boosting import Boosting
from tailcause.learners.bounds import bounded
from tailcause.learners.crossfit import CHECKED_ROWS, CrossFit, CrossFitter, clearly_lower
from tailcause.learners.functions import Blend, Function, evaluate
from tailcause.learners.leftover import leaves_pattern
from tailcause.learners.network import Network
from tailcause.learners.splines import SplineFit
from tailcause.learners.task import Task

NETWORK_INPUTS = 8
SURE_Z = 3.5
KEPT_Z = 2.0
"""The standard errors by which the stack must beat the splines on held-out rows, as those rows also set its weights."""


def stack(fitter: CrossFitter, task: Task, label: str) -> CrossFit:
    """The network and the boosting are tried only where the splines leave a pattern behind."""
    if fitter.folds is None:
        return _leave_one_out(fitter, task)
    found = fitter.for_splines.each_fold(partial(_fit_splines, fitter, task), f"{label}: splines")
    functions, values, networks, strengths, counts = zip(*found, strict=True)
    splines = CrossFit(fitter.folds.gather(values), functions, {"splines": 1.0})
    used = np.flatnonzero(task.weights)[:CHECKED_ROWS]
    part = task.take(used)
    if fitter.splines_only or not leaves_pattern(
        part, part.index(splines.theta[used]), np.sum(strengths, axis=0), np.mean(counts)
    ):
        return splines
    members = [splines, *filter(None, [fitter.trial(task, networks, "network", label, splines)])]
    base = blend(task, members)
    boosting = fitter.trial(task, [Boosting(each) for each in base.functions], "boosting", label, base)
    stacked = base if boosting is None else blend(task, [*members, boosting])
    changes = part.change(*(part.index(each.theta[used]) for each in (splines, stacked)))
    return stacked if clearly_lower(changes, KEPT_Z) else splines


def has_pattern(fitter: CrossFitter, task: Task) -> bool:
    """Whether the task holds more than lines in the covariates, by one fit of the splines. It is a cheap first look."""
    task = task.at_most(CHECKED_ROWS)
    fit = SplineFit(fitter.dictionary, task)
    return fit.design.n_found > 0 or leaves_pattern(task, fit.index, fit.design.strength, needed_z=SURE_Z)


def blend(task: Task, members: list[CrossFit]) -> CrossFit:
    """The mixture of the members, with weights that are not negative and sum to 1, that has the least held-out loss."""
    used = np.flatnonzero(task.weights)[: 10 * CHECKED_ROWS]
    part = task.take(used)
    indices = np.column_stack([part.index(member.theta[used]) for member in members])
    weights = np.eye(len(members))[np.argmin([part.total(index) for index in indices.T])]
    for _ in range(1 if task.loss.quadratic else 3):
        score, information = part.newton(indices @ weights)
        errors = (indices - (indices @ weights + score / information)[:, None]) * np.sqrt(information)[:, None]
        # One more row, which asks for a sum of 1, gives the least norm on the simplex up to a factor.
        table = np.vstack([np.ones(len(members)), errors / (np.linalg.norm(errors) or 1)])
        found = nnls(table, np.eye(1, len(table))[0])[0]
        if part.total(indices @ found / found.sum()) < part.total(indices @ weights):
            weights = found / found.sum()
    kept, weights = [member for member, weight in zip(members, weights, strict=True) if weight], weights[weights > 0]
    return CrossFit(
        np.tensordot(weights, [member.theta for member in kept], 1),
        tuple(Blend(parts, weights) for parts in zip(*(member.functions for member in kept), strict=True)),
        {name: float(weight) for member, weight in zip(kept, weights, strict=True) for name in member.members},
    )


def _leave_one_out(fitter: CrossFitter, task: Task) -> CrossFit:
    rows = np.flatnonzero(task.weights)
    training = task.take(rows := rows[thinned(len(rows), fitter.most_rows)])
    fit = SplineFit(fitter.dictionary, training)
    function = bounded(fit.function(), training)
    theta = evaluate(function, task.x)
    theta[rows] = function.parts[-1](fit.held_out())
    return CrossFit(theta, (function,), {"splines": 1.0})


def _fit_splines(fitter: CrossFitter, task: Task, fold: int) -> tuple[Function, Array, Network, Array, int]:
    """One fold's function and its held-out values; the network that could follow it; and the signs that it should."""
    assert fitter.folds is not None
    training, dictionary = fitter.training(task, fold), fitter.dictionary
    fit = SplineFit(dictionary, training)
    function, strength = bounded(fit.function(), training, fit.held_out()), fit.design.strength
    strongest = np.sort(np.argsort(-strength, kind="stable")[:NETWORK_INPUTS])
    network = Network(dictionary.function(dictionary.lines[strongest]), fit.function(without=strongest))
    return function, evaluate(function, task.x[fitter.folds.tests[fold]]), network, strength, fit.design.n_intricate
