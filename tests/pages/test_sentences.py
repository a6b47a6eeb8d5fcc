"""Sentences and pictures that must agree with the numbers beside them."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import genextreme

import tailcause as tc
from tailcause.data.scaling import bin_edges
from tailcause.dose.advice import tail_advice


@pytest.mark.parametrize(
    ("shape", "said"), [(-0.38, "tail is bounded"), (0, "may or may not be bounded"), (0.4, "power law of index 2.")]
)
@pytest.mark.parametrize("method", ["mle", "lmoments"])
def test_a_shape_is_worded_by_its_interval(shape, said, method):
    summary = tc.fit_gev(genextreme.ppf(np.arange(0.5, 300) / 300, -shape), method=method).summary()
    assert said in " ".join(summary.split()) and "heavy" not in summary


def test_a_shape_barely_above_zero_is_not_called_a_heavy_tail():
    rng = np.random.default_rng(0)
    advice = tail_advice(1 + rng.pareto(12, 2000), rng.random((2000, 1)))
    assert advice.hill_alpha > 10 and advice.shape > 0 and advice.favours == "quantile"
    assert "does not show a heavy tail" in advice.reason


@pytest.mark.parametrize("estimator", [tc.cate, tc.dose_response])
@pytest.mark.parametrize("method", ["mean", "shift"])
def test_outliers_are_not_called_rejected_when_the_estimate_uses_them(estimator, method):
    d = tc.datasets.binary(n=300, contamination=0.1)
    result = estimator(d.Y, d.T, d.X, method=method)
    summary, (title,) = " ".join(result.summary().split()), result.notable_rows()
    assert "reject" not in summary + title
    assert ("uses every row" in summary) == ("includes" in title) == (method == "mean")


def test_earnings_with_a_heap_at_zero_are_not_taken_for_a_site():
    rng = np.random.default_rng(0)
    earnings = rng.exponential(size=2000) * (rng.random(2000) < 0.3)
    treated = rng.random(2000) < 0.6 * np.exp(-3 * earnings)
    result = tc.cate(rng.normal(size=2000), treated, pd.DataFrame({"earnings": earnings}), trim=0.05)
    assert [each.values["site"] for each in result.findings if each.code == "trimmed"] == [None]


def test_a_covariate_of_the_site_is_taken_for_one():
    rng = np.random.default_rng(0)
    height, treated = (np.repeat(each, 100) for each in (rng.normal(size=12), np.arange(12) % 2))
    with pytest.raises(tc.InputError, match="share a value of height .* give clusters"):
        tc.cate(rng.normal(size=1200), treated, pd.DataFrame({"height": height}))


@pytest.mark.parametrize(
    "values", [np.arange(18.0, 91), np.arange(150.0), np.arange(0, 7.01, 0.1), np.arange(20.0) * 5]
)
def test_evenly_spread_round_values_make_a_level_histogram(values):
    counts = np.histogram(values, bin_edges(values, values.min(), values.max(), 60))[0]
    assert counts.sum() == len(values) and len(set(counts[:-1])) == 1 and len(counts) <= 60


def test_the_plot_of_a_whole_number_dose_has_no_false_heaps():
    years = np.arange(700) % 70
    figure = tc.dose_response(years + np.random.default_rng(0).normal(size=700), years).plot()
    assert {bar.get_height() for panel in figure.axes for bars in panel.containers for bar in bars} == {20}


def test_many_clusters_have_a_short_summary_that_shows_the_largest():
    flow = np.random.default_rng(0).exponential(size=5000)
    clusters = tc.decluster(flow, 3)
    assert len(clusters.to_frame()) > 200 and len(clusters.summary().splitlines()) < 20
    assert clusters.details()[-1]["maximum"].iloc[0] == flow.max()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_low_flow_beyond_zero_is_marked(sign):
    lows = np.linspace(0.05, 3, 40)
    fit = tc.fit_gev(sign * lows, method="lmoments")
    rare, usual = (fit.quantile(0.5 - sign * away) for away in (0.49, 0.2))
    assert sign * rare.estimate < 0 and "level_across_zero" in [each.code for each in rare.findings]
    assert not usual.findings


def test_a_title_gives_the_period_before_the_number(tmp_path):
    d = tc.datasets.maxima("scale_effect", n=300)
    tc.structural_dml(d.Y, d.T, target="return_level", period=[10, 100]).report(tmp_path / "page.html")
    assert "<title>At a return period of 100 blocks, the change in the return level" in (
        tmp_path / "page.html"
    ).read_text("utf-8")
