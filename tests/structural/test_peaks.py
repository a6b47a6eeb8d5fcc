"""The gpd family: the rate and the size of peaks over a threshold."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit
from typer.testing import CliRunner

import tailcause as tc
from tailcause.cli.app import app

LEVEL = {"target": "return_level", "period": 500}


def rows(seed=0, n=3000, shape=0.15):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    t = 1.0 * (x + rng.normal(size=n) > 0)
    size = np.exp(0.3 * x + 0.3 * t) * stats.genpareto.rvs(shape, size=n, random_state=rng)
    y = np.where(rng.random(n) < expit(-2 + 0.7 * x + 0.4 * t), 5 + size, rng.uniform(0, 5, n))
    return pd.DataFrame({"y": y, "t": t, "x": x, "date": pd.date_range("2001", periods=n)})


def fit(table, covariates="x", **options):
    return tc.structural_dml("y", "t", covariates, "gpd", **{"data": table, "above": 5, **options})


def mixture(result, t, among=slice(None)):
    """The fitted chance that a row passes z."""
    alpha, beta, gamma, delta, shape = result.theta_hat[among].T
    return lambda z: np.mean(expit(gamma + delta * t) * stats.genpareto.sf(z, shape, 5, np.exp(alpha + beta * t)))


def test_fort_collins_agrees_with_extremes(shared_data):
    rain = pd.read_csv(shared_data / "fort_collins.csv", parse_dates=["date"])
    angle = 2 * np.pi * rain["date"].dt.day_of_year / 365.25
    r = tc.structural_dml(rain["rain"], rain["gmst"], np.c_[np.sin(angle), np.cos(angle)], "gpd", above=0.395)
    assert r.diagnostics["n_peaks"] == 1061 and r.estimate == pytest.approx(0.1048, abs=0.151 / 4)
    assert r.theta_hat[:, -1].mean() == pytest.approx(0.1787, abs=0.038 / 4)


def test_both_the_rate_and_the_scale_are_adjusted():
    table = rows()
    for target, truth in (("beta", 0.3), ("delta", 0.4)):
        adjusted, plain = fit(table, target=target), fit(table, None, target=target)
        assert adjusted.ci_lower < truth < adjusted.ci_upper and plain.ci_lower > truth


@pytest.mark.parametrize("estimand", ["ate", "att"])
def test_a_return_level_is_the_quantile_of_all_rows_together(estimand):
    table = rows(1)
    r = fit(table, model="constant", estimand=estimand, **LEVEL)
    among = (table["t"] == 1) | (estimand == "ate")
    levels = [optimize.brentq(lambda z, t=t: mixture(r, t, among)(z) - 1 / 500, 5, 1e4) for t in (0, 1)]
    assert r.levels["estimate"].tolist() == pytest.approx(levels, rel=1e-3 if estimand == "ate" else 0.02)
    assert r.span == "row" and "500-row return level" in r.headline()


def test_the_error_of_a_return_level_is_the_delta_methods():
    table = rows(2)
    r = fit(table, None, **LEVEL)
    peaks = table[table["y"] > 5]

    def change(p):
        return np.diff(
            [stats.genpareto.isf(1 / 500 / expit(p[2] + p[3] * t), p[4], 5, np.exp(p[0] + p[1] * t)) for t in (0, 1)]
        )[0]

    def losses(p):
        size = stats.genpareto.logpdf(peaks["y"], p[4], 5, np.exp(p[0] + p[1] * peaks["t"])).sum()
        return -size - stats.bernoulli.logpmf(table["y"] > 5, expit(p[2] + p[3] * table["t"])).sum()

    best = r.theta_hat[0]
    hessian = optimize.approx_fprime(best, lambda p: optimize.approx_fprime(p, losses, 1e-4), 1e-4)
    slope = optimize.approx_fprime(best, change)
    assert r.se == pytest.approx(np.sqrt(slope @ np.linalg.solve(hessian, slope)), rel=0.1)


def test_dated_rows_give_years_and_the_three_targets_agree():
    table, options = rows(3), {"time": "date", "at": 1, "model": "constant"}
    level = fit(table, target="return_level", period=20, **options)
    chance = fit(table, target="exceedance", threshold=level.estimate, **options)
    shortfall = fit(table, target="expected_shortfall", period=20, **options)
    passed = mixture(level, 1)
    assert passed(level.estimate) == pytest.approx(1 / (20 * 365.25), rel=0.01)
    assert chance.estimate == pytest.approx(1 - np.exp(-1 / 20), rel=0.01) and "in a year" in chance.headline()
    beyond = level.estimate + np.geomspace(1e-4, 1e4, 400)
    mean = level.estimate + np.trapezoid([passed(z) for z in beyond], beyond) / passed(level.estimate)
    assert shortfall.estimate == pytest.approx(mean, rel=0.01)
    assert "beyond the 8 years observed" in level.headline()


def test_minima_mirror_maxima_in_any_units():
    table = rows(4, shape=-0.2)
    high, low = fit(table, **LEVEL), fit(table.eval("y = 7 - 10 * y"), above=-43, minima=True, **LEVEL)
    assert (low.estimate, low.se) == pytest.approx((-10 * high.estimate, 10 * high.se), rel=1e-3)


def test_a_season_that_drives_the_treatment_is_adjusted_for():
    table, rng = rows(5, 6000), np.random.default_rng(5)
    wave = np.cos(2 * np.pi * table["date"].dt.day_of_year / 365.25)
    table["t"], table["y"] = wave + rng.normal(size=6000), np.exp(0.7 * wave) * rng.exponential(2, 6000)
    adjusted, plain = (fit(table, None, time="date", season=each, target="delta") for each in (True, False))
    assert adjusted.ci_lower < 0 < adjusted.ci_upper and plain.ci_lower > 0


def test_declustering_keeps_the_peaks_that_decluster_does():
    table = rows(6)
    peaks = tc.decluster(table["y"], 5, 2).to_frame()
    assert fit(table.sample(frac=1, random_state=0), time="date", run_length=2).diagnostics["n_peaks"] == len(peaks)


def test_a_threshold_is_chosen_and_a_wrong_one_is_refused():
    table = rows(7)
    assert 4.5 < fit(table, above=None).diagnostics["above"] < 8
    with pytest.raises(tc.FitError, match="more extreme threshold"):
        fit(table.assign(y=np.random.default_rng(0).normal(7, 1, len(table))), **LEVEL)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"above": 1000}, "leaves nothing"),
        ({"above": 10}, "gpd family needs"),
        ({"above": -1}, "how often"),
        ({"season": True}, "without time"),
        ({"effect": "proportional"}, "does not apply to the gpd"),
        ({"published": True}, "to the gpd family"),
        ({"target": "mean"}, "no target 'mean'"),
        ({"target": "return_level", "period": 3}, "longer period"),
        ({"target": "exceedance", "threshold": 4}, "not beyond 5"),
    ],
)
def test_refusals_name_their_cause(options, message):
    with pytest.raises(tc.InputError, match=message):
        fit(rows(n=1000), **options)


def test_other_families_refuse_a_threshold():
    with pytest.raises(tc.InputError, match="unless family='gpd'"):
        tc.structural_dml("y", "t", data=rows(n=100), above=5)


def test_the_command_writes_json_a_page_and_a_saved_file(tmp_path):
    rows(8).to_csv(tmp_path / "days.csv", index=False)
    flags = "--outcome y --treatment t --covariates x --family gpd --above 5 --time date --season year --run-length 1"
    flags += " --target return_level --period 10,50 --json"
    files = [str(tmp_path / "days.csv"), "--report", str(tmp_path / "page.html"), "--save", str(tmp_path / "a.tc")]
    printed = json.loads(CliRunner().invoke(app, ["effect", *files, *flags.split()]).stdout)
    assert printed["span"] == "year" and tc.load(tmp_path / "a.tc").headline() == printed["headline"]
    assert "Models for exceedances" in (tmp_path / "page.html").read_text()


def test_peaks_that_come_in_runs_are_named_unless_they_count_once():
    table = rows(n=1500)
    floods = table.loc[table.index.repeat(3)].assign(date=pd.date_range("2001", periods=4500))
    floods["y"] *= np.random.default_rng(0).uniform(0.95, 1.05, 4500)
    for data, options, named in ((floods, {}, True), (floods, {"run_length": 1}, False), (table, {}, False)):
        found = fit(data, time="date", **options).findings
        assert ("clustered_exceedances" in [each.code for each in found]) == named
