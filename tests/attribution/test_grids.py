"""Grids: each cell has the answer of its own series, or NaN and a reason."""

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from typer.testing import CliRunner

import tailcause as tc
from tailcause.cli.app import app

YEARS = np.arange(1950, 2020)
GMST = np.linspace(0, 1, 70) ** 2
ASKED = {"effect": "shift", "factual": 1.0, "offset": -0.7}


def yearly(shape=-0.1, size=(2, 4)):
    values = 30 + 2 * GMST[:, None, None] + stats.genextreme.rvs(-shape, size=(70, *size), random_state=0)
    return xr.DataArray(values, {"year": YEARS}, ("year", "lat", "lon"), name="heat")


def damaged():
    grid = yearly()
    grid[:, 0, 0], grid[5:, 0, 1], grid[:, 0, 2], grid[3, 0, 3], grid[10:20, 1, 0] = np.nan, np.nan, 1, -5000, np.nan
    return grid


def reasons(maps):
    return np.array(maps["reason"].attrs["flag_meanings"].split())[maps["reason"]].tolist()


@pytest.mark.parametrize("chunks", [None, {"year": 9}])
def test_a_code_in_a_cell_is_a_blank(chunks):
    coded, blank = yearly().astype("float32"), yearly().astype("float32")
    coded[5, 0], coded[-1, 1, 0], blank[5, 0], blank[-1, 1, 0] = [99.9, -9999, 999.9, 1e20], -9999, np.nan, np.nan
    given = coded.copy() if chunks is None else coded.chunk(chunks)
    for maps in (tc.fit_gev, lambda grid: tc.attribute(grid, GMST, event_year=2019, effect="shift", offset=-0.7)):
        xr.testing.assert_allclose(maps(given).compute(), maps(blank), rtol=1e-3)
    xr.testing.assert_identical(given, coded)


def test_a_code_in_a_daily_grid_is_neither_a_maximum_nor_an_observation():
    days = pd.date_range("2000", "2002-12-31")
    grid = xr.DataArray(np.random.default_rng(0).normal(20, 3, (len(days), 2)), {"time": days}, ("time", "lon"))
    blank = grid.copy()
    grid[40, 0], grid[400:500, 1], blank[40, 0], blank[400:500, 1] = 999.9, -9999, np.nan, np.nan
    xr.testing.assert_equal(tc.block_maxima(grid.chunk(time=100)).compute(), tc.block_maxima(blank))


def test_each_cell_is_its_own_attribution_or_has_a_reason():
    grid, driver = damaged(), pd.Series(np.r_[0, GMST], np.r_[1949, YEARS])
    maps = tc.attribute(grid, driver, event_year=2019, effect="shift", offset=-0.7, exclude_event=True)
    assert reasons(maps) == [["empty", "too_few_values", "tied_values", "value_far_from_the_rest"], ["fitted"] * 4]
    assert maps.drop_vars("reason").isel(lat=0).to_dataarray().isnull().all()
    alone = tc.attribute(grid[:-1, 1, 0].to_numpy(), GMST[:-1], event=float(grid[-1, 1, 0]), **ASKED).to_frame()
    for line in alone.itertuples():
        found = [maps[line.quantity + end][1, 0].item() for end in ("", "_lower", "_upper")]
        assert found == pytest.approx([line.estimate, line.ci_lower, line.ci_upper], rel=1e-3)


@pytest.mark.parametrize("minima", [False, True])
def test_each_cell_is_its_own_gev_fit(minima):
    grid = damaged() * (-1 if minima else 1)
    maps, alone = tc.fit_gev(grid, periods=[100], minima=minima), tc.fit_gev(grid[:, 1, 0].to_numpy(), minima=minima)
    level, names = alone.return_level(100), ["loc", "shape", "return_level_100", "return_level_100_lower"]
    expected = [alone.loc, alone.shape, level.estimate, level.ci_lower]
    assert [maps[name][1, 0].item() for name in names] == pytest.approx(expected, rel=1e-5)
    assert "fitted" not in reasons(maps)[0]


def test_intervals_cover_the_truth_and_not_a_null_effect():
    maps = tc.attribute(yearly(-0.2, (10, 30)), GMST, event=34, **ASKED)
    ratio = stats.genextreme.sf(2, 0.2) / stats.genextreme.sf(3.4, 0.2)
    for name, truth in (("probability_ratio", ratio), ("intensity_change", 1.4)):
        assert 0.91 < ((maps[f"{name}_lower"] <= truth) & (truth <= maps[f"{name}_upper"])).mean() < 0.99
    assert (maps["probability_ratio_lower"] <= 1).mean() < 0.1


def daily(calendar):
    time = xr.date_range(
        "1980-01-01", "2010-01-01", calendar=calendar, inclusive="left", use_cftime=calendar != "standard"
    )
    values = np.random.default_rng(1).normal(size=(len(time), 2, 2))
    return xr.DataArray(values, {"time": time}, ("time", "lat", "lon"), name="heat")


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day", "all_leap"])
def test_seasons_run_across_new_year_in_any_calendar(calendar):
    grid = daily(calendar)
    grid[370:400, 0, 0] = np.nan
    found = tc.block_maxima(grid, months="12-2")
    assert found.sel(year=1990)[1, 1] == grid.sel(time=slice("1989-12", "1990-02"))[:, 1, 1].max()
    assert found["year"][found[:, 1, 1].isnull()].to_numpy().tolist() == [1980, 2010]
    assert found["year"][found[:, 0, 0].isnull()].to_numpy().tolist() == [1980, 1981, 2010]


def test_a_dask_grid_stays_lazy_and_gives_the_same_maps():
    def maps(grid):
        yearly = tc.block_maxima(grid)
        return tc.fit_gev(yearly), tc.attribute(yearly, np.arange(30) / 29, event_year=2009, effect="shift", offset=-1)

    def refuse(*_, **__):
        raise AssertionError("computed")

    with dask.config.set(scheduler=refuse):
        lazy = maps(daily("noleap").chunk(time=4000, lat=1))
    for later, now in zip(lazy, maps(daily("noleap")), strict=True):
        xr.testing.assert_allclose(later.compute(), now, rtol=1e-3)


def test_the_command_reads_and_writes_netcdf(tmp_path):
    grid = daily("360_day")
    xr.Dataset({"heat": grid, "gmst": (grid["time"].dt.year - 1980) / 29}).to_netcdf(tmp_path / "in.nc")
    base = ["maps", str(tmp_path / "in.nc"), "--variable", "heat", "--out", str(tmp_path / "out.nc")]
    for flags, name in (
        ("--family none", "heat"),
        ("--periods 50", "return_level_50_upper"),
        ("--driver gmst --effect shift --event-year 2009 --offset -1", "intensity_change"),
    ):
        assert CliRunner().invoke(app, base + flags.split()).exit_code == 0
        assert xr.load_dataset(tmp_path / "out.nc")[name].notnull().all()
    assert "Did you mean 'gmst'" in CliRunner().invoke(app, [*base, "--driver", "gmts"]).stderr


@pytest.mark.parametrize(
    ("grid", "driver", "message"),
    [
        (yearly().to_dataset(), GMST, "Pick one variable"),
        (yearly().rename(year="step"), GMST, "Name the one"),
        (yearly(), GMST[1:], "69 values"),
        (yearly(), pd.Series(GMST, YEARS + 1), "no value for 1950"),
        (daily("standard"), GMST, "block_maxima first"),
    ],
)
def test_refusals_name_their_cause(grid, driver, message):
    with pytest.raises(tc.InputError, match=message):
        tc.attribute(grid, driver, event=34, **ASKED)
