"""The balance table against a slow calculation from the per-row weights, for each estimator."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.dummy import DummyClassifier
from statsmodels.stats.weightstats import DescrStatsW
from typer.testing import CliRunner

import tailcause as tc
from tailcause.cli.app import app

AGE = "<b>age $"
COVARIATES = [AGE, "noise", "region"]


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(0), 1500
    x, region = rng.normal(size=n), rng.choice(["north", "south", "west"], n, p=[0.5, 0.3, 0.2])
    pull = 0.6 * x + 0.8 * (region == "north") - 0.6
    frame = pd.DataFrame({AGE: 1e9 + 10 * x, "noise": rng.normal(size=n), "region": region})
    frame["t"], frame["dose"] = 1 * (rng.random(n) < expit(pull)), 0.6 * pull + rng.normal(size=n)
    frame["arm"] = np.array(["a", "b", "c"])[np.argmax(np.outer(pull, [0, 1, -1]) + rng.gumbel(size=(n, 3)), axis=1)]
    return frame.assign(y=pull + frame["t"] + rng.normal(size=n), w=rng.uniform(0.5, 2, n))


def columns(table):
    return pd.get_dummies(table[COVARIATES], prefix_sep="=", dtype=float)


def differences(table, weights):
    treated, x = table["t"] == 1, columns(table)
    spread = np.sqrt(np.mean([DescrStatsW(x[arm], table["w"][arm]).var for arm in (treated, ~treated)], axis=0))
    gap = DescrStatsW(x[treated], weights[treated]).mean - DescrStatsW(x[~treated], weights[~treated]).mean
    return dict(zip(x.columns, gap / spread, strict=True))


def found(result, when):
    return result.balance().to_frame().set_index("covariate")[when].to_dict()


@pytest.mark.parametrize("estimand", ["ate", "att", "atc", "overlap"])
def test_two_arms_are_compared_under_the_estimands_weights(table, estimand):
    result = tc.cate("y", "t", COVARIATES, data=table, estimand=estimand, sample_weight="w")
    e = result.propensity
    tilt = {"ate": 1, "att": e, "atc": 1 - e, "overlap": e * (1 - e)}[estimand]
    assert found(result, "before") == pytest.approx(differences(table, table["w"]), abs=1e-6)
    after = differences(table, table["w"] * tilt / np.where(table["t"], e, 1 - e))
    assert found(result, "after") == pytest.approx(after, abs=1e-6)
    assert found(result, "before")[AGE] > 0.4 and max(map(abs, after.values())) < 0.1


def test_quantiles_use_their_calibrated_weights(table):
    result = tc.quantile_effects("y", "t", COVARIATES, data=table, estimand="att", sample_weight="w")
    assert found(result, "after") == pytest.approx(differences(table, result.row_frame()["weight"]), abs=1e-6)


def test_a_useless_propensity_is_shown_up(table):
    result = tc.cate("y", "t", COVARIATES, data=table, propensity_learner=DummyClassifier())
    assert found(result, "after")[AGE] > 0.4 and "0 of" not in result.balance().summary()


def test_each_of_several_arms_is_set_beside_the_control(table):
    lines = tc.cate("y", "arm", COVARIATES, data=table, control="a").balance().to_frame()
    age, own = table.groupby("arm")[AGE], lines[lines["covariate"] == AGE]
    assert own["arm"].tolist() == ["b", "c"]
    expected = (age.mean()[1:] - age.mean()["a"]) / np.sqrt(age.var(ddof=0).mean())
    np.testing.assert_allclose(own["before"], expected, atol=1e-6)
    assert own["before"].abs().min() > 0.3 and lines["after"].abs().max() < 0.15


@pytest.mark.parametrize("fit", [tc.dose_response, lambda *a, **k: tc.structural_dml(*a, "linear", **k)])
def test_a_dose_has_correlations(table, fit):
    result = fit("y", "dose", COVARIATES, data=table)
    assert found(result, "before") == pytest.approx(columns(table).corrwith(table["dose"]).to_dict(), abs=1e-6)
    assert found(result, "before")[AGE] > 0.3 and max(map(abs, found(result, "after").values())) < 0.1


def test_a_series_keeps_its_rows_together_and_shows_its_lags(table):
    days = np.random.default_rng(1).permutation(400)
    result = tc.dose_response("y", ["dose", "w"], AGE, data=table[:400], time=days, dose_lags=1)
    lines = result.balance().to_frame()
    assert len(lines) > 2 and lines["dose"][:2].tolist() == ["dose", "w"]
    assert lines["before"][0] == pytest.approx(table[:400][AGE].corr(table["dose"]), abs=1e-6)


def test_weights_that_the_estimate_did_not_use_are_marked(table):
    plain, crossed = (tc.structural_dml("y", "t", AGE, "linear", data=table, model=m) for m in ("constant", "auto"))
    assert (plain.balance().used, crossed.balance().used) == (False, True)
    assert "not in this way" in plain.summary()


def test_it_reaches_the_json_the_page_the_file_and_the_command(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table[:300].to_csv("in.csv", index=False)
    base = ["cate", "in.csv", "--outcome", "y", "--treatment", "t"]
    outputs = ["--balance", "b.csv", "--save", "fit", "--report", "page.html", "--json"]
    printed = json.loads(CliRunner().invoke(app, [*base, "--covariates", ",".join(COVARIATES), *outputs]).stdout)
    saved = tc.load("fit").balance().to_frame()
    pd.testing.assert_frame_equal(pd.read_csv("b.csv"), saved)
    pd.testing.assert_frame_equal(pd.DataFrame(printed["covariate_balance"]["table"]), saved)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "The balance of the covariates" in page and "region=west" in page and AGE not in page
    assert CliRunner().invoke(app, ["show", "fit", "--balance", "b.png"]).exit_code == 0
    assert (tmp_path / "b.png").read_bytes().startswith(b"\x89PNG")
    for flags, cause in ((["b.csv"], "no covariates"), (["b.txt"], ".csv"), (["b.csv", "--by", "region"], "--by")):
        refused = CliRunner().invoke(app, [*base, "--balance", *flags])
        assert refused.exit_code == 2 and cause in refused.stderr
