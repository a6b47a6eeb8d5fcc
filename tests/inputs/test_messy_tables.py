"""Blanks, text, wild values and grouped rows, which every estimator must take in its stride."""

import re

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from tailcause.errors import InputError


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_clean_data_give_no_warning(case, seed, recwarn):
    assert case.fit(case.table(n=500, seed=seed)).warnings == ()
    assert not recwarn.list


@pytest.mark.parametrize("row", [17, 140])
def test_one_outcome_of_minus_9999_moves_little_and_is_named(case, clean, row):
    table = case.table().set_axis([f"r{i}" for i in range(300)])
    table.loc[f"r{row}", "y"] = -9999
    result = case.fit(table)
    assert np.all(np.abs(result.estimate - clean.estimate) < 0.5 * clean.se)
    assert re.search(rf"\br{row}\b", result.summary())


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_one_wild_outcome_moves_little_when_the_noise_is_skewed(case, seed):
    table = case.table(seed=seed)
    table["y"] += 2 * np.random.default_rng(seed + 50).gumbel(size=300)
    clean = case.fit(table)
    for wild in (-9999, 9999):
        result = case.fit(table.assign(y=table["y"].mask(table.index == 17, wild)))
        assert np.median(np.abs(result.estimate - clean.estimate) / clean.se) < 0.5, wild
        assert np.all(result.se < 1.5 * clean.se), wild


def test_one_wild_outcome_is_set_aside_though_honest_rows_are_rejected_too(case):
    for seed in range(6):
        table = case.table(n=120, seed=seed)
        table["y"] += 3 * np.random.default_rng(seed + 50).gumbel(size=120)
        robust = {} if case.name == "structural_dml" else {"method": "shift"}
        clean, result = case.fit(table), case.fit(table.assign(y=table["y"].mask(table.index == 17, 2000)), **robust)
        assert np.median(result.se / clean.se) < 1.5, seed


def test_five_repeated_splits_agree_with_each_other_and_show_their_spread(case):
    splitting = {"structural_dml": {"model": "network", "epochs": 30}, "dose_response": {"learner": Ridge()}}
    result = case.fit(case.table(), n_repeats=5, **splitting.get(case.name, {}))
    effect = result.contrast(-1, 1) if case.name == "dose_response" else result
    assert 1.95 < (effect.ci_upper - effect.ci_lower) / (2 * effect.se) < 2.2
    assert (effect.ci_lower > 0) == (effect.p_value < 0.05)
    assert effect.ci_lower < effect.estimate < effect.ci_upper
    assert "splits" in result.summary()


def test_a_treatment_nearly_decided_by_a_covariate_fits_and_reports_overlap(case):
    table = case.table(n=600)
    pull = table["a"] + (0.12 if case.name == "dose_response" else 0.3) * np.random.default_rng(0).logistic(size=600)
    table["t"] = pull if case.name == "dose_response" else pull > 0
    result = case.fit(table.assign(y=table["y"] - case.table(n=600)["t"] + table["t"]))
    assert "poor_overlap" in [f.code for f in result.findings]


def test_a_text_treatment_is_coded_by_name_and_the_user_can_choose(case):
    table = case.table(two_arms=True)
    text = table.assign(t=np.where(table["t"] == 1, "new", "used"))
    default = case.fit(text)
    case.assert_same(case.fit(table), default)
    assert "t = new counts as treated" in default.summary()
    chosen = case.fit(text, treated="used")
    assert "t = used counts as treated" in chosen.summary()
    case.assert_same(case.fit(table.assign(t=1 - table["t"])), chosen)
    with pytest.raises(InputError, match="treated is 'old'.*'used', 'new'"):
        case.fit(text, treated="old")


def test_a_text_covariate_is_adjusted_for(case):
    table = case.table(n=600, two_arms=True)
    rng = np.random.default_rng(0)
    table["region"] = np.where(rng.random(600) < 0.25 + 0.5 * table["t"], "hill", rng.choice(["coast", "plain"], 600))
    shifted = table.assign(y=table["y"] + 8 * (table["region"] == "hill"))
    result = case.fit(shifted, ["a", "b", "region"])
    effect = result.contrast(0, 1) if case.name == "dose_response" else result
    assert abs(effect.estimate - 1) < 3 * effect.se < 0.6
    case.assert_same(result, case.fit(shifted.astype({"region": "category"}), ["a", "b", "region"]))


def test_dates_as_a_covariate_count_in_days(case):
    table = case.table()
    days = (1000 * table["b"]).round()
    dates = np.datetime64("2001-01-01") + days.to_numpy().astype("timedelta64[D]")
    case.assert_same(case.fit(table.assign(b=days)), case.fit(table.assign(b=dates)), 1e-3)


