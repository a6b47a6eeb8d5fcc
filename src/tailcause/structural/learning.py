"""One fit of θ(X) on training rows: the chosen terms refitted, then the network on what they leave."""

from dataclasses import replace

import numpy as np

from tailcause._types import Array
from tailcause.data.thinning import thinned
from tailcause.structural.fitted import ThetaFit
from tailcause.structural.problem import Problem
from tailcause.structural.series import Series, fit_series
from tailcause.structural.training import Training
lazy from tailcause.structural.published_network import train

MAX_SERIES_ROWS = 30_000
"""The terms are refitted on at most this many rows. Their error enters the estimate only through its square."""


def learn(problem: Problem, x: Array, series: Series, training: Training, rng: np.random.Generator) -> ThetaFit:
    rows = thinned(len(x), MAX_SERIES_ROWS)
    series, solution = fit_series(problem.take(rows), x[rows], series, tolerance=0.02)
    fit = ThetaFit.of(series, len(problem.start))
    if not x.shape[1]:
        return fit
    curvature = np.abs(np.einsum("njj->j", solution.hessian)) / len(rows) + 1e-300
    noise = np.sqrt(np.mean(solution.gradient**2, axis=0)) / curvature
    return replace(fit, network=train(problem, x, fit(x), noise, training, rng))
