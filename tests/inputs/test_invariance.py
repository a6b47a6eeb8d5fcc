"""What must not change an answer: units, containers, processes and redundant columns."""

import json
import os
import random
import subprocess
import sys

import numpy as np
import polars
import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tailcause as tc

SCALES = st.sampled_from([1e-6, 0.37, 1.0, 1e3])
SHIFTS = st.sampled_from([-40.0, 0.0, 1e6])


def assert_follows_units(case, clean, units):
    """`units` maps a column to (scale, shift)."""
    table = case.table()
    for name, (scale, shift) in units.items():
        table[name] = table[name] * scale + shift
    result = case.fit(table)
    (y_scale, y_shift), (t_scale, t_shift) = units.get("y", (1, 0)), units.get("t", (1, 0))
    unit = y_scale / t_scale if case.name == "structural_dml" else y_scale
    estimate = (result.estimate - y_shift * (case.name == "dose_response")) / unit
    np.testing.assert_allclose(estimate, clean.estimate, rtol=0, atol=0.01 * np.median(clean.se))
    np.testing.assert_allclose(result.se / unit, clean.se, rtol=0.01)
    if case.name == "dose_response":
        np.testing.assert_allclose((result.grid - t_shift) / t_scale, clean.grid, atol=1e-6)
    assert [f.code for f in result.findings] == [f.code for f in clean.findings]


@pytest.mark.parametrize("column", ["y", "t", "a"])
@pytest.mark.parametrize("change", [(1e3, 0), (1e-6, 0), (1, 1e6)], ids=["times 1e3", "times 1e-6", "plus 1e6"])
def test_a_change_of_units_gives_the_same_answer_in_the_new_units(case, clean, column, change):
    assert_follows_units(case, clean, {column: change})


@settings(max_examples=8)
@given(st.fixed_dictionaries({name: st.tuples(SCALES, SHIFTS) for name in "ytab"}))
def test_any_mix_of_units(case, clean, units):
    assert_follows_units(case, clean, {name: (scale, scale * shift) for name, (scale, shift) in units.items()})


@settings(max_examples=8)
@given(SCALES, SHIFTS)
def test_tail_fits_follow_units(scale, shift):
    x = np.random.default_rng(0).gumbel(size=300)
    moved = (x + shift) * scale
    for old, new in [
        (tc.fit_gev(x), tc.fit_gev(moved)),
        (tc.fit_gpd(x, threshold=1), tc.fit_gpd(moved, threshold=(1 + shift) * scale)),
    ]:
        assert (new.loc / scale - shift, new.scale / scale, new.shape) == pytest.approx(
            (old.loc, old.scale, old.shape), abs=1e-5
        )
    assert tc.tail_diagnostics(moved).regime == tc.tail_diagnostics(x).regime


def test_raw_years_and_incomes_are_ordinary_covariates(case):
    table = case.table()
    table["year"] = 1720 + np.random.default_rng(0).permutation(len(table))
    table["income"] = np.exp(10 + 0.7 * table["b"]).round()
    tidy = table.assign(year=(table["year"] - 1900) / 100, income=table["income"] / 1e4)
    columns = ["a", "year", "income"]
    case.assert_same(case.fit(tidy, columns), case.fit(table, columns), 0.01)


@pytest.mark.parametrize("convert", [polars.from_pandas, pyarrow.Table.from_pandas, lambda t: t.to_dict("list")])
def test_polars_arrow_and_dicts_give_what_pandas_gives(case, convert):
    table = case.table()
    table["region"] = np.resize(["north", "south", None], len(table))
    table.loc[4, "a"] = table.loc[9, "y"] = np.nan
    columns = ["a", "b", "region"]
    assert case.fit(convert(table), columns).to_dict() == case.fit(table, columns).to_dict()


def test_arrays_lists_and_series_give_what_names_give(case, clean):
    table = case.table()
    for convert in (lambda values: values, np.asarray, lambda values: values.to_numpy().tolist()):
        case.assert_same(clean, case.call(convert(table["y"]), convert(table["t"]), convert(table[["a", "b"]])))


