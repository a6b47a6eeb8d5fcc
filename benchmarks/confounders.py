"""`benchmark=`: the bound from a measured covariate, beside the bias from really leaving out its unmeasured twin."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import tailcause as tc
from benchmarks._study import arguments, print_table

NOISE: dict[str, Callable[[Any, Any], Any]] = {
    "normal": lambda rng, index: rng.normal(index),
    "gumbel": lambda rng, index: rng.gumbel(index),
    "poisson": lambda rng, index: rng.poisson(np.exp(index / 2)),
    "logit": lambda rng, index: rng.binomial(1, expit(index)),
}
FITS: list[tuple[str, Callable[..., Any], str, bool]] = [
    ("`cate`", tc.cate, "normal", False),
    ("`cate`, among the treated", partial(tc.cate, estimand="att"), "normal", False),
    ("linear, a dose", partial(tc.structural_dml, family="linear"), "normal", True),
    ("Gumbel", tc.structural_dml, "gumbel", False),
    ("Poisson, a dose", partial(tc.structural_dml, family="poisson"), "poisson", True),
    ("logit, on the mean", partial(tc.structural_dml, family="logit", target="mean"), "logit", False),
]


def draw(noise: str, dose: bool, n: int, slope: float, seed: int) -> pd.DataFrame:
    """`x` and `twin` act alike: by 0.5 on the treatment's index, and by `slope` on the outcome's."""
    rng = np.random.default_rng(seed)
    x, twin, other = rng.normal(size=(3, n))
    pull = 0.5 * (x + twin) + 0.3 * other
    t = rng.normal(pull) if dose else rng.binomial(1, expit(pull))
    y = NOISE[noise](rng, 0.5 * t + slope * (x + twin) + 0.5 * other)
    return pd.DataFrame({"y": y, "t": t, "x": x, "twin": twin, "other": other})


def compare(seeds: range) -> Iterator[dict[str, Any]]:
    for name, fit, noise, dose in FITS:
        line = {"fit": name}
        for n, slope in ((200, 0.6), (3000, -0.6)):
            found = []
            for seed in seeds:
                table = draw(noise, dose, n, slope, seed)
                short = fit("y", "t", ["x", "other"], data=table, benchmark="x", n_jobs=1)
                long = fit("y", "t", ["x", "other", "twin"], data=table, n_jobs=1)
                bound = short.sensitivity().benchmarks.iloc[0]
                held = bound["ci_lower"] <= long.estimate <= bound["ci_upper"]
                found.append((short.estimate - long.estimate, bound["upper"] - short.estimate, held))
            bias, bound, _ = np.median(found, axis=0)
            line[f"{n:,} rows: bias, bound"] = f"{bias:.3f}, {bound:.3f}"
            line[f"held, {n:,} rows"] = f"{np.mean(found, axis=0)[2]:.0%}"
        yield line


if __name__ == "__main__":
    print_table("A benchmark beside its twin left out", compare(arguments(__doc__, seeds=20).seeds))
