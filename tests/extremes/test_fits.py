import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tailcause as tc
from tailcause.errors import FitError, InputError


def maxima(n=60, shape=0.1, seed=0):
    return stats.genextreme.rvs(-shape, 10, 2, size=n, random_state=seed)


def losses(n=2000, shape=0.25, seed=0):
    return stats.genpareto.rvs(shape, size=n, random_state=seed)


def covered(found, truth):
    return np.mean((found.ci_lower < truth) & (truth < found.ci_upper))


@pytest.mark.parametrize("method", ["mle", "lmoments"])
def test_default_intervals_cover_the_100_year_level_where_the_delta_method_fails(method):
    fits = tc.fit_gev(maxima(50 * 1000, 0.3), by=np.repeat(np.arange(1000), 50), method=method)
    truth = stats.genextreme.isf(0.01, -0.3, 10, 2)
    assert 0.92 < covered(fits.return_level(100), truth) < 0.98
    assert covered(fits.return_level(100, interval="delta"), truth) < 0.91


def test_gpd_intervals_cover_even_just_above_the_threshold():
    fits, truth = tc.fit_gpd(losses(1000 * 400), 3, by=np.repeat(np.arange(400), 1000)), stats.genpareto(0.25)
    for probability in (0.91, 0.999):
        assert covered(fits.quantile(probability), truth.ppf(probability)) > 0.9
    assert covered(fits.expected_shortfall(0.99), (truth.ppf(0.99) + 1) / 0.75) > 0.9
    for value in (3.2, 15):
        assert covered(fits.exceedance_probability(value), truth.sf(value)) > 0.9


@pytest.mark.parametrize("interval", ["profile", "bootstrap", "delta"])
def test_probabilities_invert_levels_and_their_limits(interval):
    fit = tc.fit_gev(maxima())
    level = fit.return_level(50, interval=interval)
    found = fit.exceedance_probability([level.ci_lower, level.estimate, level.ci_upper], interval=interval)
    assert [found.ci_lower[0], found.estimate[1], found.ci_upper[2]] == pytest.approx([0.02] * 3, rel=2e-3)


def test_a_value_beyond_the_fitted_end_point_is_not_called_certainly_impossible():
    fit = tc.fit_gev(maxima(30, -0.25, seed=1))
    found = fit.exceedance_probability(fit.loc - 1.05 * fit.scale / fit.shape)
    assert found.estimate == 0 and found.ci_upper > 1e-4


@pytest.mark.parametrize(("method", "interval"), [("mle", None), ("mle", "delta"), ("lmoments", None)])
def test_no_probability_has_an_interval_of_zero_width_and_no_record_is_impossible(method, interval):
    x = maxima(60, -0.6, seed=1)
    x[0] = x.max() + 0.3 * x.std()
    fit = tc.fit_gev(x, method=method)
    assert (fit.loc - fit.scale / fit.shape < x[0]) == (method == "lmoments")
    found = fit.exceedance_probability([-1e6, x[0], x[0] + x.std(), 1e6], interval=interval)
    assert (found.ci_lower < found.ci_upper).all() and (np.diff(found.ci_upper) < 0).all() and found.estimate[1] > 0


def test_monthly_maxima_give_the_level_of_the_annual_maximum():
    fit = tc.fit_gev(maxima(600))
    level = fit.return_level(100, observations_per_period=12).estimate
    assert stats.genextreme.cdf(level, -fit.shape, fit.loc, fit.scale) ** 12 == pytest.approx(0.99)


def test_bootstrap_matches_a_loop_of_refits_and_follows_the_seed():
    fit = tc.fit_gev(maxima(100))
    model = stats.genextreme(-fit.shape, fit.loc, fit.scale)
    refits = [tc.fit_gev(x) for x in model.rvs((500, 100), random_state=1)]
    levels = [stats.genextreme.isf(0.02, -each.shape, each.loc, each.scale) for each in refits]
    found = fit.return_level(50, interval="bootstrap")
    assert [found.ci_lower, found.ci_upper] == pytest.approx(np.quantile(levels, [0.025, 0.975]), abs=0.4 * found.se)
    assert tc.fit_gev(maxima(100)).return_level(50, interval="bootstrap").ci_upper == found.ci_upper
    assert tc.fit_gev(maxima(100), seed=1).return_level(50, interval="bootstrap").ci_upper != found.ci_upper


