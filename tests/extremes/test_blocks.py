import numpy as np
import pandas as pd
import pytest

import tailcause as tc
from tailcause.errors import InputError


def series(index):
    return pd.Series(np.random.default_rng(0).gumbel(size=len(index)), index, name="flow")


@pytest.fixture
def daily():
    """From July 1990, with leap years, and without 1995."""
    whole = series(pd.date_range("1990-07-01", "2010-12-31"))
    return whole[whole.index.year != 1995]


def test_calendar_years(daily):
    found = tc.block_maxima(daily)
    expected = daily.groupby(daily.index.year).max().drop(1990)
    assert found.incomplete == (1990, 1995) and "1995" in found.summary()
    assert found.to_series().to_dict() == expected.to_dict()
    assert found.table.set_index("block")["row"][2000] == str(daily["2000"].idxmax().date())
    fit = tc.fit_gev(found)
    assert fit.shape == tc.fit_gev(expected).shape and "1990" in fit.summary()


def test_water_years_from_shuffled_text_dates(daily):
    table = pd.DataFrame({"day": daily.index.strftime("%d/%m/%Y"), "flow": daily.to_numpy()}).sample(
        frac=1, random_state=0
    )
    found = tc.block_maxima("flow", "day", data=table, start_month=10)
    assert found.incomplete == (1990, 1995, 1996, 2011)
    assert found.to_series()[2000] == daily["1999-10-01":"2000-09-30"].max()


@pytest.mark.parametrize("step", ["6h", "B", "W", "MS", "ME", "QS", "YS", "YE"])
def test_other_rhythms_have_no_gaps(step):
    assert tc.block_maxima(series(pd.date_range("2000-01-01", "2011-12-31 23:00", freq=step))).incomplete == ()


def test_dated_events_are_complete_but_for_a_part_year():
    days = np.sort(np.random.default_rng(0).uniform(200, 3652, 500))
    assert tc.block_maxima(series(pd.Timestamp("2000-01-01") + pd.to_timedelta(days, "D"))).incomplete == (2000,)


def test_blanks_count_as_gaps_whether_in_a_run_or_scattered(daily):
    daily["2003-01":"2003-03"] = np.nan
    daily[(daily.index.year == 2005) & (daily.index.day % 2 == 0)] = np.nan
    assert tc.block_maxima(daily).incomplete == (1990, 1995, 2003, 2005)
    assert tc.block_maxima(daily, min_coverage=0.4).incomplete == (1995,)


def test_a_time_zone_keeps_local_years():
    x = series(pd.date_range("2000-01-01", "2001-12-31 23:00", freq="h", tz="Pacific/Auckland"))
    x["2001-01-01 01:00"] = 99
    assert tc.block_maxima(x).to_series()[2001] == 99


def test_labels_and_size():
    x = np.array([1, 5, 2, 9, np.nan, 3, 4, 8, 7, 6])
    by_size = tc.block_maxima(x, size=3)
    assert (list(np.asarray(by_size)), by_size.incomplete) == ([5, 8], (2, 4))
    assert tc.block_maxima(x, labels=list("aaabbbccca")).to_series().to_dict() == {"a": 6, "b": 9, "c": 8}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Nothing says what a block is"),
        ({"size": 5, "labels": np.arange(20)}, "only one"),
        ({"size": 5, "start_month": 10}, "does not apply"),
        ({"time": np.arange(1990, 2010)}, "use labels"),
        ({"time": pd.date_range("2000-01-01", periods=20)}, "No block is complete"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        tc.block_maxima(np.arange(20.0), **options)


def test_runs_declustering():
    x = np.array([5, 6, 0, 7, 0, 0, 4, 0, 0, 0, 9, 9])
    assert [list(tc.decluster(x, 1, run).maxima) for run in (1, 2, 3, 4)] == [[6, 7, 4, 9], [7, 4, 9], [7, 9], [9]]
    assert tc.decluster(x, 1, 2).extremal_index == 0.5
    days = pd.Timestamp("2000-01-01") + pd.to_timedelta([0, 30, *range(31, 41)], "D")
    assert list(tc.decluster(x[::-1], 1, 2, time=days[::-1]).maxima) == [5, 7, 4, 9]


def test_declustered_peaks_keep_the_rate_of_the_whole_series():
    x = np.repeat(np.random.default_rng(0).exponential(size=3000), 3)
    from_peaks, direct = tc.fit_gpd(tc.decluster(x, 3, 2)), tc.fit_gpd(x, 3, run_length=2)
    assert from_peaks.n == 9000
    assert from_peaks.return_level(3000).estimate == pytest.approx(direct.return_level(3000).estimate)
    assert direct.return_level(3000).estimate == pytest.approx(np.log(1000), abs=0.7)


def test_a_groups_incomplete_blocks_are_not_counted_or_called_blank():
    rng = np.random.default_rng(9)
    days = pd.date_range("1990-01-01", "2010-02-01")
    table = pd.DataFrame({"day": np.tile(days, 2), "site": np.repeat(["a", "b"], len(days))})
    table = pd.concat([table, table.head(30).assign(site="short")], ignore_index=True)
    table["flow"] = rng.exponential(size=len(table))
    fits = tc.fit_gev(tc.block_maxima("flow", "day", data=table, by="site"))
    assert fits.table.n_rows.tolist()[:2] == [20, 20] and list(fits.errors) == ["short"]
    assert "Left out 1 incomplete block: '2010'." in fits.notes
