"""Every feature by size, through Python and the command: first call, warm call, whole process and peak memory.

Each measurement has a process of its own. The command reads a Parquet file; `tables_speed` times the other formats.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks._study import FIRST_SEED, arguments, print_table, run

SIZES = {
    "small": [(100, 5), (100, 200), (2000, 5), (2000, 200)],
    "large": [(100_000, 5), (1_000_000, 5)],
    "wide": [(100_000, 200)],
    "huge": [(1_000_000, 200)],
}
EVENT = {"effect": "shift", "event": 8, "factual": 1, "counterfactual": 0}
FEATURES: dict[str, tuple[str, str, str, dict[str, Any]]] = {
    "effect": ("effect", "peak", "dose", {}),
    "return level": ("effect", "peak", "dose", {"target": "return_level", "period": 100}),
    "peaks": ("effect", "peak", "dose", {"family": "gpd", "above": 2}),
    "counts": ("effect", "count", "arm", {"family": "negbin", "exposure": "years"}),
    "censored": ("effect", "loss", "arm", {"family": "gamma", "censored": "capped"}),
    "absorbed": ("effect", "peak", "dose", {"absorb": "unit", "clusters": "unit"}),
    "curve": ("curve", "wild", "dose", {"method": "shift"}),
    "cate": ("cate", "gain", "arm", {"method": "shift"}),
    "three arms": ("cate", "peak", "arms", {"control": "a"}),
    "quantiles": ("quantiles", "peak", "arm", {}),
    "attribute": ("attribute", "peak", "dose", EVENT),
    "tails": ("tails", "peak", "", {}),
    "GEV fit": ("tails", "peak", "", {"fit": "gev"}),
    "GPD fit": ("tails", "peak", "", {"fit": "gpd", "threshold": 2}),
}
"""The command, the outcome, the treatment and the options."""
FUNCTIONS = {
    "effect": "structural_dml",
    "curve": "dose_response",
    "quantiles": "quantile_effects",
    "tails": "tail_diagnostics",
}
SCRIPT = """
import sys, time, pandas, tailcause
table = pandas.read_parquet(sys.argv[1])
for _ in range({calls}):
    start = time.perf_counter()
    tailcause.{function}(*{columns}, data=table, **{options}).summary()
    print(time.perf_counter() - start)
"""
TWICE_UP_TO = 500_000
"""Cells. Beyond this a warm call is no different from the first."""


def write_table(path: Path, n: int, p: int) -> None:
    rng = np.random.default_rng(FIRST_SEED)
    x = rng.standard_normal((n, p), dtype=np.float32)
    pull = 0.6 * x[:, 0] + 0.4 * np.abs(x[:, 1])
    dose, arm = pull + rng.uniform(-2, 2, n), rng.logistic(size=n) < pull
    base, jumps = x[:, 0] + np.log1p(x[:, 1] ** 2), (rng.random(n) < 0.05) * rng.normal(30, 4, n)
    years, loss = rng.uniform(1, 3, n), rng.gamma(2, np.exp(0.3 * base + 0.5 * arm))
    columns = {
        "dose": dose,
        "arm": arm * 1,
        "arms": np.where(arm, "a", rng.choice(["b", "c"], n)),
        "unit": np.arange(n) // 20,
        "years": years,
        "peak": base + dose + rng.gumbel(size=n),
        "wild": base + np.tanh(dose) + rng.normal(size=n) + jumps,
        "gain": base + arm * (1 + x[:, 2]) + rng.normal(size=n) + jumps,
        "count": rng.poisson(years * loss),
        "loss": np.minimum(loss, 6),
        "capped": loss >= 6,
    }
    pd.concat([pd.DataFrame(x).add_prefix("x"), pd.DataFrame(columns)], axis=1).to_parquet(path)


def timed(feature: str, path: Path, n: int, p: int) -> dict[str, Any]:
    command, outcome, treatment, options = FEATURES[feature]
    covariates = [f"x{j}" for j in range(p)]
    if treatment:
        role = "driver" if command == "attribute" else "treatment"
        columns, flags = [outcome, treatment, covariates], {"outcome": outcome, role: treatment}
        flags["covariates"] = ",".join(covariates)
    else:
        columns, flags = [outcome], {"column": outcome}
    typed = [f"--{name}={value}" for name, value in (flags | options).items()]
    whole = run("-m", "tailcause", command, *typed, str(path))
    if whole.refusal:
        print(feature, n, p, whole.refusal, file=sys.stderr)
        return {
            "first call, s": "refused",
            "warm call, s": "",
            "command, s": whole.seconds,
            "peak, GB": whole.gigabytes,
        }
    function = f"fit_{options['fit']}" if "fit" in options else FUNCTIONS.get(command, command)
    options = {name: value for name, value in options.items() if name != "fit"}
    script = SCRIPT.format(function=function, columns=columns, options=options, calls=1 + (n * p < TWICE_UP_TO))
    first, *warm = (float(line) for line in run("-c", script, str(path)).printed.split())
    times = {"first call, s": first, "warm call, s": warm[0] if warm else ""}
    return times | {"command, s": whole.seconds, "peak, GB": whole.gigabytes}


def measure(sizes: list[tuple[int, int]], features: list[str], folder: Path) -> Iterator[dict[str, Any]]:
    for n, p in sizes:
        path = folder / "table.parquet"
        run("-c", f"from benchmarks.scale import *; write_table(Path({str(path)!r}), {n}, {p})")
        for name in features:
            if FEATURES[name][2] or p == 5:
                yield {"feature": name, "rows": f"{n:,}", "covariates": p, **timed(name, path, n, p)}


if __name__ == "__main__":
    asked = arguments(__doc__, 1, [*SIZES, *FEATURES]).only
    sizes = [size for part in [part for part in asked if part in SIZES] or SIZES for size in SIZES[part]]
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            "By size", measure(sizes, [name for name in asked if name in FEATURES] or [*FEATURES], Path(scratch))
        )
