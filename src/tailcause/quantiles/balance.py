"""Weights under which one arm's outcomes stand for the whole population's, and the errors of their weighted means.

The inverse-propensity weights are calibrated (Deville and Särndal 1992) until they balance a model G(c | x) of the
arm's distribution function at a grid of values c. The weighted distribution function then equals the doubly robust one,

    F(c) = mean of G(c | x) + sum of weight × (1{y ≤ c} - G(c | x)),

and, as the weights are positive, it never falls.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from tailcause._types import Array
from tailcause.data.clusters import among
from tailcause.inference.dependence import grouping
from tailcause.inference.influence import Uncertainty, design_effect, groupings, left_out, unit_sums
from tailcause.learners.crossfit import CrossFitter
from tailcause.nuisance.allowance import slope_allowance
from tailcause.nuisance.overlap import Overlap
from tailcause.nuisance.regression import conditional_mean
from tailcause.nuisance.second_opinion import short_table_allowance
from tailcause.nuisance.treatment import TreatmentLaw

MOST_CUTS = 16
NEWTON_STEPS = 50
MOST_UNITS = 20_000
"""More independent rows than this are summed in as many lots, which moves an error by about 0.5%."""


@dataclass(frozen=True)
class OutcomeModel:
    """Each outcome's normal score within its arm, taken as normal with a mean and a spread that follow x."""

    scores: Array
    mean: Array
    """(2, n): under control and under treatment, out of fold. So is `spread`."""
    spread: Array
    bias: float
    """The allowance, in normal scores, for confounding that was learned only in part."""
    diagnostics: dict[str, Any]
    fitter: CrossFitter

    @classmethod
    def of(cls, laws: list[TreatmentLaw], overlap: Overlap) -> OutcomeModel:
        """The mean over repeated splits."""
        sample, n = overlap.sample, len(overlap.propensity)
        scores = np.empty(n)
        for arm in (sample.treated, ~sample.treated):
            _, level, counts = np.unique(sample.y[arm], return_inverse=True, return_counts=True)
            scores[arm] = ndtri((counts.cumsum() - counts / 2) / counts.sum())[level]
        if not sample.x.shape[1]:
            return cls(scores, np.zeros((2, n)), np.ones((2, n)), 0.0, {}, laws[0].fitter)
        means, sizes, biases = [], [], []
        for law in reversed(laws):  # so that the first is the one described
            fit = conditional_mean(law.fitter, scores, "the outcome", treatment=law.values)
            size = np.abs(residuals := scores - fit.theta[:, 0] - law.values * fit.theta[:, 1])
            means.append(fit.theta)
            splines = replace(law.fitter, splines_only=True)
            sizes.append(conditional_mean(splines, size, "the outcome's spread", treatment=law.values).theta)
            bias = slope_allowance(fit, law, overlap, law.values)
            biases.append(bias or short_table_allowance(law, fit.theta[:, 0], residuals, sample.weights))
        mean, size = (np.mean(each, axis=0).cumsum(axis=1).T for each in (means, sizes))
        kept = {"outcome_learners": fit.members, "treatment_learners": law.fit.members}
        facts = {"cross_fitting": law.fitter.description, **kept}
        return cls(scores, mean, size * np.sqrt(np.pi / 2), float(np.mean(biases)), facts, law.fitter)

    def chances(self, arm: int, n_rows: int) -> Array:
        """(n, cuts): G at even steps of the normal score. No spread is under half a step, so that they overlap."""
        cuts = np.linspace(-1, 1, int(np.clip(n_rows ** (1 / 3), 3, MOST_CUTS))) * ndtri(1 - 1 / np.sqrt(n_rows))
        spread = np.maximum(self.spread[arm], (cuts[1] - cuts[0]) / 2)
        return ndtr((cuts - self.mean[arm, :, None]) / spread[:, None])


@dataclass(frozen=True)
class Errors:
    """Of k weighted means within one arm."""

    shares: Array
    """(units, k): each unit's contribution."""
    allowance: Array
    """(lots, k), whose cross product is the covariance that the contributions cannot show."""


