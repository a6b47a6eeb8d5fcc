"""Coverage of `structural_dml`'s tail targets over the range of the GEV's shape, with a confounded treatment."""

from collections.abc import Iterator
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import genextreme

import tailcause as tc
from benchmarks._study import arguments, print_table

SHAPES = (-0.4, -0.25, -0.1, 0.0, 0.2, 0.5)


def draw(seed: int, n: int, shape: float, binary: bool) -> SimpleNamespace:
    """A dose that shifts a linear location, or a yes/no treatment that shifts a curved one and widens the scale."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 2))
    if binary:
        T = (rng.random(n) < expit(0.8 * X[:, 0])) * 1.0
        base, widening = 30 + X[:, 0] + 0.8 * np.tanh(X[:, 1]), 0.2
    else:
        T = 0.6 * X[:, 0] + 0.8 * rng.normal(size=n)
        base, widening = 30 + X[:, 0] + 0.5 * X[:, 1], 0.0

    def law(t: Any) -> Any:
        return genextreme(-shape, base + t, 1.5 * np.exp(widening * t))

    return SimpleNamespace(Y=law(T).rvs(n, random_state=rng), T=T, X=X, law=law)


@cache
def truths(shape: float, binary: bool) -> tuple[float, float, float, float]:
    """At T = 1: the mean 100-block level, and the value with a chance of 1 in 100. Then the changes from T = 0."""
    law = draw(0, 400_000, shape, binary).law
    event = brentq(lambda value: law(1).sf(value).mean() - 0.01, 25, 200)
    level = law(1).isf(0.01).mean()
    return level, event, level - law(0).isf(0.01).mean(), 0.01 - law(0).sf(event).mean()


def study(n: int, shape: float, seeds: range) -> dict[str, Any]:
    """The two designs take turns. A refusal counts as a miss. The control is the level plus or minus 1.96 errors."""
    found, refused = [], 0
    for seed in seeds:
        level, event, level_change, chance_change = truths(shape, seed % 2 == 1)
        d = draw(seed, n, shape, seed % 2 == 1)
        fit = partial(tc.structural_dml, d.Y, d.T, d.X, contrast=(0, 1), n_jobs=1)
        try:
            levels, chances = fit(target="return_level", period=100), fit(target="exceedance", threshold=event)
        except ValueError:
            refused += 1
            continue
        at = levels.levels.iloc[1]
        pairs = (at, level), (chances.levels.iloc[1], 0.01), (levels, level_change), (chances, chance_change)
        covered = [line.ci_lower <= truth <= line.ci_upper for line, truth in pairs]
        found.append(
            [
                *covered,
                abs(at.estimate - level) < 1.96 * at.se,
                bool(levels.warnings),
                levels.model == "network",
                at.estimate - level,
                at.ci_upper - at.ci_lower,
            ]
        )
    *shares, error, width = np.array(found).T
    names = ("level", "chance", "change in level", "change in chance", "symmetric (control)", "warned", "network")
    line = {"rows": n, "shape": shape} | {k: f"{v.sum() / len(seeds):.1%}" for k, v in zip(names, shares, strict=True)}
    return line | {"level's median error": np.median(error), "median width": np.median(width), "refused": refused}


def table(n: int, seeds: range) -> Iterator[dict[str, Any]]:
    return (study(n, shape, seeds) for shape in SHAPES)


PARTS = {str(n): partial(table, n) for n in (50, 300, 2000)}

if __name__ == "__main__":
    asked = arguments(__doc__, 300, PARTS)
    for part in asked.only:
        print_table(f"{part} rows, {len(asked.seeds)} seeds", PARTS[part](asked.seeds))
