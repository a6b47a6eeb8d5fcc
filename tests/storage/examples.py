"""One small result of each kind. `python tests/storage/examples.py` writes any that the current format's folder lacks.

A file in such a folder stands for what users have saved: it must always open, so never rewrite one after a release.
"""

import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd

import tailcause as tc
from tailcause.results.storage import FORMAT

figures = runpy.run_path(str(Path(__file__).with_name("figures.py")))["figures"]


def table(n=120):
    rng = np.random.default_rng(0)
    x, region = rng.normal(size=n), rng.choice(["north", "south"], n)
    frame = pd.DataFrame({"x": x, "region": region, "dose": rng.uniform(0, 4, n), "dam": rng.choice(["no", "yes"], n)})
    frame["y"] = x + frame["dose"] + (1 + x) * (frame["dam"] == "yes") + rng.gumbel(size=n)
    frame.loc[3, "x"] = frame.loc[5, "y"] = np.nan
    frame["wild"] = frame["y"].mask(frame.index == 7, 500)
    return frame.set_axis([f"site {i}" for i in range(n)])


def _values(n=200):
    return np.random.default_rng(1).gumbel(10, 2, n)


def _cate():
    fit = tc.cate("wild", "dam", COVARIATES, data=table())
    return fit.including(region=fit.group_effects("region", table()), confounding=fit.sensitivity())


def _gev():
    fit = tc.fit_gev(_values(60))
    return fit.including(fit.return_level(50))


COVARIATES = ["x", "region"]
EXAMPLES = {
    "effect": lambda: tc.structural_dml("y", "dam", COVARIATES, data=table()),
    "effect-network": lambda: tc.structural_dml(
        "y", "dam", COVARIATES, data=table(), model="network", hidden_dims=[4], epochs=5, n_folds=2
    ),
    "curve": lambda: tc.dose_response("wild", "dose", COVARIATES, data=table(), grid=[1, 2, 3]),
    "cate": _cate,
    "quantiles": lambda: tc.quantile_effects("y", "dam", COVARIATES, data=table(300), quantiles=[0.5, 0.999]),
    "attribution": lambda: tc.attribute(
        "y", "dose", COVARIATES, data=table(), effect="shift", event=9, factual=3, offset=-1
    ),
    "gev": _gev,
    "gev-by": lambda: tc.fit_gev("y", data=table(), by="region"),
    "gpd": lambda: tc.fit_gpd(_values(), threshold=12),
    "hill": lambda: tc.hill(_values(), k=40),
    "hill-by": lambda: tc.hill(_values(), k=20, by=np.arange(200) % 2),
    "diagnostics": lambda: tc.tail_diagnostics(_values()),
    "causal": lambda: tc.causal_tail_coefficient("x", "y", data=table()),
    "maxima": lambda: tc.block_maxima(_values(730), pd.date_range("2001-01-01", periods=730)),
    "peaks": lambda: tc.decluster(_values(), threshold=14, run_length=2),
    "mean-excess": lambda: tc.mean_excess(_values()),
    "threshold": lambda: tc.choose_threshold(_values(400)),
}


def write(result, path):
    """The file, and beside it what it must always give."""
    result.save(path)
    path.with_suffix(".figures.json").write_text(json.dumps(figures(result), default=np.ndarray.tolist) + "\n")


if __name__ == "__main__":
    folder = Path(__file__).parent / f"format-{FORMAT}"
    folder.mkdir(exist_ok=True)
    for name, make in EXAMPLES.items():
        if not (path := folder / f"{name}.tailcause").exists():
            write(make(), path)
