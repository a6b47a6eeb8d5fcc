"""Accuracy and coverage of `cate`: beside EconML, on designs unlike its own, and with clusters and weights."""

from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.special import expit, ndtr, ndtri

import tailcause as tc
from benchmarks._study import arguments, print_table

Design = Callable[[int], SimpleNamespace]
PEER_SEEDS = 20


def design(kind: str, seed: int, n: int = 2000, p: int = 5) -> SimpleNamespace:
    """Each kind changes one thing about a plain confounded design. `tau` is each row's effect on the mean."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    a, b, c, d = X[:, :4].T
    chance, base, tau, noise = expit(0.8 * a - 0.4 * b), a + 0.5 * b + np.sin(c), 1 + 0.5 * a, rng.normal(size=n)
    effect = 1.0
    if kind == "constant effect":
        tau = np.ones(n)
    if kind == "nonlinear propensity":
        chance, base = 0.05 + 0.9 * expit(a**2 - 1 + np.sin(2 * b) + 0.7 * c * d), a**2 + np.sin(2 * b) + c * d
    if kind == "interactions":
        base, tau = a * b + np.maximum(c + d, 0) + (a > 0) * d, 1 + a * b + (c > 0) - 0.5
    if kind == "three-way confounding":
        chance, base = 0.1 + 0.8 * expit(a + a * b * c), a + a * b * c
    if kind == "bent index":
        index = (a + b + c) / np.sqrt(3)
        chance, base = 0.1 + 0.8 * expit(2 * np.sin(2 * index)), 2 * np.sin(2 * index)
    if kind == "3% gain 40 more":
        tau = 1 + 40 * (c > ndtri(0.97))
        effect = 2.2
    if kind == "eligibility rule":
        eligible = (a > 0) & (b > -0.5)
        chance, base = 0.15 + 0.7 * eligible, a + 3 * eligible
    if kind == "5% treated":
        chance = expit(0.8 * a - 3.25)
    if kind == "weak overlap":
        chance = expit(2 * a)
    if kind == "nearly decided":
        chance = expit(8 * a)
    if kind == "rare and concentrated":
        chance = expit(2 * a - 5)
    if kind == "many weak confounders":
        index = X[:, :40].sum(axis=1) / np.sqrt(40)
        chance, base = expit(0.8 * index), 2 * index
    if kind == "t3 noise":
        noise = rng.standard_t(3, n)
    T = (rng.random(n) < chance) * 1.0
    if kind == "unequal noise":
        noise *= (0.3 + 2 * T) * np.exp(0.5 * b)
    Y = base + tau * T + noise
    if kind == "yes/no outcome":
        risks = expit(base - 1.5), expit(base - 0.5)
        Y, tau = (rng.random(n) < np.where(T, risks[1], risks[0])) * 1.0, risks[1] - risks[0]
        z = np.random.default_rng(0).normal(size=(2, 400_000))
        everyone = np.sqrt(1.25) * z[0] + np.sin(z[1])
        effect = np.mean(expit(everyone - 0.5) - expit(everyone - 1.5))
    if kind == "spending":  # 60% zeros, and a lognormal cost that the treatment multiplies by 1.5
        Y = (rng.random(n) < 0.4) * np.exp(5 + 0.4 * a + 1.2 * noise) * (1 + 0.5 * T)
        tau = 0.2 * np.exp(5 + 0.4 * a + 0.72)
        effect = 0.2 * np.exp(5 + 0.08 + 0.72)
    if kind == "top 2%":  # the treatment triples the largest 2% of costs and nothing else
        Y = np.exp(5 + 0.2 * a + noise) * (1 + 2 * T * (noise > ndtri(0.98)))
        top = 2 * np.exp(5.5) * ndtr(1 - ndtri(0.98))
        tau, effect = top * np.exp(0.2 * a), top * np.exp(0.02)
    if kind == "rare large claims":  # the treatment raises their chance from 1% to 3%
        Y = (rng.random(n) < 0.4) * np.exp(5 + noise) + (rng.random(n) < 0.01 + 0.02 * T) * rng.lognormal(9, 0.5, n)
        effect = 0.02 * np.exp(9.125)
        tau = np.full(n, effect)
    return SimpleNamespace(Y=Y, T=T, X=X, tau=tau, effect=effect)


def kang_schafer(seed: int, n: int = 2000) -> SimpleNamespace:
    """Confounders that explain 99.9% of the outcome, seen only through tangled transforms."""
    rng = np.random.default_rng(seed)
    a, b, c, d = rng.normal(size=(4, n))
    X = np.column_stack([np.exp(a / 2), b / (1 + np.exp(a)) + 10, (a * c / 25 + 0.6) ** 3, (b + d + 20) ** 2])
    T = (rng.random(n) < expit(-a + 0.5 * b - 0.25 * c - 0.1 * d)) * 1.0
    Y = 210 + 27.4 * a + 13.7 * (b + c + d) + T + rng.normal(size=n)
    return SimpleNamespace(Y=Y, T=T, X=X, tau=np.ones(n), effect=1.0)


def wild(seed: int, **options: Any) -> SimpleNamespace:
    """The same, with 5% of outcomes hit by a one-sided jump."""
    d, rng = design(seed=seed, **options), np.random.default_rng([seed, 1])
    d.Y = d.Y + (rng.random(len(d.Y)) < 0.05) * rng.normal(40, 10, len(d.Y))
    return d


def clustered(seed: int, clusters: int = 60, size: int = 30) -> SimpleNamespace:
    """Treatment by cluster, confounded by a covariate of the cluster, with noise and an effect shared within it."""
    rng = np.random.default_rng(seed)
    site = np.repeat(np.arange(clusters), rng.integers(size // 2, 3 * size // 2, clusters))
    level = rng.normal(size=(clusters, 2))
    X = np.column_stack([level[site], rng.normal(size=(len(site), 3))])
    T = (rng.random(clusters) < expit(0.7 * level[:, 0]))[site] * 1.0
    tau = 1 + 0.5 * X[:, 2] + 0.3 * rng.normal(size=clusters)[site]
    Y = X[:, 0] + X[:, 2] + tau * T + 0.7 * rng.normal(size=clusters)[site] + rng.normal(size=len(site))
    return SimpleNamespace(Y=Y, T=T, X=X, tau=1 + 0.5 * X[:, 2], effect=1.0, clusters=site)


def surveyed(seed: int) -> SimpleNamespace:
    """Rows with a large effect are oversampled; the weights undo that."""
    d = design("plain", seed, n=5000)
    chance = 0.1 + 0.6 * expit(2 * d.X[:, 0])
    rows = np.random.default_rng([seed, 1]).random(5000) < chance
    return SimpleNamespace(
        Y=d.Y[rows], T=d.T[rows], X=d.X[rows], tau=d.tau[rows], effect=1.0, sample_weight=1 / chance[rows]
    )


def rmse(estimates: Any, truth: Any) -> float:
    return float(np.sqrt(np.mean(np.square(estimates - truth))))


def score(make: Design, seeds: range, given: str | None = None, **options: Any) -> dict[str, Any]:
    """Where rows were trimmed, the truth is the effect among those that remain. Shares are of the fits not refused."""
    records = []
    for seed in seeds:
        d = make(seed)
        try:
            r = tc.cate(d.Y, d.T, d.X, n_jobs=1, **options, **({given: getattr(d, given)} if given else {}))
        except ValueError:
            continue
        truth = d.tau[~r.trimmed].mean() if r.trimmed.any() else d.effect
        shares = [r.ci_lower <= truth <= r.ci_upper, r.heterogeneity_p_value < 0.05, r.n_doubtful > 0, bool(r.warnings)]
        records.append([rmse(r.predict(d.X), d.tau), r.estimate - truth, r.se, *shares])
    numbers, names = (
        ("individual RMSE", "bias", "sd", "mean se"),
        ("coverage", "finds variation", "gives both", "warns"),
    )
    found: dict[str, Any] = dict.fromkeys((*numbers, *names), "")
    if records:
        individual, error, se, *shares = np.array(records).T
        found |= dict(zip(numbers, (individual.mean(), error.mean(), error.std(), se.mean()), strict=True))
        found |= {name: f"{share.mean():.1%}" for name, share in zip(names, shares, strict=True)}
    return found | {"refused": f"{1 - len(records) / len(seeds):.0%}"}


def peers(seed: int) -> dict[str, Callable[[SimpleNamespace], Any]]:
    """Each peer as a function from the data to a fitted model with `effect(X)`."""
    from econml.dml import CausalForestDML
    from econml.metalearners import XLearner
    from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier, RandomForestRegressor

    def x_learner(d: SimpleNamespace) -> Any:
        model = XLearner(models=GradientBoostingRegressor(random_state=seed))
        model.fit(d.Y, d.T, X=d.X)
        return model

    def forest(d: SimpleNamespace) -> Any:
        """EconML's own choice of these two models fails on current scikit-learn."""
        shared = {"min_samples_leaf": 10, "random_state": seed}
        models = {"model_y": RandomForestRegressor(**shared), "model_t": RandomForestClassifier(**shared)}
        return CausalForestDML(**models, discrete_treatment=True, random_state=seed).fit(d.Y, d.T, X=d.X)

    return {"EconML XLearner, boosting": x_learner, "EconML CausalForestDML": forest}


