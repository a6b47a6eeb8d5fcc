"""What `cate` estimates, on problems with known answers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import tailcause as tc


def confounded(seed, n=600):
    """A constant effect of 1."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    T = (rng.random(n) < expit(0.8 * X[:, 0])) * 1.0
    return X[:, 0] + np.sin(X[:, 1]) + T + rng.normal(size=n), T, X


def covers(result, truth):
    return result.ci_lower <= truth <= result.ci_upper


def near(result, truth):
    return abs(result.estimate - truth) < 3 * result.se


def rmse(result, d):
    return np.sqrt(np.mean((result.predict(d.X) - d.tau) ** 2))


def test_clean_data_give_the_effects_and_no_warning():
    d = tc.datasets.binary(seed=1)
    r = tc.cate(d.Y, d.T, d.X)
    assert rmse(r, d) < 0.25 and near(r, 2)
    assert r.warnings == ()
    assert r.heterogeneity_p_value < 1e-6
    assert set(r.modifiers.covariate[r.modifiers.p_value < 0.01]) == {"X0", "X1"}
    line = r.projection(d.X[:, 0])
    assert line.band_lower[1] < 1 < line.band_upper[1]
    assert r.psi_values.mean() == pytest.approx(r.estimate)


def test_contamination_is_rejected_where_the_mean_and_huber_suffer():
    d = tc.datasets.binary(0.1, seed=2)
    shift, huber, mean = (tc.cate(d.Y, d.T, d.X, method=method) for method in ("shift", "huber", "mean"))
    assert shift.method == "shift" and near(shift, 2)
    assert np.mean(shift.outliers != d.outliers) < 0.002
    assert (shift.weights[shift.outliers] == 0).all()
    assert rmse(shift, d) < 0.28 and rmse(shift, d) < rmse(huber, d) < rmse(mean, d) / 2
    assert mean.estimate == pytest.approx(shift.all_rows.estimate)
    assert mean.se > 10 * shift.se


def test_one_sided_outliers_in_one_arm_bias_huber_but_not_shift():
    Y, T, X = confounded(3, n=2000)
    Y = Y + 40 * T * (np.arange(2000) % 6 == 0)
    assert tc.cate(Y, T, X, published=True).ci_lower > 1.1
    r = tc.cate(Y, T, X, method="shift")
    assert near(r, 1)
    assert [f.values["arm"] for f in r.findings if f.code == "concentrated_outliers"] == ["treated"]


def test_intervals_and_the_variation_test_hold_their_level_where_a_plain_difference_fails():
    samples = [confounded(seed, n=150) for seed in range(80)]
    fits = [tc.cate(*sample, n_jobs=1) for sample in samples]
    assert np.mean([covers(r, 1) for r in fits]) >= 0.9
    assert np.mean([r.heterogeneity_p_value < 0.05 for r in fits]) <= 0.1
    plain = [Y[T == 1].mean() - Y[T == 0].mean() for Y, T, _ in samples]
    assert np.mean([abs(d - 1) < 2 * r.se for d, r in zip(plain, fits, strict=True)]) < 0.3


def test_clusters_widen_the_interval_until_it_covers():
    covered = []
    for seed in range(30):
        rng, site = np.random.default_rng(seed), np.arange(1000) // 25
        X, T = rng.normal(size=(1000, 2)), rng.permutation(40)[site] % 2
        Y = X[:, 0] + T + rng.normal(size=40)[site] + rng.normal(size=1000)
        fits = tc.cate(Y, T, X, clusters=site, n_jobs=1), tc.cate(Y, T, X, n_folds=2, n_jobs=1)
        covered.append([covers(r, 1) for r in fits])
    with_clusters, without = np.mean(covered, axis=0)
    assert with_clusters >= 0.85 and without < 0.65


def test_a_covariate_of_the_cluster_is_not_used_to_memorise_clusters():
    rng, site = np.random.default_rng(4), np.arange(1600) // 40
    X, T = np.c_[rng.normal(size=(40, 2))[site], rng.normal(size=1600)], site % 2
    Y = X[:, 0] + T + 0.7 * rng.normal(size=40)[site] + rng.normal(size=1600)
    r = tc.cate(Y, T, X, clusters=site)
    assert not r.trimmed.any() and r.predict(X).std() < 0.3
    with pytest.raises(ValueError, match="give clusters"):
        tc.cate(Y, T, X)


