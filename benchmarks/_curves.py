"""What the dose-response studies share: scoring a curve over many seeds, and harder shapes."""

from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.special import ndtr

import tailcause as tc
from tailcause.datasets import GRID


def rmse(estimate: np.ndarray, truth: np.ndarray) -> float:
    return float(np.sqrt(np.nanmean(np.square(estimate - truth))))


def with_error(values: Iterable[float]) -> str:
    """The mean over seeds, and its standard error."""
    every = np.array(list(values))
    return f"{every.mean():.3f} ({every.std(ddof=1) / np.sqrt(len(every)):.3f})"


def score(make: Callable[..., SimpleNamespace], seeds: range, **options: Any) -> dict[str, Any]:
    """Fit `make(seed=)` for each seed, by SHIFT unless told. The problem may bring its own `grid` and `options`."""
    errors, scores = [], []
    for seed in seeds:
        d = make(seed=seed)
        grid = getattr(d, "grid", GRID)
        try:
            r = tc.dose_response(
                d.Y, d.T, d.X, grid=grid, **{"method": "shift", **getattr(d, "options", {}), **options}
            )
        except tc.InputError:
            continue
        known = np.isfinite(r.estimate)
        truth, marked = d.curve(grid), r.outliers.sum() + d.outliers.sum()
        errors.append(rmse(r.estimate, truth))
        scores.append(
            [
                ((r.ci_lower <= truth) & (truth <= r.ci_upper))[known].mean(),
                ((r.band_lower <= truth) & (truth <= r.band_upper))[known].all(),
                2 * (r.outliers & d.outliers).sum() / marked if d.outliers.any() else np.nan,
                r.outliers[~d.outliers].mean(),
                r.n_doubtful > 0,
            ]
        )
    pointwise, band, f1, flagged, both = np.mean(scores, axis=0)
    return {
        "RMSE (se)": with_error(errors),
        "worst seed": f"{max(errors):.2f}",
        "pointwise": f"{pointwise:.1%}",
        "band": f"{band:.1%}",
        "F1": "" if np.isnan(f1) else f"{f1:.3f}",
        "refused": len(seeds) - len(errors),
        "clean rows flagged": f"{flagged:.2%}",
        "gives both": f"{both:.0%}",
    }


def shaped(
    seed: int,
    curve: Callable[[np.ndarray], np.ndarray] = np.sin,
    dose: Callable[[np.ndarray], np.ndarray] = lambda score: 4 * ndtr(score) - 2,
    noise: Callable[[np.random.Generator, np.ndarray], np.ndarray] = lambda rng, t: rng.normal(0, 0.5, len(t)),
    grid: np.ndarray = GRID,
    contamination: float = 0.15,
    n: int = 800,
    p: int = 5,
    n_clusters: int | None = None,
) -> SimpleNamespace:
    """Confounding 0.6 and one-sided jumps. Clusters share their dose, two covariates and half the noise variance."""
    rng = np.random.default_rng(seed)
    X, own, shared, options = rng.normal(size=(n, p)), rng.normal(size=n), 0.0, {}
    if n_clusters:
        cluster = options["clusters"] = np.arange(n) % n_clusters
        X[:, :2], own, shared = X[cluster, :2], own[cluster], rng.normal(0, 0.5, n_clusters)[cluster]
    T = dose(0.6 * (X[:, 0] + X[:, 1]) / np.sqrt(2) + 0.8 * own)
    outliers = rng.random(n) < contamination
    Y = curve(T) + X[:, 0] + 0.5 * X[:, 1] + 0.5 * np.sin(2 * X[:, 2]) + shared + noise(rng, T)
    Y += outliers * rng.normal(12, 3, n)
    return SimpleNamespace(Y=Y, T=T, X=X, curve=curve, outliers=outliers, grid=grid, options=options)
