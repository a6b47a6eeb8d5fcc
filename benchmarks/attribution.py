"""Event attribution: coverage beside the percentile bootstrap, and a grid's time beside extRemes and its memory."""

import resource
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import dask.array
import numpy as np
import xarray
from scipy.stats import genextreme

import tailcause as tc
from benchmarks._study import FIRST_SEED, arguments, print_table
from tailcause.attribution.climbing import maximum_likelihood
from tailcause.attribution.records import Model, Records

Rows = Iterator[dict[str, Any]]
WARMING, SLOPE, OFFSET, CHANCE, DRAWS = 1.2, 1.5, -0.6, 0.05, 200
EXTREMES = """
suppressMessages(library(extRemes)); d <- read.csv(commandArgs(TRUE)[1])
cat(system.time(for (j in 2:ncol(d)) try(fevd(y, data.frame(y = d[[j]], g = d[[1]]), location.fun = ~g), TRUE))[[1]])
"""


def records(count: int, years: int, shape: float) -> tuple[np.ndarray, np.ndarray, float]:
    """Records (count, years), their driver, and the event that has `CHANCE` in the last year."""
    driver, rng = WARMING * np.linspace(0, 1, years) ** 2, np.random.default_rng([FIRST_SEED, years])
    y = 30 + SLOPE * driver + genextreme.rvs(-shape, size=(count, years), random_state=rng)
    return y, driver, 30 + SLOPE * WARMING + genextreme.isf(CHANCE, -shape)


def mapped(y: Any, driver: np.ndarray, event: float) -> xarray.Dataset:
    grid = xarray.DataArray(y, dims=["cell", "year"])
    return tc.attribute(grid, driver, effect="shift", event=event, factual=WARMING, offset=OFFSET, n_jobs=1)


@np.errstate(all="ignore")
def bootstrap(y: np.ndarray, driver: np.ndarray, event: float, seed: int) -> np.ndarray:
    """Percentile limits (2, 2) of the ratio and the intensity, from resampled years.

    A batch shares its design, so each year is there as often as any draw needs it, and blank where this one does not.
    """
    counts = np.random.default_rng(seed).multinomial(len(y), np.full(len(y), 1 / len(y)), DRAWS)
    year = np.repeat(np.arange(len(y)), counts.max(axis=0))
    copy = np.concatenate([np.arange(most) for most in counts.max(axis=0)])
    batch = Records.of(
        Model("gev", False), np.where(copy < counts[:, year], y[year], np.nan), driver[None, year, None] - WARMING
    )
    slope, location, log_scale, shape = maximum_likelihood(batch).theta.T
    z = batch.standardise(np.full(DRAWS, event))
    now, then = (genextreme.sf(z - slope * at, -shape, location, np.exp(log_scale)) for at in (0, OFFSET))
    return np.nanquantile([now / then, -OFFSET * slope * batch.spread], [0.025, 0.975], axis=1, method="nearest").T


def coverage(seeds: range) -> Rows:
    """A cell with no answer counts as a miss. The bootstrap is run on a tenth of the records."""
    for years in (40, 70, 150):
        for shape in (-0.3, 0.0, 0.3):
            y, driver, event = records(len(seeds), years, shape)
            then = genextreme.sf(event - 30 - SLOPE * (WARMING + OFFSET), -shape)
            truths = {"probability_ratio": CHANCE / then, "intensity_change": -SLOPE * OFFSET}
            maps = mapped(y, driver, event)
            control = np.array([bootstrap(each, driver, event, s) for each, s in zip(y[::10], seeds, strict=False)])
            line: dict[str, Any] = {"years": years, "shape": shape}
            for j, (name, truth) in enumerate(truths.items()):
                covered = (maps[f"{name}_lower"] <= truth) & (truth <= maps[f"{name}_upper"])
                line[name.replace("_", " ")] = f"{covered.mean().item():.1%}"
                covered = (control[:, j, 0] <= truth) & (truth <= control[:, j, 1])
                line[f"bootstrap of the {name.split('_')[1]}"] = f"{covered.mean():.0%}"
            yield line | {"no fit": int((maps["reason"] > 0).sum())}


def speed(_: range) -> Rows:
    """Processor time. It needs `Rscript` with extRemes, which fits 500 of the cells and is scaled up."""
    y, driver, event = records(10_000, 70, -0.1)
    start = time.process_time()
    maps = mapped(y, driver, event)
    ours = time.process_time() - start
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(file := Path(folder, "cells.csv"), np.vstack([driver, y[:500]]).T, delimiter=",")
        file.write_text(",".join(f"c{j}" for j in range(501)) + "\n" + file.read_text())
        done = subprocess.run(["Rscript", "-e", EXTREMES, file], capture_output=True, text=True, check=True)
    theirs = 20 * float(done.stdout)
    silent = (maps["reason"] == 0) & (maps["intensity_change_lower"] + maps["intensity_change_upper"]).isnull()
    yield {
        "tailcause with intervals, s": ours,
        "extRemes' fits alone, s": theirs,
        "ratio": ours / theirs,
        "no fit": int((maps["reason"] > 0).sum()),
        "blank with no reason": int(silent.sum()),
    }


def _peak_memory(chunks: int) -> float:
    _, driver, event = records(1, 70, 0)
    noise = dask.array.random.default_rng(FIRST_SEED).gumbel(size=(500 * chunks, 70), chunks=(500, 70))
    mapped(30 + SLOPE * driver + noise, driver, event)["intensity_change"].mean().compute(scheduler="synchronous")
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def memory(_: range) -> Rows:
    for chunks in (2, 20):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            yield {"chunks of 500 cells": chunks, "peak GB": pool.submit(_peak_memory, chunks).result()}


PARTS = {
    "coverage": ("Coverage of a 1-in-20 event's attribution", coverage),
    "speed": ("10,000 cells of 70 years", speed),
    "memory": ("A lazy grid", memory),
}

if __name__ == "__main__":
    asked = arguments(__doc__, 1000, PARTS)
    for part in asked.only:
        print_table(PARTS[part][0], PARTS[part][1](asked.seeds))
