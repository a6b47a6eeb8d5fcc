"""How the treatment varies given X: a propensity, or a mean and a spread. It gives Λ(X) and the overlap."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from tailcause._types import Array
from tailcause.structural.families import FAMILIES
from tailcause.structural.fitted import ThetaFit
from tailcause.structural.problem import Problem, family_problem
from tailcause.structural.selection import select_series, thinned
from tailcause.structural.series import Series
from tailcause.structural.terms import evaluate

MIN_PROPENSITY = 0.02
MIN_RELATIVE_SPREAD = 0.2
"""No row's spread of treatment counts as less than this share of the typical row's, which bounds its weight."""
CHANCES = np.array([0.02, 0.13, 0.35, 0.35, 0.13, 0.02])
"""A dose given X is summarised by its means within slices of these sizes."""
MIN_SKEWNESS = 0.6


@dataclass(frozen=True)
class TreatmentLaw:
    """Each row's treatment given X as a few values (k, n) with their chances (k, n)."""

    nodes: Array
    chances: Array
    residual: Array
    """The treatment less its conditional mean."""
    thin: Array
    """The rows whose treatment is so nearly decided by X that their weight was bounded."""
    propensity: Array | None


@dataclass(frozen=True)
class TreatmentModel:
    """A logit for two arms. For a dose, a normal model of the dose or, if that is skewed, of log|dose - pole|."""

    problem: Problem
    series: Series
    binary: bool
    pole: float | None = None
    second_opinion: Array | None = None
    """Each row's unexplained treatment under another model."""

    def in_sample(self, x: Array, t: Array) -> TreatmentLaw:
        return self.law(ThetaFit.of(self.series, len(self.problem.start))(x), t)

    def law(self, theta: Array, t: Array) -> TreatmentLaw:
        """`theta` is this model's fit on each row."""
        if self.binary:
            propensity = expit(theta[:, 0])
            held = np.clip(propensity, MIN_PROPENSITY, 1 - MIN_PROPENSITY)
            nodes = np.broadcast_to([[t.min()], [t.max()]], (2, len(t)))
            residual = t - t.min() - np.ptp(t) * propensity
            return TreatmentLaw(nodes, np.array([1 - held, held]), residual, held != propensity, propensity)
        mean, fitted = theta[:, 0], np.exp(theta[:, 1])
        spread = np.maximum(fitted, max(MIN_RELATIVE_SPREAD * np.median(fitted), 1e-6))
        errors = np.sort((self.problem.y - mean) / spread)
        totals = np.interp(np.r_[0, CHANCES.cumsum()] * len(t), np.arange(len(t) + 1), np.r_[0, errors.cumsum()])
        shape = np.diff(totals) / CHANCES / len(t) - errors.mean()
        shape /= np.sqrt(CHANCES @ shape**2) or 1
        scale = _transform(t, self.pole)
        nodes = scale.mean() + scale.std() * (mean + spread * shape[:, None])
        if self.pole is not None:
            nodes = self.pole + np.sign(t[0] - self.pole) * np.exp(np.minimum(nodes, scale.max() + 1))
        chances = np.broadcast_to(CHANCES[:, None], nodes.shape)
        return TreatmentLaw(nodes, chances, t - CHANCES @ nodes, spread != fitted, None)


def fit_treatment(outcome: Problem, x: Array, binary: bool) -> TreatmentModel:
    t = outcome.t

    def fit(family: str, values: Array, pole: float | None = None) -> TreatmentModel:
        values = values if binary else (values - values.mean()) / values.std()
        problem = family_problem(FAMILIES[family], values, None, outcome.weights, outcome.clusters, {})
        problem = replace(problem, baselines=outcome.baselines)
        return TreatmentModel(problem, select_series(problem, x), binary, pole)

    if binary:
        return fit("logit", (t == t.max()).astype(float))
    plain, rows = fit("gaussian", t), thinned(len(t), 10_000)
    pole = _best_pole(t, rows, evaluate([term for j, term in plain.series if j == 0], x[rows]))
    return plain if pole is None else fit("gaussian", _transform(t, pole), pole)


def _transform(t: Array, pole: float | None) -> Array:
    return t if pole is None else np.log(np.abs(t - pole))


def _best_pole(t: Array, rows: Array, columns: Array) -> float | None:
    """The shifted logarithm with the highest normal likelihood; None where the dose given X is not clearly skewed."""
    gaps = t.std() * np.array([4, 2, 1, 0.5, 0.2, 0.1, 0.05])
    poles = [None, *(t.min() - gaps), *(t.max() + gaps)]
    values = np.column_stack([_transform(t[rows], pole) for pole in poles])
    errors = values - columns @ np.linalg.lstsq(columns, values, rcond=1e-10)[0]
    spreads = errors.std(axis=0) + 1e-12
    loss = len(rows) * (np.log(spreads) + np.r_[0, values[:, 1:].mean(axis=0)])
    skewed = abs(np.mean((errors[:, 0] / spreads[0]) ** 3)) > MIN_SKEWNESS
    return poles[int(np.argmin(loss))] if skewed and loss.min() < loss[0] - 5 else None
