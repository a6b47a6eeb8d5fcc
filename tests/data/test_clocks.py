"""Order goes by the instant, years by the local clock, and completeness by the series' own frequency."""

import io

import numpy as np
import pandas as pd
import pytest

import tailcause as tc

FORMS = {
    "frame": lambda table: table,
    "text": lambda table: table.astype({"when": str}),
    "CSV": lambda table: tc.read_table(io.BytesIO(table.to_csv().encode())),
    "Parquet": lambda table: tc.read_table(io.BytesIO(table.to_parquet())),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Denver", "Australia/Sydney", "Asia/Tokyo"])
def test_years_go_by_the_local_clock(form, zone):
    table = pd.DataFrame({"when": pd.date_range("2020", "2021-12-31 23:00", freq="h", tz=zone), "flow": 1.0})
    table.loc[[8783, 8784], "flow"] = 3.0, 2.0  # either side of midnight
    found = tc.block_maxima("flow", "when", data=FORMS[form](table))
    assert found.to_series().to_dict() == {2020: 3, 2021: 2} and found.table["n"].tolist() == [8784, 8760]


@pytest.mark.parametrize("form", FORMS)
def test_the_repeated_hour_of_autumn_keeps_its_order(form):
    dose, noise = np.random.default_rng(0).normal(size=(2, 300))
    when = pd.date_range("2021-10-25", periods=300, freq="h", tz="Europe/Berlin")
    table = pd.DataFrame({"when": when, "dose": dose, "y": dose + noise})
    zoned, plain = (
        tc.dose_response("y", "dose", data=each, time="when", dose_lags=1)
        for each in (FORMS[form](table[::-1]), table.assign(when=when.tz_convert(None)))
    )
    np.testing.assert_allclose([zoned.estimate, zoned.se], [plain.estimate, plain.se], rtol=1e-6)


@pytest.mark.parametrize("form", FORMS)
def test_clusters_are_an_elapsed_time_apart(form):
    when = pd.date_range("2021-03-28", periods=4, freq="h", tz="Europe/Berlin")  # 02:00 does not exist
    table = FORMS[form](pd.DataFrame({"when": when, "flow": [0.0, 5, 6, 0]}))
    assert tc.decluster("flow", 1, 1 / 24, time="when", data=table).maxima.tolist() == [6]


@pytest.mark.parametrize("form", FORMS)
def test_a_calendar_of_360_days(form):
    days = [f"{year}-{month:02}-{day:02}" for year in (2050, 2051) for month in range(1, 13) for day in range(1, 31)]
    table = pd.DataFrame({"when": days, "heat": 0.0})
    table.loc[[59, 60, 719], "heat"] = 4.0, 3.0, 5.0  # 30 February, 1 March and the last day
    found = tc.block_maxima("heat", "when", data=FORMS[form](table))
    assert found.to_series().to_dict() == {2050: 4, 2051: 5} and found.table["coverage"].min() > 0.99
    assert tc.decluster("heat", 1, 1, time="when", data=FORMS[form](table)).table["size"].tolist() == [2, 1]


@pytest.mark.parametrize(("step", "kept"), [("15min", 4), ("h", 24), ("6h", 2), ("D", 2), ("W", 2), ("MS", 3)])
def test_a_thinned_year_is_incomplete_at_any_frequency(step, kept):
    when = pd.date_range("2000", "2009-12-31 23:59", freq=step)
    wind = pd.Series(np.random.default_rng(0).gumbel(size=len(when)), when)
    assert tc.block_maxima(wind).incomplete == ()
    assert tc.block_maxima(wind.mask((when.year == 2005) & (np.arange(len(when)) % kept > 0))).incomplete == (2005,)
