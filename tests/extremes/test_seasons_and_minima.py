import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import tailcause as tc
from tailcause.cli.app import app
from tailcause.errors import InputError


def series(step="D"):
    index = pd.date_range("1980-01-01", "2009-12-31 23:00", freq=step)
    return pd.Series(50 - np.random.default_rng(0).gumbel(size=len(index)), index, name="flow")


@pytest.mark.parametrize("months", [[12, 1, 2], (1, 2, 12), "12-2", "12, 1,2"])
def test_a_winter_stays_in_one_piece(months):
    x = series()
    found = tc.block_maxima(x, months=months)
    assert found.incomplete == (1980, 2010) and "December to February" in found.summary()
    assert found.to_series().to_dict() == {y: x[f"{y - 1}-12" : f"{y}-02"].max() for y in range(1981, 2010)}


@pytest.mark.parametrize("step", ["D", "6h", "B", "W", "MS", "ME"])
def test_completeness_is_judged_inside_the_season(step):
    x = series(step)
    x = x[x.index.month.isin([6, 7, 8]) | (x.index.year < 1990)]
    x["1995-07":"1995-07"] = np.nan
    assert tc.block_maxima(x, months="6-8").incomplete == (1995,)


def test_a_gap_that_a_year_would_forgive_spoils_its_season():
    x = series()
    x["1995-07-01":"1995-07-20"] = np.nan
    assert tc.block_maxima(x).incomplete == ()
    assert tc.block_maxima(x, months=[6, 7, 8]).table.set_index("block")["coverage"][1995] == pytest.approx(72 / 92)


def test_months_apart_and_a_given_start():
    x = series()
    assert tc.block_maxima(x, months=[3, 10]).to_series()[1990] == max(x["1990-03"].max(), x["1990-10"].max())
    assert tc.block_maxima(x, months=[10, 11], start_month=10).to_series()[1991] == x["1990-10":"1990-11"].max()


@pytest.mark.parametrize("months", [[], [0], [13], [6.5], "summer", "6-13"])
def test_what_is_not_a_month_is_refused(months):
    with pytest.raises(InputError, match="months from 1 to 12"):
        tc.block_maxima(series(), months=months)


def assert_mirrored(low, high):
    assert (low.estimate, low.se) == pytest.approx((-high.estimate, high.se))
    assert (low.ci_lower, low.ci_upper) == pytest.approx((-high.ci_upper, -high.ci_lower))


@pytest.mark.parametrize("method", ["mle", "lmoments"])
def test_block_minima_mirror_the_maxima_of_the_negated_series(method, tmp_path):
    x = series()
    tc.fit_gev(tc.block_maxima(x, minima=True), method=method).save(tmp_path / "low")
    low, high = tc.load(tmp_path / "low"), tc.fit_gev(tc.block_maxima(-x), method=method)
    assert (low.loc, low.shape, low.ci_lower["loc"]) == pytest.approx((-high.loc, high.shape, -high.ci_upper["loc"]))
    assert low.covariance["loc"]["scale"] == pytest.approx(-high.covariance["loc"]["scale"])
    assert_mirrored(low.return_level(50), high.return_level(50))
    assert_mirrored(low.quantile(0.02), high.return_level(50))
    assert low.exceedance_probability(low.return_level(50).estimate).estimate == pytest.approx(0.02)
    assert "30 minima" in low.headline()
    assert low.plot().axes[1].lines[0].get_ydata().min() == x.min()


@pytest.mark.parametrize(
    ("options", "mirrored"),
    [({"threshold": 46}, {"threshold": -46}), ({"threshold_quantile": 0.02}, {"threshold_quantile": 0.98}), ({}, {})],
)
def test_values_below_a_threshold_mirror_too(options, mirrored):
    x = series().to_numpy()
    low, high = tc.fit_gpd(x, minima=True, **options), tc.fit_gpd(-x, **mirrored)
    assert low.threshold == pytest.approx(-high.threshold)
    assert_mirrored(low.expected_shortfall(0.001), high.expected_shortfall(0.999))
    assert low.exceedance_probability(42).ci_upper == pytest.approx(high.exceedance_probability(-42).ci_upper)


def test_messages_about_minima_keep_the_sign():
    x = series()
    with pytest.raises(InputError, match="threshold 3 leaves nothing below"):
        tc.fit_gpd(x, 3, minima=True)
    with pytest.raises(InputError, match="smallest values are tied at 45"):
        tc.fit_gpd(x.clip(lower=45), 46, minima=True)
    with pytest.raises(InputError, match="Use 0.05"):
        tc.fit_gpd(x, threshold_quantile=0.95, minima=True)
    with pytest.raises(InputError, match="each block's maxima"):
        tc.fit_gev(tc.block_maxima(x), minima=True)


def test_the_command_takes_seasonal_minima_by_site(tmp_path):
    x = series()
    table = pd.concat([x.to_frame().assign(site="a"), (2 * x).to_frame().assign(site="b")])
    table.to_csv(tmp_path / "daily.csv", index_label="date")
    flags = "--column flow --fit gev --time date --months 11-3 --minima --by site --periods 20 --json"
    found = json.loads(CliRunner().invoke(app, ["tails", str(tmp_path / "daily.csv"), *flags.split()]).stdout)
    expected = tc.fit_gev(tc.block_maxima(x, months="11-3", minima=True)).return_level(20).ci_lower
    assert [line["return_level_20_lower"] for line in found["table"]] == pytest.approx([expected, 2 * expected])
