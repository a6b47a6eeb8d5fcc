"""The allowance for confounding in a short table, from a Gaussian process fitted beside the splines.

A few hundred rows cannot pay for the terms that an intricate pattern needs, nor train the network or the trees. A
Gaussian process with a length scale for each covariate (Rasmussen and Williams 2006, chapter 5) still finds much of it.
Our bias is at most our distance from its doubly robust slope, plus its own bias. That is bounded as in `allowance.py`,
with posterior errors for the jackknife's. The sum counts by the weight that left-out rows give it beside our own fit.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, lapack

from tailcause._types import Array
from tailcause.nuisance.plan import SHORT
from tailcause.nuisance.treatment import TreatmentLaw

FEWEST_ROWS = 30
STEPS, FIRST_STEPS = 16, 4
FURTHEST = 3.0
"""Residuals are winsorised at this many standard deviations, and covariates at twice as many."""
SIGNALS = (0.03, 0.1, 0.3, 1.0, 3.0)
"""The variances, over that of its noise, with which the outcome's kind of pattern is sought in the treatment."""
BENT = 0.05
"""A covariate counts in full once its length scale is under 1 / √BENT standard deviations."""
NEEDED = 2.7
"""Twice the log likelihood ratio at which a variance is above zero, at the 5% level."""


def is_short(law: TreatmentLaw) -> bool:
    """Rows that share their noise would pass it off as a pattern."""
    fitter = law.fitter
    return FEWEST_ROWS <= len(fitter.x) < SHORT and fitter.x.shape[1] > 0 and fitter.groups is None


def short_table_allowance(law: TreatmentLaw, baseline: Array, residuals: Array, precision: Array) -> float:
    """In units of the outcome for each unit of a dose, or between two arms; or 0 where the table is not short.

    The outcome is `baseline`, plus the fitted effect, plus `residuals`. Rows of no `precision` are left out.
    """
    if not is_short(law):
        return 0.0
    rows = precision > 0
    weights, t, residuals = precision[rows] / precision[rows].mean(), law.t[rows], residuals[rows]
    residuals = residuals - np.average(residuals, weights=weights)
    limit = FURTHEST * np.sqrt(np.mean(weights * np.square(residuals)) / weights)
    own = np.clip(residuals, -limit, limit)
    y = baseline[rows] + own
    y -= np.average(y, weights=weights)
    unit, step = np.sqrt(np.mean(weights * np.square(y))), t.std()
    if not (own.std() > 1e-6 * unit and step):
        return 0.0
    x, y, own, t = _standard(law.fitter.x[rows]), y / unit, own / unit, _standard(t)
    x = np.clip(x, -2 * FURTHEST, 2 * FURTHEST)

    if (outcome := _Process.fitted(x, y, t, 1 / weights)) is None:
        return 0.0
    slope = t @ outcome.inverse(1 + np.outer(t, t)) @ y
    left = _left_out(outcome.inverse(1.0), y - slope * t)
    gap = own - left
    trust = np.clip(weights @ (own * gap) / (weights @ np.square(gap) + 1e-300), 0, 1)

    treatment = outcome.like(t)
    unexplained, ours = _left_out(treatment.inverse(1.0), t), law.residual[rows] / step
    distance = slope + _slope(left, unexplained, weights) - _slope(own, ours, weights)
    bound = weights @ (outcome.errors() * treatment.errors()) / (weights @ np.square(unexplained))
    return float(trust * (abs(distance) + bound) * unit / step * (np.ptp(law.t) if law.binary else 1))


