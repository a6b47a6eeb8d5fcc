"""Numbers and rows as a reader should see them."""

import math
from typing import Any

import numpy as np
import pandas as pd

from tailcause.data.rows import value_text


def number(x: Any, se: Any = None) -> str:
    """`x` to the second digit of its error, or to four significant digits without one."""
    x = float(x)
    if not math.isfinite(x):
        return "n/a" if math.isnan(x) else "infinity" if x > 0 else "-infinity"
    size = math.floor(math.log10(abs(x))) if x else 0
    exact = se is None or not 0 < float(se) < math.inf
    # However large the error, two digits of the value remain, so that a small estimate never reads as zero.
    last = size - 3 if exact else max(min(math.floor(math.log10(float(se))) - 1, size - 1), size - 11)
    if x == 0:
        return "0"
    if not -5 < size < 12:
        return f"{x:.{size - last}e}"
    text = f"{x:,.{max(-last, 0)}f}" if size >= 4 else f"{x:.{max(-last, 0)}f}"
    return text.rstrip("0").rstrip(".") if exact and "." in text else text


def interval(lower: Any, upper: Any, level: float) -> str:
    """For example "95% interval 0.012 to 0.080"."""
    error = (float(upper) - float(lower)) / 4
    return f"{100 * level:g}% interval {number(lower, error)} to {number(upper, error)}"


def p_text(p_value: float) -> str:
    """For example "p = 0.032" or "p < 0.0001"."""
    spelt = _p_cell(p_value)
    return f"p {spelt[0]} {spelt[1:]}" if spelt[0] in "<>" else f"p = {spelt}"


def _p_cell(p_value: float) -> str:
    if math.isnan(p_value):
        return "n/a"
    return "<0.0001" if p_value < 1e-4 else ">0.99" if p_value > 0.99 else f"{p_value:.2g}"


def both_readings(count: int, if_errors: str, if_real: str) -> str:
    """Two answers on equal terms, where only the user can know which holds."""
    rows, they = ("this row is an error", "it is") if count == 1 else (f"these {count:,} rows are errors", "they are")
    apart = "One row stands" if count == 1 else "Some rows stand"
    return f"{apart} apart from the rest: if {rows}, {if_errors}; if {they} real, {if_real}."


def learners_text(diagnostics: dict[str, Any]) -> str | None:
    """Which learners were kept, from the diagnostics that every estimator gives under these names."""

    def mixture(members: dict[str, float]) -> str:
        shown = {name: weight for name, weight in members.items() if weight >= 0.005}
        return ", ".join(name + f" ({weight:.0%})" * (len(shown) > 1) for name, weight in shown.items())

    kept = {what: diagnostics.get(f"{what}_learners") for what in ("outcome", "treatment")}
    if not kept["outcome"]:
        return None
    clauses = "; ".join(f"for the {what}, {mixture(members)}" for what, members in kept.items() if members)
    return f"The learners that were kept: {clauses}."


def cell(value: Any) -> str:
    """One entry of a table, a setting or a diagnostic."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float | np.floating):
        return number(value)
    return "" if value is None or value is pd.NA else value_text(value)


def table_cells(table: pd.DataFrame) -> pd.DataFrame:
    """A table as text. A column that has errors beside it keeps the digits that they warrant."""
    cells = table.astype(object).map(cell)
    if "se" in table and pd.api.types.is_float_dtype(table["se"]):
        for name in table.columns.intersection(["estimate", "se", "ci_lower", "ci_upper", "band_lower", "band_upper"]):
            cells[name] = [number(value, se) for value, se in zip(table[name], table["se"], strict=True)]
    if "exp_lower" in table:
        for name in ("exp", "exp_lower", "exp_upper"):
            pairs = zip(table[name], (table["exp_upper"] - table["exp_lower"]) / 4, strict=True)
            cells[name] = ["" if np.isnan(value) else number(value, se) for value, se in pairs]
    for name in table.columns.intersection(["log likelihood", "AIC"]):  # only their differences count
        cells[name] = table[name].map("{:,.1f}".format)
    if "p_value" in table and pd.api.types.is_float_dtype(table["p_value"]):
        cells["p_value"] = table["p_value"].map(_p_cell)
    return cells


def outliers_lead(noun: str, method: str) -> str:
    """The words before the count of outliers, which must not read as if the mean had left them out."""
    lead = "The estimate uses every row; only the" if method == "mean" else "The"
    return f"{lead} inlier {noun} leaves out"


def outliers_title(count: int, listed: int, method: str) -> str:
    which = "Outlying rows" if count <= listed else f"The wildest {listed} of {count:,} outlying rows"
    return which + ", which the estimate includes" * (method == "mean")
