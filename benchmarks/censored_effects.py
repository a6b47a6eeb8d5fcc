"""Coverage of `structural_dml` on censored and truncated amounts, beside a fit that ignores the bounds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import tailcause as tc
from benchmarks._study import arguments, print_table

NOISE = {
    "gamma": lambda rng, n: rng.gamma(2, 0.5, n),
    "lognormal": lambda rng, n: rng.lognormal(0, 0.8, n),
    "weibull": lambda rng, n: rng.weibull(1.5, n),
}


def claims(family: str, n: int, effect: float, seed: int) -> pd.DataFrame:
    """The treatment and the limit both follow a covariate. About a third of the claims reach their limit."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, n))
    t = rng.random(n) < 1 / (1 + np.exp(-0.7 * a - 0.4 * np.sin(2 * b)))
    loss = np.exp(0.4 * a + 0.3 * np.sin(2 * b) + effect * (t - 0.5)) * NOISE[family](rng, n)
    limit, floor = np.exp(0.3 + 0.2 * a + rng.uniform(-0.5, 0.5, n)), rng.choice([0, 0.3], n)
    table = pd.DataFrame({"a": a, "b": b, "t": t, "loss": np.minimum(loss, limit), "limit": limit, "floor": floor})
    return table[(loss > floor) & (limit > floor)]


def rows(seeds: range, n: int) -> Iterator[dict[str, Any]]:
    for family, effect in zip(NOISE, (0.5, -0.5, 0.5), strict=True):
        found, control, censored = [], [], []
        for seed in seeds:
            table = claims(family, n, effect, seed)
            shared: dict[str, Any] = {"X": ["a", "b"], "family": family, "data": table, "n_jobs": 1}
            fit = tc.structural_dml("loss", "t", censored="limit", truncated_at="floor", **shared)
            found.append((fit.estimate - effect, fit.ci_lower < effect < fit.ci_upper, fit.model == "network"))
            censored.append(np.mean(table["loss"] == table["limit"]))
            if len(control) < 20:
                fit = tc.structural_dml("loss", "t", **shared)
                control.append((fit.estimate - effect, fit.ci_lower < effect < fit.ci_upper))
        (bias, covered, crossed), ignoring = np.mean(found, axis=0), np.mean(control, axis=0)
        yield {
            "family": family,
            "effect": effect,
            "censored": f"{np.mean(censored):.0%}",
            "cross-fitted": f"{crossed:.0%}",
            "bias": f"{bias:.3f}",
            "coverage": f"{covered:.0%}",
            "ignoring it (20 seeds): bias, coverage": f"{ignoring[0]:.3f}, {ignoring[1]:.0%}",
        }


if __name__ == "__main__":
    options = arguments(__doc__, 100, ["300", "2000"])
    for size in options.only:
        print_table(f"Censored and truncated amounts: {size} claims before truncation", rows(options.seeds, int(size)))