def test_prediction_matches_by_name_and_names_an_unseen_level(predictor):
    table = predictor.table().assign(region=np.resize(["north", "south"], 300))
    result = predictor.fit(table, ["a", "b", "region"])
    expected = predictor.predict(result, table[["a", "b", "region"]])
    np.testing.assert_array_equal(predictor.predict(result, table[["region", "y", "b", "a"]]), expected)
    np.testing.assert_allclose(predictor.predict(result, table.iloc[[1]]), expected[[1]], rtol=1e-5)
    with pytest.raises(InputError, match="'region' has 'west' in row 0"):
        predictor.predict(result, table.assign(region="west"))
    with pytest.raises(InputError, match="no column 'b'"):
        predictor.predict(result, table.drop(columns="b"))


def with_blanks(case):
    table = case.table()
    blank = table.index % 10 == 0
    holed = table.assign(b=table["b"].mask(blank))
    return holed, holed.assign(b=holed["b"].fillna(holed["b"].median()), blank=blank)


def test_blank_covariates_are_imputed_with_an_indicator_and_counted(case):
    holed, by_hand = with_blanks(case)
    result = case.fit(holed)
    case.assert_same(case.fit(by_hand, ["a", "b", "blank"]), result)
    assert "b (30)" in result.summary()


def test_blank_covariates_are_imputed_alike_at_prediction(predictor):
    holed, by_hand = with_blanks(predictor)
    expected = predictor.predict(predictor.fit(by_hand, ["a", "b", "blank"]), by_hand.head(3))
    np.testing.assert_allclose(predictor.predict(predictor.fit(holed), holed.head(3)), expected, rtol=1e-5)


def test_blank_outcomes_and_treatments_are_left_out_and_rows_still_line_up(case):
    table = case.table().set_axis([f"r{i}" for i in range(300)])
    table.loc[["r0", "r8"], "y"] = table.loc["r5", "t"] = np.nan
    table.loc["r20", "y"] = -9876
    result, complete = case.fit(table), case.fit(table.dropna())
    case.assert_same(complete, result)
    values = case.per_row(result)
    assert np.isnan(values[[0, 5, 8]]).all()
    np.testing.assert_allclose(np.delete(values, [0, 5, 8]), case.per_row(complete))
    assert list(result.row_frame().index) == list(table.index)
    assert "Left out 3 rows of 300: 2 with a blank y, 1 with a blank t." in result.summary()
    assert "r20" in result.summary()


def test_forty_stations_treated_by_station(case):
    rng = np.random.default_rng(0)
    station = np.repeat(np.arange(40), 50)
    table = case.table(n=2000)
    assigned = case.table(n=40, seed=5)["t"].to_numpy()[station]
    table["y"] += assigned - table["t"] + rng.normal(size=40)[station]
    table = table.assign(t=assigned, station=[f"S{s}" for s in station], area=rng.normal(size=40)[station])
    jitter = 1e-6 * rng.normal(size=2000) * (case.name == "dose_response")  # shared doses give the clusters away
    clustered = case.fit(table, ["a", "b", "area"], clusters="station")
    assert np.median(clustered.se) > 2.5 * np.median(case.fit(table.assign(t=table["t"] + jitter)).se)
    truth = 5 + clustered.grid if case.name == "dose_response" else 1
    assert np.mean(np.abs(clustered.estimate - truth) < 3 * clustered.se) > 0.9


def test_an_outcome_that_is_mostly_zeros(case):
    table = case.table(n=600)
    table["y"] = np.where(np.random.default_rng(0).random(600) < 0.6, 0, table["y"])
    result = case.fit(table, **{"family": "linear"} if case.name == "structural_dml" else {})
    assert np.all(np.isfinite(result.estimate) & (result.se > 0))
    flagged = result.outside_range if case.name == "structural_dml" else result.outliers
    assert flagged[table["y"] != 0].mean() < 0.1


@pytest.mark.parametrize("column", ["y", "t", "a"])
@pytest.mark.parametrize("rows", [[17], list(range(0, 300, 2))], ids=["one", "half"])
def test_a_code_for_a_missing_value_is_a_blank_in_any_column(case, column, rows):
    table = case.table()
    coded, blank = (table.assign(**{column: table[column].mask(table.index.isin(rows), v)}) for v in (-9999, np.nan))
    result = case.fit(coded)
    case.assert_same(case.fit(blank), result)
    assert re.search(rf"{column} is -9999 in rows? {rows[0]},", result.summary())


def test_a_code_is_a_blank_at_prediction_too(predictor):
    result, new = predictor.fit(predictor.table()), predictor.table().head(2)
    coded, blank = (predictor.predict(result, new.assign(a=[0.5, value])) for value in (-999, np.nan))
    np.testing.assert_array_equal(coded, blank)
