import json

import numpy as np
import pandas as pd
import pytest

import tailcause as tc
from tailcause.errors import FitError, InputError


@pytest.fixture(scope="module")
def table():
    d = tc.datasets.binary(n=450, seed=0)
    site = np.repeat(["north", "south", "dry"], 150)
    frame = pd.DataFrame({"y": d.Y, "t": d.T * (site != "dry"), "a": d.X[:, 0], "b": d.X[:, 1], "site": site})
    frame.loc[200, "y"], frame.loc[3, "site"] = -9876, None
    return frame.assign(year=2000 + np.arange(450) % 2).sample(frac=1, random_state=0)


@pytest.fixture(scope="module")
def fits(table):
    return tc.cate("y", "t", ["a", "b"], data=table, by="site")


def test_each_group_is_its_own_fit_and_a_failure_is_a_row(table, fits):
    frame = fits.to_frame().set_index("site")
    assert list(frame.index) == list(fits) == ["dry", "north", "south"]
    assert frame.n_rows.tolist() == [150, 149, 150]
    alone = tc.cate("y", "t", ["a", "b"], data=table[table.site == "south"])
    assert frame.estimate["south"] == pytest.approx(alone.estimate, rel=1e-9)
    assert np.isnan(frame.estimate["dry"]) and "constant" in frame.error["dry"]
    assert frame.warnings["south"] == " ".join(alone.warnings) and alone.findings[0].values["rows"] == ("200",)
    assert fits["south"].row_frame().outlier[200]
    with pytest.raises(FitError, match="constant"):
        fits["dry"]
    with pytest.raises(KeyError, match="Did you mean 'north'"):
        fits["nort"]


def test_the_summary_and_json_tell_of_failures_and_blank_groups(fits):
    for words in ("Fitted 2 of 3 groups of site; 1 failed", "Group dry failed", "1 row of 450 with a blank site"):
        assert words in fits.summary()
    assert json.loads(json.dumps(fits.to_dict(), allow_nan=False))["table"][0]["estimate"] is None


def test_several_columns_make_the_groups(table):
    fits = tc.cate("y", "t", ["a", "b"], data=table, by=["site", "year"])
    assert fits.to_frame().year.tolist() == [2000, 2001] * 3
    assert fits["north", 2001].diagnostics["n_rows"] == 74


def test_arrays_keep_their_positions_as_labels(table):
    fits = tc.cate(table.y.to_numpy(), table.t.to_numpy(), table[["a", "b"]].to_numpy(), by=table.site.to_numpy())
    assert fits["south"].findings[0].values["rows"] == (str(table.index.get_loc(200)),)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"by": "stie"}, "Did you mean 'site'"), ({"by": np.arange(5)}, "has 5"), ({"by": "t"}, "every group|None of")],
)
def test_a_fault_of_the_whole_call_is_raised(table, options, message):
    with pytest.raises((InputError, FitError), match=message):
        tc.cate("y", "t", ["a", "b"], data=table, **options)


def test_saving_and_plotting(fits, tmp_path):
    fits.save(tmp_path / "fits.tc")
    loaded = tc.load(tmp_path / "fits.tc")
    assert loaded.summary() == fits.summary()
    assert loaded["north"].estimate == fits["north"].estimate
    assert [label.get_text() for label in loaded.plot().axes[0].get_yticklabels()] == ["dry", "north", "south"]


def test_the_summary_says_what_was_estimated_and_what_was_done_to_each_group(table):
    worded = table.assign(t=np.where(table.t, "drug", "diet"), y=table.y.mask(table.index == 10))
    fits = tc.cate("y", "t", ["a", "b"], data=worded, by="site")
    assert f"Group south: {fits['south'].headline()}" in fits.summary()
    assert fits.summary().count("t = drug counts as treated") == 1
    assert "Group north: Left out 1 row of 149" in fits.summary()


def test_every_groups_curve_is_put_in_words(table):
    fits = tc.dose_response("y", "a", data=table.drop(200), by="site")
    assert all(fits[site].headline() in fits.summary() for site in fits)
    assert max(map(len, fits.details())) < 200


def test_several_names_in_one_text_are_pointed_out(table):
    with pytest.raises(InputError, match=r"give a list: \['a', 'b'\]"):
        tc.cate("y", "t", "a, b", data=table)
