import json

import numpy as np
import pandas as pd
import pytest
from causaldata import nhefs_complete
from sklearn.datasets import load_diabetes
from typer.testing import CliRunner

import tailcause as tc
from tailcause.cli.app import app
from tailcause.datasets import dose, series, two_doses


def run(table, folder, *flags):
    table.to_csv(folder / "table.csv", index=False)
    return CliRunner().invoke(app, ["curve", str(folder / "table.csv"), *map(str, flags)])


def answer(table, folder, *flags):
    done = run(table, folder, *flags, "--json")
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def inside_band(found, truth):
    return ((found["band_lower"] <= truth) & (truth <= found["band_upper"])).all()


def test_diabetes_has_almost_no_outliers_and_rises_with_bmi(tmp_path):
    table = load_diabetes(as_frame=True).frame
    covariates = ",".join(table.columns.drop(["target", "bmi"]))
    found = answer(table, tmp_path, "--outcome", "target", "--treatment", "bmi", "--covariates", covariates)
    slope = np.linalg.lstsq(table.drop(columns="target"), table["target"])[0][2]
    assert sum(found["outliers"]) <= 2 and inside_band(found, table["target"].mean() + slope * np.array(found["grid"]))


def test_nhefs_agrees_with_the_weighted_quadratic(tmp_path):
    table = nhefs_complete.load_pandas().data.query("smokeintensity <= 25")
    covariates = "sex,race,age,education,smokeintensity,smokeyrs,exercise,active,wt71"
    found = answer(
        table, tmp_path, "--outcome", "wt82_71", "--treatment", "smkintensity82_71", "--covariates", covariates
    )
    grid = np.array(found["grid"])
    assert 0 in grid and inside_band(found, 2.005 - 0.109 * grid + 0.0027 * grid**2)


def test_the_command_writes_the_curve_and_the_flags_that_the_library_gives(tmp_path):
    d = series(0.1, n=400)
    table = pd.DataFrame({"y": d.Y, "t": d.T, "x": d.X[:, 0], "day": pd.date_range("2020-01-01", periods=400)})
    flags = ["--outcome", "y", "--treatment", "t", "--covariates", "x", "--time", "day", "--season", "year"]
    files = ["--csv", tmp_path / "curve.csv", "--rows", tmp_path / "rows.csv"]
    done = run(table, tmp_path, *flags, "--dose-lags", 1, "--grid", "-1,0,1", *files)
    r = tc.dose_response("y", "t", ["x"], data=table, time="day", season=True, dose_lags=1, grid=[-1, 0, 1])
    assert done.stdout.startswith(r.headline())
    np.testing.assert_allclose(pd.read_csv(tmp_path / "curve.csv")["estimate"], r.estimate)
    np.testing.assert_array_equal(pd.read_csv(tmp_path / "rows.csv")["outlier"], r.outliers)


def test_two_points_of_two_doses_are_contrasted(tmp_path):
    d = two_doses(n=300)
    table, flags = pd.DataFrame({"y": d.Y, "a": d.T[:, 0], "b": d.T[:, 1]}), ["--outcome", "y", "--treatment", "a,b"]
    assert answer(table, tmp_path, *flags, "--grid", "0,1;1,0")["headline"].startswith("From a = 0, b = 1 to a = 1")
    refused = run(table, tmp_path, *flags, "--grid", "0,1;1")
    assert refused.exit_code == 2 and "2 doses for each point" in refused.output


def test_the_plot_shows_both_curves_and_the_rejected_rows():
    d = dose("sinusoidal_asymmetric", 0.1, n=300)
    r = tc.dose_response(pd.Series(d.Y, name="$cost_$"), d.T, d.X, time=np.arange(300), method="shift")
    figure = r.plot()
    curves, rows, _, in_time = figure.axes
    drawn = {line.get_label(): line.get_ydata() for panel in (curves, rows) for line in panel.lines}
    np.testing.assert_array_equal(drawn["inliers (estimate)"], r.estimate)
    np.testing.assert_array_equal(drawn["all rows"], r.all_rows.estimate)
    assert len(drawn[f"outlier ({r.outliers.sum()})"]) == r.outliers.sum() == len(in_time.lines[1].get_xdata())
    assert figure.png(30).startswith(b"\x89PNG")


@pytest.mark.parametrize(("k", "grid", "panels"), [(2, None, 4), (2, [[0, 0], [1, 9]], 4), (3, None, 9)])
def test_surfaces_are_drawn(k, grid, panels):
    d = two_doses(0.1, n=300)
    figure = tc.dose_response(d.Y, np.column_stack([d.T, d.X[:, 4]])[:, :k], grid=grid).plot()
    assert sum(bool(panel.get_title()) for panel in figure.axes) == panels
