"""`structural_dml` beside deep-inference: times on the Gumbel, and coverage and time for each family that both have."""

import contextlib
import io
import subprocess
import sys
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import tailcause as tc
from benchmarks._structural_designs import DRAWS, of_family
from benchmarks._study import FIRST_SEED, arguments, print_table, seconds

USAGE_EXAMPLE = {"scale": 1.0, "hidden_dims": [64, 32], "epochs": 100, "n_folds": 50, "lr": 0.01}
SCRIPT = """
import time, numpy as np
from {package} import structural_dml
rng = np.random.default_rng(0)
X, T = rng.normal(size=(2000, 5)), rng.normal(size=2000)
Y = rng.gumbel(5 + 0.5 * X[:, 0] + (1 + 0.3 * X[:, 0]) * T)
start = time.perf_counter()
print(structural_dml(Y, T, X, family="gumbel").summary())
print(time.perf_counter() - start)
"""


def ours(d: Any, family: str = "gumbel", **options: Any) -> Any:
    return tc.structural_dml(d.Y, d.T, d.X, family=family, **options)


def theirs(d: Any, family: str = "gumbel", **options: Any) -> Any:
    import deep_inference
    import torch

    np.random.seed(0)  # noqa: NPY002 - it has no seed argument
    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
        return deep_inference.structural_dml(np.asarray(d.Y, dtype=float), d.T, d.X, family=family, **options)


def _timed(name: str, n: int, options: dict[str, Any]) -> dict[str, Any]:
    warm, d = (tc.datasets.maxima("randomized", size, FIRST_SEED + k) for k, size in enumerate((2000, n)))
    ours(warm, **options)
    theirs(warm, **options | {"n_folds": 2})
    fast, slow = seconds(partial(ours, d, **options), 3), seconds(partial(theirs, d, **options))
    return {"case": name, "tailcause, s": fast, "deep-inference, s": slow, "ratio": slow / fast}


def speed(_: range) -> Iterator[dict[str, Any]]:
    yield _timed("Warm, defaults, n = 2,000", 2000, {})
    yield _timed("Warm, the usage example's arguments", 2000, USAGE_EXAMPLE)
    first, whole = [], []
    for package in ("tailcause", "deep_inference"):
        command, printed = [sys.executable, "-c", SCRIPT.format(package=package)], []
        whole.append(
            seconds(lambda c=command, out=printed: out.append(subprocess.check_output(c, stderr=subprocess.DEVNULL)))
        )
        first.append(float(printed[0].split()[-1]))
    for name, (fast, slow) in {"First call, n = 2,000": first, "Whole process, n = 2,000": whole}.items():
        yield {"case": name, "tailcause, s": fast, "deep-inference, s": slow, "ratio": slow / fast}


def large(_: range) -> Iterator[dict[str, Any]]:
    yield _timed("Warm, defaults, n = 20,000", 20_000, {})


def families(seeds: range) -> Iterator[dict[str, Any]]:
    """deep-inference runs with 5 folds, as tailcause does, and not its default 50, which takes ten times as long."""
    for family in (name for name in DRAWS if name not in ("gev", "student_t")):
        row: dict[str, Any] = {"family": family}
        for name, fit in (("tailcause", ours), ("deep-inference", partial(theirs, n_folds=5))):
            found: list[Any] = []
            samples = [of_family(family, seed) for seed in seeds]
            times = [seconds(lambda d=d, f=fit, k=family, out=found: out.append(f(d, k))) for d in samples]
            row[f"{name} covers"] = f"{sum(r.ci_lower <= 0.5 <= r.ci_upper for r in found)} of {len(seeds)}"
            row[f"{name} RMSE"] = float(np.sqrt(np.mean([(r.mu_hat - 0.5) ** 2 for r in found])))
            row[f"{name}, s"] = float(np.median(times))
        yield row


PARTS = {part.__name__: part for part in (speed, large, families)}

if __name__ == "__main__":
    asked = arguments(__doc__, 10, PARTS)
    for part in asked.only:
        print_table(part, PARTS[part](asked.seeds))
