"""The 2016 Atlantic Causal Inference Conference competition (Dorie, Hill, Shalit, Scott and Cervone 2019).

Their licence keeps its tables out of this repository. They are read from ../shared/data/acic2016.
"""

from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data" / "acic2016"
TUNING, HELD_BACK = range(3, 78, 4), range(1, 78, 4)
"""The settings on which the learner was developed, and those on which it is measured."""


@cache
def _files() -> tuple[pd.DataFrame, dict[str, Any]]:
    return pd.read_csv(FOLDER / "covariates.csv.gz"), dict(np.load(FOLDER / "draws.npz"))


def table(setting: int) -> SimpleNamespace:
    """The outcome and each row's true effect `tau` are in standard deviations of the outcome, which is `unit`."""
    X, draws = _files()
    T, Y, tau = (draws[name][list(draws["setting"]).index(setting)] * 1.0 for name in ("treated", "outcome", "effect"))
    return SimpleNamespace(Y=Y / Y.std(), T=T, X=X, tau=tau / Y.std(), unit=Y.std())
