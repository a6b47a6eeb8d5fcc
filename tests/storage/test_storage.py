import html
import json
import pickle
import runpy
import zipfile
from dataclasses import is_dataclass
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import tailcause as tc
from tailcause.errors import InputError
from tailcause.results import format1_predictors, storage
from tailcause.results.records import RECORDS
from tailcause.structural.fitted import Network, ThetaFit

HERE = Path(__file__).parent
examples = runpy.run_path(str(HERE / "examples.py"))
EXAMPLES, figures, table, write = (examples[name] for name in ("EXAMPLES", "figures", "table", "write"))
RELEASED = sorted(HERE.glob("format-*/*.tailcause"))


def assert_same_numbers(found, recorded, where=""):
    if isinstance(recorded, dict):
        for key in recorded:
            assert_same_numbers(found[key], recorded[key], f"{where}/{key}")
    else:
        np.testing.assert_allclose(found, recorded, rtol=1e-5, atol=1e-9, err_msg=where)


def assert_gives(found, recorded):
    """Columns may have been added since, and the headline may have been reworded."""
    assert set(recorded["headline"]) <= set(found["headline"])
    assert (found["warnings"], found["notes"]) == (recorded["warnings"], recorded["notes"])
    assert_same_numbers(found["table"], recorded["table"])
    for name, numbers in recorded["analyses"].items():
        if name == "group effects":  # their errors now allow for rare events that a small arm did not see
            assert np.all(found["analyses"][name]["se"] >= np.multiply(numbers["se"], 1 - 1e-5))
            numbers = {"estimate": numbers["estimate"]}
        assert_same_numbers(found["analyses"][name], numbers, name)
    assert found["predictions"].keys() == recorded["predictions"].keys()
    for name in recorded["predictions"].keys() - {"refused"}:
        then = recorded["predictions"][name]
        spread = np.std(then["inside"], axis=0) + 1e-6 * np.abs(then["inside"]).max()
        for place, values in then.items():
            assert found["predictions"][name][place].shape == np.shape(values)
            np.testing.assert_array_less(np.abs(found["predictions"][name][place] - values) / spread, 1e-5)
    for group, each in recorded.get("groups", {}).items():
        assert_gives(found["groups"][group], each)


def recorded_for(path):
    return json.loads(path.with_suffix(".figures.json").read_text())


def assert_loads_alike(result, path):
    loaded = tc.load(path)
    assert type(loaded) is type(result)
    assert (loaded.summary(), loaded.to_dict()) == (result.summary(), result.to_dict())
    pd.testing.assert_frame_equal(loaded.to_frame(), result.to_frame(), check_dtype=False)
    return loaded


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_loaded_result_says_and_predicts_the_same(name, tmp_path):
    result, path = EXAMPLES[name](), tmp_path / "saved.tailcause"
    write(result, path)
    found = figures(assert_loads_alike(result, path))
    assert_gives(found, recorded_for(path))
    np.testing.assert_equal(found["predictions"], figures(result)["predictions"])


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_file_opens_whole_and_can_be_saved_again(path, tmp_path):
    loaded, recorded = tc.load(path), recorded_for(path)
    assert_gives(figures(loaded), recorded)
    assert loaded.headline() in loaded.summary()
    assert json.loads(json.dumps(loaded.to_dict(), allow_nan=False))["warnings"] == recorded["warnings"]
    if path.parent.name == "format-1":
        assert {each.code for each in loaded.findings} <= {"uncoded"}
    assert loaded.plot().axes
    loaded.report(tmp_path / "page.html")
    assert loaded.headline() in html.unescape((tmp_path / "page.html").read_text(encoding="utf-8"))

    loaded.save(tmp_path / "again")
    with zipfile.ZipFile(tmp_path / "again") as archive:
        assert json.loads(archive.read(storage.DOCUMENT))["format"] == storage.FORMAT
    assert_gives(figures(assert_loads_alike(loaded, tmp_path / "again")), recorded)


@pytest.mark.parametrize("name", ["cate", "effect", "effect-network"])
def test_format_1_predicts_as_the_fit_did_before_it_was_saved(name):
    loaded, recorded = (HERE / "format-1" / f"{name}.{suffix}" for suffix in ("tailcause", "json"))
    method = "predict" if name == "cate" else "predict_theta"
    found = getattr(tc.load(loaded), method)(table().head(5))
    np.testing.assert_allclose(found.ravel(), json.loads(recorded.read_text())[method], rtol=1e-5)


