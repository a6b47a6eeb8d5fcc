"""The outcome's side of a benchmark, for any family: the working residuals of a scoring step."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.nuisance.benchmarks import strengths
from tailcause.nuisance.regression import conditional_mean
from tailcause.nuisance.treatment import TreatmentLaw
from tailcause.structural.checked import Fitted
from tailcause.structural.scoring import Step


def family_strengths(
    masks: dict[str, Array], fitted: Fitted, laws: list[TreatmentLaw], form: str, learner: Any
) -> pd.DataFrame:
    """The working outcome and its weights are the full fit's, so that both regressions are in the same units.

    A target other than β rests on the scale too, and a covariate then counts for the index of which it explains most.
    """
    problem, theta = fitted.model.problem, fitted.split.theta
    indices, tasks = np.array(problem.family_loss.index), []
    for j in np.unique(indices[problem.term_sd > 0])[: 1 if fitted.asked.name == "beta" else None]:
        own = np.flatnonzero(indices == j)
        step, factors = Step.fisher(problem, theta, int(own[0])), np.power.outer(problem.t, np.arange(len(own)))
        weights = problem.weights * step.information / step.information.mean()
        tasks.append(((theta[:, own] * factors).sum(axis=1) + step.move, weights, factors))

    def residuals(law: TreatmentLaw) -> list[tuple[Array, Array]]:
        found = []
        for working, weights, factors in tasks:
            fitter, t = replace(law.fitter, weights=weights), problem.t if factors.shape[1] > 1 else None
            fit = conditional_mean(fitter, working, "the outcome", treatment=t)
            found.append((working - (fit.theta * factors).sum(axis=1), weights))
        return found

    return strengths(masks, laws, None if form == "constant" else fitted.overlap, residuals, learner)
