"""Simulated problems with known answers, on which the project's figures are measured.

Every generator returns a namespace with the outcome Y, the treatment T, the covariates X and the truth.
"""

from types import SimpleNamespace

import numpy as np
from scipy.special import expit, ndtr

from tailcause._types import Array
from tailcause.errors import InputError

MAXIMA = ("randomized", "recovery", "confounded", "binary", "heteroskedastic", "scale_effect", "frechet")
DOSE = ("parabola", "sinusoidal", "sinusoidal_region", "sinusoidal_asymmetric", "sinusoidal_heavytail")
DOSE_HARD = ("interaction", "tangled", "skewed")
GRID = np.linspace(-1.8, 1.8, 41)


def _check_kind(kind: str, kinds: tuple[str, ...]) -> None:
    if kind not in kinds:
        raise InputError(f"kind is {kind!r}. Choose one of: {', '.join(kinds)}.")


def maxima(kind: str, n: int = 2000, seed: int = 0) -> SimpleNamespace:
    """Block maxima with location alpha(X) + beta(X) T. E[beta] is 1 in every kind.

    `return_level_effect` is the change in the 100-block return level from T = 0 to T = 1.
    """
    _check_kind(kind, MAXIMA)
    rng = np.random.default_rng(seed)
    X, T, scale = rng.normal(size=(n, 5)), rng.normal(size=n), np.ones(n)
    if kind == "randomized":
        alpha, beta = 5 + 0.5 * X[:, 0], 1 + 0.3 * X[:, 0]
    elif kind == "recovery":
        X = rng.uniform(-2, 2, (n, 1))
        alpha, beta = 0.5 + 0.3 * np.sin(X[:, 0]), 1 + 0.5 * X[:, 0]
    else:
        alpha = 5 + 2 * np.sin(1.5 * X[:, 0]) + X[:, 1] + 0.5 * X[:, 2] * X[:, 3]
        beta = 1 + 0.5 * np.tanh(X[:, 0]) + 0.3 * (X[:, 1] ** 2 - 1)
        pull = np.sin(1.5 * X[:, 0]) + 0.5 * X[:, 1]
        if kind in ("confounded", "heteroskedastic"):
            T = pull + 0.8 * np.exp(0.25 * X[:, 2]) * T
        else:
            T = (rng.random(n) < 0.1 + 0.8 * expit(1.5 * pull)).astype(float)
    if kind == "heteroskedastic":
        scale = np.exp(0.4 * X[:, 0])
    widening = 0.5 if kind in ("scale_effect", "frechet") else 0.0
    scale = scale * (1 + widening * T)
    shape = 0.2 if kind == "frechet" else 0.0

    def from_gumbel(g: Array | float) -> Array | float:
        return np.expm1(shape * g) / shape if shape else g

    Y = alpha + beta * T + scale * from_gumbel(rng.gumbel(size=n))
    return_level_effect = 1 + widening * from_gumbel(-np.log(-np.log(0.99)))
    return SimpleNamespace(Y=Y, T=T, X=X, alpha=alpha, beta=beta, effect=1.0, return_level_effect=return_level_effect)


