"""Accuracy and coverage of `structural_dml` with default settings."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np

import tailcause as tc
from benchmarks._structural_designs import DRAWS, NOISES, catchments, of_family, stations
from benchmarks._study import arguments, print_table
from tailcause.datasets import maxima

Rows = Iterator[dict[str, Any]]
KINDS = ("randomized", "confounded", "binary", "heteroskedastic", "scale_effect")
RETURN_LEVEL = {"target": "return_level", "period": 100, "contrast": (0, 1)}


def study(name: str, make: Callable[..., Any], seeds: range, truth: str = "effect", **options: Any) -> dict[str, Any]:
    """One row of a table. A refusal counts as a miss."""
    found, refused = [], 0
    for seed in seeds:
        d = make(seed=seed)
        extra = {"clusters": d.clusters} if options.get("clusters") else {}
        try:
            r = tc.structural_dml(d.Y, d.T, d.X, n_jobs=1, **options | extra)
        except ValueError:
            refused += 1
            continue
        true = getattr(d, truth)
        naive = abs(r.mu_naive - true) < 1.96 * r.diagnostics["se_naive"]
        found.append((r.estimate - true, r.se, r.ci_lower <= true <= r.ci_upper, naive, bool(r.warnings)))
    error, se, covered, naive, warned = np.array(found or [[np.nan] * 5]).T
    return {
        "design": name,
        "bias": round(error.mean(), 3),
        "RMSE": np.sqrt(np.mean(error**2)),
        "median se": np.median(se),
        "coverage": f"{covered.sum() / len(seeds):.1%}",
        "plug-in coverage": f"{naive.sum() / len(seeds):.0%}",
        "warned": f"{warned.mean():.0%}",
        "refused": refused,
    }


def gumbel(seeds: range) -> Rows:
    for kind in KINDS:
        yield study(kind, partial(maxima, kind), seeds)


def published(seeds: range) -> Rows:
    for kind in KINDS:
        yield study(kind, partial(maxima, kind), seeds, published=True, n_folds=5)


def small(seeds: range) -> Rows:
    for n in (50, 150, 500):
        yield study(f"n = {n}", partial(catchments, n=n), seeds)
        yield study(f"n = {n}, yes/no treatment", partial(catchments, n=n, dose="binary"), seeds)
        yield study(f"n = {n}, maxima confounded", partial(maxima, "confounded", n=n), seeds)


def awkward(seeds: range) -> Rows:
    for n, shape in ((150, "dense"), (500, "smooth"), (2000, "smooth")):
        yield study(f"40 covariates, {shape}, n = {n}", partial(catchments, n=n, p=40, shape=shape), seeds)
    for n in (150, 2000):
        yield study(f"skewed dose, n = {n}", partial(catchments, n=n, dose="skewed"), seeds)
    for noise in list(NOISES)[1:]:
        yield study(f"{noise} noise, n = 500", partial(catchments, n=500, noise=noise), seeds)


def clusters(seeds: range) -> Rows:
    yield study("60 stations, clusters given", stations, seeds, clusters=True)
    yield study("60 stations, clusters ignored (control)", stations, seeds)


def return_levels(seeds: range) -> Rows:
    for n in (2000, 100):
        for kind, family in (("scale_effect", "gumbel"), ("frechet", "gev")):
            make = partial(maxima, kind, n=n)
            name = f"{kind}, {family}, n = {n} (truth {make().return_level_effect:.2f})"
            yield study(name, make, seeds, "return_level_effect", family=family, **RETURN_LEVEL)


def families(seeds: range) -> Rows:
    for family in DRAWS:
        yield study(family, partial(of_family, family), seeds, family=family)


def recovery(seeds: range) -> Rows:
    errors = []
    for seed in seeds:
        d = maxima("recovery", n=5000, seed=seed)
        theta = tc.structural_dml(d.Y, d.T, d.X, scale=1.0, n_jobs=1).theta_hat
        errors.append(np.sqrt(np.mean((theta - np.column_stack([d.alpha, d.beta])) ** 2, axis=0)))
    yield dict(zip(("RMSE of alpha", "RMSE of beta"), np.mean(errors, axis=0), strict=True))


def gumbel_loss(y: Any, t: Any, theta: Any) -> Any:
    z = y - theta[0] - theta[1] * t
    return z + jnp.exp(-z)


def custom(seeds: range) -> Rows:
    for kind in KINDS[:3]:
        gaps = []
        for seed in seeds:
            d = maxima(kind, seed=seed)
            built_in = tc.structural_dml(d.Y, d.T, d.X, scale=1.0, n_jobs=1)
            own = tc.structural_dml(d.Y, d.T, d.X, loss_fn=gumbel_loss, n_jobs=1)
            gaps.append(abs(own.estimate - built_in.estimate) / built_in.se)
        yield {
            "design": kind,
            "median gap, in se": np.median(gaps),
            "within half an se": f"{np.mean(np.less(gaps, 0.5)):.0%}",
        }


PARTS = {
    part.__name__: part
    for part in (gumbel, recovery, small, awkward, clusters, return_levels, families, custom, published)
}

if __name__ == "__main__":
    asked = arguments(__doc__, 300, PARTS)
    for part in asked.only:
        print_table(f"{part}, {len(asked.seeds)} seeds", PARTS[part](asked.seeds))