class Arm:
    """`rows` index the sample, from the arm's largest outcome down. `y` and `weights`, which sum to 1, follow them."""

    def __init__(self, overlap: Overlap, model: OutcomeModel, arm: int) -> None:
        self.sample = sample = overlap.sample
        assert sample.arms is not None
        self.name = f"{sample.treatments[0]} = {sample.arms[arm]}"
        n, rows = len(sample.y), np.flatnonzero(sample.treated == arm)
        self.rows = rows = rows[np.argsort(-sample.y[rows], kind="stable")]
        self.y, clusters, scores = sample.y[rows], among(sample.clusters, rows), model.scores[rows]
        self.n_units = len(rows) if clusters is None else int(clusters.max()) + 1
        start = (sample.weights * overlap.tilt * overlap.balancing_weights(np.ones(n, dtype=bool)))[rows]
        population, chances = sample.weights * overlap.share / n, model.chances(arm, len(rows))
        chances -= population @ chances
        own = chances[rows]

        # A ridge of one independent row's worth leaves alone the functions that hardly vary, or that no row can match.
        noise = design_effect(scores - model.mean[arm, rows], clusters, among(sample.crossed, rows))
        ridge = noise * (start @ start) / start.sum() ** 2
        self.weights = weights = _calibrated(start, own, ridge)
        own -= weights @ own
        self._pull = (own * weights[:, None]) @ np.linalg.inv((own.T * weights) @ own + ridge * np.eye(own.shape[1]))
        leverage = unit_sums(weights + np.einsum("ij,ij->i", self._pull, own), clusters)
        inflation = np.sqrt(left_out(leverage if clusters is None else leverage[clusters]))

        lots, cells = np.arange(n) % MOST_UNITS, groupings(sample.clusters, sample.crossed)[-1]
        units = lots if cells is None else cells
        first = np.unique(units, return_index=True)[1]
        self._groupings = among(sample.clusters, first), among(sample.crossed, first)
        self._observed = grouping(units[rows], len(first), weights * inflation)
        self._modelled = grouping(units, len(first), population) @ chances - self._observed @ own

        scarce = (overlap.propensity < 0.5) == arm
        unmatched = np.average(overlap.shortfall * scarce, weights=sample.weights * overlap.tilt)
        self._unmatched = grouping(lots[rows], min(n, MOST_UNITS), unmatched * np.sqrt(weights))
        self._shift = model.bias / np.sqrt(2) * weights * scores

    def errors(self, values: Array) -> Errors:
        """Of the weighted means of `values` (rows, k), which are functions of y.

        A row contributes its weight times the residual of its value on G, and its part of the population times the fit.
        The allowance follows the rules for an average effect. The part of the population with no counterpart in this
        arm may be out by the spread of the values. A shift δ in the normal scores z moves the mean of a value by
        δ cov(value, z), by Stein's lemma, and each arm bears half of δ².
        """
        values = values - self.weights @ values
        shares = self._observed @ values + self._modelled @ (self._pull.T @ values)
        return Errors(shares, np.vstack([self._shift @ values, self._unmatched @ values]))

    def covariance(self, shares: Array) -> Uncertainty:
        """Of the units' contributions, to means in either arm."""
        return Uncertainty.of(shares, *self._groupings)

    def uncertainty(self, errors: Errors) -> Uncertainty:
        spread = self.covariance(errors.shares)
        return Uncertainty(spread.covariance + errors.allowance.T @ errors.allowance, spread.dof)


def _calibrated(start: Array, features: Array, ridge: float) -> Array:
    """Weights ∝ start × exp(features @ λ) that bring the features' means to -ridge × λ: penalised entropy balancing."""
    logs, tilt = np.log(start), np.zeros(features.shape[1])
    for _ in range(NEWTON_STEPS):
        weights = softmax(logs + features @ tilt)
        mean = weights @ features
        curvature = (features.T * weights) @ features - np.outer(mean, mean) + ridge * np.eye(len(tilt))
        step = np.linalg.solve(curvature, mean + ridge * tilt)
        if (change := np.abs(features @ step).max()) < 1e-9:
            break
        tilt -= step / max(change, 1)
    return weights
