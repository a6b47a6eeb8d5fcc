"""Whether to cross-fit, and by which learner, from the options and the amount of data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tailcause.data.options import check_choice, refuse_unused
from tailcause.errors import InputError
from tailcause.nuisance.plan import FOLDS, SHORT, Plan
from tailcause.structural.model import Model
from tailcause.structural.problem import Problem
from tailcause.structural.term_selection import informative_rows
from tailcause.structural.training import OPTIONS, PUBLISHED, Training, as_asked
lazy from tailcause.structural.networked import Recipe

MODELS = ("auto", "constant", "linear", "network")
SMALLER_ARM, CLUSTERS = 40, 100
"""By default the stack is tried with this many rows in the smaller arm, and clusters, and SHORT informative rows."""
ALWAYS_CROSS_FIT = 1000
"""With fewer informative rows, cross-fitting costs precision, and stands only if it fits better. So it is at any size
for the GEV: noise in held-out locations blurs the end of its tail."""
FEWEST_ROWS, FEWEST_CLUSTERS = 50, 15
"""The least on which cross-fitting is done when it is asked for."""


@dataclass(frozen=True)
class Route:
    folds: Plan
    reason: str
    """What to say, should the parametric fit be the answer."""
    cross_fit: bool = False
    on_trial: bool = False
    """Whether the parametric fit takes over if the cross-fitted one is no better."""
    recipe: Recipe | None = None
    """For the published network, in place of the stack."""
    published: bool = False


def choose_route(fit: Model, p: int, options: dict[str, Any]) -> Route:
    model, published, problem = options["model"], options["published"], fit.problem
    check_choice("model", model, MODELS)
    shared = {name: options[name] for name in ("seed", "n_folds", "n_repeats", "n_jobs", "progress")}
    folds = Plan(**shared, own_learner=options["treatment_learner"] is not None)
    asked = {name: options[name] for name in (*OPTIONS, "n_folds", "treatment_learner")}
    asked |= {"n_repeats": options["n_repeats"] - 1 or None, "published": published or None}
    if problem.absorbed:
        refuse_unused("where levels are absorbed, which no fold could learn", **asked, model=model == "network" or None)
    if options["given"] is not None:
        refuse_unused("with given, which needs a parametric fit", **asked, model=model == "network" or None)
    if not p:
        varying = None if model in ("auto", "constant") else model
        refuse_unused("without covariates, where nothing is cross-fitted", **asked, model=varying)
        return Route(folds, "there is nothing for it to vary with")
    if model in ("constant", "linear"):
        refuse_unused(f"to model={model!r}, which has no network and no folds", **asked)
        return Route(folds, f"model={model!r} was asked for")
    optional = model == "auto" and all(value is None for value in asked.values())
    if options["given"] is not None:
        return Route(folds, "an interval at given covariates needs a parametric fit")
    if optional and problem.peaks:
        return Route(folds, "a free model would rest on the few peaks where the treatment was unlikely")
    if optional and problem.baselines:
        return Route(folds, "no fold could learn the baseline of a unit that it has not seen")
    if optional and not _supports_network(problem):
        return Route(folds, "the data support no more, and are too few for the network")

    n = len(problem.y)
    units = n if problem.kept_whole is None else int(problem.kept_whole.max()) + 1
    for what, count, fewest in (("rows", n, FEWEST_ROWS), ("clusters", units, FEWEST_CLUSTERS)):
        if count < fewest:
            raise InputError(
                f"The network needs at least {fewest} {what}, but there are {count}. Leave out model, published and "
                "the network and fold options, and a simpler model is used."
            )
    if not optional:
        folds = replace(folds, n_folds=options["n_folds"] or (min(50, units) if published else FOLDS))
    recipe, observed = None, published or fit.family is None
    if observed or any(options[name] is not None for name in OPTIONS):
        three_way = published and (fit.family is None or fit.family.hessian_depends_on_theta())
        recipe = Recipe(as_asked(PUBLISHED if published else Training(), options), observed, three_way)
    few = informative_rows(problem) < ALWAYS_CROSS_FIT or (fit.family is not None and fit.family.ends)
    # A difference between two arms' means is `cate`'s own estimand, and gets the same fit.
    few &= not (problem.linear_score and len(np.unique(problem.t)) == 2)
    return Route(folds, "a freer model did no better on held-out rows", True, optional and few, recipe, published)


def _supports_network(problem: Problem) -> bool:
    clusters = min((g.max() + 1 for g in (problem.clusters, problem.crossed) if g is not None), default=np.inf)
    varied = len(problem.t) - np.unique(problem.t, return_counts=True)[1].max()
    return bool(informative_rows(problem) >= SHORT and varied >= SMALLER_ARM and clusters >= CLUSTERS)
