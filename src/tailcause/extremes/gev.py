"""The generalised extreme value distribution, fitted to block maxima."""

from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.options import check_choice, check_shared, refuse_unused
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


def _grouped_maxima(groups: GroupedResult) -> tuple[pd.Series, pd.DataFrame, tuple[str, ...]]:
    """The values, `by` and notes that stand for `block_maxima(..., by=...)`."""
    first = next(each for each in groups.results if each is not None)
    if not isinstance(first, BlockMaxima):
        raise InputError(f"These groups hold {type(first).__name__} results, not maxima. Use block_maxima.")
    # A group that failed keeps its one blank line, so that it is still listed.
    table = groups.table[groups.table["complete"].ne(False)].set_index("block", drop=False)
    return table["maximum"].rename(first.name), table.iloc[:, : len(groups.by)], (*groups.notes, *groups.warnings)


def fit_gev(
    values: Any,
    *,
    data: Any = None,
    family: str = "gev",
    method: str = "mle",
    level: float = 0.95,
    seed: int = 0,
    by: Any = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Any:
    """Fit maxima: an array, a Series, a column of `data`, or the result of `block_maxima`.

    `family="gumbel"` holds the shape at 0, and `method` is "mle" or "lmoments". A positive shape is a heavy tail, the
    opposite of SciPy's sign. Returns a `GevFit`, or with `by` a `GroupedFits` with one line for each group. A
    likelihood with no maximum raises `FitError`.
    """
    check_choice("family", family, ("gev", "gumbel"))
    check_choice("method", method, ("mle", "lmoments"))
    check_shared(level=level, seed=seed, n_jobs=n_jobs)
    notes: tuple[str, ...] = ()
    if isinstance(values, Clusters):
        raise InputError("These are the peaks above a threshold, not block maxima. Pass them to fit_gpd.")
    if isinstance(values, BlockMaxima):
        values, notes = values.to_series(), values.notes
    elif isinstance(values, GroupedResult):
        refuse_unused("to maxima that are already grouped", by=by, data=data)
        values, by, notes = _grouped_maxima(values)
    settings = {"family": family, "method": method, "level": level, "seed": seed}
    return fit_column(Model(family, method), pick_maxima, values, data, settings, by, n_jobs, progress, notes)