def dose(
    kind: str, contamination: float = 0.0, confounding: float = 0.0, n: int = 800, seed: int = 0
) -> SimpleNamespace:
    """A dose uniform on (-2, 2), noise of sd 0.5, and a share of outcomes hit by a jump.

    `confounding` is the correlation between the dose's normal score and a function of X.
    `curve(t)` is the average dose-response of the uncontaminated outcome.
    """
    _check_kind(kind, DOSE + DOSE_HARD)
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 5))
    tangle = 2 * np.tanh(X[:, 0]) * np.tanh(X[:, 1])
    pull = tangle / 0.79 if kind == "tangled" else (X[:, 0] + X[:, 1]) / np.sqrt(2)
    T = 4 * ndtr(confounding * pull + np.sqrt(1 - confounding**2) * rng.normal(size=n)) - 2

    def curve(t: Array) -> Array:
        return 0.5 * t**2 if kind == "parabola" else np.sin(np.pi * t / 2) + 0.5 * t

    clean = curve(T) + X[:, 0] + 0.5 * X[:, 1] + 0.5 * np.sin(2 * X[:, 2]) + 0.5 * rng.normal(size=n)
    if kind == "interaction":
        clean += 0.5 * X[:, 0] * T
    if kind == "tangled":
        clean += tangle
    if kind == "skewed":  # a real right tail that grows with the dose and belongs in the mean
        clean += np.exp(0.4 * T) * (rng.lognormal(size=n) - np.exp(0.5))

    chance = np.full(n, float(contamination))
    if kind == "sinusoidal_region":  # 45% of the outliers fall in a quarter of the dose range
        chance *= np.where((T >= 0) & (T <= 1), 0.45 / 0.25, 0.55 / 0.75)
    outliers = rng.random(n) < chance
    jump = rng.normal(12, 3, n)
    if kind == "sinusoidal_heavytail":
        jump = 6 * rng.standard_t(3, n)
    elif kind not in ("sinusoidal_region", "sinusoidal_asymmetric"):
        jump *= rng.choice([-1, 1], n)
    return SimpleNamespace(Y=clean + outliers * jump, T=T, X=X, curve=curve, outliers=outliers, clean=clean)


def two_doses(contamination: float = 0.0, n: int = 2000, seed: int = 0) -> SimpleNamespace:
    """Two confounded doses; `surface(t)` takes rows of (t1, t2)."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 5))
    T = 4 * ndtr(0.5 * X[:, :2] + np.sqrt(0.75) * rng.normal(size=(n, 2))) - 2

    def surface(t: Array) -> Array:
        return np.sin(t[:, 0]) + 0.3 * t[:, 1] ** 2 + 0.25 * t[:, 0] * t[:, 1]

    outliers = rng.random(n) < contamination
    Y = surface(T) + X[:, 0] + 0.5 * X[:, 1] + 0.5 * rng.normal(size=n) + outliers * rng.normal(12, 3, n)
    return SimpleNamespace(Y=Y, T=T, X=X, surface=surface, outliers=outliers)


def series(contamination: float = 0.0, autocorrelation: float = 0.7, n: int = 2000, seed: int = 0) -> SimpleNamespace:
    """Rows in time order: AR(1) covariates, dose and noise, drifting noise level, outliers in bursts of five."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n, 5))
    for i in range(1, n):
        z[i] = autocorrelation * z[i - 1] + np.sqrt(1 - autocorrelation**2) * z[i]
    X, T = z[:, :3], 4 * ndtr(0.5 * z[:, 0] + np.sqrt(0.75) * z[:, 3]) - 2

    def curve(t: Array) -> Array:
        return np.sin(np.pi * t / 2) + 0.5 * t

    level = 0.5 * np.exp(0.7 * np.sin(4 * np.pi * np.arange(n) / n))
    outliers = np.repeat(rng.random(-(-n // 5)) < contamination, 5)[:n]
    Y = curve(T) + X[:, 0] + 0.5 * X[:, 1] + level * (z[:, 4] + outliers * rng.normal(16, 3, n))
    return SimpleNamespace(Y=Y, T=T, X=X, curve=curve, outliers=outliers)


def binary(contamination: float = 0.0, n: int = 2000, seed: int = 0) -> SimpleNamespace:
    """A confounded yes/no treatment with effect tau(X), mean 2, and one-sided outliers."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 5))
    T = (rng.random(n) < 0.1 + 0.8 * expit(X[:, 0] - 0.5)).astype(float)
    tau = 2 + X[:, 0] + np.sin(2 * X[:, 1])
    outliers = rng.random(n) < contamination
    Y = X[:, 0] + np.abs(X[:, 2]) + tau * T + rng.normal(size=n) + outliers * rng.normal(50, 15, n)
    return SimpleNamespace(Y=Y, T=T, X=X, tau=tau, effect=2.0, outliers=outliers)
