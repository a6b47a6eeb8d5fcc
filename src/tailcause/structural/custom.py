"""A model from the user's own loss. Its parameters have no known units, so they are found from the curvature."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy import jax
lazy from scipy.optimize import minimize

from tailcause._types import Array
from tailcause.data.options import check_number
from tailcause.data.sample import Sample
from tailcause.data.thinning import thinned
from tailcause.errors import FitError, InputError
from tailcause.families.settings import pinned
from tailcause.families.tracing import traced
from tailcause.structural.model import Model
from tailcause.structural.problem import Problem, positive
from tailcause.structural.series import fit_series, pilot
from tailcause.structural.term_selection import always_entered

MAX_THETA = 12


@dataclass(frozen=True)
class CustomLoss:
    """The user's loss, on θ = shift + matrix @ theta and divided by its dispersion. `constants` holds all three."""

    function: Callable[..., Any]

    def __call__(self, theta: Any, y: Any, t: Any, constants: Any) -> Any:
        d = len(theta)
        shift, matrix, dispersion = constants[:d], constants[d:-1].reshape(d, d), constants[-1]
        return self.function(y, t, shift + matrix @ theta) / dispersion


def custom_model(
    sample: Sample, x: Array, loss_fn: Callable[..., Any], theta_dim: int | None, theta_start: Any
) -> Model:
    d = theta_dim if theta_dim is not None else 2 if theta_start is None else np.size(theta_start)
    check_number("theta_dim", d, above=0, below=MAX_THETA + 1, integer=True)
    shift = np.zeros(d) if theta_start is None else np.asarray(theta_start, dtype=float)
    if shift.shape != (d,):
        raise InputError(f"theta_start has shape {shift.shape}, but theta_dim is {d}. Give one value per parameter.")
    loss_fn = traced("loss_fn", "loss_fn(y, t, theta)", loss_fn, (), (), (d,))
    _check_dimension(loss_fn, d)

    matrix, dispersion, sd = np.eye(d), 1.0, np.full(d, 100.0)
    problem = Problem(
        CustomLoss(loss_fn),
        np.r_[shift, matrix.ravel(), dispersion],
        sample.y,
        sample.t[:, 0],
        sample.weights,
        sample.clusters,
        start=np.zeros(d),
        constant_sd=sd,
        term_sd=sd,
        main=np.arange(d) < 2,
        crossed=sample.crossed,
        baselines=tuple(sample.indicators.tolist()),
    )
    rows = thinned(len(x), 10_000)
    theta = np.tile(_best_constant(problem.take(rows)), (len(rows), 1))
    # A constant fit is often too poor to show the curvature and the noise, so both are taken again after a linear one.
    for refine in (True, False):
        gradient, hessian = problem.take(rows).derivatives(theta)
        mean = hessian.mean(axis=0)
        size = np.sqrt(np.abs(np.diag(mean)))
        if not (size > 0).all():
            raise FitError(
                f"loss_fn has no curvature in theta[{np.argmin(size)}], so that parameter has no standard error. "
                "Lower theta_dim if it is unused, and give a kinked loss a smooth form."
            )
        whiten = np.linalg.inv(np.linalg.cholesky(positive(mean / np.outer(size, size), 1e-12)).T) / size[:, None]
        noise = max(float(np.mean((gradient @ whiten) ** 2)), 1e-200)
        shift, matrix, dispersion = (
            shift + matrix @ theta.mean(axis=0),
            matrix @ whiten * noise**0.5,
            dispersion * noise,
        )
        problem = replace(problem, constants=np.r_[shift, matrix.ravel(), dispersion])
        if refine:
            part, p = problem.take(rows), x.shape[1]
            theta = fit_series(part, x[rows], pilot(part, x[rows], always_entered(part, p)))[1].theta
    names = ("alpha", "beta")[:d] + tuple(f"theta_{j}" for j in range(2, d))
    return Model(problem, None, names, shift, matrix)


def _check_dimension(loss_fn: Callable[..., Any], d: int) -> None:
    """JAX reads theta[2] of a pair as theta[1], silently. A longer theta shows whether the loss reaches further."""
    try:
        with pinned(x64=False):
            reach = jax.grad(loss_fn, 2)(0.7, 0.6, np.linspace(0.1, 0.3, MAX_THETA + 1, dtype=np.float32))
    except TypeError, ValueError:
        return  # it insists on the length that it was given
    if len(used := np.flatnonzero(np.nan_to_num(reach))) and d <= used[-1] < MAX_THETA:
        raise InputError(f"loss_fn reads theta[{used[-1]}], but theta_dim is {d}. Pass theta_dim={used[-1] + 1}.")


def _best_constant(problem: Problem) -> Array:
    def total(theta: Array) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            value = np.average(problem.values(np.tile(theta, (len(problem.y), 1))), weights=problem.weights)
        return float(np.arcsinh(value)) if np.isfinite(value) else 1e3  # the same minimum, without the overflow

    if total(problem.start) == 1e3:
        raise FitError("loss_fn is not finite at the starting values. Pass theta_start near the data's own size.")
    return minimize(total, problem.start, method="Powell", options={"maxfev": 2000, "ftol": 1e-10}).x
