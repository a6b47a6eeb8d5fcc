"""Coverage of all three estimators on panels, and how often they find an effect on rare events that is not there."""

import resource
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import tailcause as tc
from benchmarks._study import FIRST_SEED, arguments, print_table

Rows = Iterator[dict[str, Any]]
Fit = Callable[..., Any]
"""(table, covariates, **options) -> the effect of one unit of treatment."""

ESTIMATORS: dict[str, Fit] = {
    "structural_dml": lambda table, x, **options: tc.structural_dml("y", "t", x, data=table, n_jobs=1, **options),
    "dose_response": lambda table, x, **options: tc.dose_response("y", "t", x, data=table, **options).contrast(0, 1),
    "cate": lambda table, x, **options: tc.cate("y", "t", x, data=table, n_jobs=1, **options),
}


def panel(seed: int, binary: bool, units: int, years: int, sizes: float = 0.0, memory: float = 0.0) -> pd.DataFrame:
    """A unit's level drives its treatment and its outcome. `sizes` is the sd of the log size that multiplies both
    its noise and its effect, whose mean is 1."""
    rng = np.random.default_rng(seed)
    unit, n = np.repeat(np.arange(units), years), units * years
    level, x = rng.normal(size=units), rng.normal(size=n)
    size = np.exp(sizes * (0.6 * level + 0.8 * rng.normal(size=units)) - sizes**2 / 2)[unit]
    shocks = rng.normal(size=(2, units, years))
    for year in range(1, years):
        shocks[:, :, year] = memory * shocks[:, :, year - 1] + np.sqrt(1 - memory**2) * shocks[:, :, year]
    pull = 0.6 * level[unit] + 0.3 * x + shocks[0].ravel()
    t, noise = (pull > 0) * 1.0 if binary else pull, shocks[1].ravel() if memory else rng.gumbel(size=n)
    y = 2 * level[unit] + size * (t + 0.5 * np.sin(2 * x) + noise)
    return pd.DataFrame({"y": y, "t": t, "x": x, "unit": [f"u{i}" for i in unit]})


def stations(seed: int, binary: bool, weather: float = 1.0, count: int = 30, years: int = 50) -> pd.DataFrame:
    """All stations get one treatment a year. `weather` is the sd of the shock that they share too."""
    rng = np.random.default_rng(seed)
    unit, year = np.divmod(np.arange(count * years), years)
    t = (rng.permutation(years) % 2 if binary else np.linspace(-0.5, 1.5, years) + 0.2 * rng.normal(size=years))[year]
    y = 2 * rng.normal(size=count)[unit] + t + weather * rng.normal(size=years)[year] + rng.gumbel(size=len(t))
    return pd.DataFrame({"y": y, "t": t, "unit": [f"s{i}" for i in unit], "year": year})


def study(
    estimator: str, make: Callable[..., pd.DataFrame], x: list[str], seeds: range, **options: Any
) -> dict[str, Any]:
    """A refusal counts as a miss."""
    found = []
    for seed in seeds:
        try:
            r = ESTIMATORS[estimator](make(seed, estimator == "cate"), x, **options)
        except ValueError:
            continue
        found.append((r.estimate - 1, r.se, r.ci_lower <= 1 <= r.ci_upper))
    error, se, covered = np.array(found).T
    line = {"estimator": estimator, "bias": round(error.mean(), 3), "sd": error.std(), "mean se": se.mean()}
    return line | {"coverage": f"{covered.sum() / len(seeds):.1%}", "refused": len(seeds) - len(found)}


def units(seeds: range) -> Rows:
    designs = {
        "60 units of 10 rows": partial(panel, units=60, years=10),
        "30 units of 30, autocorrelated": partial(panel, units=30, years=30, memory=0.7),
        "40 units of 25, of different sizes": partial(panel, units=40, years=25, sizes=0.7),
    }
    for name, make in designs.items():
        for estimator in ESTIMATORS:
            yield {"design": name, **study(estimator, make, ["unit", "x"], seeds, clusters="unit")}
    yield {
        "design": "60 of 10, units left out (control)",
        **study("cate", designs["60 units of 10 rows"], ["x"], seeds, clusters="unit"),
    }


def years(seeds: range) -> Rows:
    for name, weather, clusters, estimators in (
        ("station and year", 1.0, ["unit", "year"], ESTIMATORS),
        ("station and year, no shared weather", 0.0, ["unit", "year"], ESTIMATORS),
        ("station alone", 1.0, "unit", ["structural_dml", "dose_response"]),
        ("none", 1.0, None, ["structural_dml", "dose_response"]),
        ("station alone, yes/no treatment (control)", 1.0, "unit", ["cate"]),
    ):
        for estimator in estimators:
            make = partial(stations, weather=weather)
            yield {"clusters": name, **study(estimator, make, ["unit"], seeds, clusters=clusters)}


