import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import tailcause as tc
from tailcause.cli.app import app


@pytest.fixture(scope="module")
def table():
    days = pd.date_range("1990-07-01", "2009-12-31")
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"date": np.tile(days, 2), "site": np.repeat(["north", "south"], len(days))})
    frame["rain"] = rng.pareto(3, len(frame)).round(4)
    return frame.assign(flow=(frame["rain"] + rng.pareto(3, len(frame))).round(4))


@pytest.fixture(scope="module")
def run(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("tails") / "daily.csv"
    table.to_csv(path, index=False)
    return lambda flags, *more: CliRunner().invoke(app, ["tails", str(path), "--column", "flow", *flags.split(), *more])


def test_diagnostics_as_text_json_plot_and_report(run, table, tmp_path):
    expected = tc.tail_diagnostics(table["flow"])
    assert run("").stdout == expected.summary() + "\n"
    found = json.loads(run("--json --plot", str(tmp_path / "t.png"), "--report", str(tmp_path / "t.html")).stdout)
    assert (found["regime"], found["shape"]) == ("frechet", expected.shape)
    assert all(found[name] for name in ("histogram", "mean_excess", "stability", "return_levels", "estimators"))
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")
    assert "frechet" in (tmp_path / "t.html").read_text()


def test_gpd_questions(run, table):
    flags = "--fit gpd --threshold 4 --periods 100 --observations-per-period 365 --probabilities 0.999 --values 30"
    answers = {each["quantity"]: each for each in json.loads(run(flags + " --json").stdout)["answers"]}
    assert list(answers) == ["return level", "quantile", "expected shortfall", "exceedance probability"]
    expected = tc.fit_gpd(table["flow"], 4).return_level(100, observations_per_period=365)
    assert answers["return level"]["ci_upper"] == [expected.ci_upper]
    assert "far beyond the data" in run("--fit gpd --periods 1e6").stdout


def test_water_year_levels_by_site(run, table, tmp_path):
    printed = run("--fit gev --time date --start-month 10 --by site --periods 10,50 --csv", str(tmp_path / "t.csv"))
    assert "2 incomplete blocks: '1990', '2010'" in printed.stdout
    south = tc.fit_gev(tc.block_maxima("flow", "date", data=table[table["site"] == "south"], start_month=10))
    found = pd.read_csv(tmp_path / "t.csv").set_index("site").loc["south"]
    assert found["return_level_50_upper"] == pytest.approx(south.return_level(50).ci_upper)


def test_hill_and_causal(run, table):
    assert json.loads(run("--fit hill --k 100 --json").stdout)["alpha"] == tc.hill(table["flow"], 100).alpha
    found = json.loads(run("--fit causal --cause rain --json").stdout)
    assert found["estimate"] > 0.99 > found["reverse"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--periods 100", "--periods does not apply to --fit diagnostics, only to gev, gumbel, gpd"),
        ("--fit gev --threshold 3", "--threshold does not apply"),
        ("--fit gpd --interval delta", "--interval does not apply without --periods"),
        ("--fit gpd --threshold 1e9", "largest value"),
        ("--fit causal", "--cause"),
        ("--fit causal --cause rain --jobs 2", "--jobs does not apply"),
        ("--fit hill --seed 4", "--seed does not apply"),
        ("--fit gve", "Did you mean 'gev'"),
    ],
)
def test_refusals(run, flags, message):
    found = run(flags)
    assert found.exit_code == 2 and message in found.stderr
