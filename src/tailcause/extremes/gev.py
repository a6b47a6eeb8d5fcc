"""The generalised extreme value distribution, fitted to block maxima."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tailcause.data.gridded import is_grid
from tailcause.data.options import check_choice, check_shared, check_switch, refuse_unused
from tailcause.errors import InputError
from tailcause.extremes.blocks import BlockMaxima, Clusters
from tailcause.extremes.gauges import AnnualPeaks
from tailcause.extremes.pipeline import Pick, fit_column
from tailcause.extremes.record import Period, Record, Source
from tailcause.extremes.seasons import yearly_blocks
from tailcause.extremes.simulation import Model
from tailcause.results.grouped import GroupedResult
lazy from tailcause.extremes.maps import fit_gev_grid


def pick_maxima(annual: bool, record: Record) -> Pick:
    filled = (~np.isnan(record.values)).nonzero()[0]
    if not len(filled):
        raise InputError("Every value is blank, so there is nothing to fit.")
    exact, bounds = record.split(filled)
    days = None if record.days is None else record.days[~np.isnan(record.days)]
    yearly = (1.0, 0.0) if annual else None if days is None else yearly_blocks(days)
    return Pick(
        exact, record.values[exact[len(exact) // 2]] if len(exact) else 0, len(filled), bounds=bounds, yearly=yearly
    )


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


def _annual(values: Any) -> bool:
    if isinstance(values, GroupedResult):
        return any(map(_annual, values.results))
    return isinstance(values, BlockMaxima) and values.annual


def _fit_peaks(peaks: AnnualPeaks, model: Model, settings: dict[str, Any], n_jobs: int | None, progress: bool) -> Any:
    table = peaks.table.set_index("water_year")
    bounds: dict[str, Any] = {name: name for name in ("censored", "at_most") if table[name].any()}
    source, by = Source(values="peak", data=table, **bounds), "site" if table["site"].nunique() > 1 else None
    notes = (peaks.headline(), *peaks.notes)
    fit = fit_column(model, partial(pick_maxima, True), source, settings | peaks.settings, by, n_jobs, progress, notes)
    return replace(fit, findings=peaks.findings + fit.findings)


def fit_gev(
    values: Any,
    *,
    data: Any = None,
    family: str = "gev",
    minima: bool = False,
    censored: Any = None,
    at_most: Any = None,
    truncated_at: Any = None,
    historic: Any = None,
    method: str = "mle",
    level: float = 0.95,
    periods: Any = None,
    seed: int = 0,
    by: Any = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Any:
    """Fit maxima: an array, a Series, a column of `data`, or the result of `block_maxima` or `read_peaks`.

    `family="gumbel"` holds the shape at 0, and `method` is "mle" or "lmoments". A positive shape is a heavy tail, the
    opposite of SciPy's sign. `minima` fits block minima, with P(X > x) = exp(-(1 - shape (x - loc) / scale)^(-1 /
    shape)); the result of `block_maxima` says so itself. Returns a `GevFit`, or with `by` a `GroupedFits` with one line
    for each group. A likelihood with no maximum raises `FitError`.

    A row adds log(1 - F(x)) to the likelihood if it is `censored` (a lower bound), log F(x) if it is `at_most` (an
    upper bound), and -log(1 - F(t)) if it is `truncated_at` t. The first two take a column of True and False, or the
    limit at which values stop. `historic={"level": 900, "years": 150, "count": 2, "sizes": [1200]}`, or a list of such,
    adds years outside the record: those floods passed the level, and other years did not (Stedinger and Cohn 1986).

    A DataArray of maxima gives a Dataset of maps, with the return levels for `periods`.
    """
    check_choice("family", family, ("gev", "gumbel"))
    check_choice("method", method, ("mle", "lmoments"))
    check_shared(level=level, seed=seed, n_jobs=n_jobs)
    check_switch("minima", minima)
    given = {"censored": censored, "at_most": at_most, "truncated_at": truncated_at, "historic": historic}
    if is_grid(values):
        refuse_unused("to a grid", **given, data=data, by=by, method=method != "mle" or None)
        return fit_gev_grid(values, family, minima, periods, level)
    refuse_unused("to a series: call return_level on its fit", periods=periods)
    notes: tuple[str, ...] = ()
    settings = {"family": family, "minima": minima, "method": method, "level": level, "seed": seed}
    if isinstance(values, AnnualPeaks):
        refuse_unused("to a USGS peak file, which describes itself", **given, by=by, data=data, minima=minima or None)
        return _fit_peaks(values, Model(family, method), settings, n_jobs, progress)
    if isinstance(values, Clusters):
        raise InputError("These are the peaks above a threshold, not block maxima. Pass them to fit_gpd.")
    annual = _annual(values)
    if isinstance(values, BlockMaxima):
        values, notes, minima = values.to_series(), values.notes, _taken_as_minima(values, minima)
    elif isinstance(values, GroupedResult):
        refuse_unused("to maxima that are already grouped", by=by, data=data)
        values, by, notes, minima = _grouped_maxima(values, minima)
    settings["minima"] = minima
    model = Model(family, method, minima)
    if by is not None and historic is not None:
        raise InputError(
            "historic describes one site, so it does not apply with by. Give each site's historic years as rows: the "
            "level, marked censored where a flood passed it and at_most where none did."
        )
    periods = () if historic is None else historic if isinstance(historic, list | tuple) else (historic,)
    source = Source(
        values=values,
        data=data,
        censored=censored,
        at_most=at_most,
        truncated_at=truncated_at,
        historic=tuple(Period.of(each, model) for each in periods),
    )
    return fit_column(model, partial(pick_maxima, annual), source, settings, by, n_jobs, progress, notes)
