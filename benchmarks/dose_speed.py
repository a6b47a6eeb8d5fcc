"""Warm time of dose_response, with its bands and both curves, beside causal-curve and npDoseResponse."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks._study import arguments, print_table, seconds
from benchmarks.dose_peers import PEERS, ours, quietly
from tailcause.datasets import dose

TIMED = {"tailcause": ours, **{name: PEERS[name] for name in ("causal-curve", "npDoseResponse")}}


def compare(seeds: range) -> Iterator[dict[str, Any]]:
    for fit in TIMED.values():
        quietly(fit, dose("sinusoidal", 0.15, 0.6, n=200))
    for n, repeats in ((800, 5), (20_000, 1)):
        for seed in seeds:
            d = dose("sinusoidal", 0.15, 0.6, n=n, seed=seed)
            times = {name: seconds(partial(quietly, fit, d), repeats) for name, fit in TIMED.items()}
            own, *peers = times.values()
            yield {"rows": f"{n:,}", **{f"{name}, s": t for name, t in times.items()}, "faster by": min(peers) / own}


if __name__ == "__main__":
    print_table("Dose-response speed", compare(arguments(__doc__, seeds=1).seeds))
