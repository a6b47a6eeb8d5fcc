"""Causal effects when the outcome has outliers, heavy tails, or is itself an extreme."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tailcause import datasets as datasets

__version__ = "0.1.0"

# Each name is imported on first use, so that `import tailcause` and `tailcause --help` load no numerical library.
_HOMES = {
    "structural_dml": "structural.estimator",
    "dose_response": "dose.estimator",
    "cate": "heterogeneous.estimator",
    "load": "results.storage",
    "read_table": "data.files",
    "fit_gev": "extremes.gev",
    "fit_gpd": "extremes.gpd",
    "hill": "extremes.hill",
    "tail_diagnostics": "extremes.diagnostics",
    "causal_tail_coefficient": "extremes.causal",
    "block_maxima": "extremes.blocks",
    "decluster": "extremes.blocks",
    "mean_excess": "extremes.thresholds",
    "parameter_stability": "extremes.thresholds",
    "choose_threshold": "extremes.thresholds",
}

__all__ = ["datasets", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module("tailcause.datasets")
    if name in _HOMES:
        return getattr(import_module(f"tailcause.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'tailcause' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
