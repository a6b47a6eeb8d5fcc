"""Records that mark their gaps with -9999 or the like."""

import numpy as np
import pandas as pd
import pytest

import tailcause as tc
from tailcause.data.codes import coded, span_of


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([0, 3, 20_000, -999, -999], [-999]),
        ([-5, 30, -9999, -9999, 999.9, 999.9], [-9999, 999.9]),
        ([0, 3, -9999], [-9999]),
        ([0, 3, np.nan, np.float32(999.9), 1e20], [np.float32(999.9), 1e20]),
        ([0, 4.99, 9.99, 99.99, -999], [-999]),
        ([-8, 12, -9, -9], []),
        ([10, 700, 999, 999], []),
        ([0, 0, 999, 999], []),
    ],
)
def test_a_code_cannot_be_a_measurement(values, codes):
    values = np.array(values, dtype=float)
    assert np.unique(values[coded(values, span_of(values))]).tolist() == codes


def test_tail_functions_take_codes_as_blanks_and_say_so():
    days = pd.date_range("1990-01-01", "2009-12-31")
    flow = pd.Series(np.random.default_rng(0).exponential(size=len(days)), days, name="flow")
    gaps = (days.year % 4 == 1) & (days.month > 1)
    coded, blank = flow.mask(gaps, -9999), flow.mask(gaps)
    assert tc.block_maxima(coded).incomplete == (1993, 1997, 2001, 2005, 2009)
    assert tc.fit_gpd(coded, 3).return_level(1000).estimate == tc.fit_gpd(blank, 3).return_level(1000).estimate
    assert "flow is -9999 in rows 1993-02-01, " in tc.fit_gpd(coded, 3).summary()


def test_a_third_of_the_maxima_may_be_codes():
    peaks = np.random.default_rng(1).gumbel(10, size=40)
    assert tc.fit_gev(np.r_[peaks, [-999] * 20], method="lmoments").loc == tc.fit_gev(peaks, method="lmoments").loc


def test_a_lone_code_is_a_blank_to_every_tail_function_but_not_among_periods():
    peaks = np.random.default_rng(2).pareto(6, size=200) + 1
    for fit in (tc.fit_gev, tc.fit_gpd, tc.hill, tc.tail_diagnostics):
        with_code = fit(np.r_[peaks, 999.9])
        assert with_code.to_frame().equals(fit(np.r_[peaks, np.nan]).to_frame()) and "row 200" in with_code.summary()
    assert len(tc.fit_gev(peaks).return_level([2, 5, 999]).estimate) == 3