def two_way(seed: int, binary: bool, units: int = 100, years: int = 6) -> pd.DataFrame:
    """Unbalanced and autocorrelated. Both the unit and the year drive the treatment and the outcome."""
    table, rng = panel(seed, False, units, years, memory=0.5), np.random.default_rng([seed, 1])
    table["year"] = year = np.arange(len(table)) % years
    shock = rng.normal(size=years)[year]
    pull = table["t"] + 0.7 * shock
    t = (pull > 0) * 1.0 if binary else pull
    return table.assign(y=table["y"] - table["t"] + t + 2 * shock, t=t)[rng.random(len(table)) < 0.85]


def absorbed(seeds: range) -> Rows:
    both = {"absorb": ["unit", "year"], "clusters": "unit"}
    for name, make, options, estimators in (
        ("unit and year", two_way, both, ESTIMATORS),
        ("unit and year, 1,000 units of 3", partial(two_way, units=1000, years=3), both, ESTIMATORS),
        ("unit and year, linear family", two_way, both | {"family": "linear"}, ["structural_dml"]),
        ("unit, unclustered", partial(panel, units=200, years=4), {"absorb": "unit"}, ESTIMATORS),
        ("unit alone (control)", two_way, both | {"absorb": "unit"}, ["cate"]),
    ):
        for estimator in estimators:
            yield {"absorbed": name, **study(estimator, make, ["x"], seeds, **options)}
    for estimator in ESTIMATORS:
        options = {"absorb": "unit", "clusters": ["unit", "year"]}
        yield {"absorbed": "station, clustered both ways", **study(estimator, stations, [], seeds, **options)}


def _seconds_and_memory(estimator: str, rows: int, levels: int, absorb: bool) -> str:
    table = panel(FIRST_SEED, estimator == "cate", levels, rows // levels)
    table[list("abcd")] = np.random.default_rng(FIRST_SEED).normal(size=(len(table), 4))
    options = {"absorb": "unit"} if absorb else {}
    start = time.process_time()
    ESTIMATORS[estimator](table, [*"xabcd", *["unit"] * (not absorb)], **options)
    return f"{time.process_time() - start:.1f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB"


def many_levels(_: range) -> Rows:
    """Processor time, each in a new process."""
    sizes = (100_000, 90, False), (100_000, 900, False), (1_000_000, 50_000, True)
    for estimator in ESTIMATORS:
        line = {"estimator": estimator}
        for rows, levels, absorb in sizes:
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                name = f"{rows:,} rows, {levels:,} {'absorbed' if absorb else 'levels'}"
                line[name] = pool.submit(_seconds_and_memory, estimator, rows, levels, absorb).result()
        yield line


def rare(seeds: range) -> Rows:
    fits = {
        "cate": ESTIMATORS["cate"],
        "dose_response": ESTIMATORS["dose_response"],
        "linear family": partial(ESTIMATORS["structural_dml"], family="linear"),
        "logit, target mean": partial(ESTIMATORS["structural_dml"], family="logit", target="mean"),
    }
    for n, share, events in [(2000, s, e) for s in (0.1, 0.5) for e in (0.005, 0.01, 0.02, 0.05)] + [(500, 0.2, 0.02)]:
        small = dict.fromkeys(fits, 0)
        for seed in seeds:
            rng = np.random.default_rng(seed)
            x = rng.normal(size=n)
            t = rng.random(n) < expit(np.log(share / (1 - share)) + 0.4 * x)
            table = pd.DataFrame({"y": rng.random(n) < 2 * events * expit(0.5 * x), "t": t, "x": x})
            for name, fit in fits.items():
                try:
                    small[name] += fit(table, ["x"]).p_value < 0.05
                except ValueError:
                    continue
        line = {"rows": n, "treated": f"{share:.0%}", "events": f"{events:.1%}"}
        yield line | {name: f"{count / len(seeds):.1%}" for name, count in small.items()}


PARTS = {
    "units": ("The unit as a covariate and as the cluster", units),
    "years": ("30 stations that share 50 years", years),
    "absorbed": ("Absorbed levels", absorbed),
    "levels": ("Many levels, on one thread", many_levels),
    "rare": ("No effect on a rare event: how often p < 0.05", rare),
}

if __name__ == "__main__":
    asked = arguments(__doc__, 200, PARTS)
    for part in asked.only:
        print_table(f"{PARTS[part][0]}, {len(asked.seeds)} seeds", PARTS[part][1](asked.seeds))
