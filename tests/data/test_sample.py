import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailcause.data import limits
from tailcause.data.rows import rows_text
from tailcause.data.sample import prepare
from tailcause.data.scaling import median, robust_scale
from tailcause.errors import InputError
from tailcause.results.text import interval, number

N = 200
_rng = np.random.default_rng(0)
Y, DOSE, X = _rng.normal(size=N), _rng.normal(size=N), _rng.normal(size=(N, 3))
ARM = np.arange(N) % 2


@pytest.mark.parametrize(
    "t",
    [np.exp(X[:, 1]), X[:, 1] ** 2, np.abs(X[:, 1]) < 0.5, X[:, 1].round(), X[:, 1].astype(np.float32), X[:, 1] > 1.7],
    ids=["monotone", "square", "band", "steps", "rounded copy", "rare"],
)
def test_an_exact_function_of_one_covariate_is_refused(t):
    with pytest.raises(InputError, match="wholly decided by the covariate 'X1'"):
        prepare(Y, t, X)


def test_a_function_of_a_numeric_code_is_refused():
    code = np.arange(N) % 5
    with pytest.raises(InputError, match="wholly decided by the covariate 'X'"):
        prepare(Y, code % 2, code)


def test_doses_that_add_up_are_refused():
    with pytest.raises(InputError, match="'T1' is an exact linear combination of 'T0'"):
        prepare(Y, np.column_stack([DOSE, 1 - DOSE]), X, max_treatments=2)


@pytest.mark.parametrize(("n", "p", "treated"), [(10, 200, 5), (12, 3, 2), (30, 500, 3), (100, 95, 50), (100, 300, 1)])
def test_chance_patterns_among_many_covariates_are_not_refused(n, p, treated):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        assert prepare(rng.normal(size=n), np.arange(n) < treated, rng.normal(size=(n, p))).x.shape == (n, p)


@pytest.mark.parametrize("clustered", [True, False])
def test_a_covariate_of_the_station_does_not_decide_the_stations_treatment(clustered):
    station = np.arange(N) // 5
    sample = prepare(Y, ARM[station], X[station], clusters=station if clustered else None)
    assert sample.x.shape == (N, 3)


def test_a_wild_row_in_both_is_not_a_linear_combination():
    assert prepare(Y, np.r_[1e9, DOSE[1:]], np.r_[1e9, X[1:, 0]]).x.shape == (N, 1)


@pytest.mark.parametrize("name", ["year", "income", "humid", "bid", "time"])
def test_distinct_whole_numbers_are_no_identifier_without_the_name_of_one(name):
    assert prepare(Y, DOSE, pd.DataFrame({name: np.arange(N) + 1800})).encoder.names == (name,)


def treatment(sample):
    return sample.rows.expand(sample.t[:, 0])


@pytest.mark.parametrize(
    "arms", [("no", "yes"), ("placebo", "drug"), ("Untreated", "Treated"), ("non-smoker", "a"), ("used", "new")]
)
def test_the_default_treated_level_follows_the_words(arms):
    sample = prepare(Y, np.array(arms)[ARM])
    assert sample.arms == arms
    np.testing.assert_array_equal(treatment(sample), ARM)


def test_an_ordered_category_or_a_chosen_number_sets_the_arms():
    assert prepare(Y, pd.Categorical.from_codes(ARM, ["low", "high"], ordered=True)).arms == ("low", "high")
    np.testing.assert_array_equal(treatment(prepare(Y, ARM + 1, treated="1")), 1 - ARM)
    np.testing.assert_array_equal(treatment(prepare(Y, ARM + 1)), ARM + 1)
    with pytest.raises(InputError, match="treated does not apply"):
        prepare(Y, DOSE, treated=1)


