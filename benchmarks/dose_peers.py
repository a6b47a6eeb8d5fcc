"""dose_response beside the published recipe, EconML, causal-curve and npDoseResponse, on the same samples.

causal-curve pins old versions of its dependencies: install it with `pip install --no-deps causal-curve`.
"""

import contextlib
import io
import warnings
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.preprocessing import SplineTransformer

import tailcause as tc
from benchmarks._curves import rmse, with_error
from benchmarks._study import arguments, print_table
from tailcause.datasets import DOSE, GRID, dose


def ours(d: SimpleNamespace) -> np.ndarray:
    return tc.dose_response(d.Y, d.T, d.X, grid=GRID, method="shift").estimate


def published(d: SimpleNamespace) -> np.ndarray:
    return tc.dose_response(d.Y, d.T, d.X, grid=GRID, published=True, learner=Ridge()).estimate


def econml(d: SimpleNamespace) -> np.ndarray:
    """LinearDML on a spline of the dose gives contrasts; the mean outcome anchors them."""
    from econml.dml import LinearDML

    model = LinearDML(treatment_featurizer=SplineTransformer(n_knots=4, include_bias=False), random_state=0)
    model.fit(d.Y, d.T[:, None], W=d.X)
    doses = np.concatenate([GRID, d.T])[:, None]
    change = model.effect(T0=np.zeros_like(doses), T1=doses)
    return d.Y.mean() + change[: len(GRID)] - change[len(GRID) :].mean()


def causal_curve(d: SimpleNamespace) -> np.ndarray:
    from causal_curve import GPS_Regressor

    model = GPS_Regressor(gps_family="normal", random_seed=0)
    model.fit(T=pd.Series(d.T), X=pd.DataFrame(d.X), y=pd.Series(d.Y))
    curve = model.calculate_CDRC(0.95)
    return np.interp(GRID, curve["Treatment"], curve["Causal_Dose_Response"])


def np_dose_response(d: SimpleNamespace) -> np.ndarray:
    from npDoseResponse import DRCurve

    models = {"mu": HistGradientBoostingRegressor(), "condTS_type": "kde", "condTS_mod": LinearRegression()}
    return DRCurve(d.Y, np.column_stack([d.T, d.X]), t_eval=GRID, est="DR", print_bw=False, **models)[0]


PEERS = {"EconML": econml, "causal-curve": causal_curve, "npDoseResponse": np_dose_response}


def quietly(fit: Callable[[SimpleNamespace], np.ndarray], d: SimpleNamespace) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        return fit(d)


def compare(seeds: range) -> Iterator[dict[str, Any]]:
    for kind in DOSE:
        samples = [dose(kind, 0.25, 0.6, seed=seed) for seed in seeds]
        fits = {"tailcause": ours, "published, Ridge": published, **PEERS}
        errors = {name: [rmse(quietly(fit, d), d.curve(GRID)) for d in samples] for name, fit in fits.items()}
        own, paper, *peers = (np.mean(values) for values in errors.values())
        ratios = {"published / ours": paper / own, "best peer / ours": min(peers) / own}
        yield {"scenario": kind, **{name: with_error(values) for name, values in errors.items()}, **ratios}


if __name__ == "__main__":
    seeds = arguments(__doc__, seeds=20).seeds
    print_table(f"RMSE (se) at confounding 0.6 and contamination 0.25, {len(seeds)} seeds", compare(seeds))