@dataclass(frozen=True)
class _Process:
    """A covariance: `signal` times the `kernel`, plus `lines` in the covariates, plus each row's `noise`."""

    kernel: Array
    signal: float
    lines: Array
    noise: Array

    @classmethod
    def fitted(cls, x: Array, y: Array, t: Array, noise: Array) -> _Process | None:
        """By marginal likelihood, beside a constant and a slope in `t`; or None if lines alone do as well.

        Each covariate that bends it must earn twice the log of their number, as a term of the splines must.
        """
        p, lines, fixed = x.shape[1], x @ x.T, 1 + np.outer(t, t)

        def at(logs: Array) -> _Process:
            sizes = np.exp(logs)
            products = (x * sizes[3:]) @ x.T
            half = products.diagonal() / 2
            products -= half
            products -= half[:, None]
            return cls(np.exp(products, out=products), sizes[0], sizes[1] * lines, sizes[2] * noise)

        def loss(logs: Array) -> tuple[float, Array]:
            process = at(logs)
            inverse, log_determinant = _inverse(process.covariance + fixed)
            pull = inverse @ y
            change = inverse - np.outer(pull, pull)
            bent = change * process.kernel * process.signal
            scales = np.exp(logs[3:]) * (np.sum(x * (bent @ x), axis=0) - bent.sum(axis=0) @ np.square(x))
            sizes = bent.sum(), np.vdot(change, process.lines), change.diagonal() @ process.noise
            return (y @ pull + log_determinant) / 2, np.r_[sizes, scales] / 2

        start = np.r_[-1, -1 - np.log(p), -1, np.full(p, -np.log(p))]
        plain = min(_deviance(size / p * lines + fixed + np.diag(noise), y)[0] for size in (0.1, 1, 10, 100))
        bounds = np.array([(-9, 3), (-12, 2), (-6, 1), *[(-12, 2)] * p]).T
        least, best = _descend(loss, start, bounds, hopeless=plain / 2)
        bending = np.minimum(np.exp(best[3:]) / BENT, 1).sum()
        return at(best) if plain - 2 * least > 2 * np.log(p) * bending else None

    @property
    def covariance(self) -> Array:
        total = self.signal * self.kernel
        total += self.lines
        np.einsum("jj->j", total)[:] += self.noise
        return total

    def inverse(self, more: Array | float) -> Array:
        return _inverse(self.covariance + more)[0]

    def like(self, values: Array) -> _Process:
        """For other values, with the same length scales; and with no signal unless they clearly show one."""
        n, found = len(values), []
        lines = self.lines * (0.5 / self.lines.diagonal().mean())
        for signal in (0.0, *SIGNALS):
            deviance, variance = _deviance(signal * self.kernel + lines + np.eye(n) + 1, values)
            found.append((deviance + NEEDED * (signal > 0), signal, variance))
        _, signal, variance = min(found)
        return _Process(self.kernel, signal * variance, lines * variance, np.full(n, variance))

    def errors(self) -> Array:
        """The posterior standard deviation at each row, when it is left out, beyond what the lines alone leave."""
        if not self.signal:
            return np.zeros(len(self.noise))
        plain = _inverse(self.lines + np.diag(self.noise) + 1)[0]
        return np.sqrt(np.maximum(1 / self.inverse(1.0).diagonal() - 1 / plain.diagonal(), 0))


def _descend(
    loss: Callable[[Array], tuple[float, Array]], point: Array, bounds: Array, hopeless: float
) -> tuple[float, Array]:
    """The least loss seen, and where, by resilient steps (Riedmiller and Braun 1993), which need no line search.

    It gives up if the first few leave the loss above `hopeless`.
    """
    least, best, lengths, last = np.inf, point, np.full(len(point), 0.5), np.zeros(len(point))
    for step in range(STEPS):
        value, slope = loss(point)
        least, best = (value, point) if value < least else (least, best)
        if step >= FIRST_STEPS and least > hopeless:
            break
        agreement = np.sign(slope) * last
        lengths *= np.where(agreement < 0, 0.5, 1 + 0.2 * agreement)
        last = np.sign(slope) * (agreement >= 0)
        point = np.clip(point - lengths * last, *bounds)
    return least, best


def _root(covariance: Array) -> tuple[Array, float]:
    """The Cholesky factor, and the log of the determinant."""
    root = cholesky(covariance.T, lower=True, check_finite=False)
    return root, 2 * float(np.log(root.diagonal()).sum())


def _inverse(covariance: Array) -> tuple[Array, float]:
    """With the log of the determinant."""
    root, log_determinant = _root(covariance)
    lower = lapack.dpotri(root, lower=True, overwrite_c=True)[0]
    np.einsum("jj->j", lower)[:] /= 2
    return lower.T + lower, log_determinant


def _deviance(covariance: Array, values: Array) -> tuple[float, float]:
    """At the best multiple of the covariance, and that multiple."""
    root, log_determinant = _root(covariance)
    multiple = float(np.mean(np.square(lapack.dtrtrs(root, values, lower=True)[0])))
    return len(values) * (np.log(multiple) + 1) + log_determinant, multiple


def _left_out(inverse: Array, values: Array) -> Array:
    """Each row's residual from the process given all the other rows."""
    return inverse @ values / inverse.diagonal()


def _slope(y: Array, t: Array, weights: Array) -> float:
    t = t - np.average(t, weights=weights)
    return float(weights @ (t * y) / (weights @ np.square(t) + 1e-300))


def _standard(values: Array) -> Array:
    return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-300)
