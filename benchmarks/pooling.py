"""One station's 100-year level, from its own record and from a fit to 20 stations that share their years."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr
from scipy.stats import genextreme

import tailcause as tc
from benchmarks._study import arguments, print_table

STATIONS, YEARS, SHAPE, SLOPE = 20, 50, 0.1, 1.0


def region(seed: int, shared: float, unequal: float) -> tuple[pd.DataFrame, float]:
    """The maxima, and the first station's level at a driver of 1. `shared` is the correlation between stations within
    a year, and `unequal` the sd of their log scales."""
    rng = np.random.default_rng(seed)
    station, year = np.divmod(np.arange(STATIONS * YEARS), YEARS)
    base, scale = 30 + 3 * rng.normal(size=STATIONS), np.exp(unequal * rng.normal(size=STATIONS))
    weather = np.sqrt(shared) * rng.normal(size=YEARS)[year] + np.sqrt(1 - shared) * rng.normal(size=len(year))
    driver = year / (YEARS - 1)
    peak = base[station] + SLOPE * driver + scale[station] * genextreme.ppf(ndtr(weather), -SHAPE)
    table = pd.DataFrame({"peak": peak, "gmst": driver, "station": station, "year": year})
    return table, base[0] + SLOPE + scale[0] * genextreme.isf(0.01, -SHAPE)


def pooling(seeds: range) -> Iterator[dict[str, Any]]:
    asked = {"target": "return_level", "period": 100, "at": 1, "effect": "shift", "n_jobs": 1}
    pool = {"absorb": "station", "clusters": "year", "given": {"station": 0}}
    for shared, unequal in ((0, 0), (0.4, 0), (0.4, 0.3)):
        found = []
        for seed in seeds:
            table, truth = region(seed, shared, unequal)
            pooled = tc.structural_dml("peak", "gmst", data=table, **asked, **pool)
            alone = tc.structural_dml("peak", "gmst", data=table[:YEARS], **asked)
            found.append([(r.estimate - truth, r.ci_lower <= truth <= r.ci_upper) for r in (pooled, alone)])
        errors, covered = np.array(found).transpose(2, 1, 0)
        rmse = np.sqrt(np.mean(errors**2, axis=1))
        yield {
            "correlation within a year": shared,
            "sd of log scales": unequal,
            "pooled RMSE": rmse[0],
            "alone": rmse[1],
            "pooled coverage": f"{covered[0].mean():.1%}",
        }


if __name__ == "__main__":
    seeds = arguments(__doc__, 100).seeds
    print_table(f"{STATIONS} stations of {YEARS} years, {len(seeds)} seeds", pooling(seeds))