def test_weights_undo_oversampling():
    d = tc.datasets.binary(n=4000, seed=5)
    chance = 0.1 + 0.6 * expit(2 * d.X[:, 0])
    rows = np.random.default_rng(0).random(4000) < chance
    Y, T, X = d.Y[rows], d.T[rows], d.X[rows]
    weighted = tc.cate(Y, T, X, sample_weight=1 / chance[rows])
    assert near(weighted, 2) and tc.cate(Y, T, X).ci_lower > 2.2
    assert np.average(weighted.psi_values, weights=1 / chance[rows]) == pytest.approx(weighted.estimate)


@pytest.mark.parametrize("pattern", [lambda X: X.prod(axis=1), lambda X: 2 * np.sin(X.sum(axis=1))])
def test_confounding_that_no_pair_of_covariates_shows(pattern):
    rng = np.random.default_rng(6)
    X = rng.normal(size=(2000, 3))
    T = rng.random(2000) < 0.1 + 0.8 * expit(pattern(X))
    r = tc.cate(pattern(X) + T + rng.normal(size=2000), T, X)
    assert abs(r.estimate - 1) < 0.15


def test_spending_with_zeros_gets_the_effect_on_the_mean():
    rng = np.random.default_rng(7)
    X, T = rng.normal(size=(4000, 3)), rng.random(4000) < 0.5
    Y = (rng.random(4000) < 0.4) * np.exp(5 + 0.4 * X[:, 0] + 1.2 * rng.normal(size=4000)) * (1 + T)
    r = tc.cate(Y, T, X)
    assert r.method == "mean" and near(r, 0.4 * np.exp(5.8)) and r.warnings == ()
    assert r.inliers.ci_upper < r.estimate
    assert r.outliers[Y > 0].mean() < 0.5
    tail = tc.cate(Y, T, X, method="shift").findings[0]
    assert tail.code == "real_tail" and tail.values["all_rows"] == pytest.approx((r.estimate, r.se))
    Y[11] = -987_654
    mistyped = tc.cate(Y, T, X)
    assert abs(mistyped.but_errors.estimate - r.estimate) < r.se / 2
    assert mistyped.findings[0].code == "gross_outliers" and mistyped.findings[0].values["rows"] == ("11",)
    assert mistyped.estimate == mistyped.all_rows.estimate and "if this row is an error" in mistyped.headline()


def test_an_effect_wholly_in_the_top_two_percent_is_the_headline():
    rng = np.random.default_rng(8)
    X, T, noise = rng.normal(size=(4000, 3)), rng.random(4000) < 0.5, rng.normal(size=4000)
    r = tc.cate(np.exp(noise) * (1 + 9 * T * (noise > 2.054)), T, X)
    assert r.method == "mean" and near(r, 2.166) and r.ci_lower > 0
    assert near(r.inliers, 0)
    assert "inliers" in r.summary() and "all rows" in r.summary()


def test_a_small_subgroup_with_a_huge_effect_is_not_taken_for_errors():
    Y, T, X = confounded(9, n=2000)
    subgroup = X[:, 2] > 1.88
    r = tc.cate(Y + 40 * T * subgroup, T, X)
    assert near(r, 1 + 40 * subgroup.mean())
    assert r.effects[subgroup].mean() > 20


def test_a_rare_yes_no_outcome_has_no_outliers():
    rng = np.random.default_rng(10)
    X, T = rng.normal(size=(3000, 2)), rng.random(3000) < 0.5
    r = tc.cate(rng.random(3000) < 0.01 + 0.03 * T, T, X)
    assert not r.outliers.any() and near(r, 0.03) and r.ci_lower > 0


