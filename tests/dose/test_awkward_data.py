"""Inputs that break dose-response tools, and data with known answers."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import tailcause as tc
from tailcause.datasets import dose
from tailcause.dose.grid import GAP
from tailcause.errors import InputError


def rows_apart(result):
    return [row for f in result.findings if f.code == "gross_outliers" for row in f.values["rows"]]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def inside_band(r, truth):
    return ((r.band_lower <= truth) & (truth <= r.band_upper)).all()


@pytest.mark.parametrize("n", [100, 800, 5000])
def test_clean_data_gives_no_warning(n):
    for seed in range(4):
        d = dose("sinusoidal", 0, 0.6, n=n, seed=seed)
        assert tc.dose_response(d.Y, d.T, d.X).warnings == ()


@pytest.mark.parametrize("kind", ["sinusoidal", "skewed"])
def test_one_mistyped_outcome_is_named_and_the_headline_gives_the_curve_without_it(kind):
    d = dose(kind, 0, 0.6)
    before = tc.dose_response(d.Y, d.T, d.X)
    after = tc.dose_response(np.where(np.arange(800) == 17, -9876, d.Y), d.T, d.X)
    assert rows_apart(after) == ["17"] and after.flagged_rows()["row"][0] == 17
    assert after.estimate.mean() < -3
    change, clean = re.findall(r"changes by (\S+)", after.headline())[0], before.contrast(*before.grid[[0, -1]])
    assert "if this row is an error" in after.headline() and abs(float(change) - clean.estimate) < clean.se / 2


def test_a_row_that_one_covariate_singles_out_hides_no_error(rng):
    t, alone = rng.uniform(0, 4, 240), np.arange(240) == 3
    y = np.where(np.arange(240) == 7, 500, np.sin(2 * t) + rng.gumbel(size=240))
    r = tc.dose_response(y, t, alone, method="shift")
    assert r.se.max() < 1 and rows_apart(r) == ["7"] and r.weights[3] > 0.9


@pytest.mark.parametrize("n", [25, 200])
@pytest.mark.parametrize("wild", [0, 12])
def test_a_noise_free_line_with_one_wild_point(n, wild):
    t = np.linspace(0, 1, n)
    r = tc.dose_response(2 + 3 * t + 50 * (np.arange(n) == wild), t, method="shift")
    assert np.flatnonzero(r.outliers).tolist() == [wild]
    np.testing.assert_allclose(r.estimate, 2 + 3 * r.grid, atol=1e-5)
    np.testing.assert_allclose(r.slope, 3, atol=1e-4)


@pytest.mark.parametrize("zeros", [0.3, 0.6, 0.95])
@pytest.mark.parametrize("skew", [0.1, 1.0])
def test_zeros_are_ordinary_values(rng, zeros, skew):
    t = rng.uniform(0, 2, 1500)
    y = (rng.random(1500) > zeros) * (1 + t) * rng.lognormal(0, skew, 1500)
    r = tc.dose_response(y, t, rng.normal(size=(1500, 2)))
    assert r.outliers[y > 0].mean() < 0.4 and not r.outliers[y == 0].any()
    assert inside_band(r, (1 - zeros) * (1 + r.grid) * np.exp(skew**2 / 2))


def test_a_surprising_yes_or_no_is_not_an_outlier(rng):
    t, sick = rng.uniform(0, 1, 2000), rng.random(2000) < 0.5
    r = tc.dose_response(rng.random(2000) < np.where(sick, 0.98, 0.1 * t), t, sick)
    assert not r.outliers.any() and inside_band(r, 0.49 + 0.05 * r.grid)


def test_a_threshold_effect_is_not_rejected_as_errors(rng):
    t = rng.uniform(0, 1, 1000)
    r = tc.dose_response(40 * (t > 0.97) + rng.normal(size=1000), t, grid=[0.5, 0.99])
    assert r.contrast(0.5, 0.99).estimate > 30


def test_a_flat_outcome_with_one_wild_value():
    r = tc.dose_response(np.where(np.arange(50) == 9, -9999, 7), np.linspace(0, 1, 50), method="shift")
    assert np.flatnonzero(r.outliers).tolist() == [9] and r.estimate == pytest.approx(7)


def test_an_effect_in_the_top_two_percent_is_not_hidden(rng):
    t = rng.uniform(0, 2, 10_000)
    y = rng.lognormal(0, 0.5, 10_000) + (rng.random(10_000) < 0.02) * 200 * t * rng.lognormal(0, 0.7, 10_000)
    r = tc.dose_response(y, t)
    assert r.method == "mean" and r.contrast(0.2, 1.8).ci_lower > 0
    assert abs(r.contrast(0.2, 1.8, curve="inliers").estimate) < 0.2
    assert "inliers" in r.summary() and "all_rows" in r.summary()


def test_four_levels_are_estimated_one_by_one(rng):
    t = rng.choice([0, 1, 2, 10], 400)
    y = np.array([0, 3, 1] + [0] * 7 + [2])[t] + rng.normal(size=400)
    r = tc.dose_response(y, t)
    assert r.grid.tolist() == [0, 1, 2, 10] and r.supported.all()
    np.testing.assert_allclose(r.all_rows.estimate, [y[t == level].mean() for level in r.grid], atol=1e-9)
    np.testing.assert_allclose(r.se, [1 / np.sqrt(np.sum(t == level)) for level in r.grid], rtol=0.2)
    between = tc.dose_response(y, t, grid=[0, 0.5, 1, 11])
    assert between.support_note.tolist() == ["", "between the levels of the dose", "", "outside the observed doses"]
    assert np.isnan(between.estimate).tolist() == [False, True, False, True]


def test_a_text_treatment_with_two_levels(rng):
    used = rng.random(200) < 0.5
    r = tc.dose_response(5 * used + rng.normal(size=200), np.where(used, "used", "new"), treated="new")
    change = r.contrast(0, 1)
    assert change.ci_lower < -5 < change.ci_upper and "new counts as treated" in r.summary()


def test_a_heap_at_zero_may_differ_from_small_doses(rng):
    t = rng.uniform(0, 2, 1000) * (rng.random(1000) < 0.6)
    r = tc.dose_response(t + 2 * (t > 0) + 0.5 * rng.normal(size=1000), t)
    assert r.grid[0] == 0 and inside_band(r, r.grid + 2 * (r.grid > 0))
    assert r.contrast(0, 0.02).estimate == pytest.approx(2, abs=0.35)


def test_a_wide_gap_is_marked(rng):
    t = rng.uniform(0, 1, 600) + 4 * (rng.random(600) < 0.5)
    r = tc.dose_response(np.sin(t) + 0.3 * rng.normal(size=600), t)
    middle, rows = np.abs(r.grid - 2.5) < 1, np.abs(r.grid - 2.5) > 1.5
    assert (r.support_note[middle] == "in a gap with no rows").all() and np.isnan(r.estimate[middle]).all()
    assert r.supported[rows].all() and np.abs(r.estimate - np.sin(r.grid))[rows].max() < 0.15
    assert r.findings[0].code == "extrapolation" and GAP in r.findings[0].values["reasons"]
    with pytest.raises(InputError, match="in a gap"):
        r.contrast(0.5, 2.5)


def test_a_confounder_alone_gives_a_flat_curve(rng):
    x = rng.normal(size=1000)
    t, y = x + 0.7 * rng.normal(size=1000), 2 * x + x**2 + 0.5 * rng.normal(size=1000)
    r = tc.dose_response(y, t, x)
    assert inside_band(r, y.mean()) and np.ptp(r.estimate) < 0.4 < 5 < np.ptp(tc.dose_response(y, t).estimate)


def test_poor_overlap_is_reported(rng):
    x = pd.DataFrame(rng.normal(size=(600, 2)), columns=["noise", "age"])
    t = x["age"] + 0.1 * rng.normal(size=600)
    r = tc.dose_response(t + x["age"] + rng.normal(size=600), t, x)
    poor = r.findings[0]
    assert (poor.code, poor.values["covariate"], poor.values["n_rows"]) == ("poor_overlap", "age", 600)
    assert inside_band(r, r.grid)


def test_more_covariates_than_rows(rng):
    x, t = rng.normal(size=(80, 150)), rng.uniform(-1, 1, 80)
    r = tc.dose_response(2 * t + x[:, 0] + 0.5 * rng.normal(size=80), t, x)
    assert inside_band(r, 2 * r.grid) and r.se.max() < 0.5


@pytest.mark.parametrize("column", ["T", "X"])
def test_a_wild_dose_or_covariate_does_little(column):
    d = dose("sinusoidal", 0, 0.6)
    before = tc.dose_response(d.Y, d.T, d.X, method="shift")
    getattr(d, column).flat[20] = -9876
    after = tc.dose_response(d.Y, d.T, d.X, grid=before.grid, method="shift")
    assert (np.abs(after.estimate - before.estimate) < before.se).all() and after.se.mean() < 1.1 * before.se.mean()
    assert before.headline()[1:24] in after.headline()


def test_rejections_that_gather_at_some_doses_are_pointed_out():
    gathered, spread = dose("sinusoidal_region", 0.25, n=3000), dose("sinusoidal_asymmetric", 0.25, n=3000)
    assert tc.dose_response(gathered.Y, gathered.T, gathered.X).findings[0].code == "concentrated_outliers"
    assert "concentrated_outliers" not in [f.code for f in tc.dose_response(spread.Y, spread.T, spread.X).findings]


def test_rows_line_up_and_survive_saving(tmp_path):
    d = dose("sinusoidal", 0.1, n=200)
    table = pd.DataFrame({"y": d.Y, "estimate": d.T, "x": d.X[:, 0]}, index=[f"r{i}" for i in range(200)])
    table.iloc[[0, 5], 0] = np.nan
    r = tc.dose_response("y", "estimate", ["x"], data=table)
    assert np.flatnonzero(np.isnan(r.weights)).tolist() == [0, 5]
    assert set(r.flagged_rows()["row"]) == set(table.index[r.outliers]) and r.outliers.sum() > 10
    r.save(tmp_path / "curve.tc")
    loaded = tc.load(tmp_path / "curve.tc")
    assert loaded.summary() == r.summary() and loaded.contrast(-1, 0.3) == r.contrast(-1, 0.3)
    assert set(json.loads(json.dumps(r.to_dict()))["all_rows"]) >= {"estimate", "band_lower", "slope"}


def test_groups_are_fitted_apart():
    d = dose("sinusoidal", n=410)
    group = np.repeat(["a", "b", "tiny"], [200, 200, 10])
    fits = tc.dose_response(d.Y, d.T, d.X, by=group, grid=[0, 1])
    alone = tc.dose_response(d.Y[:200], d.T[:200], d.X[:200], grid=[0, 1])
    np.testing.assert_allclose(fits["a"].estimate, alone.estimate)
    assert list(fits.errors) == ["tiny"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "hubber"}, "Did you mean 'huber'"),
        ({"bandwidth": 0}, "bandwidth is 0"),
        ({"window": 20}, "window does not apply without time"),
        ({"season": True}, "season does not apply without time"),
        ({"learner": Ridge}, "Pass a scikit-learn estimator"),
        ({"learner": Ridge(), "X": None}, "learner does not apply without covariates"),
        ({"grid": [50, 60]}, "outside the observed doses"),
        ({"grid": [0, np.nan]}, "grid holds nan"),
        ({"grid": "all"}, "grid must hold numbers"),
        ({"grid": np.zeros((3, 2))}, r"shape \(3, 2\)"),
        ({"published": True, "time": np.arange(100)}, "time does not apply"),
    ],
)
def test_bad_options_are_refused(options, message):
    d = dose("parabola", n=100)
    with pytest.raises(InputError, match=message):
        tc.dose_response(**{"Y": d.Y, "T": d.T, "X": d.X, **options})
