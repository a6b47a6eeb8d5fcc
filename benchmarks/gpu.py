"""`structural_dml` on a million rows with and without the GPU, each in a process of its own."""

import json
import os
import subprocess
import sys
from typing import Any

from benchmarks._study import FIRST_SEED, print_table

FIT = """
import json, time, jax, tailcause as tc
d = tc.datasets.maxima({kind!r}, n=1_000_000, seed={seed})
for _ in range(2):
    start = time.perf_counter()
    r = tc.structural_dml(d.Y, d.T, d.X)
    warm = time.perf_counter() - start
print(json.dumps([jax.devices()[0].device_kind, f"{{r.estimate:.5f}}", f"{{r.se:.5f}}", warm]))
"""


def fit(kind: str, platforms: str) -> dict[str, Any]:
    code = FIT.format(kind=kind, seed=FIRST_SEED)
    answer = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"JAX_PLATFORMS": platforms})
    return {"design": kind, **dict(zip(("device", "estimate", "se", "warm, s"), json.loads(answer), strict=True))}


if __name__ == "__main__":
    rows = (fit(kind, platforms) for kind in ("confounded", "scale_effect") for platforms in ("cpu", "cuda,cpu"))
    print_table("A million rows, with and without the GPU", rows)