def test_without_overlap_the_average_is_refused_or_trimmed_on_request():
    rng = np.random.default_rng(11)
    X = rng.normal(size=(2000, 3))
    T = rng.random(2000) < expit(8 * X[:, 1])
    Y = X[:, 1] + T * (1 + 3 * (X[:, 1] > 1)) + rng.normal(size=2000)
    with pytest.raises(ValueError, match="chiefly through 'X1'.*not identified.*trim="):
        tc.cate(Y, T, X)
    r = tc.cate(Y, T, X, trim=0.05)
    assert r.trimmed[np.abs(X[:, 1]) > 1].all() and not r.trimmed[np.abs(X[:, 1]) < 0.2].any()
    assert near(r, 1) and np.isnan(r.psi_values[r.trimmed]).all()
    trim = r.findings[0]
    assert (trim.code, trim.values["n_trimmed"], trim.values["covariate"]) == ("trimmed", r.trimmed.sum(), "X1")
    assert f"{(~r.trimmed).sum():,} rows with overlap" in r.headline()
    untrimmed = tc.cate(Y, T, X, trim=0)
    assert not untrimmed.trimmed.any() and untrimmed.findings[-1].code == "poor_overlap"
    assert covers(untrimmed, 1 + 3 * 0.159) and untrimmed.se > 3 * r.se


def test_a_miscoded_covariate_or_outcome_barely_moves_the_estimate():
    Y, T, X = confounded(12)
    clean = tc.cate(Y, T, X)
    Y[5], X[9, 0] = -9876, 98765
    r = tc.cate(Y, T, X, method="shift")
    assert abs(r.estimate - clean.estimate) < clean.se / 2
    assert r.findings[0].code == "gross_outliers" and r.findings[0].values["rows"] == ("5",)
    assert "'X0' far beyond" in r.notes[0] and "row 9" in r.notes[0]


def test_noise_free_data_with_one_wild_point():
    _, T, X = confounded(13)
    r = tc.cate(X[:, 0] + 2 * T + 50 * (np.arange(600) == 7), T, X, method="shift")
    assert r.estimate == pytest.approx(2, abs=2e-3)
    assert np.flatnonzero(r.outliers).tolist() == [7]


def test_repeated_splits_agree_with_their_interval_and_p_value():
    r = tc.cate(*confounded(14, n=300), n_repeats=5)
    assert len(set(r.diagnostics["repeat_estimates"])) == 5 and "Over 5 splits" in r.summary()
    assert r.estimate == pytest.approx(np.mean(r.diagnostics["repeat_estimates"]))
    assert (r.ci_upper - r.estimate) / r.se == pytest.approx(1.98, abs=0.04)
    Y, T, X = confounded(14, n=300)
    assert tc.cate(Y - r.ci_lower * T, T, X, n_repeats=5).p_value == pytest.approx(0.05, abs=1e-4)


@settings(max_examples=10)
@given(
    st.integers(0, 999), st.sampled_from([1e-6, -1, 1e3]), st.sampled_from([1e-6, -1, 1e3]), st.sampled_from([0, 1e3])
)
def test_units_row_order_and_the_choice_of_treated_arm_change_nothing(seed, y_unit, x_unit, shift):
    d = tc.datasets.binary(0.05, n=200, seed=seed)
    order = np.random.default_rng(seed).permutation(200)
    r = tc.cate(d.Y, d.T, d.X, n_jobs=1, method="shift")
    other = tc.cate(
        (d.Y[order] + shift) * y_unit, 5 - 3 * d.T[order], (d.X[order] + shift) * x_unit, n_jobs=1, method="shift"
    )
    assert other.se / abs(y_unit) == pytest.approx(r.se, rel=0.01)
    np.testing.assert_allclose(-other.effects / y_unit, r.effects[order], atol=0.05 * r.se)


def test_nhefs_quitting():
    from causaldata import nhefs_complete

    covariates = ["sex", "race", "age", "education", "smokeintensity", "smokeyrs", "exercise", "active", "wt71"]
    r = tc.cate("wt82_71", "qsmk", covariates, data=nhefs_complete.load_pandas().data)
    assert abs(r.estimate - 3.44) < r.se < 0.6


def test_models_learnt_from_a_sample_of_the_rows_keep_the_precision_of_all(monkeypatch):
    d = tc.datasets.binary(0.1, n=6000, seed=15)
    whole = tc.cate(d.Y, d.T, d.X, clusters=np.arange(6000) // 3, method="shift")
    monkeypatch.setattr("tailcause.robust.regression.SEARCH_ROWS", 1000)
    monkeypatch.setattr("tailcause.learners.crossfit.MOST_ROWS", 2500)
    sampled = tc.cate(d.Y, d.T, d.X, clusters=np.arange(6000) // 3, method="shift")
    assert 0 < abs(sampled.estimate - whole.estimate) < whole.se / 2
    assert sampled.se < 1.05 * whole.se and rmse(sampled, d) < 0.25
