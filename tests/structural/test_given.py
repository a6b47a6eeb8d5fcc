"""Answers for the rows with given values, and the pictures of a tail target."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

import tailcause as tc
from tailcause.cli.app import app

LEVEL = {"target": "return_level", "period": 100, "at": 1, "effect": "shift"}


def region(seed, unequal=0.0):
    rng = np.random.default_rng(seed)
    station, year = np.divmod(np.arange(600), 40)
    noise = np.exp(unequal * np.linspace(1, -1, 15))[station] * stats.genextreme.rvs(-0.1, size=600, random_state=rng)
    table = pd.DataFrame({"station": [f"s{i}" for i in station], "year": year, "gmst": year / 39})
    return table.assign(peak=30 + 2 * np.cos(station) + table["gmst"] + noise)


def test_a_mean_at_given_covariates_is_that_of_least_squares():
    rng = np.random.default_rng(1)
    x = pd.DataFrame({"x": rng.integers(10, size=300)})
    t = 0.2 * x["x"] + rng.normal(size=300)
    y = x["x"] + t + rng.normal(size=300)
    r = tc.structural_dml(y, t, x, "linear", target="mean", at=0.5, given={"x": 9}, model="constant")
    design, point = np.column_stack([np.ones(300), t, x]), np.array([1, 0.5, 9])
    weights = point @ np.linalg.pinv(design)
    residuals = y - design @ np.linalg.lstsq(design, y)[0]
    assert r.estimate == pytest.approx(weights @ y, abs=0.01)
    assert r.se == pytest.approx(np.linalg.norm(weights * residuals), rel=0.05)


def test_pooling_narrows_a_stations_level_and_clustering_by_station_does_not_hide_its_error():
    table, options = region(1), {**LEVEL, "absorb": "station", "given": {"station": "s0"}}
    pooled, both = (
        tc.structural_dml("peak", "gmst", data=table, clusters=each, **options)
        for each in ("year", ["station", "year"])
    )
    alone = tc.structural_dml("peak", "gmst", data=table[:40], **LEVEL)
    assert pooled.ci_lower < 33 + stats.genextreme.isf(0.01, -0.1) < pooled.ci_upper
    assert pooled.ci_upper - pooled.ci_lower < (alone.ci_upper - alone.ci_lower) / 2
    assert both.se == pytest.approx(pooled.se, rel=0.05) and "where station = s0" in pooled.headline()


def test_a_station_whose_scale_is_its_own_has_that_scales_error():
    r = tc.structural_dml("peak", "gmst", data=region(2, 0.7), absorb="station", given={"station": "s0"}, **LEVEL)
    scale = np.exp(r.theta_hat[0, r.theta_names.index("gamma")])
    assert r.se > 0.9 * stats.genextreme.isf(0.01, -0.1) * scale * 0.78 / np.sqrt(40)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"given": {"station": "s99"}}, "No row that was used has station = s99"),
        ({"given": {"site": "s0"}}, "site"),
        ({"given": "s0"}, "must give columns their values"),
        ({"given": {"year": 3}, "model": "network"}, "parametric fit"),
    ],
)
def test_refusals_name_their_cause(options, message):
    with pytest.raises(tc.InputError, match=message):
        tc.structural_dml("peak", "gmst", "station", data=region(0), **options)


def test_the_command_takes_given(tmp_path):
    region(3).to_csv(tmp_path / "region.csv", index=False)
    flags = "--outcome peak --treatment gmst --absorb station --target return_level --period 100 --at 1 --json"
    arguments = ["effect", str(tmp_path / "region.csv"), *flags.split(), "--given", "station=s3,year=5"]
    assert "where station = s3 and year = 5" in json.loads(CliRunner().invoke(app, arguments).stdout)["headline"]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_return_curves_pass_through_the_answer_and_the_record(sign):
    one = region(4)[:40].assign(peak=lambda table: sign * table["peak"])
    r = tc.structural_dml("peak", "gmst", data=one, minima=sign < 0, target="return_level", period=20, contrast=(0, 1))
    curves = r.curves
    drawn = [np.interp(np.log(20), np.log(curves.periods), each[:, 0]) for each in curves.levels]
    assert drawn == pytest.approx(r.levels["estimate"].tolist(), abs=0.03)
    assert np.sort(curves.record[1]) == pytest.approx(np.sort(one["peak"]), abs=0.01)
    assert curves.observed[0, 0].max() == pytest.approx(41) and len(r.plot().axes) == 3
