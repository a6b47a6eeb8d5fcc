"""Simulated problems for `structural_dml` beyond those in `tailcause.datasets`. E[beta] is `effect` in each."""

from types import SimpleNamespace

import numpy as np
from scipy.special import expit, ndtr

NOISES = {
    "gumbel": lambda rng, n: rng.gumbel(size=n),
    "normal": lambda rng, n: rng.normal(size=n),
    "student t3": lambda rng, n: rng.standard_t(3, n),
    "lognormal": lambda rng, n: rng.lognormal(size=n),
    "uniform": lambda rng, n: rng.uniform(-2, 2, n),
}

PATTERNS = {
    "cosine of a sum": lambda z: 1.5 * np.cos(z[:, 0] + z[:, 1] - z[:, 3]),
    "largest of four": lambda z: z[:, :4].max(axis=1),
    "eligibility rule": lambda z: 1.5 * ((z[:, 0] > 0) & (z[:, 1] + z[:, 3] > 0)),
}
"""Confounding that no short sum of one- and two-covariate terms fits."""


def catchments(
    seed: int, n: int = 2000, p: int = 5, dose: str = "normal", noise: str = "gumbel", shape: str = "smooth"
) -> SimpleNamespace:
    """Correlated covariates, one of them skewed. `shape` is "smooth", "dense" (all confound) or in PATTERNS."""
    rng = np.random.default_rng(seed)
    z = np.sqrt(0.8) * rng.normal(size=(n, p)) + np.sqrt(0.2) * rng.normal(size=(n, 1))
    X = np.column_stack([z[:, :2], np.exp(0.6 * z[:, 2]), z[:, 3:]])
    if shape == "dense":
        pull = X.sum(axis=1) / np.sqrt(p + 0.2 * p * p)
        alpha = 2 * pull
    elif shape in PATTERNS:
        pull = PATTERNS[shape](z)
        alpha = 1.5 * pull + z[:, 2]
    else:
        pull = 0.6 * z[:, 0] + 0.5 * np.abs(z[:, 1]) + 0.3 * z[:, 2]
        alpha = z[:, 0] + np.abs(z[:, 1]) + np.log(X[:, 2]) + 0.4 * z[:, 0] * z[:, 3]
    pull = pull - pull.mean()
    T = {
        "normal": lambda: pull + rng.normal(size=n),
        "skewed": lambda: np.exp(0.5 * pull + 0.7 * rng.normal(size=n)),
        "binary": lambda: (rng.random(n) < expit(pull - 0.5)).astype(float),
    }[dose]()
    return SimpleNamespace(Y=alpha + (1 + 0.3 * z[:, 0]) * T + NOISES[noise](rng, n), T=T, X=X, effect=1.0)


def stations(seed: int, count: int = 60, years: int = 30) -> SimpleNamespace:
    """Treatment by station, a shock shared within each station, and covariates at both levels."""
    rng = np.random.default_rng(seed)
    station, size = np.repeat(np.arange(count), years), rng.normal(size=count)
    T = (rng.random(count) < expit(0.7 * size)).astype(float)[station]
    X = np.column_stack([size[station], rng.normal(size=(len(T), 2))])
    Y = X[:, 0] + np.sin(X[:, 1]) + T + 0.7 * rng.normal(size=count)[station] + rng.gumbel(size=len(T))
    return SimpleNamespace(Y=Y, T=T, X=X, clusters=station, effect=1.0)


DRAWS = {
    "gumbel": lambda rng, eta: rng.gumbel(eta),
    "gev": lambda rng, eta: eta + np.expm1(0.15 * rng.gumbel(size=len(eta))) / 0.15,
    "linear": lambda rng, eta: rng.normal(eta),
    "gaussian": lambda rng, eta: rng.normal(eta, 0.8),
    "student_t": lambda rng, eta: eta + rng.standard_t(4, len(eta)),
    "tobit": lambda rng, eta: np.maximum(0, rng.normal(eta)),
    "logit": lambda rng, eta: (rng.random(len(eta)) < expit(eta)).astype(float),
    "probit": lambda rng, eta: (rng.random(len(eta)) < ndtr(eta)).astype(float),
    "poisson": lambda rng, eta: rng.poisson(np.exp(eta)),
    "negbin": lambda rng, eta: rng.poisson(np.exp(eta) * rng.gamma(2, 0.5, len(eta))),
    "zip": lambda rng, eta: rng.poisson(np.exp(eta + 0.5)) * (rng.random(len(eta)) > 0.25),
    "gamma": lambda rng, eta: rng.gamma(2, np.exp(eta) / 2),
    "weibull": lambda rng, eta: np.exp(eta) * rng.weibull(2, len(eta)),
    "beta": lambda rng, eta: np.clip(rng.beta(10 * expit(eta), 10 * expit(-eta)), 1e-12, 1 - 1e-12),
}


def of_family(family: str, seed: int, n: int = 2000) -> SimpleNamespace:
    """A confounded dose and an effect that varies with X, with the outcome drawn from `family`."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 5))
    pull = 0.6 * np.tanh(2 * X[:, 0]) + 0.3 * X[:, 1]
    T = 0.7 * pull + 0.7 * rng.normal(size=n)
    alpha = 0.2 + 0.5 * np.tanh(2 * X[:, 0]) + 0.2 * X[:, 1] + 0.3 * np.cos(X[:, 2])
    beta = 0.5 + 0.2 * np.tanh(X[:, 0]) - 0.1 * X[:, 3]
    return SimpleNamespace(Y=DRAWS[family](rng, alpha + beta * T), T=T, X=X, effect=0.5)
