"""Speed of the tail fits beside SciPy and pyextremes, and of the diagnostics on long samples. Needs pyextremes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

import tailcause as tc
from benchmarks._study import arguments, print_table, seconds

PERIODS = [2, 5, 10, 25, 50, 100]
DRAWS, SERIES, LOOPED = 1000, 10_000, 500


def maxima(size: int | tuple[int, int], seed: int) -> np.ndarray:
    return stats.genextreme.rvs(-0.1, 10, 2, size=size, random_state=seed)


def line(task: str, peer: str, ours: float, theirs: float) -> dict:
    return {"task": task, "peer": peer, "tailcause (s)": ours, "peer (s)": theirs, "times faster": theirs / ours}


def pyextremes_table(x: np.ndarray) -> float:
    from pyextremes import EVA

    years = pd.date_range("1900-01-01", periods=len(x), freq="YS")
    model = EVA.from_extremes(pd.Series(x, years), method="BM", block_size="365.2425D")

    def table(draws: int) -> None:
        model.fit_model(model="MLE", distribution="genextreme")
        model.get_summary(PERIODS, alpha=0.95, n_samples=draws)

    table(10)
    return seconds(lambda: table(DRAWS))


def peers(seeds: range) -> Iterator[dict]:
    samples = [maxima(100, seed) for seed in seeds]
    tc.fit_gev(samples[0]).return_level(PERIODS, interval="bootstrap")
    ours, theirs = (
        float(np.median([seconds(lambda x=x, fit=fit: fit(x), 3) for x in samples]))
        for fit in (tc.fit_gev, stats.genextreme.fit)
    )
    yield line("GEV fit, n = 100", "SciPy", ours, theirs)

    ours = seconds(lambda: tc.fit_gev(samples[0]).return_level(PERIODS, interval="bootstrap", n_draws=DRAWS), 5)
    yield line(f"fit and 6 return levels, {DRAWS:,} bootstrap draws", "pyextremes", ours, pyextremes_table(samples[0]))

    x = maxima((SERIES, 50), seeds[0])
    table = pd.DataFrame({"station": np.repeat([f"s{i}" for i in range(SERIES)], 50), "peak": x.ravel()})
    theirs = seconds(lambda: [stats.genextreme.fit(row) for row in x[:LOOPED]]) * SERIES / LOOPED
    peer = f"SciPy loop ({LOOPED} series, scaled up)"
    yield line(
        f"{SERIES:,} series of 50", peer, seconds(lambda: tc.fit_gev("peak", data=table, by="station"), 3), theirs
    )
    ours = seconds(lambda: tc.fit_gev("peak", data=table, by="station").return_level(100), 3)
    yield line("the same, with profile limits for the 100-year level", peer + ", fits only", ours, theirs)


def scaling(n: int, seed: int) -> dict:
    x = np.random.default_rng(seed).standard_t(3, n)
    tc.tail_diagnostics(x)
    verdict, tables = seconds(lambda: tc.tail_diagnostics(x), 5), seconds(lambda: tc.tail_diagnostics(x).to_dict(), 3)
    return {"n": f"{n:,}", "verdict (s)": verdict, "with every table (s)": tables}


def main() -> None:
    seeds = arguments(__doc__, 30).seeds
    print_table("Tail fits beside their peers, warm", peers(seeds))
    print_table("tail_diagnostics, warm", (scaling(n, seeds[0]) for n in (100, 2000, 100_000, 1_000_000, 10_000_000)))


if __name__ == "__main__":
    main()