def methods(seeds: range) -> Iterator[dict[str, Any]]:
    for share in (0.0, 0.1):
        for method in ("mean", "shift", "huber", "published"):
            options = {"published": True} if method == "published" else {"method": method}
            make = partial(lambda share, seed: tc.datasets.binary(share, seed=seed), share)
            yield {"contamination": share, "method": method, **score(make, seeds, **options)}


def beside_peers(seeds: range) -> Iterator[dict[str, Any]]:
    for share in (0.0, 0.1):
        errors: dict[str, list[float]] = {}
        for seed in seeds[:PEER_SEEDS]:
            d = tc.datasets.binary(share, seed=seed)
            errors.setdefault("tailcause", []).append(rmse(tc.cate(d.Y, d.T, d.X, method="shift").predict(d.X), d.tau))
            for name, fit in peers(seed).items():
                model = fit(d)
                errors.setdefault(name, []).append(rmse(model.effect(d.X), d.tau))
        yield {"contamination": share, **{name: float(np.mean(values)) for name, values in errors.items()}}


KINDS = ("plain", "constant effect", "nonlinear propensity", "interactions", "three-way confounding", "bent index")
KINDS += (
    "3% gain 40 more",
    "5% treated",
    "rare and concentrated",
    "weak overlap",
    "nearly decided",
)
KINDS += ("t3 noise", "unequal noise", "yes/no outcome")
DESIGNS: dict[str, Design] = {kind: partial(design, kind) for kind in KINDS} | {
    "100 rows": partial(design, "plain", n=100),
    "100 rows, constant effect": partial(design, "constant effect", n=100),
    "200 rows, 5% wild": partial(wild, kind="plain", n=200),
    "interactions, 5% wild": partial(wild, kind="interactions"),
    "40 weak confounders among 50": partial(design, "many weak confounders", p=50),
    "200 covariates": partial(design, "plain", p=200),
}


