"""The generalised extreme value distribution, fitted to block maxima."""

from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.options import check_choice, check_shared, check_switch, refuse_unused
from tailcause.errors import InputError
from tailcause.extremes.blocks import BlockMaxima, Clusters
from tailcause.extremes.pipeline import Pick, fit_column
from tailcause.extremes.simulation import Model
from tailcause.results.grouped import GroupedResult


def pick_maxima(values: Array) -> Pick:
    order = np.argsort(values)[: len(values) - np.count_nonzero(np.isnan(values))]
    if not len(order):
        raise InputError("Every value is blank, so there is nothing to fit.")
    return Pick(order, values[order[len(order) // 2]], len(order))


def _taken_as_minima(blocks: BlockMaxima, minima: bool) -> bool:
    if minima and not blocks.minima:
        raise InputError("minima is True, but these are each block's maxima. Give minima=True to block_maxima.")
    return blocks.minima


def _grouped_maxima(groups: GroupedResult, minima: bool) -> tuple[pd.Series, pd.DataFrame, tuple[str, ...], bool]:
    """The values, `by`, notes and `minima` that stand for `block_maxima(..., by=...)`."""
    first = next(each for each in groups.results if each is not None)
    if not isinstance(first, BlockMaxima):
        raise InputError(f"These groups hold {type(first).__name__} results, not maxima. Use block_maxima.")
    # A group that failed keeps its one blank line, so that it is still listed.
    table = groups.table[groups.table["complete"].ne(False)].set_index("block", drop=False)
    values, by = table[first.extreme].rename(first.name), table.iloc[:, : len(groups.by)]
    return values, by, (*groups.notes, *groups.warnings), _taken_as_minima(first, minima)


def fit_gev(
    values: Any,
    *,
    data: Any = None,
    family: str = "gev",
    minima: bool = False,
    method: str = "mle",
    level: float = 0.95,
    seed: int = 0,
    by: Any = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Any:
    """Fit maxima: an array, a Series, a column of `data`, or the result of `block_maxima`.

    `family="gumbel"` holds the shape at 0, and `method` is "mle" or "lmoments". A positive shape is a heavy tail, the
    opposite of SciPy's sign. `minima` fits block minima, with P(X > x) = exp(-(1 - shape (x - loc) / scale)^(-1 /
    shape)); the result of `block_maxima` says so itself. Returns a `GevFit`, or with `by` a `GroupedFits` with one line
    for each group. A likelihood with no maximum raises `FitError`.
    """
    check_choice("family", family, ("gev", "gumbel"))
    check_choice("method", method, ("mle", "lmoments"))
    check_shared(level=level, seed=seed, n_jobs=n_jobs)
    check_switch("minima", minima)
    notes: tuple[str, ...] = ()
    if isinstance(values, Clusters):
        raise InputError("These are the peaks above a threshold, not block maxima. Pass them to fit_gpd.")
    if isinstance(values, BlockMaxima):
        values, notes, minima = values.to_series(), values.notes, _taken_as_minima(values, minima)
    elif isinstance(values, GroupedResult):
        refuse_unused("to maxima that are already grouped", by=by, data=data)
        values, by, notes, minima = _grouped_maxima(values, minima)
    settings = {"family": family, "minima": minima, "method": method, "level": level, "seed": seed}
    return fit_column(Model(family, method, minima), pick_maxima, values, data, settings, by, n_jobs, progress, notes)
