"""Causal effects when the outcome has outliers, heavy tails, or is itself an extreme."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tailcause import datasets as datasets
    from tailcause.data.files import read_table as read_table
    from tailcause.dose.estimator import dose_response as dose_response
    from tailcause.errors import FitError as FitError
    from tailcause.errors import InputError as InputError
    from tailcause.extremes.blocks import block_maxima as block_maxima
    from tailcause.extremes.blocks import decluster as decluster
    from tailcause.extremes.causal import causal_tail_coefficient as causal_tail_coefficient
    from tailcause.extremes.diagnostics import tail_diagnostics as tail_diagnostics
    from tailcause.extremes.gev import fit_gev as fit_gev
    from tailcause.extremes.gpd import fit_gpd as fit_gpd
    from tailcause.extremes.hill import hill as hill
    from tailcause.extremes.thresholds import choose_threshold as choose_threshold
    from tailcause.extremes.thresholds import mean_excess as mean_excess
    from tailcause.extremes.thresholds import parameter_stability as parameter_stability
    from tailcause.families.family import Family as Family
    from tailcause.families.registry import get_family as get_family
    from tailcause.families.registry import register_family as register_family
    from tailcause.heterogeneous.estimator import cate as cate
    from tailcause.quantiles.estimator import quantile_effects as quantile_effects
    from tailcause.results.storage import load as load
    from tailcause.structural.estimator import structural_dml as structural_dml

__version__ = "0.1.0"

# Each name is imported on first use, so that `import tailcause` and `tailcause --help` load no numerical library.
_HOMES = {
    "structural_dml": "structural.estimator",
    "register_family": "families.registry",
    "get_family": "families.registry",
    "Family": "families.family",
    "InputError": "errors",
    "FitError": "errors",
    "dose_response": "dose.estimator",
    "cate": "heterogeneous.estimator",
    "quantile_effects": "quantiles.estimator",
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
