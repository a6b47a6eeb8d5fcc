"""Accuracy, coverage and outlier flags of dose_response: SHIFT, and the mean where the tail is real."""

from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks._curves import score, shaped, with_error
from benchmarks._study import arguments, print_table
from tailcause import datasets

SHAPES: dict[str, dict[str, Any]] = {
    "fast wiggles, sin(2 pi t)": {"curve": lambda t: np.sin(2 * np.pi * t)},
    "a kink, 2 abs(t)": {"curve": lambda t: 2 * np.abs(t)},
    "lognormal dose, log(t)": {"curve": np.log, "dose": np.exp, "grid": np.linspace(0.2, 5, 41)},
    "30 covariates": {"p": 30},
    "100 rows": {"n": 100},
    "four levels": {"dose": lambda s: np.digitize(s, [-0.7, 0, 0.7]).astype(float), "grid": np.arange(4.0)},
    "noise widens tenfold, clean": {
        "noise": lambda rng, t: rng.normal(0, 0.1 * 10 ** (t / 4 + 0.5)),
        "contamination": 0,
    },
    "noise widens tenfold": {"noise": lambda rng, t: rng.normal(0, 0.1 * 10 ** (t / 4 + 0.5))},
    "lognormal noise, 100 rows, clean": {
        "noise": lambda rng, t: rng.lognormal(size=len(t)) - np.exp(0.5),
        "contamination": 0,
        "n": 100,
    },
}


def scenarios(seeds: range) -> Iterator[dict[str, Any]]:
    cells = [(kind, share) for kind in datasets.DOSE for share in (0.0, 0.05, 0.15, 0.25)]
    for kind, share in [*cells, ("interaction", 0.15), ("tangled", 0.15), ("skewed", 0)]:
        for confounding in (0, 0.6):
            found = score(
                partial(datasets.dose, kind, share, confounding), seeds, method="mean" if kind == "skewed" else "shift"
            )
            yield {"scenario": kind, "contamination": share, "confounding": confounding, **found}


def shapes(seeds: range) -> Iterator[dict[str, Any]]:
    for name, shape in SHAPES.items():
        yield {
            "shape": name,
            **score(partial(shaped, **shape), seeds, method="mean" if "lognormal noise" in name else "shift"),
        }


def clusters(seeds: range) -> Iterator[dict[str, Any]]:
    make = partial(shaped, n=1200, n_clusters=60, contamination=0.1, grid=np.linspace(-1.5, 1.5, 21))
    yield {"fit": "clusters=", **score(make, seeds)}
    yield {"fit": "clusters ignored", **score(make, seeds, clusters=None)}


def series(seeds: range) -> Iterator[dict[str, Any]]:
    for autocorrelation in (0, 0.7, 0.9):
        make = partial(datasets.series, 0.1, autocorrelation)
        # An oracle that knows the outliers and the curve's shape must still estimate its level from the rows.
        samples = (make(seed=seed) for seed in seeds)
        floor = with_error(abs((d.Y - d.curve(d.T))[~d.outliers].mean()) for d in samples)
        for fit, options in (("time=", {"time": np.arange(2000)}), ("time ignored", {})):
            yield {
                "autocorrelation": autocorrelation,
                "fit": fit,
                **score(make, seeds, **options),
                "oracle RMSE": floor,
            }


def two_doses(seeds: range) -> Iterator[dict[str, Any]]:
    axis = np.linspace(-1.5, 1.5, 9)

    def make(seed: int) -> SimpleNamespace:
        d = datasets.two_doses(0.15, seed=seed)
        return SimpleNamespace(**vars(d), curve=d.surface, grid=np.array([(a, b) for a in axis for b in axis]))

    yield score(make, seeds)


PARTS = {
    "scenarios": (scenarios, "Dose-response scenarios, 800 rows"),
    "shapes": (shapes, "Other shapes, at confounding 0.6 and contamination 0.15 unless clean"),
    "clusters": (clusters, "60 clusters of 20 rows, dosed by cluster"),
    "series": (series, "Time series, 2,000 rows, contamination 0.1"),
    "two_doses": (two_doses, "Two doses, 2,000 rows, contamination 0.15"),
}

if __name__ == "__main__":
    chosen = arguments(__doc__, seeds=200, parts=PARTS)
    for part in chosen.only:
        study, title = PARTS[part]
        print_table(f"{title} ({len(chosen.seeds)} seeds)", study(chosen.seeds))
