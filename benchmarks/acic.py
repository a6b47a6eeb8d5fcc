"""`cate` on ACIC 2016, in standard deviations of the outcome, beside the competition's entries and BART's time."""

import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import tailcause as tc
from benchmarks._acic import FOLDER, HELD_BACK, TUNING, table
from benchmarks._study import arguments, print_table, seconds

BART = """
suppressMessages(library(dbarts))
d <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
x <- makeModelMatrixFromDataFrame(d[, -(1:2)])
cat(system.time({
  e <- colMeans(pnorm(bart(x, d$T, verbose = FALSE, nthread = 1)$yhat.train))
  bart(cbind(x, e, t = d$T), d$Y, cbind(x, e, t = 1 - d$T), verbose = FALSE, nthread = 1)
})[["elapsed"]])
"""


def _summary(name: str, rows: Any) -> dict[str, Any]:
    estimate, lower, upper, truth = np.array(rows).T
    covered = np.mean((lower <= truth) & (truth <= upper))
    rmse = np.sqrt(np.mean(np.square(estimate - truth)))
    return {"method": name, "RMSE": rmse, "coverage": f"{covered:.0%}", "mean length": np.mean(upper - lower)}


def on_the_treated(settings: range) -> Iterator[dict[str, Any]]:
    tables = {setting: table(setting) for setting in settings}
    truths = {setting: d.tau[d.T == 1].mean() for setting, d in tables.items()}
    fits = {setting: tc.cate(d.Y, d.T, d.X, estimand="att") for setting, d in tables.items()}
    yield _summary("tailcause", [(r.estimate, r.ci_lower, r.ci_upper, truths[s]) for s, r in fits.items()])
    for name, rows in pd.read_csv(FOLDER / "entries.csv").set_index("setting").groupby("method"):
        theirs = rows[["estimate", "lower", "upper"]]
        yield _summary(str(name), [(*theirs.loc[s] / tables[s].unit, truths[s]) for s in settings])


def over_everyone(settings: range) -> Iterator[dict[str, Any]]:
    """Individual effects are scored on every table, refused or not."""
    answers, errors = [], []
    for d in map(table, settings):
        try:
            r = tc.cate(d.Y, d.T, d.X)
            answers.append((r.estimate, r.ci_lower, r.ci_upper, d.tau.mean()))
        except tc.InputError:
            r = tc.cate(d.Y, d.T, d.X, estimand="att")
        errors.append(np.sqrt(np.mean(np.square(r.predict(d.X) - d.tau))))
    refused = f"{len(errors) - len(answers)} of {len(errors)}"
    individual = {"individual RMSE, mean": np.mean(errors), "median": np.median(errors)}
    yield _summary("tailcause", answers) | {"refused": refused} | individual


def speed(settings: range) -> Iterator[dict[str, Any]]:
    """Needs `Rscript` with dbarts."""
    times = []
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        for d in map(table, settings[::3]):
            d.X.assign(Y=d.Y, T=d.T)[["Y", "T", *d.X]].to_csv(path := Path(folder, "table.csv"), index=False)
            theirs = float(subprocess.check_output(["Rscript", "-e", BART, path]))
            times.append((seconds(partial(tc.cate, d.Y, d.T, d.X, estimand="att", n_jobs=1)), theirs))
    ours, theirs = np.array(times).T
    ratios = {"ratio of the means": ours.mean() / theirs.mean(), "worst ratio": np.max(ours / theirs)}
    yield {"tables": len(times), "tailcause, mean s": ours.mean(), "BART, mean s": theirs.mean(), **ratios}


PARTS = {"treated": on_the_treated, "everyone": over_everyone, "speed": speed}

if __name__ == "__main__":
    for part in arguments(__doc__, 1, PARTS).only:
        print_table(
            f"{part}, {len(HELD_BACK)} settings held back from the {len(TUNING)} tuned on", PARTS[part](HELD_BACK)
        )