def test_the_users_table_is_left_as_it_was(case):
    table = case.table()
    table.loc[3, "a"] = np.nan
    arrays = [table["y"].to_numpy(copy=True), table["t"].to_numpy(copy=True), table[["a", "b"]].to_numpy(copy=True)]
    before = [array.copy() for array in arrays]
    result = case.call(*arrays)
    for array, copy in zip(arrays, before, strict=True):
        np.testing.assert_array_equal(array, copy)
        assert array.flags.writeable
    with pytest.raises(ValueError, match="read-only"):
        case.per_row(result)[0] = 0


def test_duplicate_and_constant_covariates_change_nothing(case, clean):
    table = case.table()
    result = case.fit(table.assign(again=table["a"], one=1, empty=np.nan), ["a", "b", "again", "one", "empty"])
    case.assert_same(clean, result)
    assert "again, one, empty" in result.summary()


def test_a_full_set_of_dummies_fits(case):
    table = case.table()
    table["region"] = np.resize(["east", "north", "west"], len(table))
    dummies = {level: table["region"] == level for level in ("east", "north", "west")}
    coded = case.fit(table.assign(**dummies), ["a", "b", *dummies])
    case.assert_same(case.fit(table, ["a", "b", "region"]), coded, 0.5)


def test_more_covariates_than_rows_fit(case):
    table = case.table(n=100)
    noise = np.random.default_rng(0).normal(size=(100, 150))
    result = case.call(table["y"].to_numpy(), table["t"].to_numpy(), np.column_stack([table[["a", "b"]], noise]))
    assert np.all(np.abs(result.estimate - case.fit(table).estimate) < 3 * result.se)


@pytest.mark.parametrize("weight", [7, 1e-5])
def test_equal_weights_change_nothing(case, clean, weight):
    case.assert_same(clean, case.fit(case.table().assign(w=weight), sample_weight="w"))


def test_only_the_ratios_of_weights_count(case, clean):
    table = case.table().assign(w=np.random.default_rng(0).uniform(0.5, 3, 300))
    weighted = case.fit(table, sample_weight="w")
    case.assert_same(weighted, case.fit(table.assign(w=table["w"] * 1e-5), sample_weight="w"), 1e-3)
    assert not np.allclose(weighted.estimate, clean.estimate)


def test_rows_of_weight_zero_are_left_out(case):
    table = case.table().assign(w=np.resize([0, 1, 1, 1, 1], 300))
    result = case.fit(table.assign(y=table["y"].where(table["w"] > 0, 1e4)), sample_weight="w")
    case.assert_same(case.fit(table[table["w"] > 0]), result)
    assert "60 with a weight of zero" in result.summary()


SEEDED_FITS = """
import json
import tailcause as tc
from sklearn.ensemble import RandomForestRegressor
arms, doses = tc.datasets.binary(n=200), tc.datasets.dose("sinusoidal", n=200)
forest = {"learner": RandomForestRegressor(n_estimators=4, min_samples_leaf=5)}
network = {"model": "network", "epochs": 10}
fits = (tc.structural_dml, arms, network), (tc.dose_response, doses, forest), (tc.cate, arms, forest)
print(json.dumps([fit(d.Y, d.T, d.X, seed=3, n_jobs=jobs, **options).to_frame().to_csv() for fit, d, options in fits]))
"""


def test_one_seed_gives_the_same_numbers_in_any_process_with_any_n_jobs(capsys):
    exec(SEEDED_FITS, {"jobs": 1})
    command = [sys.executable, "-c", f"jobs = 2{SEEDED_FITS}"]
    fresh = subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": "random"}, stdout=subprocess.PIPE, check=True)
    assert json.loads(fresh.stdout) == json.loads(capsys.readouterr().out)


def test_global_random_state_is_untouched(case):
    def state():
        return str(np.random.get_state()), random.getstate()  # noqa: NPY002

    before = state()
    case.fit(case.table())
    assert state() == before
