"""Short records: the wait for one, through the command and in Python, and `by=` beside a loop over many."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

import tailcause as tc
from benchmarks._study import FIRST_SEED, arguments, print_table, run, seconds

EVENT = "effect='shift', event=14, factual=1, counterfactual=0"
CALLS = {
    "Gumbel effect": "structural_dml('peak', 'dose'",
    "Gumbel effect, two covariates": "structural_dml('peak', 'dose', ['a', 'b']",
    "GEV return level, one covariate": "structural_dml('peak', 'dose', 'a', target='return_level', period=100",
    "attribute": f"attribute('peak', 'dose', {EVENT}",
    "fit_gev": "fit_gev('peak'",
    "cate": "cate('peak', 'arm', 'b'",
    "dose_response": "dose_response('peak', 'dose', ['a', 'b']",
    "quantile_effects": "quantile_effects('peak', 'arm', 'b', quantiles=[0.5]",
}
COMMANDS = {
    "tails --fit gev": "--column peak",
    "effect": "--outcome peak --treatment dose --covariates a,b",
    "effect --target return_level": "--period 100 --outcome peak --treatment dose --covariates a",
    "attribute": "--outcome peak --driver dose --effect shift --event 14 --factual 1 --counterfactual 0",
}
IMPORTS = "import numpy, scipy, pandas"

type Rows = Iterator[dict[str, Any]]


def records(groups: int, rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(FIRST_SEED)
    a, b, noise = rng.normal(size=(3, groups * rows))
    dose, site = 0.5 * a + noise, np.repeat(np.arange(groups), rows)
    peak = 10 + a + dose + rng.gumbel(size=len(a))
    return pd.DataFrame({"site": site, "a": a, "b": b, "dose": dose, "arm": 1 * (dose > 0), "peak": peak})


def in_turn(commands: list[list[str]], repeats: int) -> list[float]:
    rounds = [[run(*command).seconds for command in commands] for _ in range(repeats)]
    return [median(each) for each in zip(*rounds, strict=True)]


def commands(path: Path, repeats: int) -> Rows:
    typed = [["-m", "tailcause", *f"{name} {flags}".split(), str(path)] for name, flags in COMMANDS.items()]
    times = in_turn(typed, repeats)
    for name, took in zip(COMMANDS, times, strict=True):
        yield {"command": f"`{name}`", "seconds": took, "over `tails`": took / times[0]}


def first_calls(path: Path, repeats: int) -> Rows:
    fit = f"{IMPORTS}, tailcause; tailcause.{{}}, data=pandas.read_csv({str(path)!r})).summary()"
    bare, *times = in_turn([["-c", IMPORTS], *(["-c", fit.format(call)] for call in CALLS.values())], repeats)
    for name, took in zip(CALLS, times, strict=True):
        yield {"call": name, "whole process, s": took, "beyond importing NumPy, SciPy and pandas, s": took - bare}


def _fit(call: str, data: pd.DataFrame, by: str | None = None) -> None:
    eval(f"tc.{call}, data=data, by=by)", {"tc": tc, "data": data, "by": by}).to_frame()


def groups(count: int = 300, rows: int = 70) -> Rows:
    table = records(count, rows)
    parts = [part for _, part in table.groupby("site")]
    for name, call in CALLS.items():
        _fit(call, parts[0])
        loop = 0.0
        for part in parts:
            try:
                loop += seconds(partial(_fit, call, part))
            except tc.FitError, tc.InputError:
                continue
        by, tenth = (seconds(partial(_fit, call, each, "site"), 3) for each in (table, table[: len(table) // 10]))
        yield {"call": name, "loop, s": loop, "`by=`, s": by, "times faster": loop / by, "over 30 groups": by / tenth}


if __name__ == "__main__":
    asked = arguments(__doc__, 7, ["commands", "first", "groups"])
    with tempfile.TemporaryDirectory() as folder:
        records(1, 86).to_csv(file := Path(folder) / "record.csv", index=False)
        if "commands" in asked.only:
            print_table("The command on 86 rows", commands(file, len(asked.seeds)))
        if "first" in asked.only:
            print_table("The first call in Python, on 86 rows", first_calls(file, len(asked.seeds)))
    if "groups" in asked.only:
        print_table("300 groups of 70 rows", groups())
