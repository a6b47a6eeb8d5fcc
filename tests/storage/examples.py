"""One small result of each kind. `python tests/storage/examples.py` writes any that format-1/ lacks.

A file in that folder stands for what users have saved: it must always open, so never rewrite one after a release.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import tailcause as tc

FOLDER = Path(__file__).parent / "format-1"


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


def figures(result):
    """What must come back from a file: its table's numbers and, where it can predict, some predictions."""
    found = result.to_frame().select_dtypes("number").head(5).to_dict("list")
    for method in ("predict", "predict_theta"):
        if hasattr(result, method):
            found[method] = getattr(result, method)(table().head(5)).ravel().tolist()
    return found


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, make in EXAMPLES.items():
        if not (FOLDER / f"{name}.tailcause").exists():
            result = make()
            result.save(FOLDER / f"{name}.tailcause")
            (FOLDER / f"{name}.json").write_text(json.dumps(figures(result)) + "\n")
