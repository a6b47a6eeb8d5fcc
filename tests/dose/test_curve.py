"""Accuracy, coverage and invariance of the curve for one dose."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

import tailcause as tc
from tailcause.datasets import GRID, dose
from tailcause.dose import nuisances, outcome
from tailcause.dose.options import METHODS


def rmse(curve, truth):
    return np.sqrt(np.mean(np.square(curve.estimate - truth)))


def covered(curve, truth):
    return (curve.ci_lower <= truth) & (truth <= curve.ci_upper)


def test_intervals_bands_slopes_and_contrasts_cover_where_the_published_ones_do_not():
    ours, published = [], []
    for seed in range(80):
        d = dose("sinusoidal_region", 0.25, 0.6, seed=seed)
        r, truth = tc.dose_response(d.Y, d.T, d.X, grid=GRID, method="shift"), d.curve(GRID)
        change, slope = r.contrast(-1.03, 0.77), np.pi / 2 * np.cos(np.pi * GRID / 2) + 0.5
        ours.append(
            [
                covered(r, truth).mean(),
                ((r.band_lower <= truth) & (truth <= r.band_upper)).all(),
                np.mean(np.abs(r.slope - slope) < 1.96 * r.slope_se),
                covered(change, d.curve(0.77) - d.curve(-1.03)),
                rmse(r, truth),
            ]
        )
        if seed < 2:
            paper = tc.dose_response(d.Y, d.T, d.X, grid=GRID, published=True, learner=Ridge(), n_jobs=1)
            published.append([covered(paper, truth).mean(), rmse(paper, truth)])
    *coverages, error = np.mean(ours, axis=0)
    assert min(coverages) >= 0.88 and coverages[0] < 0.99 and error < 0.08
    assert np.mean(published, axis=0)[0] < 0.6 and np.mean(published, axis=0)[1] > 3 * error


@pytest.mark.parametrize("kind", ["parabola", "sinusoidal_asymmetric", "interaction", "tangled"])
def test_outliers_are_found_and_both_curves_given(kind):
    d = dose(kind, 0.15, 0.6, seed=1)
    r = tc.dose_response(d.Y, d.T, d.X, grid=GRID, method="shift")
    assert r.method == "shift" and rmse(r, d.curve(GRID)) < 0.13
    assert (r.outliers != d.outliers).sum() <= 2
    assert (r.weights[r.outliers] == 0).all() and np.median(r.weights[~r.outliers]) > 0.9
    np.testing.assert_array_equal(r.estimate, r.inliers.estimate)
    assert r.all_rows.se.mean() > 3 * r.se.mean()
    assert (r.band_lower < r.ci_lower).all() and (r.ci_upper < r.band_upper).all()


def test_with_a_real_tail_the_mean_covers_and_the_inliers_do_not():
    d = dose("skewed", n=4000)
    r, truth = tc.dose_response(d.Y, d.T, d.X, grid=GRID), d.curve(GRID)
    assert r.method == "mean" and "real tail" in r.reason and r.headline().count("the mean of") == 1
    assert covered(r, truth).mean() > 0.85 and covered(r.inliers, truth).mean() < 0.3
    assert "real_tail" in [f.code for f in tc.dose_response(d.Y, d.T, d.X, method="shift").findings]


def test_errors_that_hide_in_a_real_tail_cancel_in_the_mean():
    d = dose("skewed", 0.15, n=3000)
    r, truth = tc.dose_response(d.Y, d.T, d.X, grid=GRID), d.curve(GRID)
    np.testing.assert_array_equal(r.estimate, r.all_rows.estimate)
    assert covered(r, truth).mean() > 0.85 and covered(r.inliers, truth).mean() < 0.4


@pytest.mark.parametrize("published", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_fits_clean_data_and_the_robust_ones_resist(method, published):
    options = {"method": method, "grid": GRID, **({"published": True, "learner": Ridge()} if published else {})}
    clean, wild = dose("parabola", seed=2), dose("parabola", 0.15, seed=2)
    r = tc.dose_response(clean.Y, clean.T, clean.X, **options)
    assert rmse(r, clean.curve(GRID)) < 0.14 and 0.04 < r.se.mean() < 0.1
    error = rmse(tc.dose_response(wild.Y, wild.T, wild.X, **options), wild.curve(GRID))
    assert error > 0.18 if method == "mean" else error < 0.18


def test_without_covariates_the_quantile_method_follows_the_median():
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 1, 4000)
    r = tc.dose_response(t + rng.exponential(size=4000), t, method="quantile")
    assert abs(np.mean(r.estimate - r.grid) - np.log(2)) < 0.05


def test_the_density_ratio_corrects_a_wrong_outcome_model(monkeypatch):
    rng = np.random.default_rng(0)
    x, grid = rng.normal(size=8000), np.linspace(-1.5, 1.5, 7)
    t = 4 * ndtr(0.5 * x + np.sqrt(0.75) * rng.normal(size=8000)) - 2
    y = np.abs(x) - np.sqrt(2 / np.pi) + 0.1 * rng.normal(size=8000)
    monkeypatch.setattr("tailcause.learners.design.ROUNDS", 0)  # these two leave the model linear in x
    monkeypatch.setattr(outcome, "misses_pattern", lambda *_: False)
    weighted = tc.dose_response(y, t, x, grid=grid, method="mean")
    monkeypatch.setattr(nuisances, "CAP", 10**-0.25)  # makes every weight 1
    assert rmse(weighted, 0) < 0.5 * rmse(tc.dose_response(y, t, x, grid=grid, method="mean"), 0)


def test_rows_stay_unflagged_when_the_noise_widens_tenfold():
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 1, 2000)
    r = tc.dose_response(t + 10**t * rng.normal(size=2000), t)
    assert r.outliers.mean() < 0.003 and r.se[-1] > 4 * r.se[0]


@settings(max_examples=8)
@given(st.integers(0, 99), *[st.sampled_from([(1e3, 0), (1e-6, 0), (1, 1e6), (-2, 5)])] * 3)
def test_units_do_not_matter(seed, of_y, of_t, of_x):
    d = dose("interaction", 0.1, 0.6, n=300, seed=seed)
    base = tc.dose_response(d.Y, d.T, d.X, grid=GRID[5:-5], method="shift")
    y, t, x = (v * scale + shift for v, (scale, shift) in zip((d.Y, d.T, d.X), (of_y, of_t, of_x), strict=True))
    r = tc.dose_response(y, t, x, grid=GRID[5:-5] * of_t[0] + of_t[1], method="shift")
    np.testing.assert_allclose((r.estimate - of_y[1]) / of_y[0], base.estimate, atol=1e-5)
    np.testing.assert_allclose(r.se / abs(of_y[0]), base.se, rtol=1e-4)
    np.testing.assert_allclose(r.slope * of_t[0] / of_y[0], base.slope, atol=1e-4)
    np.testing.assert_array_equal(r.outliers, base.outliers)


def test_clusters_cover_where_ignoring_them_fails():
    clustered, ignored, grid = [], [], np.linspace(-1, 1, 5)
    for seed in range(30):
        rng = np.random.default_rng(seed)
        station, x = np.repeat(np.arange(60), 12), rng.normal(size=(720, 2))
        x[:, 0] = rng.normal(size=60)[station]
        t = 0.5 * x[:, 0] + rng.normal(size=60)[station]
        y = np.sin(t) + x.sum(axis=1) + 0.5 * (rng.normal(size=60)[station] + rng.normal(size=720))
        t += 1e-6 * rng.normal(size=720)  # or the shared doses would give the clusters away
        clustered.append(covered(tc.dose_response(y, t, x, grid=grid, clusters=station), np.sin(grid)))
        if seed < 10:
            ignored.append(covered(tc.dose_response(y, t, x, grid=grid, n_folds=2), np.sin(grid)))
    assert np.mean(clustered) >= 0.9 and np.mean(ignored) < 0.8


def test_sample_weights_recover_the_population():
    rng = np.random.default_rng(0)
    oversampled, t = rng.random(3000) < 0.8, rng.uniform(0, 2, 3000)
    y = t * (1 + 2 * oversampled) + rng.normal(size=3000)
    weighted = tc.dose_response(y, t, oversampled, sample_weight=np.where(oversampled, 1, 4))
    assert covered(weighted, 2 * weighted.grid).mean() > 0.9
    assert covered(tc.dose_response(y, t, oversampled), 2 * weighted.grid).mean() < 0.2


def test_a_learner_is_cross_fitted_reproducibly():
    d = dose("interaction", 0.15, 0.6, n=400)
    forest = RandomForestRegressor(10, min_samples_leaf=10)
    first, second = (
        tc.dose_response(d.Y, d.T, d.X, learner=forest, n_folds=3, n_jobs=jobs, method="shift") for jobs in (1, 2)
    )
    np.testing.assert_array_equal(first.estimate, second.estimate)
    assert rmse(first, d.curve(first.grid)) < 0.25 and not hasattr(forest, "estimators_")
    assert not np.allclose(first.estimate, tc.dose_response(d.Y, d.T, d.X, method="shift").estimate, atol=1e-3)


def test_repeated_splits_show_their_spread():
    d = dose("sinusoidal", 0.1, 0.6, n=300)
    r = tc.dose_response(d.Y, d.T, d.X, n_repeats=5)
    assert 0 < r.diagnostics["split_sd"] < r.se.mean() and "Between repeated splits" in r.summary()
    change = r.contrast(0, 0.2)
    assert (change.p_value < 0.05) == (not change.ci_lower <= 0 <= change.ci_upper)


def test_the_tuning_options_take_effect():
    d = dose("sinusoidal", 0.05)
    base = tc.dose_response(d.Y, d.T, d.X)
    narrow = tc.dose_response(d.Y, d.T, d.X, bandwidth=0.1)
    assert narrow.diagnostics["bandwidth"] == 0.1 and narrow.support.mean() < base.support.mean() / 2
    assert tc.dose_response(d.Y, d.T, d.X, cutoff=2.5).outliers.sum() > base.outliers.sum() + 3
    assert tc.dose_response(d.Y, d.T, d.X, welsch_constant=1.5).weights.mean() < base.weights.mean() - 0.1


def test_the_papers_rule_reads_the_residual_tail():
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 1, 3000)
    noises = {"quantile": rng.standard_t(2, 3000), "shift": rng.uniform(-1, 1, 3000)}
    noises["huber"] = (0.2 + t) * noises["shift"]
    for favoured, noise in noises.items():
        assert tc.dose_response(t + noise, t).tail_advice().favours == favoured


@pytest.mark.parametrize("options", [{}, {"clusters": np.arange(400)[:, None] % [23, 31]}])
def test_a_point_has_the_same_errors_in_a_fine_grid_as_in_a_coarse_one(options):
    d, grid = dose("sinusoidal", 0.1, n=400), np.linspace(-1.5, 1.5, 601)
    coarse, fine = (tc.dose_response(d.Y, d.T, d.X, grid=each, **options) for each in (grid[::15], grid))
    for name in ("estimate", "se", "ci_upper", "slope", "slope_se"):
        np.testing.assert_allclose(getattr(fine, name)[::15], getattr(coarse, name), rtol=1e-6)
    np.testing.assert_allclose((fine.band_upper - fine.estimate)[::15], coarse.band_upper - coarse.estimate, rtol=0.05)
