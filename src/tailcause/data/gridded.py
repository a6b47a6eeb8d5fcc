"""Grids: xarray DataArrays with a time dimension, whose cells are worked on in batches, and lazily under Dask."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
lazy import xarray

from tailcause._types import Array
from tailcause.data.codes import blanked
from tailcause.data.options import quoted
from tailcause.errors import InputError

TIME_NAMES = ("time", "year", "valid_time", "block")
FITTED, EMPTY, TOO_FEW, TIED, OUT_OF_RANGE, WILD, NO_MAXIMUM, NO_EVENT = range(8)
REASONS = (
    "fitted",
    "empty",
    "too_few_values",
    "tied_values",
    "value_out_of_range",
    "value_far_from_the_rest",
    "no_likelihood_maximum",
    "no_event",
)
"""What a map's `reason` says of each cell, by its code."""


def is_grid(values: Any) -> bool:
    """A DataArray of one dimension is a plain series."""
    return type(values).__module__.startswith("xarray") and getattr(values, "ndim", 2) != 1


def time_dimension(grid: Any, name: Any) -> str:
    if not isinstance(grid, xarray.DataArray):
        raise InputError(f"This is a Dataset, of {quoted(grid.data_vars)}. Pick one variable, as in ds['tasmax'].")
    found = [each for each in grid.dims if (str(each).lower() in TIME_NAMES if name is None else each == name)]
    if len(found) != 1:
        raise InputError(
            f"The grid's dimensions are {quoted(grid.dims)}. Name the one that holds its years or dates, as time."
        )
    if grid.dtype.kind not in "fiu":
        raise InputError(f"The grid holds {grid.dtype} values, not numbers.")
    return str(found[0])


def years_along(grid: Any, dimension: str) -> Array | None:
    """From a coordinate of years, or of dates in any calendar."""
    if dimension not in grid.coords:
        return None
    along = grid[dimension]
    return np.asarray(along if along.dtype.kind in "iuf" else along.dt.year)


def without_codes(grid: Any, dimension: str) -> Any:
    """With each cell's whole series in one chunk, and its codes for a missing value as blanks."""
    if grid.chunks is not None and len(grid.chunksizes[dimension]) > 1:
        grid = grid.chunk({each: -1 if each == dimension else "auto" for each in grid.dims})
    along, kind = [[dimension]], np.result_type(grid.dtype, np.float32)
    found = xarray.apply_ufunc(
        blanked, grid, input_core_dims=along, output_core_dims=along, dask="parallelized", output_dtypes=[kind]
    )
    return found.transpose(*grid.dims)


def map_cells(work: Callable[..., Array], grid: Any, dimension: str, names: Sequence[str], *maps: Any) -> Any:
    """A Dataset with a map for each of `names`, and the map `reason`. The `grid` is `without_codes`.

    `work` takes some cells' series (cells, n) and their entries in `maps`, and gives (cells, names + 1).
    """
    try:
        grid, *aligned = xarray.unify_chunks(
            *xarray.align(grid, *map(xarray.DataArray, maps), join="exact", copy=False)
        )
        found = xarray.apply_ufunc(
            partial(_flattened, work, len(names) + 1),
            grid,
            *aligned,
            input_core_dims=[[dimension], *([] for _ in maps)],
            output_core_dims=[["quantity"]],
            dask="parallelized",
            output_dtypes=[float],
            dask_gufunc_kwargs={"output_sizes": {"quantity": len(names) + 1}, "allow_rechunk": False},
            keep_attrs=False,
        )
    except xarray.AlignmentError as error:
        raise InputError(f"The maps are not on one grid: {error}") from error
    dataset = found.assign_coords(quantity=[*names, "reason"]).to_dataset("quantity")
    flags = {"flag_values": np.arange(len(REASONS), dtype=np.int8), "flag_meanings": " ".join(REASONS)}
    return dataset.assign(reason=dataset["reason"].astype(np.int8).assign_attrs(flags))


def _flattened(work: Callable[..., Array], width: int, series: Array, *maps: Array) -> Array:
    cells = series.shape[:-1]
    values = series.reshape(-1, series.shape[-1]).astype(float)
    if not len(values):
        return np.empty((*cells, width))
    return work(values, *(np.broadcast_to(each, cells).ravel() for each in maps)).reshape(*cells, width)
