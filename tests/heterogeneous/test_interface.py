"""Tables, learners, refusals, files, plots and the command."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from typer.testing import CliRunner

import tailcause as tc
from tailcause.cli.app import app
from tailcause.errors import InputError

COVARIATES = ["age", "$dose$", "region"]


@pytest.fixture(scope="module")
def table():
    d = tc.datasets.binary(0.05, n=500, seed=0)
    columns = {"cost": d.Y, "plan": np.where(d.T, "new", "old"), "age": 50 + 10 * d.X[:, 0], "$dose$": d.X[:, 1]}
    frame = pd.DataFrame(columns | {"region": np.where(d.X[:, 3] > 0, "north", "south")}, 1000 + np.arange(500))
    frame.loc[1003, "cost"] = frame.loc[1004, "age"] = np.nan
    return frame


def fit(table, **options):
    return tc.cate("cost", "plan", COVARIATES, data=table, treated="new", **options)


@pytest.fixture(scope="module")
def result(table):
    return fit(table, method="shift")


def test_rows_line_up_and_columns_match_by_name(table, result):
    rows = result.row_frame()
    assert rows.index.equals(table.index) and rows.effect.isna().tolist() == table.cost.isna().tolist()
    assert rows.outlier[table.cost > 20].all() and rows.outlier.mean() < 0.08
    np.testing.assert_array_equal(result.predict(table.iloc[:, ::-1]), result.predict(table))
    assert np.corrcoef(result.predict(table.drop(1003)), rows.effect.dropna())[0, 1] > 0.95
    with pytest.raises(InputError, match="'east'"):
        result.predict(table.assign(region="east"))


def test_forests_are_seeded_whatever_the_threads(table, result):
    forests = {
        "learner": RandomForestRegressor(8, min_samples_leaf=5),
        "propensity_learner": RandomForestClassifier(8, min_samples_leaf=20),
    }
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    first, second, reseeded = (fit(table, **forests, **o) for o in ({"n_jobs": 1}, {"n_jobs": 2}, {"seed": 1}))
    assert first.estimate == second.estimate != reseeded.estimate
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002
    assert abs(first.inliers.estimate - result.estimate) < 2 * result.se


@pytest.mark.parametrize("method", ["shift", "huber"])
def test_a_learner_without_weights_is_still_robust(table, result, method):
    found = fit(table, method=method, learner=KNeighborsRegressor(10), effect_learner=LinearRegression())
    assert abs(found.estimate - result.estimate) < 2 * result.se and found.se < 2 * result.se


def test_a_saved_result_predicts_unless_it_needs_the_users_learner(table, result, tmp_path):
    result.including(region=result.group_effects("region", table)).save(tmp_path / "a.tc")
    loaded = tc.load(tmp_path / "a.tc")
    np.testing.assert_array_equal(loaded.predict(table), result.predict(table))
    assert "The effect by region" in loaded.summary()
    assert loaded.sensitivity().robustness_value == result.sensitivity().robustness_value
    with pytest.warns(UserWarning, match="predict"):
        fit(table, propensity_learner=LogisticRegression(), effect_learner=Ridge()).save(tmp_path / "b.tc")
    with pytest.raises(InputError, match="your own learner"):
        tc.load(tmp_path / "b.tc").predict(table)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"T": np.arange(500) % 3}, "3 different values.*dose_response"),
        ({"T": np.arange(500) % 100 == 0}, "only 5 rows.*at least 10"),
        ({"T": np.arange(500) < 100, "clusters": np.arange(500) // 50}, "in 2 clusters"),
        ({"X": np.ones(500), "n_folds": 3}, "without covariates that vary"),
        ({"method": "hubber"}, "Did you mean 'huber'"),
        ({"method": "mean", "published": True}, "Huber X-learner"),
        ({"trim": 0.6}, "trim is 0.6"),
        ({"propensity_learner": LinearRegression()}, "predict_proba"),
    ],
)
def test_refusals(table, change, message):
    with pytest.raises(InputError, match=message):
        tc.cate(**{"Y": "cost", "T": "plan", "X": COVARIATES, "data": table} | change)


def test_plots_and_report(table, result, tmp_path):
    analyses = {"groups": result.group_effects("region", table), "line": result.projection(COVARIATES, table)}
    for shown in (result, result.sensitivity(), *analyses.values()):
        shown.plot().savefig(tmp_path / "plot.png")
    assert result.plot().axes[1].get_xlabel() == "age"
    result.including(**analyses).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "unmeasured confounder" in page and "The effect by region" in page


def test_the_command_gives_the_librarys_numbers(table, result, tmp_path):
    table.to_csv(tmp_path / "in.csv", index=False)
    base = ["cate", str(tmp_path / "in.csv"), "--outcome", "cost", "--treatment", "plan", "--treated", "new"]
    assert "Nothing was adjusted for" in CliRunner().invoke(app, base).stdout
    base += ["--covariates", ",".join(COVARIATES), "--method", "shift"]
    more = ["--groups", "region", "--projection", "age", "--sensitivity", "0.1,0.05", "--rows", tmp_path / "rows.csv"]
    found = json.loads(CliRunner().invoke(app, [*base, *map(str, more), "--json"]).stdout)
    assert found["estimate"] == pytest.approx(result.estimate)
    assert found["analyses"]["groups"]["estimate"] == pytest.approx(result.group_effects("region", table).estimate)
    assert found["analyses"]["projection"]["names"] == ["intercept", "age", "age is blank"]
    assert found["analyses"]["sensitivity"]["lower"] == pytest.approx(result.sensitivity(0.1, 0.05).lower)
    assert pd.read_csv(tmp_path / "rows.csv").outlier.tolist() == result.outliers.tolist()

    by_region = CliRunner().invoke(app, [*base, "--by", "region", "--progress"])
    assert "Fitted 2 of 2 groups" in by_region.stdout and "Fitting groups: 2 of 2" in by_region.stderr
    for flags in (["--by", "region", "--groups", "region"], ["--sensitivity", "5"]):
        refused = CliRunner().invoke(app, base + flags)
        assert refused.exit_code == 2 and flags[-2] in refused.stderr