def test_an_old_step_leaves_out_its_own_edge_on_either_side():
    cuts = [{"column": 0, "value": 1.0, "side": 1}, {"column": 1, "value": 2.0, "side": -1}]
    x = np.array([[1.5, 1.5], [1.0, 1.5], [1.5, 2.0], [0.0, 3.0]])
    assert format1_predictors._indicator(cuts)(x).ravel().tolist() == [1, 0, 0, 0]


def test_the_kept_function_is_the_fitted_one():
    rng = np.random.default_rng(0)
    terms = np.array([(0, -1, -1), (-1, 1, -1), (0, 0, -1), (0, 0, 1), (0, 1, 1), *((k, 0, -1) for k in range(1, 7))])
    network = Network(rng.normal(size=9 * 3 + 4 * 2), (8, 3, 2), *rng.normal(size=(2, 2)))
    fit, x = ThetaFit(terms, rng.normal(size=(len(terms), 2)), network), 3 * rng.standard_cauchy((200, 2))
    np.testing.assert_allclose(fit.as_function(2)(x), fit(x), atol=1e-4)  # the network is fitted in float32


def test_a_loaded_result_predicts_for_no_rows():
    rows = table().head(0)
    assert tc.load(HERE / "format-1" / "cate.tailcause").predict(rows).shape == (0,)
    assert tc.load(HERE / "format-1" / "effect.tailcause").predict_theta(rows).shape[0] == 0


def test_every_listed_record_exists():
    for home in RECORDS.values():
        module, _, name = home.rpartition(".")
        assert is_dataclass(getattr(import_module(f"tailcause.{module}"), name))


def test_a_users_learner_is_reported_lost_at_save_time(tmp_path):
    result = tc.cate("y", "dam", ["x"], data=table(), effect_learner=Ridge())
    assert result.predict(table().head(0)).shape == (0,)
    with pytest.warns(UserWarning, match="predict.* your own learner"):
        result.save(tmp_path / "saved")
    loaded = tc.load(tmp_path / "saved")
    assert loaded.summary() == result.summary()
    with pytest.raises(InputError, match="own learner"):
        loaded.predict(table())


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2001-01-01", periods=120),
        pd.date_range("2001-01-01", periods=120, tz="Europe/Paris"),
        pd.period_range("2001-01", periods=120, freq="M"),
        pd.MultiIndex.from_product([["p", "q"], range(60)]),
    ],
    ids=lambda index: str(index.dtype),
)
def test_any_row_labels_are_kept(index, tmp_path):
    result = tc.cate("wild", "dam", ["x"], data=table().set_axis(index))
    result.save(tmp_path / "saved")
    pd.testing.assert_frame_equal(tc.load(tmp_path / "saved").row_frame(), result.row_frame())


@pytest.fixture
def saved(tmp_path):
    EXAMPLES["gpd"]().save(tmp_path / "saved")
    return tmp_path / "saved"


def rewrite(path, change):
    """Pass each member of the file through `change(name, content)`."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, change(name, content))


def test_a_newer_file_asks_for_an_upgrade(saved):
    rewrite(saved, lambda _, content: content.replace(b'"format": %d' % storage.FORMAT, b'"format": 99'))
    with pytest.raises(InputError, match="format 99.*Upgrade"):
        tc.load(saved)


def test_an_unlisted_type_is_never_built(saved):
    rewrite(saved, lambda _, content: content.replace(b'"name": "gpd"', b'"name": "pathlib.Path"'))
    with pytest.raises(InputError, match="'pathlib.Path', which tailcause .* does not know"):
        tc.load(saved)


def test_a_pickled_array_is_never_read(saved, tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}], dtype=object))
    rewrite(saved, lambda name, content: (tmp_path / "objects.npy").read_bytes() if ".npy" in name else content)
    with pytest.raises(InputError, match="damaged"):
        tc.load(saved)


def test_damage_anywhere_is_noticed_or_harmless(saved):
    whole, expected = saved.read_bytes(), tc.load(saved).to_frame()
    flipped = [whole[:i] + bytes([whole[i] ^ 0x55]) + whole[i + 1 :] for i in range(0, len(whole), 37)]
    refused = 0
    for content in [b"", b"y,t\n1,2\n", pickle.dumps(1), whole[: len(whole) // 2], *flipped]:
        saved.write_bytes(content)
        try:
            pd.testing.assert_frame_equal(tc.load(saved).to_frame(), expected)
        except InputError as error:
            refused += "damaged" in str(error)
    assert refused > len(flipped) / 2


def test_an_interrupted_save_leaves_the_old_file_and_nothing_else(saved, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    before, result = saved.read_bytes(), EXAMPLES["hill"]()
    monkeypatch.setattr(storage.zipfile.ZipFile, "writestr", interrupt)
    with pytest.raises(KeyboardInterrupt):
        result.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
