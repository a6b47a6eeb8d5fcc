"""Coverage of all three estimators on hard patterns of confounding: drawn at random, or from the literature."""

from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from joblib import Parallel, delayed

import tailcause as tc
from benchmarks._patterns import KINDS, pattern
from benchmarks._structural_designs import catchments
from benchmarks._study import arguments, print_table
from benchmarks.cate import design, kang_schafer

Design = Callable[[int], SimpleNamespace]


def rule_at_an_angle(seed: int, n: int = 2000) -> SimpleNamespace:
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 5))
    a, b = (X[:, 0] + X[:, 1]) / np.sqrt(2), (X[:, 0] - X[:, 1]) / np.sqrt(2)
    eligible = (a > 0) & (b > -0.5)
    T = (rng.random(n) < 0.15 + 0.7 * eligible) * 1.0
    return SimpleNamespace(Y=a + 3 * eligible + T + rng.normal(size=n), T=T, X=X, effect=1.0)


def _curve(d: SimpleNamespace) -> Any:
    """The change from one quartile of the dose to the other, for each unit of dose."""
    low, high = np.quantile(d.T, [0.25, 0.75]) if len(np.unique(d.T)) > 2 else (0, 1)
    found = tc.dose_response(d.Y, d.T, d.X, grid=[low, high], n_jobs=1).contrast(low, high)
    return SimpleNamespace(**{name: value / (high - low) for name, value in vars(found).items()})


ESTIMATORS: dict[str, Callable[[SimpleNamespace], Any]] = {
    "cate": lambda d: tc.cate(d.Y, d.T, d.X, n_jobs=1),
    "structural_dml": lambda d: tc.structural_dml(d.Y, d.T, d.X, n_jobs=1),
    "dose_response": _curve,
}


def _one(estimator: str, make: Design, seed: int) -> tuple[float, float, bool]:
    """A refusal counts as a miss."""
    try:
        r = ESTIMATORS[estimator](d := make(seed))
    except ValueError:
        return np.nan, np.nan, False
    return r.estimate - d.effect, r.se, r.ci_lower <= d.effect <= r.ci_upper


def study(name: str, estimator: str, make: Design, seeds: range) -> dict[str, Any]:
    error, se, covered = np.array(Parallel(-1)(delayed(_one)(estimator, make, seed) for seed in seeds)).T
    found = {"bias": np.nanmean(error), "RMSE": np.sqrt(np.nanmean(error**2)), "median se": np.nanmedian(se)}
    shares = {"coverage": f"{covered.mean():.0%}", "refused": int(np.isnan(se).sum())}
    return {"design": name, "estimator": estimator, **{k: round(v, 3) for k, v in found.items()}, **shares}


def _drawn(kind: str, estimator: str, seed: int, n: int = 2000) -> SimpleNamespace:
    """`cate` gets two arms. The others get two arms and a dose by turns, and `structural_dml` its Gumbel noise."""
    noise = "gumbel" if estimator == "structural_dml" else "normal"
    return pattern(kind, seed, n, binary=estimator == "cate" or seed % 2 == 0, noise=noise)


def drawn(seeds: range) -> Iterator[dict[str, Any]]:
    for estimator in ESTIMATORS:
        for kind in KINDS:
            yield study(kind, estimator, partial(_drawn, kind, estimator), seeds)


def shorter(seeds: range) -> Iterator[dict[str, Any]]:
    for n in (120, 200, 700):
        for estimator in ESTIMATORS:
            yield study(f"{n} rows", estimator, partial(_any_kind, estimator, n), seeds)


def _any_kind(estimator: str, n: int, seed: int) -> SimpleNamespace:
    return _drawn(list(KINDS)[seed // 2 % 4], estimator, seed, n)


def named(seeds: range) -> Iterator[dict[str, Any]]:
    yield study("Kang and Schafer", "cate", kang_schafer, seeds)
    yield study("rule in two covariates", "cate", partial(design, "eligibility rule"), seeds)
    yield study("rule at an angle", "cate", rule_at_an_angle, seeds)
    for shape in ("largest of four", "eligibility rule", "cosine of a sum"):
        yield study(shape, "structural_dml", partial(catchments, shape=shape), seeds)


def agreement(seeds: range) -> Iterator[dict[str, Any]]:
    """The widest gap between the three estimates of one table, in `cate`'s standard errors."""

    def gap(seed: int) -> tuple[float, bool]:
        d, estimand = pattern(list(KINDS)[seed % 4], seed), ("ate", "att", "atc", "overlap")[seed // 4 % 4]
        rows, options = (d.Y, d.T, d.X), {"estimand": estimand, "n_jobs": 1}
        fits = tc.cate(*rows, **options), tc.structural_dml(*rows, "linear", **options)
        curve = tc.dose_response(*rows, **options)
        same = len({any(each.code == "poor_overlap" for each in r.findings) for r in (*fits, curve)}) == 1
        return np.ptp([r.estimate for r in (*fits, curve.contrast(0, 1))]) / fits[0].se, same

    gaps, same = np.array(Parallel(-1)(delayed(gap)(seed) for seed in seeds)).T
    shares = {"within half an se": f"{np.mean(gaps < 0.5):.0%}", "same finding on overlap": f"{same.mean():.0%}"}
    yield {"median gap": np.median(gaps), "largest": gaps.max(), **shares}


PARTS = {part.__name__: part for part in (drawn, shorter, named, agreement)}

if __name__ == "__main__":
    asked = arguments(__doc__, 50, PARTS)
    for part in asked.only:
        print_table(f"{part}, {len(asked.seeds)} seeds each", PARTS[part](asked.seeds))