def test_simulated_intervals_for_a_long_sample_agree_with_the_profile():
    fit = tc.fit_gev(maxima(20_000))
    profile, simulated = (fit.return_level(100, interval=kind) for kind in ("profile", "bootstrap"))
    assert simulated.ci_upper - simulated.ci_lower == pytest.approx(profile.ci_upper - profile.ci_lower, rel=0.12)


def test_a_period_far_beyond_the_data_says_so_beside_the_number():
    fit = tc.fit_gev(maxima())
    assert not fit.return_level(100).warnings and "100 (in blocks)" in fit.return_level(100).headline()
    assert "far beyond the data" in fit.return_level(10_000).headline()
    assert list(fit.return_level([10, 10_000]).table["caution"]) == ["", "far beyond the data"]
    assert "far beyond the data" in tc.fit_gpd(losses(), 2).quantile(0.999999).headline()


def test_shape_of_one_and_a_half_marks_pwm_and_has_no_shortfall():
    x = losses(shape=1.5, seed=1)
    assert tc.fit_gpd(x, 0, method="pwm").findings[0].code == "moment_shape_range"
    fit = tc.fit_gpd(x, 0)
    assert fit.ci_lower["shape"] < 1.5 < fit.ci_upper["shape"] and not fit.warnings
    shortfall = fit.expected_shortfall(0.99)
    assert shortfall.estimate == np.inf and shortfall.findings[0].code == "infinite_mean"


def test_a_likelihood_without_a_maximum_is_an_error_whose_remedy_works():
    x = np.random.default_rng(0).beta(2, 0.5, 40)
    with pytest.raises(FitError, match="no maximum.*lmoments"):
        tc.fit_gev(x)
    assert tc.fit_gev(x, method="lmoments").shape < -0.5


@pytest.mark.parametrize("scale", [0.03, 0.06, 0.2])
def test_rounded_short_records_are_fitted_or_refused_for_their_ties(scale):
    for seed in range(20):
        x = np.random.default_rng(seed).gumbel(4, scale, 24).round(1)
        try:
            assert x.min() < tc.fit_gev(x).return_level(10).estimate < x.max() + 20 * scale
        except ValueError as error:
            assert "ties" in str(error)


def test_an_isolated_value_is_named():
    x = pd.Series(maxima(), index=range(1950, 2010))
    low = tc.fit_gev(x.mask(x.index == 1960, -9876))
    assert low.findings[0].code == "low_outliers"
    assert low.findings[0].values == {"rows": ("1960",), "n_rows": 1, "observed": (-9876,)}
    assert low.shape == pytest.approx(tc.fit_gev(x.drop(1960)).shape, abs=1e-7)
    high = tc.fit_gev(x.mask(x.index == 1960, 9876))
    assert high.findings[0].code == "isolated_extremes"
    assert high.findings[0].values == {"rows": ("1960",), "n_rows": 1, "observed": (9876,)}
    assert high.findings[0] in high.return_level(10).findings


