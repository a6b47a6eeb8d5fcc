"""The gpd family: the effect on a return level, under confounding."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import expit
from scipy.stats import genpareto

import tailcause as tc
from benchmarks._study import arguments, print_table

Rows = Iterator[dict[str, Any]]
PERIOD = 1000


def outcomes(x: np.ndarray, t: Any, shape: float, whole: bool, rng: np.random.Generator) -> np.ndarray:
    """The family's own model above 3; or, if `whole`, a factor on the whole distribution, which it only approaches."""
    size = genpareto.rvs(shape, size=len(x), random_state=rng)
    size *= np.exp(0.25 * x[:, 0] + 0.15 * np.sin(2 * x[:, 1]) + 0.2 * t)
    if whole:
        return size
    return np.where(rng.random(len(x)) < expit(-2.6 + 0.5 * x[:, 0] + 0.3 * np.abs(x[:, 1]) + 0.3 * t), 3 + size, 0)


def return_levels(seeds: range) -> Rows:
    """Two arms on even seeds, and a dose on odd ones. A refusal counts as a miss."""
    for shape, whole in ((-0.2, False), (0.2, False), (0.2, True)):
        x = np.random.default_rng(0).normal(size=(5_000_000, 2))
        levels = [np.quantile(outcomes(x, t, shape, whole, np.random.default_rng(1)), 1 - 1 / PERIOD) for t in (0, 1)]
        truth, found, control = levels[1] - levels[0], [], []
        for seed in seeds:
            rng = np.random.default_rng(seed)
            x = rng.normal(size=(4000, 3))
            pull = 0.7 * x[:, 0] + 0.4 * np.abs(x[:, 1]) + rng.normal(size=len(x))
            t = 0.6 * pull if seed % 2 else 1.0 * (pull > 0.3)
            y = outcomes(x, t, shape, whole, rng)
            asked = {"above": 3, "target": "return_level", "period": PERIOD, "contrast": (0, 1), "n_jobs": 1}
            for covariates, results in ((x, found), (None, control)):
                try:
                    r = tc.structural_dml(y, t, covariates, "gpd", **asked)
                except ValueError:
                    continue
                results.append((r.estimate - truth, r.se, r.ci_lower <= truth <= r.ci_upper))
        error, se, covered = np.array(found).T
        yield {
            "design": f"{'a factor on all values' if whole else 'rate and scale'}, shape {shape}",
            "truth": truth,
            "bias": error.mean(),
            "sd": error.std(),
            "mean se": se.mean(),
            "coverage": f"{covered.sum() / len(seeds):.1%}",
            "unadjusted (control)": f"{np.mean([each[2] for each in control]):.0%}",
            "refused": len(seeds) - len(found),
        }


PARTS = {"levels": ("The effect on a 1-in-1,000 level, 4,000 rows", return_levels)}

if __name__ == "__main__":
    asked = arguments(__doc__, 100, PARTS)
    for part in asked.only:
        print_table(f"{PARTS[part][0]}, {len(asked.seeds)} seeds", PARTS[part][1](asked.seeds))