@pytest.mark.parametrize(
    "column",
    [
        pd.array([None, *range(1, N)], dtype="Int64"),
        pd.array([None, *range(1, N)], dtype="int64[pyarrow]"),
        np.ma.masked_equal(np.arange(N), 0),
        [None, *map(Decimal, range(1, N))],
        ["NA", *map(str, range(1, N))],
        pd.to_timedelta([None, *range(1, N)], unit="D"),
    ],
    ids=["nullable", "arrow", "masked", "decimal", "text", "duration"],
)
def test_every_kind_of_number_column_reads_alike(column):
    sample = prepare(column, DOSE)
    np.testing.assert_array_equal(sample.rows.expand(sample.y), [np.nan, *range(1, N)])


def test_levels_that_are_partly_numbers_stay_levels():
    assert prepare(Y, DOSE, np.resize(["1", "1", "2", "3+"], N)).encoder.names == ("X=2", "X=3+")


def test_a_later_column_is_checked_against_the_rows_of_the_fit():
    table = pd.DataFrame({"y": Y, "t": DOSE, "g": np.arange(N)}, index=np.arange(N)[::-1])
    rows = prepare(table["y"].mask(table["g"] == 0), table["t"]).rows
    assert rows.take("g", table).tolist() == rows.kept.tolist() and sorted(rows.kept) == list(range(1, N))
    with pytest.raises(InputError, match="index of 'g' differs"):
        rows.take(table["g"].sort_index())
    with pytest.raises(InputError, match="has 199 rows, but the data had 200"):
        rows.take(np.arange(N - 1))


def test_sizes_beyond_the_limits_are_refused_before_any_copy():
    with pytest.raises(InputError, match="limit is 20,000,000"):
        prepare(*[np.broadcast_to(1.0, limits.MAX_ROWS + 1)] * 2)
    with pytest.raises(InputError, match="limit is 5,000"):
        prepare(Y, DOSE, np.broadcast_to(1.0, (N, limits.MAX_COLUMNS + 1)))
    with pytest.raises(InputError, match="limit is 500,000,000"):
        prepare(np.arange(1e6), np.arange(1e6), np.broadcast_to(1.0, (10**6, 501)))
    with pytest.raises(InputError, match="1,001 levels; the limit is 1,000"):
        prepare(np.arange(5000), np.arange(5000) % 2, [f"L{i % 1001}" for i in range(5000)])


def test_preparing_loads_no_heavy_library():
    code = (
        "import sys; from tailcause.data.sample import prepare;"
        "prepare(range(20), [0, 1] * 10, ['a', 'b', 'b', 'a'] * 5);"
        "sys.exit(any(name in sys.modules for name in ('sklearn', 'jax', 'scipy.stats', 'matplotlib')))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@given(st.lists(st.integers(-3, 3), min_size=2).filter(lambda v: len(set(v)) > 1), st.sampled_from([1e-6, -2.0, 1e3]))
def test_the_robust_spread_is_positive_and_follows_units(values, scale):
    (centre, spread), moved = robust_scale(np.array(values)), robust_scale((np.array(values) + 50) * scale)
    assert spread > 0
    assert moved == pytest.approx(((centre + 50) * scale, spread * abs(scale)))


@given(st.lists(st.floats(-1e300, 1e300) | st.sampled_from([0.0, 1.0]), min_size=1, max_size=40))
def test_the_quick_median_is_numpys(values):
    assert median(np.array(values)) == np.median(values)


@pytest.mark.parametrize(
    ("value", "se", "text"),
    [
        (0.045912, 0.0175, "0.046"),
        (1234567.8, 300, "1,234,568"),
        (0.0004, 3, "0.00040"),
        (3.2e-9, 1e-10, "3.20e-09"),
        (2.5, None, "2.5"),
        (np.inf, None, "infinity"),
    ],
)
def test_numbers_keep_the_digits_that_their_error_warrants(value, se, text):
    assert number(value, se) == text


def test_intervals_and_rows_in_words():
    assert interval(0.0116, 0.0802, 0.95) == "95% interval 0.012 to 0.080"
    assert rows_text([7.0]) == "row 7"
    assert rows_text(range(8)) == "rows 0, 1, 2, 3, 4 and 3 more"
