"""Time of `cate`: beside EconML at 2,000 rows, by size, and by group."""

import resource
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import tailcause as tc
from benchmarks._study import FIRST_SEED, arguments, print_table, seconds
from benchmarks.cate import peers, rmse


def beside_peers(seeds: range) -> Iterator[dict[str, Any]]:
    fits = {"tailcause": lambda d: tc.cate(d.Y, d.T, d.X, method="shift").predict(d.X)}
    fits |= {name: partial(lambda fit, d: fit(d).effect(d.X), fit) for name, fit in peers(FIRST_SEED).items()}
    for share in (0.0, 0.1):
        samples = [tc.datasets.binary(share, seed=seed) for seed in seeds]
        times = {name: np.median([seconds(partial(fit, d)) for d in samples]) for name, fit in fits.items()}
        yield {"contamination": share, **times, "forest / ours": times["EconML CausalForestDML"] / times["tailcause"]}


def by_size(_: range) -> Iterator[dict[str, Any]]:
    tc.cate(*_sample(100, 5)[:3])
    for n, p in ((100, 5), (2000, 5), (2000, 200), (100_000, 5), (1_000_000, 5), (100_000, 200)):
        Y, T, X, tau = _sample(n, p)
        found: list[Any] = []
        time = seconds(partial(lambda found, *rows: found.append(tc.cate(*rows)), found, Y, T, X))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        yield {
            "rows": f"{n:,}",
            "covariates": p,
            "seconds": time,
            "peak GB so far": peak,
            "individual RMSE": rmse(found[0].effects, tau),
        }


def by_group(_: range) -> Iterator[dict[str, Any]]:
    Y, T, X, _tau = _sample(50_000, 5)
    for n_jobs in (1, None):
        time = seconds(partial(tc.cate, Y, T, X, by=np.arange(50_000) % 100, n_jobs=n_jobs))
        yield {"groups": 100, "rows in each": 500, "n_jobs": n_jobs, "seconds": time}


def _sample(n: int, p: int) -> tuple[Any, ...]:
    d = tc.datasets.binary(0.1, n=n, seed=FIRST_SEED)
    return d.Y, d.T, np.column_stack([d.X, np.random.default_rng(FIRST_SEED + 1).normal(size=(n, p - 5))]), d.tau


PARTS = {
    "size": ("cate by size, `binary` at contamination 0.1", by_size),
    "groups": ("cate with by=", by_group),
    "peers": ("Seconds to fit and predict, `binary` at 2,000 rows (median)", beside_peers),
}

if __name__ == "__main__":
    chosen = arguments(__doc__, seeds=3, parts=PARTS)
    for part in chosen.only:
        print_table(PARTS[part][0], PARTS[part][1](chosen.seeds))
