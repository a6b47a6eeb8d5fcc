"""The published network on a million rows, on the processor and on a GPU. It needs a JAX that supports one."""

import os
from collections.abc import Iterator
from typing import Any

from benchmarks._study import FIRST_SEED, arguments, print_table, run

SCRIPT = """
import time, jax, tailcause as tc
d = tc.datasets.maxima("confounded", 1_000_000, seed={seed})
start = time.perf_counter()
fit = tc.structural_dml(d.Y, d.T, d.X, n_folds=5, **{options})
print(jax.devices()[0].device_kind, fit.estimate, fit.se, time.perf_counter() - start, sep=";")
"""
CASES = {"`published=True`": {"published": True}, "`hidden_dims=[512, 512]`": {"hidden_dims": [512, 512]}}


def compare() -> Iterator[dict[str, Any]]:
    for name, options in CASES.items():
        for platforms in ("", "cpu"):
            os.environ["JAX_PLATFORMS"] = platforms
            device, *numbers = run("-c", SCRIPT.format(seed=FIRST_SEED, options=options)).printed.split(";")
            estimate, se, took = map(float, numbers)
            yield {"options": name, "device": device, "estimate": f"{estimate:.5f}", "se": se, "seconds": took}


if __name__ == "__main__":
    arguments(__doc__, seeds=1)
    print_table("The published network on 1,000,000 rows", compare())
