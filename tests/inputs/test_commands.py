"""The four commands, from a file in any form to each kind of output."""

import csv
import json
import os
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import tailcause as tc
from tailcause.cli.app import app

COVARIATES = "--covariates région,income,share,day"
COMMANDS = {
    "effect": f"effect --outcome peak --treatment dam {COVARIATES}",
    "curve": f"curve --outcome peak --treatment dose {COVARIATES}",
    "cate": f"cate --outcome peak --treatment dam {COVARIATES}",
    "tails": "tails --column peak --fit gev",
}
ESTIMATORS = {"effect": "structural_dml", "curve": "dose_response", "cate": "cate"}


def make_table(n=100):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "day": pd.date_range("2019-01-05", periods=n, freq="9D"),
            "région": rng.choice(["côte", "north, upper", "süd"], n),
            "dam": rng.choice(["no", "yes"], n),
            "income": rng.integers(500, 90_000, n),
            "share": rng.uniform(0, 100, n).round(1),
            "dose": rng.uniform(0, 4, n).round(3),
            "station": np.arange(n) // 4,
            "weight": rng.integers(1, 4, n),
        }
    )
    table["peak"] = (1200 + 50 * table["dose"] + 200 * (table["dam"] == "yes") + 150 * rng.gumbel(size=n)).round(2)
    table.loc[[4, 9], "share"] = table.loc[11, "peak"] = np.nan
    table.loc[20, "peak"] = 9000
    return table


TABLE = make_table()


def as_csv(table=TABLE, name="t.csv", **options):
    return lambda folder: table.to_csv(folder / name, index=False, **options)


def as_text(text):
    return lambda folder: (folder / "t.txt").write_text(text, encoding="utf-8")


def spelt(marks=",.", **formats):
    swap = str.maketrans(",.", marks)
    texts = {
        name: TABLE[name].map(form.format, na_action="ignore").str.translate(swap) for name, form in formats.items()
    }
    return TABLE.assign(**texts)


def workbook(folder):
    with pd.ExcelWriter(folder / "t.xlsx") as book:
        pd.DataFrame({"About": ["Peaks by day"]}).to_excel(book, sheet_name="Notes", index=False)
        TABLE.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)


FORMS = {
    "tabs": as_csv(sep="\t"),
    "semicolons and decimal commas": as_csv(sep=";", decimal=","),
    "byte-order mark": as_csv(encoding="utf-8-sig"),
    "UTF-16": as_csv(encoding="utf-16", sep="\t"),
    "Windows-1252": as_csv(encoding="cp1252", lineterminator="\r\n"),
    "title rows": as_text("Peak flows\nExported 3 April, 2020\n\n" + TABLE.to_csv(index=False)),
    "empty rows": as_text(TABLE.to_csv(index=False, lineterminator="\n").replace("\n2020-01", "\n\n,,,\n2020-01")),
    "spaces and case in names": as_csv(TABLE.rename(columns=lambda name: f" {name.upper()} ")),
    "thousands and signs": as_csv(spelt(income="${:,}", peak="{:,.2f}", share="{}%")),
    "European thousands": as_csv(spelt(".,", income="{:,} €", peak="{:,.2f}"), sep=";", decimal=","),
    "NA": as_csv(na_rep="NA"),
    "#N/A": as_csv(na_rep="#N/A"),
    "day first": as_csv(date_format="%d/%m/%Y"),
    "month first": as_csv(date_format="%m/%d/%y"),
    "month names": as_csv(date_format="%d %B %Y"),
    **{ending: as_csv(name=f"t.csv.{ending}") for ending in ("gz", "bz2", "xz", "zip")},
    "Excel": workbook,
    "Parquet": lambda folder: TABLE.astype({"dam": "category"}).to_parquet(folder / "t.parquet"),
    "Arrow": lambda folder: TABLE.to_feather(folder / "t.arrow"),
    "Stata": lambda folder: TABLE.to_stata(
        folder / "t.dta", write_index=False, version=118, convert_dates={"day": "td"}
    ),
}


