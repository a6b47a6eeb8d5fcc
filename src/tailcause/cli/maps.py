"""`tailcause maps`: a NetCDF file in, and one out."""

from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer
lazy import numpy as np
lazy import xarray

from tailcause.cli.attribute import MODEL, Event, Years
from tailcause.cli.flags import FITTING, numbers, option
from tailcause.errors import InputError
lazy import tailcause as tc
lazy from tailcause.data import gridded
lazy from tailcause.data.options import nearest, quoted, refuse_unused
lazy from tailcause.extremes.blocks import COMPLETE
lazy from tailcause.results.writing import atomic, check_writable


def maps(
    file: Annotated[str, typer.Argument(metavar="FILE", help="NetCDF.")],
    asked: Event,
    years: Years,
    variable: Annotated[str, option("The grid: daily values, or one a year.", "NAME")],
    out: Annotated[str, option("The NetCDF file to write.", "FILE")],
    driver: Annotated[str | None, option("Attribute the event to this variable, a series in time.", "NAME")] = None,
    family: Annotated[str, option("gev or gumbel; more with --driver; none for the maxima.", "NAME", MODEL)] = "gev",
    periods: Annotated[str | None, option("Return levels to map, such as 10,100.", "N,N", MODEL)] = None,
    level: Annotated[float, option("The coverage of intervals.", "SHARE", FITTING)] = 0.95,
    scheduler: Annotated[str | None, option("Run on the Dask cluster at this address.", "ADDRESS", FITTING)] = None,
) -> None:
    """Yearly maxima, GEV fits or attribution in every cell of a grid."""
    if not all(map(find_spec, ("xarray", "netCDF4", "dask"))):
        raise InputError("Grids need xarray, netCDF4 and Dask. Install them with the extra 'grids'.")
    if (target := check_writable(out)).exists() and target.samefile(Path(file).expanduser()):
        raise InputError(f"--out {out} would overwrite the input. Choose another name.")
    if driver is None:
        refuse_unused("without --driver", **{f"--{name}": each or None for name, each in asdict(asked).items()})
    if driver is not None or family == "none":
        refuse_unused("with --driver or --family none", **{"--periods": periods})
    with xarray.open_dataset(file, engine="netcdf4", chunks="auto") as dataset:
        grid = _yearly(_variable(dataset, variable), years)
        if driver is not None:
            series = _variable(dataset, driver).compute()
            if series.ndim == 1 and series[series.dims[0]].dtype.kind in "MO":
                series = series.groupby(f"{series.dims[0]}.year").mean()
            found = tc.attribute(grid, series, family=family, minima=years.minima, level=level, **asdict(asked))
        elif family == "none":
            found = grid.to_dataset()
        else:
            wanted = numbers(periods, "--periods")
            found = tc.fit_gev(grid, family=family, minima=years.minima, periods=wanted, level=level)
        found = found.compute()
    with atomic(out) as written:
        written.write(found.to_netcdf(engine="netcdf4"))
    if "reason" in found:
        counts = np.bincount(found["reason"].to_numpy().ravel())
        print("Cells: " + ", ".join(f"{n:,} {why}" for why, n in zip(gridded.REASONS, counts, strict=False) if n) + ".")
    print(*filter(None, [found.attrs.get("notes"), f"Wrote {out}"]), sep="\n")


def _variable(dataset: Any, name: str) -> Any:
    if name not in dataset.variables:
        known = list(dataset.variables)
        raise InputError(f"The file has no variable {name!r}.{nearest(name, known)} It has {quoted(known)}.")
    return dataset[name]


def _yearly(grid: Any, years: Years) -> Any:
    along = gridded.years_along(grid, gridded.time_dimension(grid, None))
    blocks = {"months": years.months, "start_month": years.start_month}
    if along is None or len(np.unique(along)) == len(along):
        refuse_unused("to a grid that has one value a year", **blocks, min_coverage=years.min_coverage)
        return grid
    coverage = COMPLETE if years.min_coverage is None else years.min_coverage
    return tc.block_maxima(grid, minima=years.minima, min_coverage=coverage, **blocks)  # type: ignore[arg-type]
