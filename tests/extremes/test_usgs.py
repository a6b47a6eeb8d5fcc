import io
import json

import numpy as np
import pytest
from typer.testing import CliRunner

import tailcause as tc
from tailcause.cli.app import app
from tailcause.errors import InputError

HEAD = (
    "#\n#  peak_dt  Date of peak streamflow\n#\n"
    "agency_cd\tsite_no\tpeak_dt\tpeak_tm\tpeak_va\tpeak_cd\tgage_ht\tgage_ht_cd\tyear_last_pk\n"
    "5s\t15s\t10d\t6s\t8s\t33s\t8s\t27s\t4s\n"
)
GAUGED = np.round(5000 + 1500 * np.random.default_rng(0).gumbel(size=50))
"""The water years 1951 to 2000."""
FLOODS = [("1889-00-00", 16000, "7,Bm"), ("1933-08-00", 14000, "2,7,Bd")]


def text(*more, site="01234500"):
    """Each of `more` is a date, a discharge and codes; then perhaps a stage, and the year since which it is highest."""
    lines = [*more, *((f"{1950 + i}-11-05", peak, "") for i, peak in enumerate(GAUGED))]
    padded = ((*line, "", "")[:5] for line in lines)
    rows = (f"USGS\t{site}\t{day}\t\t{peak}\t{codes}\t{stage}\t\t{since}" for day, peak, codes, stage, since in padded)
    return HEAD + "".join(row.rstrip() + "\n" for row in rows)


def read(*more, **options):
    return tc.read_peaks(io.BytesIO(text(*more).encode()), **options)


def years(*more, **options):
    return read(*more, **options).table.set_index("water_year")


def test_a_plain_record_is_its_peaks_by_water_year():
    assert years()["peak"].to_dict() == dict(zip(range(1951, 2001), GAUGED, strict=True))
    assert tc.fit_gev(read()).shape == tc.fit_gev(GAUGED).shape


def test_a_stated_span_is_the_same_as_historic():
    fit = tc.fit_gev(read(*FLOODS, ("1913-03-00", "", "7"), historic_level=13000, historic_since=1851))
    same = tc.fit_gev(GAUGED, historic={"level": 13000, "years": 100, "count": 1, "sizes": [16000, 14000]})
    assert fit.return_level(100).ci_upper == pytest.approx(same.return_level(100).ci_upper)
    assert not fit.findings


def test_an_assumed_span_starts_before_the_first_flood_and_is_told():
    fit = tc.fit_gev(read(*FLOODS))
    told = fit.return_level(100).findings[0]
    assert (told.code, told.values["first"], told.values["level"]) == ("historic_span_assumed", 1858, 14000)
    assert (fit.n, fit.n_censored) == (143, 91)
    assert tc.fit_gev(read(*FLOODS, exclude_codes="7")).n == 50


def test_an_ordinary_flood_marked_historic_does_not_set_the_level():
    assert years(*FLOODS, ("1940-05-01", 4000, "7"))["peak"][1920] == 14000
    alone = read(("1900-05-01", 4000, "7"))
    assert len(alone.table) == 50 and "1900" in alone.notes[0]


def test_highest_since_and_stages():
    table = years(("1936-03-18", 15000, "7", 20, 1899), ("1941-03-00", "", "7", 25), ("1942-03-00", "", "7", 12))
    assert table.index[0] == 1900 and table["at_most"][1942] and table["censored"][1941]
    assert years(("2001-03-01", 20000, "", "", 1900))["at_most"].sum() == 50


def test_codes():
    more = [("2001-03-01", 9000, "8"), ("2002-03-01", 3000, "4"), ("2003-03-01", 90000, "3"), ("2004-03-01", "", "")]
    table = years(*more, ("2005-03-01", 5000, "6"), ("2005-04-01", 100, ""))
    assert table.loc[2001:, ["peak", "censored", "at_most"]].to_numpy().tolist() == [
        [9000, True, False],
        [3000, False, True],
        [5000, False, False],
    ]
    assert [each.code for each in read(("2005-03-01", 5000, "2,6")).findings] == ["altered_flows"]


@pytest.mark.parametrize("flags", ["", "--column peak_va --by site_no"])
def test_from_a_file_of_two_sites_to_the_answer(flags, tmp_path):
    path = tmp_path / "peaks.rdb"
    path.write_text(text(*FLOODS) + text(site="09000000"))
    done = CliRunner().invoke(app, ["tails", str(path), "--fit", "gev", "--periods", "100", "--json", *flags.split()])
    found = {line["site"]: line["return_level_100"] for line in json.loads(done.stdout)["table"]}
    fits = {"01234500": tc.fit_gev(read(*FLOODS)), "09000000": tc.fit_gev(GAUGED)}
    assert found == pytest.approx({site: fit.return_level(100).estimate for site, fit in fits.items()})


def test_a_piped_file_keeps_its_codes():
    done = CliRunner().invoke(app, "tails - --column PEAK_VA --fit gev --json", input=text(*FLOODS))
    assert json.loads(done.stdout)["n_censored"] == 91


def test_peaks_are_saved_and_drawn(tmp_path):
    read(*FLOODS).save(tmp_path / "saved")
    loaded = tc.load(tmp_path / "saved")
    assert tc.fit_gev(loaded).summary() == tc.fit_gev(read(*FLOODS)).summary()
    assert [len(line.get_xdata()) for line in loaded.plot().axes[0].lines] == [52, 91]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: read(("1933-13-00", 1, "")), "'1933-13-00' in row 6"),
        (lambda: read(("1933-03-00", "12x", "")), "'12x' in row 6"),
        (lambda: read(("1933-03-00", 1, "Z")), "not a USGS qualification code"),
        (lambda: read(historic_since=1800), "needs historic_level"),
        (lambda: read(historic_level=9000), "needs historic_since"),
        (lambda: tc.read_peaks(io.BytesIO(b"a,b\n1,2\n")), "not a USGS peak file"),
        (lambda: tc.fit_gev(read(), censored=5), "does not apply"),
        (lambda: tc.fit_gpd(read()), "fit_gev"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
