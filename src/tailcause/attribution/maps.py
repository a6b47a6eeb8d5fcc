"""Attribution in every cell of a grid."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray

from tailcause._types import Array
from tailcause.attribution.climbing import maximum_likelihood
from tailcause.attribution.profiles import Fit, event_answers
from tailcause.attribution.question import FEWEST, Question, beyond_range
from tailcause.attribution.records import SHAPE, Model, Records
from tailcause.attribution.result import QUANTITIES
from tailcause.data import gridded
from tailcause.data.codes import blanked
from tailcause.data.options import check_number
from tailcause.errors import InputError
from tailcause.extremes.cells import cell_reasons
from tailcause.inference.parallel import parallel_map

BATCH_VALUES = 40_000
NAMES = (*(name + end for name in QUANTITIES for end in ("", "_lower", "_upper")), "shape")


def attribute_grid(
    grid: Any, driver: Any, time: Any, model: Model, asked: Question, level: float, n_jobs: int | None
) -> Any:
    dimension = gridded.time_dimension(grid, time)
    years = gridded.years_along(grid, dimension)
    if years is not None and len(np.unique(years)) < len(years):
        raise InputError("The grid has several values a year. Take block_maxima first.")
    grid = gridded.without_codes(grid, dimension)
    values = _driver_along(driver, years, grid.sizes[dimension])
    own = None if asked.event_year is None else int(asked.place(years)[0])
    factual, counterfactual = asked.climates(None if own is None else values[own])
    event = grid.isel({dimension: own}, drop=True) if asked.event is None else asked.event
    if not isinstance(event, xarray.DataArray):
        check_number("event", event)
    elif dimension in event.dims:
        raise InputError(f"event has the dimension {dimension!r}, but must be one map, or one number.")
    if asked.exclude_event and own is None:
        raise InputError("On a grid, exclude_event needs event_year.")
    x, at = ((values - factual) / values.std())[:, None], (counterfactual - factual) / values.std()
    left_out = own if asked.exclude_event else None
    work = partial(_cells, partial(_batch, model, x, at, level, left_out), n_jobs if grid.chunks is None else 1)
    settings = {"family": model.family, "effect": "proportional" if model.proportional else "shift", "level": level}
    notes = " ".join(beyond_range("driver", values, factual, counterfactual))
    maps = gridded.map_cells(work, grid, dimension, NAMES, event)
    return maps.assign_attrs(settings, factual=factual, counterfactual=counterfactual, span="year", notes=notes)


def _driver_along(driver: Any, years: Array | None, count: int) -> Array:
    """A driver that has its own years is matched by them; any other is taken in order."""
    if np.ndim(driver) != 1:
        raise InputError("The driver must be one series for the whole grid, with a value for each year.")
    labels = None
    if isinstance(driver, xarray.DataArray):
        labels = gridded.years_along(driver, str(driver.dims[0]))
    elif isinstance(driver, pd.Series) and not driver.index.equals(pd.RangeIndex(len(driver))):
        labels = np.asarray(getattr(driver.index, "year", driver.index))
    values = blanked(np.asarray(driver, dtype=float))
    if labels is not None and years is not None:
        if len(np.unique(labels)) < len(labels):
            raise InputError("The driver has several values a year. Give one, such as each year's mean.")
        values = pd.Series(values, labels).reindex(years).to_numpy()
    if len(values) != count:
        raise InputError(f"The driver has {len(values):,} values, but the grid has {count:,} years.")
    if not np.isfinite(values).all():
        first = int(np.argmin(np.isfinite(values)))
        when = f"step {first}" if years is None else years[first]
        raise InputError(f"The driver has no value for {when}. Cut the grid to the driver's years.")
    if not np.ptp(values):
        raise InputError("The driver is the same in every year, so it can have no trend.")
    return values


def _cells(batch: Any, n_jobs: int | None, y: Array, events: Array) -> Array:
    size = max(BATCH_VALUES // y.shape[1], 1)
    parts = [(y[start : start + size], events[start : start + size]) for start in range(0, len(y), size)]
    return np.vstack(parallel_map(batch, parts, n_jobs=n_jobs))


@np.errstate(all="ignore")
def _batch(model: Model, x: Array, at: float, level: float, left_out: int | None, part: tuple[Array, Array]) -> Array:
    y, events = part
    if left_out is not None:
        y, x = np.delete(y, left_out, axis=1), np.delete(x, left_out, axis=0)
    found, reasons = np.full((len(y), len(NAMES)), np.nan), cell_reasons(model.sign * y, FEWEST)
    if model.proportional:
        outside = (y <= 0 if model.logged else y < 0).any(axis=1) | (events <= 0)
        reasons[outside & (reasons == gridded.FITTED)] = gridded.OUT_OF_RANGE
    reasons[~np.isfinite(events) & (reasons == gridded.FITTED)] = gridded.NO_EVENT
    if len(rows := np.flatnonzero(reasons == gridded.FITTED)):
        best = maximum_likelihood(records := Records.of(model, y[rows], x[None]))
        reasons[rows[~best.interior]] = gridded.NO_MAXIMUM
        if len(rows := rows[best.interior]):
            fit = Fit.of(records, best, level)
            answers = event_answers(fit, events[rows], np.full(len(rows), at))
            found[rows] = np.vstack([*(answers[name] for name in QUANTITIES), fit.theta[:, SHAPE]]).T
    return np.column_stack([found, reasons])