def run(command, file, *flags, **options):
    return CliRunner().invoke(app, [*COMMANDS[command].split(), str(file), *map(str, flags)], **options)


@cache
def from_standard_input(command):
    result = run(command, "-", "--json", input=TABLE.to_csv(index=False))
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture
def file(tmp_path):
    as_csv()(tmp_path)
    return tmp_path / "t.csv"


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_table_gives_the_same_json_from_each_command(form, tmp_path):
    """The three estimators' commands share one reader, so they take the forms in turn."""
    FORMS[form](tmp_path)
    (file,) = tmp_path.iterdir()
    for command in ("tails", list(ESTIMATORS)[list(FORMS).index(form) % 3]):
        result = run(command, file, "--json")
        assert result.exit_code == 0, result.stderr
        assert json.loads(result.stdout) == from_standard_input(command), command


@pytest.mark.parametrize("command", ESTIMATORS)
def test_the_shared_flags_reach_the_library(command, file, tmp_path):
    flags = "--clusters station --sample-weight weight --level 0.9 --seed 4 --json --rows"
    printed = json.loads(run(command, file, *flags.split(), tmp_path / "rows.csv").stdout)
    result = getattr(tc, ESTIMATORS[command])(
        "peak",
        "dose" if command == "curve" else "dam",
        ["région", "income", "share", "day"],
        data=TABLE,
        clusters="station",
        sample_weight="weight",
        level=0.9,
        seed=4,
    )
    for name in ("estimate", "se", "ci_lower", "ci_upper"):
        np.testing.assert_allclose(printed[name], getattr(result, name))
    assert pd.read_csv(tmp_path / "rows.csv")["row"].tolist() == list(range(1, 101))


@pytest.mark.parametrize("flag", ["--report", "--csv", "--save"])
def test_no_output_overwrites_the_input(flag, file):
    before = file.read_bytes()
    os.link(file, file.with_name("alias"))
    for target in (file, file.parent / ".." / file.parent.name / file.name, file.with_name("alias")):
        result = run("tails", file, flag, target)
        assert (result.exit_code, "would overwrite the input" in result.stderr) == (2, True)
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--report missing/out.html", "there is no folder"),
        ("--report out --csv out", "both name"),
        ("--plot out.gif", "must end in"),
        ("--label dya", "Did you mean 'day'"),
        ("--sheet 2", "not a workbook"),
    ],
)
def test_a_refusal_is_a_message_and_exit_status_2(flags, message, file, monkeypatch):
    monkeypatch.chdir(file.parent)
    result = run("tails", file, *flags.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith("Error: ") and message in result.stderr
    assert list(file.parent.iterdir()) == [file]


def test_show_prints_and_plots_what_was_saved(file, tmp_path):
    first = run("tails", file, "--save", tmp_path / "saved")
    again = CliRunner().invoke(app, ["show", str(tmp_path / "saved"), "--plot", str(tmp_path / "plot.png")])
    assert again.stdout == first.stdout != ""
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_labels_are_text_in_exported_csv(tmp_path):
    as_csv(TABLE.assign(**{"@group": np.resize(["=1+1", "-5"], 100)}))(tmp_path)
    assert run("tails", tmp_path / "t.csv", "--by", "@group", "--csv", tmp_path / "out.csv").exit_code == 0
    with (tmp_path / "out.csv").open(newline="") as written:
        assert {line[0] for line in csv.reader(written)} == {"'@group", "'=1+1", "-5"}


def test_help_loads_no_numerical_library():
    code = "import sys, tailcause.cli.app; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("command", ESTIMATORS)
def test_progress_stays_off_standard_output(command, file):
    result = run(command, file, "--json", "--progress", env={"FORCE_COLOR": "1", "TERM": "xterm"})
    assert json.loads(result.stdout)["estimate"] == from_standard_input(command)["estimate"]
