"""Two levels compared as a ratio, and the table of the levels themselves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.options import check_choice
from tailcause.errors import InputError
from tailcause.inference.influence import Uncertainty
from tailcause.results.text import interval, number

COLUMNS = ("estimate", "se", "ci_lower", "ci_upper", "p_value")


def is_ratio(comparison: str) -> bool:
    check_choice("comparison", comparison, ("difference", "ratio"))
    return comparison == "ratio"


def lines(estimate: Array, spread: Uncertainty, level: float, *, logged: bool = False) -> pd.DataFrame:
    """A line for each estimate. Those that are `logged` are shown as ratios, and tested against 1."""
    margin = spread.margin(level)
    shown, se = np.array([estimate, estimate - margin, estimate + margin]), spread.se
    if logged:
        shown = np.exp(np.minimum(shown, 700))
        se = se * shown[0]
    return pd.DataFrame(np.column_stack([shown[0], se, *shown[1:], spread.p_value(estimate)]), columns=COLUMNS)


def level_table(names: Sequence[str], estimate: Array, spread: Uncertainty, level: float) -> pd.DataFrame:
    table = lines(estimate, spread, level).drop(columns="p_value")
    table.insert(0, "treatment", list(names))
    return table


def within(table: pd.DataFrame, low: Any, high: Any) -> pd.DataFrame:
    """With its limits held in the range that is possible, but never short of the estimate."""
    lower = np.maximum(table["ci_lower"], np.minimum(low, table["estimate"]))
    return table.assign(ci_lower=lower, ci_upper=np.minimum(table["ci_upper"], np.maximum(high, table["estimate"])))


def check_ratio(levels: pd.DataFrame, what: str, level: float, *, y: Array, otherwise: str = "") -> None:
    """The first of the `levels` is the base. They are levels of `y`, and so cannot cross zero unless it does."""
    sign, one_sign = np.sign(levels["estimate"].iloc[0]), y.min() >= 0 or y.max() <= 0
    for k, row in enumerate(levels.itertuples()):
        nearest = sign * row.estimate if k and one_sign else min(sign * row.ci_lower, sign * row.ci_upper)
        if not nearest > 0:
            why = "its base may be zero" if k == 0 else "it may be zero or negative, and then has no logarithm"
            raise InputError(
                f"There is no ratio, because {why}: at {row.treatment}, {what} is {number(row.estimate, row.se)} "
                f"({interval(row.ci_lower, row.ci_upper, level)}). Use comparison='difference'{otherwise}."
            )


def log_ratio_slopes(levels: Array) -> Array:
    """(levels, levels - 1): how the log of each level over the first moves with the levels, for the delta method."""
    return np.vstack([np.full(len(levels) - 1, -1 / levels[0]), np.diag(1 / levels[1:])])


def percent_text(ratio_and_limits: Any, level: float) -> str:
    change, low, high = 100 * (np.asarray(ratio_and_limits, dtype=float) - 1)
    return f"In percent, that is a change of {number(change, (high - low) / 4)} ({interval(low, high, level)})."
