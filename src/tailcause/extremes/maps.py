"""Block maxima and GEV fits in every cell of a grid."""

from functools import partial
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.data import gridded
from tailcause.data.dates import DAYS_PER_YEAR
from tailcause.data.options import check_number
from tailcause.data.rows import value_text
from tailcause.errors import InputError
from tailcause.extremes.bands import Bands
from tailcause.extremes.cells import cell_reasons, cell_samples
from tailcause.extremes.fits import fit_samples
from tailcause.extremes.mle import gumbel_variate
from tailcause.extremes.screening import MIN_SAMPLE
from tailcause.extremes.seasons import Season
from tailcause.extremes.simulation import Model

PARAMETERS = ("loc", "scale", "shape", "loc_se", "scale_se", "shape_se")


def block_maxima_grid(grid: Any, time: Any, season: Season, minima: bool, min_coverage: float) -> Any:
    """A DataArray with the dimension "year", and NaN where too little of a cell's season was observed."""
    dimension = gridded.time_dimension(grid, time)
    check_number("min_coverage", min_coverage, above=-1e-12, below=1 + 1e-12)
    dates = grid[dimension]
    if dates.dtype.kind not in "MO" or dates.size < 2:
        raise InputError(f"The grid's {dimension!r} holds no series of dates, so it cannot be cut into years.")
    step = np.median(np.abs(np.diff(dates.to_numpy())).astype("timedelta64[s]").astype(float)) / 86_400
    inside = np.flatnonzero(np.isin(dates.dt.month, season.months))
    if not len(inside) or not step:
        raise InputError("The grid has no distinct dates in that season.")
    grid = grid.isel({dimension: inside})
    year = (grid[dimension].dt.year + (grid[dimension].dt.month >= season.start) * (season.start > 1)).rename("year")
    # Calendars differ by a few days, so a whole season has the usual count of those that come near its length.
    counts, length = np.unique(year, return_counts=True)[1], len(season.months) * DAYS_PER_YEAR / 12 / step
    whole = np.quantile(near, 0.5, method="lower") if len(near := counts[counts > 0.9 * length]) else length
    # Year by year, so that a lazy grid that is chunked in time is never held whole.
    years = grid.groupby(year).map(gridded.without_codes, args=(dimension,)).groupby(year)
    found = years.min(skipna=True) if minima else years.max(skipna=True)
    return found.where(years.count() >= min_coverage * whole - 1e-9).assign_attrs(
        extreme="minimum" if minima else "maximum"
    )


def fit_gev_grid(grid: Any, family: str, minima: bool, periods: Any, level: float) -> Any:
    """A Dataset with maps of the parameters and of each period's return level."""
    dimension = gridded.time_dimension(grid, None)
    years = gridded.years_along(grid, dimension)
    if years is not None and len(years) > 1.5 * len(np.unique(years)):
        raise InputError("The grid has several values a year. Take block_maxima first.")
    wanted = [] if periods is None else list(np.atleast_1d(periods))
    for period in wanted:
        check_number("each of periods", period, above=1, below=1e12)
    names = [f"return_level_{value_text(each)}{end}" for each in wanted for end in ("", "_lower", "_upper")]
    model = Model(family, "mle", minima or grid.attrs.get("extreme") == "minimum")
    work = partial(_fit_cells, model, np.array(wanted, dtype=float), level)
    maps = gridded.map_cells(work, gridded.without_codes(grid, dimension), dimension, [*PARAMETERS, *names])
    return maps.assign_attrs(family=family, level=level, extreme="minimum" if model.minima else "maximum")


@np.errstate(all="ignore")
def _fit_cells(model: Model, periods: Array, level: float, values: Array) -> Array:
    found, outward = np.full((len(values), len(PARAMETERS) + 3 * len(periods)), np.nan), model.own(values)
    reasons = cell_reasons(outward, MIN_SAMPLE)
    if len(rows := np.flatnonzero(reasons == gridded.FITTED)):
        fits = fit_samples(model, cell_samples(outward[rows]))
        reasons[rows[~fits.ok]] = gridded.NO_MAXIMUM
        rows, fits = rows[fits.ok], fits.take(fits.ok)
        columns, bands = list(fits.natural()), Bands(fits, "profile", level, None, 0)
        for period in periods:
            variates = np.full(len(rows), gumbel_variate(1 / period, True))
            estimate, _, limits = bands.levels(np.arange(len(rows)), variates, False, False)
            columns += [model.own(estimate)[:, None], np.sort(model.own(limits), axis=1)]
        found[rows] = np.hstack(columns)
    return np.column_stack([found, reasons])
