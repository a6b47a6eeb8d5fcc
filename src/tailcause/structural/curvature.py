"""Λ(X), the expected Hessian of the loss given X, positive definite by construction in both of its forms."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy import jax.numpy as jnp

from tailcause._types import Array
from tailcause.learners.stack import stack
from tailcause.learners.task import Relative
from tailcause.nuisance.treatment import TreatmentLaw
from tailcause.structural.fitted import BLOCK
from tailcause.structural.problem import Problem, positive
from tailcause.structural.term_selection import select_series
from tailcause.structural.training import Training
lazy from tailcause.structural.learning import learn


def expected_curvature(problem: Problem, theta: Array, hessian: Array, law: TreatmentLaw, chances: Array) -> Array:
    """For a family: each row's expected Hessian, averaged over the treatments that its X allows. (n, d, d)."""
    total, nodes, pattern = np.empty(hessian.shape), law.nodes, problem.pattern(theta, hessian)
    if problem.has_offset:
        theta, factors = _over_exposures(problem, theta, law)
        chances = chances * factors
    if problem.bounds is not None:
        # Censoring takes more information from some rows than from others. The pattern already has the average loss.
        kept = np.maximum(hessian[:, 0, 0], 0) / np.square(problem.root_information(theta)[:, 0])
        chances = chances * _relative(problem, kept, law, "the censoring")
    for start in range(0, len(theta), BLOCK):
        rows = slice(start, start + BLOCK)
        roots = np.stack(
            [problem.family_loss.root_information(theta[rows], t, problem.constants) for t in nodes[:, rows]], 1
        )
        total[rows] = np.swapaxes(roots * chances.T[rows, :, None], 1, 2) @ roots
    total *= pattern
    total *= 1 + 1e-9 * np.eye(theta.shape[1])
    # Where a row says nothing about a dispersion, the step along Λ⁻¹ would move that dispersion without limit.
    for k in np.flatnonzero(~problem.main):
        total[:, k, k] = np.maximum(total[:, k, k], 0.01 * np.median(total[:, k, k]))
    return total


def _over_exposures(problem: Problem, theta: Array, law: TreatmentLaw) -> tuple[Array, Array]:
    """θ at the mean exposure, and (nodes, n) the factor by which the exposures to be expected change its information.

    A row's own exposure would not do: Λ⁻¹ would then give most weight to the rows that were hardly at risk.
    """
    usual = replace(problem, offset=np.log(np.mean(np.exp(problem.offset))))
    ratio = np.square(problem.root_information(theta)[:, 0] / usual.root_information(theta)[:, 0])
    return usual.exposed(theta), ratio.mean() * _relative(problem, ratio, law, "the exposure")


def _relative(problem: Problem, ratio: Array, law: TreatmentLaw, name: str) -> Array:
    """(nodes, n): the expected `ratio` given X and each treatment, over its mean."""
    if not law.fitter.x.shape[1]:
        return np.ones((1, 1))
    fit = stack(law.fitter, law.fitter.task(Relative(ratio / ratio.mean()), None, problem.t), name)
    return np.exp(fit.theta[:, 0] + fit.theta[:, 1] * law.nodes)


@dataclass(frozen=True)
class PrecisionLoss:
    """tr(PH) - log det P, which is least in expectation where P is the inverse of E[H | X].

    P = U diag(exp s) U', with U unit upper triangular. Entries are bounded, as one row's H need not be positive.
    """

    d: int

    def factors(self, theta: Any, xp: Any) -> tuple[Any, Any]:
        rows, columns = np.triu_indices(self.d, 1)
        places = np.eye(self.d**2, dtype=np.float32)[rows * self.d + columns]
        upper = (10 * xp.tanh(theta[..., : len(rows)] / 10) @ places).reshape(*theta.shape[:-1], self.d, self.d)
        return upper + np.eye(self.d, dtype=np.float32), 5 * xp.tanh(theta[..., len(rows) :] / 5)

    def __call__(self, theta: Any, hessian: Any, t: Any, constants: Any) -> Any:
        upper, logs = self.factors(theta, jnp)
        spreads = jnp.sum(upper * (hessian.reshape(self.d, self.d) @ upper), axis=0)
        return jnp.sum(jnp.exp(logs) * spreads - logs) / 2


def observed_curvature(
    problem: Problem, x: Array, theta: Array, new_x: Array, training: Training, rng: np.random.Generator
) -> Array:
    """For any loss: a second model of the observed Hessians at `theta`, predicted at `new_x`. (m, d, d)."""
    hessian, d = problem.derivatives(theta)[1], theta.shape[1]
    root = np.linalg.cholesky(positive(np.average(hessian, axis=0, weights=problem.weights), 1e-9))
    whiten, size = np.linalg.inv(root), d * (d + 1) // 2
    loss, first = PrecisionLoss(d), np.arange(size) == 0
    second = Problem(
        loss,
        np.zeros(1),
        (whiten @ hessian @ whiten.T).reshape(len(x), -1),
        problem.t,
        problem.weights,
        problem.clusters,
        start=np.zeros(size),
        constant_sd=np.full(size, 3.0),
        term_sd=np.where(first, 3.0, 0.3),
        main=first,
        baselines=problem.baselines,
    )
    upper, logs = loss.factors(learn(second, x, select_series(second, x), training, rng)(new_x), np)
    factor = root @ np.swapaxes(np.linalg.inv(upper), 1, 2) * np.exp(-logs / 2)[:, None, :]
    return factor @ np.swapaxes(factor, 1, 2)
