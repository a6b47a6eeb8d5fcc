"""What `quantile_effects` refuses and warns of, and the ways in which its answer leaves."""

import html
import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import tailcause as tc
from tailcause.cli.app import app

RNG = np.random.default_rng(0)
Y, T = RNG.lognormal(size=1000), np.arange(1000) % 2
TABLE = pd.DataFrame({"loss": Y, "plan": np.where(T, "new", "old"), "age": RNG.normal(size=1000)})
TABLE["region"], TABLE["site"] = np.repeat(["north", "south"], 500), np.arange(1000) % 50


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"quantiles": [50, 99]}, "is 50, but .* below 1"),
        ({"quantiles": []}, "has 0 values"),
        ({"target": "mean"}, "target is 'mean'"),
        ({"comparison": "odds"}, "comparison is 'odds'"),
        ({"estimand": "late"}, "estimand is 'late'"),
        ({"tail": "lower"}, "tail .*ask for small ones"),
        ({"n_folds": 3}, "n_folds .*without covariates"),
        ({"target": "expected_shortfall", "quantiles": 0.01}, "tail='lower'"),
        ({"T": np.arange(1000) % 3}, "3 different values"),
        ({"T": np.arange(1000) < 6}, "only 6 rows"),
        ({"T": np.arange(1000) < 30, "quantiles": 0.99}, "0.99 has too few values behind it.* 30 rows"),
        ({"Y": RNG.poisson(0.3, 1000), "quantiles": 0.9999}, "too few values behind it.* different values"),
        ({"Y": Y * (Y > 2), "comparison": "ratio", "quantiles": [0.9, 0.5]}, "base may be zero.*quantile 0.5"),
        ({"Y": np.where(T, -Y, Y), "comparison": "ratio"}, "zero or negative"),
        ({"Y": RNG.pareto(0.5, 1000), "target": "expected_shortfall"}, "has no mean"),
        ({"X": T + 0.3 * RNG.normal(size=1000)}, "too little overlap"),
    ],
)
def test_a_refusal_names_its_cause(changes, cause):
    with pytest.raises(tc.InputError, match=cause):
        tc.quantile_effects(**{"Y": Y, "T": T} | changes)


@pytest.mark.parametrize(
    ("changes", "codes"),
    [
        ({}, set()),
        ({"quantiles": 0.9999}, {"beyond_data"}),
        ({"Y": np.minimum(Y, 6), "quantiles": 0.9999}, {"heap_at_end"}),
        ({"Y": np.r_[1e9, Y[1:]], "quantiles": 0.99}, {"isolated_extremes"}),
        ({"Y": Y**1.7, "target": "expected_shortfall"}, {"unbounded_effect"}),
        ({"clusters": np.arange(1000) // 100, "quantiles": 0.5}, {"few_clusters"}),
    ],
)
def test_findings(changes, codes):
    found = tc.quantile_effects(**{"Y": Y, "T": T} | changes)
    assert {each.code for each in found.findings} == codes
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["warnings"] == list(found.warnings)
    assert np.isfinite(found.plot().axes[1].get_ylim()).all()


def test_no_answer_passes_a_cap():
    table = tc.quantile_effects(np.minimum(Y, 6), T, quantiles=0.9999).to_frame()
    assert table[["control", "treated_upper", "estimate"]].iloc[0].tolist() == [6, 6, 0]


def test_each_group_is_its_own_fit():
    options = {"quantiles": [0.5, 0.99], "treated": "new", "comparison": "ratio"}
    fits = tc.quantile_effects("loss", "plan", data=TABLE, by="region", **options)
    alone = tc.quantile_effects("loss", "plan", data=TABLE[500:], **options)
    pd.testing.assert_frame_equal(fits["south"].to_frame(), alone.to_frame())
    assert len(fits.to_frame()) == 4 and len(fits.plot().axes) == 2


def test_the_plot_draws_the_tail_that_gave_the_answer():
    found = tc.quantile_effects(Y**3, T, quantiles=[1e-5, 1 - 1e-5])
    ends = [line.get_ydata()[-1] for line in found.plot().axes[0].lines[:-1] if line.get_linestyle() == "--"]
    assert found.tails["logarithmic"].any()
    np.testing.assert_allclose(ends, [*found.control, *found.treated], rtol=1e-6)


def test_the_command_gives_the_answer_in_every_form(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_parquet("claims.parquet")
    question = "quantiles claims.parquet --outcome loss --treatment plan --treated new --covariates age --clusters site"
    flags = "--quantiles 0.5,0.995 --comparison ratio --estimand att --json --report a.html --rows a.csv --save a.tc"
    printed = json.loads(CliRunner().invoke(app, f"{question} {flags}".split()).stdout)
    options = {"quantiles": [0.5, 0.995], "comparison": "ratio", "estimand": "att", "clusters": "site"}
    found = tc.quantile_effects("loss", "plan", ["age"], data=TABLE, treated="new", **options)
    for name in ("estimate", "ci_lower", "band_upper", "control", "treated", "extrapolated"):
        assert printed[name] == pytest.approx(getattr(found, name).tolist())
    assert CliRunner().invoke(app, ["show", "a.tc"]).stdout == found.summary() + "\n"
    page = html.unescape((tmp_path / "a.html").read_text(encoding="utf-8"))
    assert found.headline() in page and "among the treated" in page and "Extrapolation begins" in page
    assert pd.read_csv("a.csv").groupby(T)["weight"].sum().tolist() == pytest.approx([1, 1])
    refused = CliRunner().invoke(app, f"{question} --quantiles median".split())
    assert refused.exit_code == 2 and "--quantiles" in refused.output


def test_no_tail_is_fitted_across_the_heap_at_one_of_several_limits():
    rng = np.random.default_rng(1)
    t = rng.integers(2, size=300)
    claims = np.minimum(rng.lognormal(7 - 0.5 * t, 1.1), rng.choice([1500, 3000, 1e4], 300))
    assert abs(tc.quantile_effects(claims, t, quantiles=[0.96]).estimate[0]) < 10_000
    with pytest.raises(tc.InputError, match="above any heap"):
        tc.quantile_effects(claims, t, quantiles=[0.99])
