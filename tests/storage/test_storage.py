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
from tailcause.results import storage
from tailcause.results.records import RECORDS

examples = runpy.run_path(str(Path(__file__).with_name("examples.py")))
EXAMPLES, FOLDER, figures, table = (examples[name] for name in ("EXAMPLES", "FOLDER", "figures", "table"))


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_loaded_result_says_and_predicts_the_same(name, tmp_path):
    result = EXAMPLES[name]()
    result.save(tmp_path / "saved")
    loaded = tc.load(tmp_path / "saved")
    assert type(loaded) is type(result)
    assert (loaded.summary(), loaded.to_dict()) == (result.summary(), result.to_dict())
    pd.testing.assert_frame_equal(loaded.to_frame(), result.to_frame(), check_dtype=False)
    np.testing.assert_equal(figures(loaded), figures(result))


@pytest.mark.parametrize("name", EXAMPLES)
def test_files_of_format_1_always_open(name):
    loaded = tc.load(FOLDER / f"{name}.tailcause")
    found = figures(loaded)
    for column, expected in json.loads((FOLDER / f"{name}.json").read_text()).items():
        np.testing.assert_allclose(found[column], expected, rtol=1e-4, atol=1e-6, err_msg=column)
    assert loaded.headline() in loaded.summary()
    assert loaded.plot().axes


def test_every_listed_record_exists():
    for home in RECORDS.values():
        module, _, name = home.rpartition(".")
        assert is_dataclass(getattr(import_module(f"tailcause.{module}"), name))


def test_a_users_learner_is_reported_lost_at_save_time(tmp_path):
    result = tc.cate("y", "dam", ["x"], data=table(), effect_learner=Ridge())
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
    rewrite(saved, lambda _, content: content.replace(b'"format": 1', b'"format": 2'))
    with pytest.raises(InputError, match="format 2.*Upgrade"):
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
