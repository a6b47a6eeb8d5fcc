"""Coverage of ratios and of several arms, each beside a control that must fail."""

from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.special import expit, softmax

import tailcause as tc
from benchmarks._study import arguments, print_table

Rows = Iterator[dict[str, Any]]
EVERYONE = np.random.default_rng(0).normal(size=(1_000_000, 2))


def two_arms(outcome: str, n: int, seed: int) -> SimpleNamespace:
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    T = (rng.random(n) < expit(0.8 * X[:, 0] - 0.3)) * 1.0

    def mean(x: Any, t: Any) -> Any:
        index = 0.6 * x[:, 0] + 0.4 * np.sin(2 * x[:, 1]) + 0.5 * t
        return expit(index - 2) if outcome == "risk" else np.exp(index) if outcome == "cost" else 8 + 2 * index

    noise = {"risk": rng.random(n) < mean(X, T), "cost": mean(X, T) * rng.gamma(1, size=n)}
    Y = noise.get(outcome, mean(X, T) + rng.gumbel(size=n)) * 1.0
    above = -np.log(-np.log(0.99)) * (outcome == "100-block level")
    return SimpleNamespace(Y=Y, T=T, X=X, ratio=(mean(EVERYONE, 1).mean() + above) / (mean(EVERYONE, 0).mean() + above))


def _curve(*rows: Any, **options: Any) -> Any:
    return tc.dose_response(*rows, **options).contrast(0, 1)


RATIOS: dict[str, tuple[str, Callable[..., Any]]] = {
    "cate, risk": ("risk", tc.cate),
    "cate, cost": ("cost", tc.cate),
    "dose_response, cost": ("cost", _curve),
    "logit": ("risk", partial(tc.structural_dml, family="logit")),
    "gumbel": ("100-block level", partial(tc.structural_dml, family="gumbel", target="return_level", period=100)),
    "cate, risk, unadjusted (control)": ("risk", lambda Y, T, X, **options: tc.cate(Y, T, **options)),
}


def ratios(seeds: range) -> Rows:
    for name, (outcome, fit) in RATIOS.items():
        line = {"estimator": name}
        for n in (300, 2000):
            covered = 0
            for d in (two_arms(outcome, n, seed) for seed in seeds):
                r = fit(d.Y, d.T, d.X, comparison="ratio", n_jobs=1)
                covered += r.ci_lower <= d.ratio <= r.ci_upper
            line[f"{n} rows"] = f"{covered / len(seeds):.1%}"
        yield line


def four_arms(n: int, seed: int) -> SimpleNamespace:
    """Each arm draws on different rows, and the effects vary with what draws them."""
    rng = np.random.default_rng(seed)
    X, effects = rng.normal(size=(n, 4)), np.array([0, 1, 1, -0.5])
    chances = softmax(np.column_stack([0 * X[:, 0], 0.7 * X[:, 0], -0.7 * X[:, 0], 0.7 * X[:, 1]]), axis=1)
    T = (rng.random(n)[:, None] > chances.cumsum(axis=1)).sum(axis=1)
    Y = X[:, 0] + np.sin(2 * X[:, 1]) + effects[T] * (1 + X[:, 0]) + rng.normal(size=n)
    return SimpleNamespace(Y=Y, T=T, X=X, effects=effects[1:])


def arms(seeds: range) -> Rows:
    for n in (300, 2000):
        found = []
        for d in (four_arms(n, seed) for seed in seeds):
            r = tc.cate(d.Y, d.T, d.X, control=0, n_jobs=1)
            each = (r.ci_lower <= d.effects) & (d.effects <= r.ci_upper)
            found.append([each.mean(), ((r.band_lower <= d.effects) & (d.effects <= r.band_upper)).all(), each.all()])
        names = ("each interval", "the band", "all three intervals at once (control)")
        yield {"rows": n, **{name: f"{share:.1%}" for name, share in zip(names, np.mean(found, axis=0), strict=True)}}


PARTS = {part.__name__: part for part in (ratios, arms)}

if __name__ == "__main__":
    asked = arguments(__doc__, 200, PARTS)
    for part in asked.only:
        print_table(f"{part}, {len(asked.seeds)} seeds", PARTS[part](asked.seeds))