def designs(seeds: range) -> Iterator[dict[str, Any]]:
    for name, make in DESIGNS.items():
        method = "shift" if name.endswith("wild") else "mean"
        yield {"design": name + ", shift" * (method == "shift"), **score(make, seeds, method=method)}
        if name in ("rare and concentrated", "nearly decided"):
            yield {"design": f"{name}, trim=0.02", **score(make, seeds, trim=0.02)}


def extremes(seeds: range) -> Iterator[dict[str, Any]]:
    for kind in ("spending", "top 2%", "rare large claims"):
        yield {"design": kind, **score(partial(design, kind), seeds)}


def sampling(seeds: range) -> Iterator[dict[str, Any]]:
    yield {"design": "60 clusters, clusters=", **score(clustered, seeds, "clusters")}
    yield {"design": "60 clusters, unclustered (control)", **score(clustered, seeds)}
    yield {"design": "30 clusters, clusters=", **score(partial(clustered, clusters=30), seeds, "clusters")}
    yield {"design": "survey, sample_weight=", **score(surveyed, seeds, "sample_weight")}
    yield {"design": "survey, unweighted (control)", **score(surveyed, seeds)}


PARTS = {
    "methods": ("cate on `binary`, 2,000 rows", methods),
    "peers": (f"RMSE of the individual effect beside EconML, first {PEER_SEEDS} seeds", beside_peers),
    "extremes": ("cate where the large values are real, 2,000 rows", extremes),
    "designs": ("cate on other designs, 2,000 rows and 5 covariates unless stated", designs),
    "sampling": ("cate with clusters and weights", sampling),
}

if __name__ == "__main__":
    found = arguments(__doc__, seeds=200, parts=PARTS)
    for part in found.only:
        print_table(PARTS[part][0], PARTS[part][1](found.seeds))
