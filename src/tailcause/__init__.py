"""Causal effects when the outcome has outliers, heavy tails, or is itself an extreme."""

# Each name is imported on first use, so that `import tailcause` and `tailcause --help` load no numerical library.
lazy from tailcause import datasets
lazy from tailcause.attribution.estimator import attribute
lazy from tailcause.data.files import read_table
lazy from tailcause.dose.estimator import dose_response
lazy from tailcause.errors import FitError, InputError
lazy from tailcause.extremes.blocks import block_maxima, decluster
lazy from tailcause.extremes.causal import causal_tail_coefficient
lazy from tailcause.extremes.diagnostics import tail_diagnostics
lazy from tailcause.extremes.gauges import read_peaks
lazy from tailcause.extremes.gev import fit_gev
lazy from tailcause.extremes.gpd import fit_gpd
lazy from tailcause.extremes.hill import hill
lazy from tailcause.extremes.thresholds import choose_threshold, mean_excess, parameter_stability
lazy from tailcause.families.family import Family
lazy from tailcause.families.registry import get_family, register_family
lazy from tailcause.heterogeneous.estimator import cate
lazy from tailcause.quantiles.estimator import quantile_effects
lazy from tailcause.results.storage import load
lazy from tailcause.structural.estimator import structural_dml

__version__ = "0.1.0"

__all__ = [
    "Family",
    "FitError",
    "InputError",
    "attribute",
    "block_maxima",
    "cate",
    "causal_tail_coefficient",
    "choose_threshold",
    "datasets",
    "decluster",
    "dose_response",
    "fit_gev",
    "fit_gpd",
    "get_family",
    "hill",
    "load",
    "mean_excess",
    "parameter_stability",
    "quantile_effects",
    "read_peaks",
    "read_table",
    "register_family",
    "structural_dml",
    "tail_diagnostics",
]
