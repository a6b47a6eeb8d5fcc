"""Sensitivity benchmarked against covariates: against sensemakr, least squares, and a confounder really left out."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit
from typer.testing import CliRunner

import tailcause as tc
from tailcause.cli.app import app
from tailcause.inference.sensitivity import shares_like

SEEN = ["x", "other", "noise"]


def twins(n, slope=0.6, dose=False, noise="normal"):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n, 4)), columns=[*SEEN, "twin"])
    both = table["x"] + table["twin"]
    pull = 0.5 * both + 0.3 * table["other"]
    t = rng.normal(pull) if dose else rng.binomial(1, expit(pull))
    index = 0.5 * t + slope * both + 0.5 * table["other"]
    return table.assign(t=t, y=rng.binomial(1, expit(index)) if noise == "logit" else getattr(rng, noise)(index))


def partial_r2(formula, table, name):
    fit = smf.ols(formula, table).fit()
    return fit.tvalues[name] ** 2 / (fit.tvalues[name] ** 2 + fit.df_resid)


def test_the_shares_are_those_of_sensemakr():
    """For `female` in the Darfur survey, at 1 and 3 times; and for a covariate that predicts the treatment well."""
    assert shares_like(0.1090339, 0.00908107, 1) == pytest.approx((0.124641, 0.009164), abs=1e-6)
    assert shares_like(0.1090339, 0.00908107, 3) == pytest.approx((0.374050, 0.027493), abs=1e-6)
    assert shares_like(0.1, 0.2, 2.5) == pytest.approx((0.64165, 0.625), abs=1e-5)


@pytest.mark.parametrize("n", [250, 3000])
def test_a_linear_model_has_the_partial_r2_of_least_squares(n):
    table = twins(n, dose=True)
    lines = tc.structural_dml("y", "t", SEEN, "linear", data=table, benchmark=["x", "noise"]).benchmarks
    for name, outcome, treatment in lines.to_numpy():
        assert outcome == pytest.approx(partial_r2("y ~ t + x + other + noise", table, name), abs=0.015)
        assert 0 <= treatment - partial_r2("t ~ x + other + noise", table, name) + 1e-9 < 0.015


@pytest.mark.parametrize(
    ("fit", "options", "design"),
    [
        (tc.cate, {}, {"slope": -0.6}),
        (tc.structural_dml, {"family": "linear"}, {"dose": True}),
        (tc.structural_dml, {"family": "gumbel"}, {"noise": "gumbel"}),
        (tc.structural_dml, {"family": "logit", "target": "mean"}, {"noise": "logit"}),
    ],
)
def test_the_bound_matches_the_bias_from_leaving_out_a_twin(fit, options, design):
    table = twins(4000, **design)
    short = fit("y", "t", SEEN, data=table, benchmark=["x", "noise"], **options)
    bias = abs(short.estimate - fit("y", "t", [*SEEN, "twin"], data=table, **options).estimate)
    like_x, like_noise = short.sensitivity().benchmarks["upper"] - short.estimate
    assert 0.8 * bias < like_x < 1.4 * bias and like_noise < 0.05 * bias


def test_a_covariate_that_moves_only_the_scale_counts_for_a_return_level():
    table = twins(2000, slope=0)
    table["y"] = table["t"] + np.exp(0.5 * table["x"]) * np.random.default_rng(1).gumbel(size=2000)
    level, location = (
        tc.structural_dml("y", "t", SEEN, "gumbel", data=table, benchmark="x", **options).benchmarks["outcome_r2"][0]
        for options in ({"target": "return_level", "period": 50}, {})
    )
    assert level > 0.15 and location < 0.02


@pytest.fixture(scope="module")
def result():
    return tc.cate("y", "t", SEEN, data=twins(300), benchmark=["x", ["x", "other"]])


def test_the_multiple_that_is_needed_reaches_the_null(result):
    options = {"null": 0.1, "correlation": 0.8}
    line = result.sensitivity(**options).benchmarks.iloc[0]
    for needed, limit in (("times_to_null", "lower"), ("times_to_null_ci", "ci_lower")):
        assert result.sensitivity(**options, times=line[needed]).benchmarks[limit][0] == pytest.approx(0.1)
    stated = result.sensitivity(line["outcome_share"], line["treatment_share"], **options)
    assert (stated.lower, stated.ci_upper) == pytest.approx((line["lower"], line["ci_upper"]))
    impossible = result.sensitivity(times=500)
    assert impossible.benchmarks["upper"][0] == np.inf and "unbounded" in impossible.summary()


def test_a_benchmark_leaves_the_estimate_alone_and_may_be_the_only_covariate():
    table = twins(300)
    plain, marked = (tc.cate("y", "t", "x", data=table, benchmark=name) for name in (None, "x"))
    assert plain.estimate == marked.estimate and marked.benchmarks["outcome_r2"][0] > 0.1
    with pytest.raises(tc.InputError, match="without benchmark"):
        plain.sensitivity(times=2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"benchmark": "othre"}, "Did you mean 'other'"),
        ({"benchmark": "flat"}, "constant"),
        ({"benchmark": "x", "comparison": "ratio", "Y": "cost"}, "ratio"),
        ({"benchmark": "x", "T": "arm", "control": 0}, "three or more arms"),
    ],
)
def test_refusals_name_the_cause(options, cause):
    table = twins(150).assign(flat=1, arm=np.arange(150) % 3, cost=lambda frame: frame["y"] + 20)
    with pytest.raises(tc.InputError, match=cause):
        tc.cate(**{"Y": "y", "T": "t"} | options, X=[*SEEN, "flat"], data=table)


def test_the_command_the_file_and_the_page_agree(result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    twins(300).to_csv("in.csv", index=False)
    flags = "--covariates x,other,noise --benchmark x,x+other --json --save fit --report page.html"
    printed = json.loads(CliRunner().invoke(app, f"cate in.csv --outcome y --treatment t {flags}").stdout)
    expected = result.sensitivity().benchmarks
    pd.testing.assert_frame_equal(pd.DataFrame(printed["analyses"]["sensitivity"]["benchmarks"]), expected)
    pd.testing.assert_frame_equal(
        tc.load("fit").sensitivity(times=2).benchmarks, result.sensitivity(times=2).benchmarks
    )
    assert "times as strong as x + other" in (tmp_path / "page.html").read_text(encoding="utf-8")