def test_a_poor_fit_and_bunched_exceedances_are_warned_of():
    rng = np.random.default_rng(0)
    assert tc.fit_gev(rng.normal(size=500) + 6 * (rng.random(500) < 0.4)).findings[0].code == "poor_fit"
    storms = np.repeat(losses(1000), 4) * rng.uniform(0.95, 1, 4000)
    assert tc.fit_gpd(storms, 3).findings[0].code == "clustered_exceedances"
    assert not tc.fit_gpd(storms, 3, run_length=3).warnings
    assert not tc.fit_gpd(np.sort(losses()), 3).warnings


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tc.fit_gev(np.full(30, 2.5)), "tied at 2.5.*constant"),
        (lambda: tc.fit_gev([1.0, 2.0]), "2 values.*at least 10"),
        (lambda: tc.fit_gev([*maxima(), np.inf]), "row 60"),
        (lambda: tc.fit_gev(maxima(), method="pwm"), "lmoments"),
        (lambda: tc.fit_gpd(np.arange(50.0), 70), "threshold 70.*49.*Lower"),
        (lambda: tc.fit_gpd(np.arange(50.0), 46), "leaves 3 values of 50"),
        (lambda: tc.fit_gpd(np.full(30, 2.5)), "constant at 2.5"),
        (lambda: tc.fit_gpd(losses(), 1, threshold_quantile=0.9), "does not apply"),
        (lambda: tc.fit_gpd(losses(), 3).return_level(2), "observations_per_period"),
        (lambda: tc.fit_gpd(losses(), 3).exceedance_probability(1), "below the threshold"),
        (lambda: tc.fit_gpd(losses(), 3).expected_shortfall(100), "period="),
        (lambda: tc.fit_gev(maxima()).expected_shortfall(0.99), "fit_gpd"),
        (lambda: tc.fit_gev(maxima()).return_level(1), "above 1"),
        (lambda: tc.fit_gev(maxima()).return_level([10, np.nan]), "blanks"),
        (lambda: tc.fit_gev(maxima()).return_level(10, n_draws=500), "does not apply"),
        (lambda: tc.fit_gev(maxima(), method="lmoments").return_level(10, interval="profile"), "fiducial"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize(
    ("fit", "options"),
    [
        (tc.fit_gev, {}),
        (tc.fit_gev, {"method": "lmoments"}),
        (tc.fit_gpd, {}),
        (tc.fit_gpd, {"threshold_quantile": 0.7, "run_length": 1, "method": "pwm"}),
    ],
)
def test_groups_match_separate_fits_and_a_failure_is_a_row(fit, options):
    sizes = {"a": 200, "b": 3, "c": 450, "d": 20}
    table = pd.DataFrame({"site": np.repeat(list(sizes), list(sizes.values())), "peak": maxima(673)})
    table.loc[(table["site"] == "d") | (table.index == 7), "peak"] = np.nan
    table = table.sample(frac=1, random_state=0)
    fits = fit("peak", data=table, by="site", **options)
    levels = fits.return_level([20, 100])
    assert list(fits.errors) == ["b", "d"] and list(fits.to_frame()["site"]) == list(sizes)
    assert np.isnan(levels.estimate[1]).all() and list(levels.table["site"]) == list("aabbccdd")
    for line, site in ((0, "a"), (2, "c")):
        alone = fit(table["peak"][table["site"] == site], **options)
        assert [fits[site].shape, fits.table["shape"][line]] == pytest.approx([alone.shape] * 2, abs=1e-7)
        np.testing.assert_allclose(levels.ci_upper[line], alone.return_level([20, 100]).ci_upper, rtol=1e-6)
    with pytest.raises(FitError, match="'b'"):
        fits["b"]


def test_many_groups_keep_their_order_across_tasks():
    x = maxima(2500 * 30).reshape(2500, 30)
    x[1700] = 1.0
    fits = tc.fit_gev(x.ravel(), by=np.repeat(np.arange(2500), 30), n_jobs=2)
    assert "constant" in fits.errors["1700"]
    assert fits[2400].return_level(50).ci_upper == pytest.approx(tc.fit_gev(x[2400]).return_level(50).ci_upper)


@pytest.mark.parametrize("by", [None, np.arange(600) % 3])
@pytest.mark.parametrize("fit", [tc.fit_gev, tc.fit_gpd])
def test_a_saved_fit_answers_as_before(fit, by, tmp_path):
    first = fit(maxima(600), by=by)
    first.save(tmp_path / "fit.tc")
    second = tc.load(tmp_path / "fit.tc")
    assert json.dumps(second.to_dict(), allow_nan=False) == json.dumps(first.to_dict())
    assert second.return_level(100).to_dict() == first.return_level(100).to_dict()


def test_a_daily_series_given_as_maxima_is_sent_to_block_maxima():
    rng = np.random.default_rng(0)
    rain = (rng.exponential(6, 3000) * (rng.random(3000) < 0.55)).round(1)
    with pytest.raises(FitError, match="take block_maxima first"):
        tc.fit_gev(rain)
