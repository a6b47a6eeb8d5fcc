"""Every feature by size, through Python and the command: first call, warm call, whole process and peak memory.

Each measurement has a process of its own. The command reads a Parquet file; `tables_speed` times the other formats.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks._study import FIRST_SEED, arguments, print_table

SIZES = {
    "small": [(100, 5), (2000, 5), (2000, 200)],
    "large": [(100_000, 5), (1_000_000, 5)],
    "wide": [(100_000, 200)],
    "huge": [(1_000_000, 200)],
}
FEATURES = {
    "effect": ("structural_dml('peak', 'dose', X, data=table)", "effect --outcome peak --treatment dose"),
    "return level": (
        "structural_dml('peak', 'dose', X, data=table, target='return_level', period=100)",
        "effect --outcome peak --treatment dose --target return_level --period 100",
    ),
    "curve": ("dose_response('wild', 'dose', X, data=table)", "curve --outcome wild --treatment dose"),
    "cate": ("cate('gain', 'arm', X, data=table)", "cate --outcome gain --treatment arm"),
    "quantiles": (
        "quantile_effects('gain', 'arm', X, data=table)",
        "quantiles --outcome gain --treatment arm",
    ),
    "tails": ("tail_diagnostics(table['peak'])", "tails --column peak"),
}
SCRIPT = """
import sys, time, pandas, tailcause
table = pandas.read_parquet(sys.argv[1])
X = [name for name in table if name.startswith('x')]
for _ in range(int(sys.argv[2])):
    start = time.perf_counter()
    tailcause.{call}.summary()
    print(time.perf_counter() - start)
"""


def write_table(path: Path, n: int, p: int) -> None:
    rng = np.random.default_rng(FIRST_SEED)
    x = rng.standard_normal((n, p), dtype=np.float32)
    pull = 0.6 * x[:, 0] + 0.4 * np.abs(x[:, 1])
    dose, arm = pull + rng.uniform(-2, 2, n), rng.logistic(size=n) < pull
    base, jumps = x[:, 0] + np.log1p(x[:, 1] ** 2), (rng.random(n) < 0.05) * rng.normal(30, 4, n)
    columns = {
        "dose": dose,
        "arm": arm * 1,
        "peak": base + dose + rng.gumbel(size=n),
        "wild": base + np.tanh(dose) + rng.normal(size=n) + jumps,
        "gain": base + arm * (1 + x[:, 2]) + rng.normal(size=n) + jumps,
    }
    pd.concat([pd.DataFrame(x).add_prefix("x"), pd.DataFrame(columns)], axis=1).to_parquet(path)


def run(*command: str) -> tuple[str, float, float]:
    """What a Python process prints, its seconds, and its peak gigabytes."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE, text=True) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return printed, time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def measure(sizes: list[tuple[int, int]], folder: Path) -> Iterator[dict[str, Any]]:
    for n, p in sizes:
        path = folder / "table.parquet"
        run("-c", f"from benchmarks.scale import *; write_table(Path({str(path)!r}), {n}, {p})")
        for name, (call, flags) in FEATURES.items():
            if name == "tails" and p > 5:
                continue
            covariates = [] if name == "tails" else ["--covariates", ",".join(f"x{j}" for j in range(p))]
            printed, _, _ = run("-c", SCRIPT.format(call=call), str(path), "2")
            first, warm = (float(line) for line in printed.split())
            _, whole, peak = run("-m", "tailcause", *flags.split(), *covariates, str(path))
            times = {"first call, s": first, "warm call, s": warm, "command, s": whole, "command's peak, GB": peak}
            yield {"feature": name, "rows": f"{n:,}", "covariates": p, **times}


if __name__ == "__main__":
    asked = arguments(__doc__, 1, SIZES)
    with tempfile.TemporaryDirectory() as scratch:
        print_table("By size", measure([size for part in asked.only for size in SIZES[part]], Path(scratch)))
