"""Stata, Parquet and Arrow keep their codes, their order and their types."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tailcause as tc
from tailcause.data import limits

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"t": RNG.integers(2, size=200), "x": RNG.normal(size=200), "age": np.arange(200) % 72 + 18})
TABLE["y"] = 2 * TABLE["t"] + TABLE["x"] + RNG.normal(size=200)
TABLE["won"] = (TABLE["y"] > 1) * 1


def saved(write, *arguments, **options):
    write(file := io.BytesIO(), *arguments, **options)
    return io.BytesIO(file.getvalue())


def stata(table=TABLE, **labels):
    return saved(table.to_stata, write_index=False, version=118, value_labels=labels)


def effect(data, outcome="y", covariates=("x", "age"), **options):
    return tc.cate(outcome, "t", list(covariates), data=data, **options).estimate


@pytest.mark.parametrize(
    ("codes", "labels"),
    [
        ((0, 1), ("Public", "Charter")),
        ((0, 1), ("New", "Used")),
        ((1, 2), ("Public", "Charter")),
        ((2, 1), ("No", "Yes")),
        ((1, 2), ("No", "Yes")),
        ((2, 1), ("Control", "Treated")),
        ((0, 1), ("Accepted", "Refused")),
    ],
)
def test_a_labelled_treatment_keeps_its_sign_and_is_named_by_its_labels(codes, labels):
    file = stata(TABLE.assign(t=np.take(codes, TABLE["t"])), t=dict(zip(codes, labels, strict=True)))
    table = tc.read_table(file)
    result = tc.cate("y", "t", ["x", "age"], data=table)
    assert result.estimate == pytest.approx(effect(TABLE))
    assert f"{labels[1]} (against {labels[0]})" in result.headline()
    assert effect(table, treated=codes[0]) == effect(table, treated=labels[0]) < -1


@pytest.mark.parametrize(("no", "yes"), [(0, 1), (2, 1), (1, 2)])
def test_a_labelled_outcome_is_the_share_of_yes_and_a_top_coded_age_is_a_number(no, yes):
    table = TABLE.assign(won=np.where(TABLE["won"], yes, no))
    file = stata(table, won={no: "No", yes: "Yes"}, age={89: "89 or older"})
    assert effect(tc.read_table(file), "won") == pytest.approx(effect(TABLE, "won"))


def test_a_refused_answer_is_a_blank_and_not_its_code():
    first = TABLE.index < 5
    file = stata(TABLE.assign(won=TABLE["won"].mask(first, 9)), won={0: "No", 1: "Yes", 9: "Refused"})
    assert effect(tc.read_table(file), "won") == pytest.approx(effect(TABLE[~first], "won"))


@pytest.mark.parametrize(("codes", "labels"), [([0, 10, 40], {0: "placebo"}), ([1, 2, 3], {1: "0", 2: "10", 3: "40"})])
def test_a_labelled_dose_keeps_its_amounts(codes, labels):
    read = tc.read_table(stata(TABLE.assign(t=np.resize(codes, 200)), t=labels))
    found, plain = (
        tc.dose_response("y", "t", data=each) for each in (read, TABLE.assign(t=np.resize([0, 10, 40], 200)))
    )
    np.testing.assert_array_equal([found.grid, found.estimate], [plain.grid, plain.estimate])


def test_labels_that_only_number_some_names_are_no_dose():
    read = tc.read_table(stata(TABLE.assign(t=np.resize([1, 2, 3], 200)), t={1: "aspirin", 2: "none", 3: "statin"}))
    with pytest.raises(tc.InputError, match="aspirin"):
        tc.dose_response("y", "t", data=read)


def test_two_codes_with_one_label_stay_apart():
    table = tc.read_table(stata(TABLE.assign(g=np.arange(200) % 3), g={0: "North", 1: "Other", 2: "Other"}))
    assert list(table["g"][:3]) == ["North", "Other (1)", "Other (2)"]


@pytest.mark.parametrize("form", ["to_parquet", "to_feather"])
def test_an_ordered_category_keeps_its_order(form):
    table = TABLE.assign(t=pd.Categorical.from_codes(TABLE["t"], ["low", "high"], ordered=True))
    assert effect(tc.read_table(saved(getattr(table, form)))) == pytest.approx(effect(TABLE))


def test_a_fault_in_an_unused_column_does_no_harm():
    table = TABLE.assign(junk=[[1, 2]] * 200, price=np.resize(["$1", "€2"], 200))
    for file in (saved(table.to_parquet), saved(table.to_feather), stata(table.drop(columns="junk"))):
        assert tc.read_table(file, ["y"])["y"].tolist() == TABLE["y"].tolist()


@pytest.mark.parametrize("backend", ["pyarrow", "numpy_nullable", "polars"])
def test_any_writers_types_come_back(backend):
    table = pd.DataFrame(
        {
            "y": [1.5, None],
            "count": [1, 2],
            "id": pd.array([2**60 + 1, None], "Int64"),
            "flag": pd.array([True, None], "boolean"),
            "zip": ["01234", "98765"],
            "cost": [Decimal("1.25"), Decimal("2.50")],
            "day": pd.to_datetime(["2020-04-13", None]),
        }
    )
    if backend == "polars":
        read = tc.read_table(saved(pl.from_pandas(table).write_parquet))
    else:
        read = tc.read_table(saved(table.convert_dtypes(dtype_backend=backend).to_parquet))
    assert read.iloc[0].tolist() == [1.5, 1, 2**60 + 1, 1, "01234", 1.25, pd.Timestamp("2020-04-13")]
    assert read.iloc[1].isna().tolist() == table.iloc[1].isna().tolist()


def test_too_many_rows_are_refused_in_every_format(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 100)
    for file in (saved(TABLE.to_parquet), saved(TABLE.to_feather), stata(), saved(TABLE.to_csv), saved(TABLE.to_excel)):
        with pytest.raises(tc.InputError, match="limit"):
            tc.read_table(file, ["y"])


def test_a_databases_decimals_are_numbers_even_if_whole():
    whole, cents = [Decimal(120), Decimal(7)], [Decimal("0.07"), Decimal("1.10")]
    table = tc.read_table(saved(pd.DataFrame({"whole": whole, "cents": cents}).to_parquet))
    assert table.to_dict("list") == {"whole": [120, 7], "cents": [0.07, 1.1]}


def test_statas_yearly_dates_are_years():
    years = pd.DataFrame({"x": [1, 2], "year": pd.to_datetime(["1999", "2000"])})
    file = saved(years.to_stata, write_index=False, convert_dates={"year": "ty"})
    assert tc.read_table(file, ["year"])["year"].tolist() == [1999, 2000]


def test_spellings_of_a_category_are_merged_in_its_order():
    levels = pd.Categorical(["low", "Low ", "low", "high", None], ["low", "Low ", "high"], ordered=True)
    write = pd.DataFrame({"g": levels}).to_parquet
    merged = tc.read_table(saved(write))["g"].cat
    assert (list(merged.categories), merged.codes.tolist(), merged.ordered) == (["low", "high"], [0, 0, 0, 1, -1], True)
    assert tc.read_table(saved(write), exact_levels=True)["g"].nunique() == 3
