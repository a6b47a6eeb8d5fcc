"""Input that no estimator can use is refused, by name."""

import numpy as np
import pandas as pd
import pytest

import tailcause as tc
from tailcause.errors import InputError

TAIL_FUNCTIONS = ["fit_gev", "fit_gpd", "hill", "tail_diagnostics"]
DECIDERS = {
    "a copy": lambda table: {"c": table["t"]},
    "other units": lambda table: {"c": 32 + 1.8 * table["t"]},
    "a linear combination": lambda table: {"c": table["t"] - 2 * table["b"]},
    "a threshold": lambda table: {"c": table["a"], "a": table["b"] ** 2, "t": table["a"] > 0.3},
    "a threshold of a sum": lambda table: {"c": table["y"] ** 2, "t": table["y"] ** 2 / 10 + table["b"] > 4},
    "a category": lambda table: {"c": np.resize(list("pqrstu"), 300), "t": np.resize([0, 1, 1, 0, 1, 0], 300)},
}


@pytest.mark.parametrize("how", DECIDERS)
def test_a_treatment_decided_by_a_covariate(case, how):
    table = case.table()
    with pytest.raises(InputError, match="'t' is wholly decided by .*'c'"):
        case.fit(table.assign(**DECIDERS[how](table)), ["a", "b", "c"])


@pytest.mark.parametrize("column", ["t", "y"])
def test_a_constant_treatment_or_outcome(case, column):
    with pytest.raises(InputError, match=f"'{column}' is constant: it is 3"):
        case.fit(case.table().assign(**{column: 3}))


def test_the_outcome_among_the_covariates(case):
    with pytest.raises(InputError, match="'y' is a copy of the outcome"):
        case.fit(case.table(), ["a", "y"])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("code", [f"P{i:04}" for i in range(300)]),
        ("comment", [f"seen on visit {i // 3}, no change" if i % 3 == 0 else f"note {i}" for i in range(300)]),
        ("patient_id", np.arange(300) + 1000),
    ],
)
def test_an_identifier_or_free_text(case, name, values):
    with pytest.raises(InputError, match=f"'{name}' .* identifier"):
        case.fit(case.table().assign(**{name: values}), ["a", name])


@pytest.mark.parametrize("argument", ["T", "X", "clusters", "sample_weight"])
def test_series_whose_indexes_differ_in_order(case, argument):
    table = case.table().assign(g=np.arange(300) // 5, w=2.0)
    given = {"Y": table["y"], "T": table["t"], "X": table[["a"]], "clusters": table["g"], "sample_weight": table["w"]}
    given[argument] = given[argument].sample(frac=1, random_state=0)
    with pytest.raises(InputError, match=f"indexes of Y and {argument} differ"):
        case.call(**given)


def spoilt(table, column, value):
    table = table.set_axis([f"r{i}" for i in range(len(table))]).astype({column: type(value)})
    table.loc["r17", column] = value
    return table


@pytest.mark.parametrize("column", ["y", "t", "a"])
@pytest.mark.parametrize("value", [np.inf, -np.inf, "<0.5"])
def test_infinity_or_text_among_numbers(case, column, value):
    with pytest.raises(InputError, match=f"Column '{column}' has '{value}' in row r17"):
        case.fit(spoilt(case.table(), column, value))


@pytest.mark.parametrize("function", TAIL_FUNCTIONS)
@pytest.mark.parametrize("value", [np.inf, "<0.5"])
def test_infinity_or_text_in_a_tail(function, value):
    table = pd.DataFrame({"y": np.random.default_rng(0).exponential(size=200)})
    with pytest.raises(InputError, match=f"Column 'y' has '{value}' in row r17"):
        getattr(tc, function)("y", data=spoilt(table, "y", value))


@pytest.mark.parametrize("function", TAIL_FUNCTIONS)
@pytest.mark.parametrize(("values", "seen"), [([4.2] * 200, r"4\.2"), ([1.0, 2.0], r"\b2\b")])
def test_a_constant_sample_or_two_points(function, values, seen):
    with pytest.raises(ValueError, match=seen):
        getattr(tc, function)(values)


def test_a_negative_weight(case):
    with pytest.raises(InputError, match="Column 'w' has '-1' in row r17"):
        case.fit(spoilt(case.table().assign(w=1.0), "w", -1.0), sample_weight="w")


def test_a_misspelt_column_gets_the_nearest_name(case):
    with pytest.raises(InputError, match="no column 'raifnall'. Did you mean 'rainfall'"):
        case.fit(case.table().assign(rainfall=1), ["a", "raifnall"])


def test_two_rows(case):
    with pytest.raises(InputError, match="Only 2 rows"):
        case.fit(case.table().head(2))


@pytest.mark.parametrize(
    "option", [{"level": 95}, {"seed": -1}, {"seed": None}, {"n_folds": 1}, {"n_repeats": 0}, {"n_jobs": 0}], ids=str
)
def test_a_shared_option_out_of_range(case, option):
    ((name, value),) = option.items()
    with pytest.raises(InputError, match=f"{name}.* is {value}"):
        case.fit(case.table(), **option)
