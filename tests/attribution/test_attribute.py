"""Event attribution on one record: against World Weather Attribution's answers, SciPy, and its own invariances."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from typer.testing import CliRunner

import tailcause as tc
from tailcause.cli.app import app

CLIMATES = {"factual": 1.0, "counterfactual": 0.3}


def record(seed, n=70, shape=-0.1):
    rng = np.random.default_rng(seed)
    gmst, enso = np.linspace(0, 1, n) ** 2, rng.normal(size=n)
    heat = 30 + 2 * gmst + stats.genextreme.rvs(-shape, size=n, random_state=rng)
    return pd.DataFrame({"year": 1950 + np.arange(n), "heat": heat, "gmst": gmst, "enso": enso})


def three(interval):
    return np.array([interval.estimate, interval.ci_lower, interval.ci_upper])


@pytest.mark.parametrize(
    ("name", "event", "factual", "effect", "answers"),
    [
        ("melbourne", 46.7, 0.646875, "shift", (173.6, np.inf, 2.356)),
        ("carcassonne", 41.9, 0.577708, "shift", (55.20, 2.449, 1.612)),
        ("fort_collins", 4.63, 0.460625, "proportional", (47.57, 1.509, 0.427)),
    ],
)
def test_real_events_agree_with_world_weather_attribution(real_table, name, event, factual, effect, answers):
    table = real_table(name)
    time, outcome = table.columns[:2]
    a = tc.attribute(outcome, "gmst", data=table, time=time, event=event, factual=factual, offset=-0.5, effect=effect)
    found = a.return_period.estimate, a.probability_ratio.estimate, a.intensity_change.estimate
    assert found == pytest.approx(answers, rel=0.002) and not a.findings
    assert ("infinite ratio" in a.headline()) == (name == "melbourne") and 0 < a.probability_ratio.ci_lower < np.inf
    assert a.percent_change.estimate == pytest.approx(100 * found[2] / (event - found[2]))


LAWS = {
    "gev": lambda m, s, k: stats.genextreme(-k, m, s),
    "gumbel": lambda m, s: stats.gumbel_r(m, s),
    "normal": lambda m, s: stats.norm(m, s),
    "lognormal": lambda m, s: stats.lognorm(s, scale=m),
    "gamma": lambda m, s: stats.gamma(s**-2, scale=m * s**2),
}


@pytest.mark.parametrize("family", LAWS)
@pytest.mark.parametrize("minima", [False, True])
def test_a_proportional_fit_is_scipys_likelihood_at_its_maximum(family, minima):
    d = record(0).eval("flow = heat - 27")
    event, sign = 3.0 if minima else 8.0, -1 if minima and family in ("gev", "gumbel") else 1
    a = tc.attribute(
        "flow", "gmst", data=d, event=event, effect="proportional", family=family, minima=minima, **CLIMATES
    )

    def law(p):
        return LAWS[family](sign * p[1], *p[2:])

    def loglik(p):
        factor = np.exp(p[0] * (d["gmst"] - 1))
        return np.sum(law(p).logpdf(sign * d["flow"] / factor) - np.log(factor))

    best = a.parameters["estimate"].to_numpy()
    assert loglik(best) == pytest.approx(a.loglik)
    assert np.abs(optimize.approx_fprime(best, loglik, 1e-7)).max() < 0.01
    beyond = law(best).cdf if minima and sign > 0 else law(best).sf
    now, then = beyond(sign * event * np.exp([0, 0.7 * best[0]]))
    assert (a.return_period.estimate, a.probability_ratio.estimate) == pytest.approx((1 / now, now / then))


def test_a_normal_shift_has_the_interval_of_least_squares():
    d = record(1, 25)
    a = tc.attribute("heat", "gmst", data=d, event=34, effect="shift", family="normal", **CLIMATES)
    line = stats.linregress(d["gmst"], d["heat"])
    expected = 0.7 * (line.slope + stats.t.ppf(0.975, 23) * line.stderr * np.array([0, -1, 1]))
    assert three(a.intensity_change) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(("seed", "n", "shape"), [(2, 70, 0.1), (33, 25, 0.3)])
def test_the_ratios_limits_are_those_of_a_plain_profile(seed, n, shape):
    d = record(seed, n, shape)
    a = tc.attribute("heat", "gmst", data=d, event=35, effect="shift", **CLIMATES)

    def loss(p, ratio):
        now, then = (stats.genextreme.isf(np.exp(p[0]) / each, -p[2], scale=np.exp(p[1])) for each in (1, ratio))
        location = 35 - now + (then - now) / 0.7 * (d["gmst"] - 1)
        return min(-stats.genextreme.logpdf(d["heat"], -p[2], location, np.exp(p[1])).sum(), 1e9)

    for limit in three(a.probability_ratio)[1:]:
        starts = [-2.5, 0, 0.05], [-1.4, -0.2, 1.6]  # a short record's profile can have a second top, at a large shape
        least = min(optimize.minimize(loss, start, (limit,), "Nelder-Mead").fun for start in starts)
        critical = n * np.log1p(stats.t.ppf(0.975, n - 3) ** 2 / (n - 3))
        assert 2 * (a.loglik + least) == pytest.approx(critical, abs=0.1)


def test_minima_mirror_maxima_and_swapping_the_climates_inverts_the_ratio():
    d, options = record(3), {"effect": "shift"}
    hot = tc.attribute(d["heat"], d["gmst"], event=34, **CLIMATES, **options)
    cold = tc.attribute(
        5 - 1.8 * d["heat"], 10 * d["gmst"], event=5 - 1.8 * 34, factual=10, offset=-7, minima=True, **options
    )
    back = tc.attribute(d["heat"], d["gmst"], event=34, factual=0.3, counterfactual=1, **options)
    assert three(cold.probability_ratio) == pytest.approx(three(hot.probability_ratio), rel=0.01)
    assert three(cold.intensity_change) == pytest.approx(-1.8 * three(hot.intensity_change)[[0, 2, 1]], rel=0.01)
    assert three(back.probability_ratio)[[0, 2, 1]] == pytest.approx(1 / three(hot.probability_ratio), rel=0.02)


def test_an_event_is_named_by_its_year_held_at_its_covariates_and_left_out():
    d = record(4).eval("heat = heat + enso")
    row, options = d.iloc[60], {"data": d, "effect": "shift", "offset": -1.2}
    named = tc.attribute("heat", "gmst", "enso", time="year", event_year=2010, exclude_event=True, **options)
    options |= {"data": d.drop(60), "event": row["heat"], "factual": row["gmst"], "at": {"enso": row["enso"]}}
    spelt = tc.attribute("heat", "gmst", "enso", **options)
    pd.testing.assert_frame_equal(named.to_frame(), spelt.to_frame(), rtol=1e-3)
    assert "below the record's range" in named.summary()
    usual, warm = (named.return_level(50, at={"enso": each}) for each in (0, 1))
    assert warm.estimate - usual.estimate == pytest.approx(named.parameters["estimate"][1], rel=1e-3)
    assert named.probability(usual.ci_upper, at={"enso": 0}).ci_upper == pytest.approx(0.02, rel=0.02)


@pytest.mark.parametrize("exclude_event", [False, True])
def test_a_blank_covariate_in_the_events_year_is_its_median(exclude_event):
    d = record(4, shape=0.1)
    row = d["heat"].idxmax()
    d.loc[row, "enso"] = np.nan
    options = {
        "time": "year",
        "event_year": 1950 + row,
        "effect": "shift",
        "offset": -1,
        "exclude_event": exclude_event,
    }
    blank, filled = (tc.attribute("heat", "gmst", "enso", data=each, **options) for each in (d, d.fillna(d.median())))
    pd.testing.assert_frame_equal(blank.to_frame(), filled.to_frame())
    assert any("blank for the event" in note for note in blank.notes)
    assert blank.return_level(10, at={"enso": 1}) == filled.return_level(10, at={"enso": 1})


def test_an_event_that_is_certain_in_one_climate_has_the_other_chance_as_its_ratio():
    options = {"data": record(2, shape=0.1), "event": 33, "effect": "shift"}
    later = tc.attribute("heat", "gmst", factual=30, counterfactual=0.5, **options)
    assert three(later.return_period) == pytest.approx(1)
    assert three(later.probability_ratio) == pytest.approx(three(later.counterfactual_return_period))


def test_dated_peaks_of_water_years_are_named_by_those_years():
    d = record(5)
    d["date"] = [f"{year - 1}-11-20" if year % 3 else f"{year}-02-10" for year in d["year"]]
    options = {"data": d, "event_year": 2000, "effect": "shift", "offset": -0.5}
    dated = tc.attribute("heat", "gmst", time="date", start_month=10, **options)
    pd.testing.assert_frame_equal(dated.to_frame(), tc.attribute("heat", "gmst", time="year", **options).to_frame())
    assert "water year" in tc.block_maxima("heat", "date", data=d).summary()


def test_peaks_of_a_daily_series_give_periods_in_years():
    days = pd.date_range("1980", "2019-12-31")
    gmst = (days.year.to_numpy() - 1980) / 39
    rain = np.exp(0.2 * gmst) * stats.genpareto.rvs(0.1, size=len(days), random_state=5)
    now, then = stats.genpareto.sf(18 / np.exp([0.2, 0.06]), 0.1)
    options = {"time": days.to_numpy(), "event": 18, "effect": "proportional", **CLIMATES}
    peaks, maxima = tc.attribute(rain, gmst, family="gpd", **options), tc.attribute(rain, gmst, **options)
    for a in (peaks, maxima):
        assert a.span == "year" and a.return_period.ci_lower < 1 / (365.25 * now) < a.return_period.ci_upper
        assert a.probability_ratio.ci_lower < now / then < a.probability_ratio.ci_upper < np.inf
    assert len(peaks.plot().axes) == 2


def test_an_event_that_neither_climate_allows_has_no_ratio_and_says_so():
    a = tc.attribute("heat", "gmst", data=record(6, shape=-0.4), event=45, effect="shift", **CLIMATES)
    assert np.isnan(a.probability_ratio.estimate) and "no chance" in a.headline() and a.intensity_change.ci_lower > 0


def test_values_that_follow_one_another_or_the_wrong_family_are_reported():
    d = record(7, 150).eval("heat = heat + 2 * sin(year / 4)")
    cycle = tc.attribute("heat", "gmst", data=d, event=35, effect="shift", **CLIMATES)
    heavy = tc.attribute(
        "heat", "gmst", data=record(7, 150, 0.4), event=35, effect="shift", family="normal", **CLIMATES
    )
    assert [each.findings[0].code for each in (cycle, heavy)] == ["persistent_values", "poor_fit"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"effect": None}, "effect is missing"),
        ({"family": "gamma"}, "cannot shift"),
        ({"above": 31}, "above does not apply"),
        ({"factual": None}, "Name the event"),
        ({"offset": -1}, "in one way"),
        ({"counterfactual": 1}, "both climates"),
        ({"event_year": 2000}, "needs time"),
        ({"event_year": 1900, "time": "year"}, "no complete value is of that year"),
        ({"exclude_event": True}, "not in the record"),
        ({"at": {"nao": 0}}, "not among the covariates"),
        ({"months": "6-8", "time": "year"}, "months does not apply"),
        ({"data": record(0, 12)}, "at least 15"),
        ({"data": record(0).eval("year = year // 10"), "time": "year"}, "one value a year"),
        ({"data": record(0).eval("heat = heat - 31"), "effect": "proportional"}, "above zero"),
    ],
)
def test_refusals_name_their_cause(change, message):
    with pytest.raises(tc.InputError, match=message):
        tc.attribute("heat", "gmst", **{"data": record(0), "event": 34, "effect": "shift", **CLIMATES} | change)


def test_the_command_goes_from_a_daily_file_to_json_a_page_and_a_saved_file(tmp_path):
    days, rng = pd.date_range("1980", "2019-12-31"), np.random.default_rng(8)
    table = pd.DataFrame({"date": days, "gmst": (days.year - 1980) / 40, "enso": rng.normal(size=41)[days.year - 1980]})
    table["heat"] = (20 + 8 * np.cos(days.day_of_year / 58.1) + 2 * table["gmst"] + rng.normal(size=len(days))).round(2)
    table.to_csv(tmp_path / "days.csv", index=False)
    flags = "--outcome heat --driver gmst --time date --months 12-2 --effect shift --event-year 2015 --offset -1.2"
    flags += " --covariates enso --at enso=0.5 --json"
    files = [str(tmp_path / "days.csv"), "--report", str(tmp_path / "page.html"), "--save", str(tmp_path / "a.tc")]
    printed = json.loads(CliRunner().invoke(app, ["attribute", *files, *flags.split()]).stdout)
    summer = table[table["date"].between("2014-12-01", "2015-02-28")]
    saved = tc.load(tmp_path / "a.tc")
    assert printed["event"] == summer["heat"].max() and printed["diagnostics"]["n_values"] == 39
    by_hand = table[table["date"].dt.month.isin([12, 1, 2])]
    by_hand = by_hand.groupby((by_hand["date"] + pd.DateOffset(months=1)).dt.year).agg(heat=("heat", "max"))
    slope = stats.linregress(np.arange(39) / 40, by_hand["heat"].iloc[1:-1]).slope
    assert printed["intensity_change"]["estimate"] == pytest.approx(1.2 * slope, abs=0.4)
    assert saved.headline() == printed["headline"] and saved.return_level(100).estimate > printed["event"]
    assert "A protocol for probabilistic" in (tmp_path / "page.html").read_text()


def test_merging_the_days_that_are_no_peak_leaves_the_answer(monkeypatch):
    rng = np.random.default_rng(9)
    driver = rng.uniform(0, 1, 1500)
    rain = np.exp(0.5 * driver) * rng.pareto(8, 1500)
    options = {"family": "gpd", "above": 0.4, "event": 1, "effect": "proportional", **CLIMATES}
    merged = tc.attribute(rain, driver, **options)
    monkeypatch.setattr(type(merged.study), "merged", lambda study: study)
    whole = tc.attribute(rain, driver, **options)
    assert len(merged.study.y) < 250 and len(whole.study.y) == merged.study.n_rows == 1500
    pd.testing.assert_frame_equal(merged.to_frame(), whole.to_frame(), rtol=5e-3)


def test_a_record_in_blocks_and_its_covariates_give_least_squares(monkeypatch):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(300, 4))
    y = design @ [1, 0.5, -2, 0] + rng.normal(size=300)
    monkeypatch.setattr("tailcause.attribution.records.BLOCK", 128)
    options = {"family": "normal", "effect": "shift", "event": 4, "factual": 1, "counterfactual": 0}
    found = tc.attribute(y, design[:, 0], design[:, 1:], **options).parameters[:4]
    design = np.column_stack([design, np.ones(300)])
    slopes, squares = np.linalg.lstsq(design, y)[:2]
    np.testing.assert_allclose(found["estimate"], slopes[:4], atol=1e-5)
    errors = np.sqrt(np.linalg.inv(design.T @ design).diagonal() * squares / 300)
    np.testing.assert_allclose(found["se"], errors[:4], rtol=1e-3)
