"""Omitted-variable bounds beside DoubleML's, for a yes/no treatment, under a confounder of 5% on both sides."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from doubleml import DoubleMLData, DoubleMLIRM
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression

import tailcause as tc
from benchmarks._study import arguments, print_table

NAMES = ("lower", "upper", "ci_lower", "ci_upper", "robustness_value", "robustness_value_ci")


def sample(seed: int, n: int = 2000) -> tuple[Any, ...]:
    """Y, T, X, the true propensity and the true mean without treatment. The effect is 0.5."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    chance, base = expit(0.6 * X[:, 0]), X[:, 0] + X[:, 1]
    T = (rng.random(n) < chance) * 1.0
    return base + 0.5 * T + rng.normal(size=n), T, X, chance, base


def doubleml_bounds(seed: int, true_models: bool = False) -> list[float]:
    Y, T, X, chance, base = sample(seed)
    np.random.seed(seed)  # noqa: NPY002 - DoubleML draws its folds from the global state
    model = DoubleMLIRM(DoubleMLData.from_arrays(X, Y, T), LinearRegression(), LogisticRegression())
    truth = {"ml_m": chance[:, None], "ml_g0": base[:, None], "ml_g1": base[:, None] + 0.5}
    model.fit(external_predictions={"d": truth} if true_models else None)
    # DoubleML's limits are one-sided, so its 97.5% matches a two-sided 95%.
    found = model.sensitivity_analysis(cf_y=0.05, cf_d=0.05, level=0.975).sensitivity_params
    limits = [found[kind][side] for kind in ("theta", "ci") for side in ("lower", "upper")]
    return [value.item() for value in (*limits, found["rv"], found["rva"])]


def compare(seeds: range) -> Iterator[dict[str, Any]]:
    theirs = np.array([doubleml_bounds(seed) for seed in seeds])
    bounds = [tc.cate(*sample(seed)[:3]).sensitivity(0.05, 0.05) for seed in seeds]
    ours = np.array([[getattr(found, name) for name in NAMES] for found in bounds])
    for name, mine, other in zip(NAMES, ours.T, theirs.T, strict=True):
        yield {
            "quantity": name,
            "cate": mine.mean(),
            "DoubleML": other.mean(),
            "largest gap": np.abs(mine - other).max(),
        }


if __name__ == "__main__":
    print_table("Sensitivity beside DoubleML, each with its own models", compare(arguments(__doc__, seeds=20).seeds))
    reference = zip(NAMES, doubleml_bounds(0, true_models=True), strict=True)
    print_table("DoubleML given the true models, seed 0: the tests' reference", [{k: f"{v:.6f}" for k, v in reference}])
