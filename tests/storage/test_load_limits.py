"""A small file cannot take much memory or time, however it was made."""

import io
import json
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest

import tailcause as tc
from tailcause.results import storage

OLD = Path(__file__).parent / "format-1"
BIG = {"type": "array", "file": "arrays/big.npy"}
BASE = 10_000_000


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def header(shape, dtype="<f8"):
    buffer = io.BytesIO()
    np.lib.format.write_array_header_1_0(buffer, {"shape": shape, "fortran_order": False, "descr": dtype})
    return buffer.getvalue()


def table(columns, index=BIG, names=None):
    names = list(range(len(columns))) if names is None else names
    return {"type": "table", "names": names, "columns": columns, "index": index, "index_name": None}


@pytest.fixture
def craft(tmp_path, monkeypatch):
    """Writes an old file after `change(fields)` to its result. The limit is lowered, so that the files can be small."""
    monkeypatch.setattr(storage, "BASE_MEMORY", BASE)

    def write(change, big=b"", source="causal", text=lambda text: text, method=zipfile.ZIP_DEFLATED):
        tc.load(OLD / f"{source}.tailcause")  # so that imports are not measured
        with zipfile.ZipFile(OLD / f"{source}.tailcause") as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        document = json.loads(members[storage.DOCUMENT])
        change(document["result"]["fields"])
        members |= {storage.DOCUMENT: text(json.dumps(document)), BIG["file"]: big}
        with zipfile.ZipFile(tmp_path / "crafted", "w", method) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return tmp_path / "crafted"

    return write


def holding(value):
    return lambda fields: fields.update(diagnostics={"type": "dict", "keys": ["extra"], "items": [value]})


def load_within_limit(path):
    """The result, or the message that refuses it."""
    tracemalloc.start()
    try:
        return tc.load(path)
    except tc.InputError as error:
        return str(error)
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < BASE + storage.MEMORY_PER_BYTE * path.stat().st_size


def test_an_array_is_read_once_however_often_it_is_mentioned(craft):
    path = craft(holding([BIG] * 1000), npy(np.zeros(750_000)))
    assert path.stat().st_size < 10_000
    arrays = load_within_limit(path).diagnostics["extra"]
    assert len(arrays) == 1000 and np.shares_memory(arrays[0], arrays[-1]) and not arrays[0].flags.writeable


@pytest.mark.parametrize(
    ("value", "big", "message"),
    [
        (BIG, lambda: npy(np.zeros(4_000_000)), "MB of memory"),
        (BIG, lambda: header((10**11,)) + bytes(8), "8 bytes for its shape"),
        (BIG, lambda: header((1,)) + bytes(16), "16 bytes for its shape"),
        (BIG, lambda: header((-1, -1)) + bytes(8), "not a few counts"),
        (BIG, lambda: header((10**11, 0)), "MB of memory"),
        (BIG, lambda: header((10**11,), "<U0"), "MB of memory"),
        (BIG, lambda: npy(np.zeros(1, [("a", float)])), "holds"),
        (BIG, lambda: b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "version 1.0"),
        (table([BIG] * 1000), lambda: npy(np.zeros(100_000)), "MB of memory"),
        ([table([BIG])] * 1000, lambda: npy(np.zeros(100_000)), "MB of memory"),
        ([table([])] * 1000, lambda: npy(np.full(100_000, "é")), "MB of memory"),
        (table([1.0] * 1000), lambda: npy(np.zeros(100_000)), "damaged"),
        (table([], index=[BIG] * 1000), lambda: npy(np.zeros(100_000)), "index of a table is a list"),
        (table([], names=[BIG] * 1000), lambda: npy(np.zeros(100_000)), "do not match"),
        ([{"type": "tuple", "items": BIG}] * 1000, lambda: npy(np.zeros(100_000)), "items of a tuple"),
        ({"type": "objects", "shape": [100_000], "items": BIG}, lambda: npy(np.zeros(100_000)), "items of a"),
        ({"type": "objects", "shape": [10**11, 0], "items": []}, bytes, "MB of memory"),
        ({"type": "dict", "keys": [(2**61 - 1) * i for i in range(2000)], "items": [0] * 2000}, bytes, "not text"),
        ([[]] * 300_000, bytes, "MB of memory"),
        ("a" * 8_000_000, bytes, "MB of memory"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_would_expand_is_refused_first(craft, value, big, message):
    assert message in load_within_limit(craft(holding(value), big()))


@pytest.mark.parametrize("depth", [storage.MAX_DEPTH, 20_000])
def test_deep_nesting_is_refused(craft, depth):
    path = craft(holding("here"), text=lambda text: text.replace('"here"', "[" * depth + "]" * depth))
    assert "levels deep" in load_within_limit(path)


def test_only_deflate_is_unpacked(craft):
    assert "deflate" in load_within_limit(craft(holding(0), method=zipfile.ZIP_BZIP2))


def test_a_member_is_not_unpacked_beyond_its_declared_size(craft):
    path = craft(holding(0), text=lambda text: text + " " * 30_000_000)
    content = bytearray(path.read_bytes())
    size = content.index(b"PK\x01\x02") + 24  # of the first member, in the directory
    content[size : size + 4] = (2000).to_bytes(4, "little")
    path.write_bytes(content)
    assert "damaged" in load_within_limit(path)


def first(node, name):
    """The fields of the first record of that name."""
    if isinstance(node, dict) and node.get("name") == name:
        return node["fields"]
    children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    return next((found for child in children if (found := first(child, name))), None)


@pytest.mark.parametrize(
    ("source", "record", "changes", "big", "message"),
    [
        ("cate-surface", "robust surface", {"covariate_waves": 10**10}, np.zeros(1), "do not match"),
        ("cate-surface", "robust surface", {"mixed": BIG}, np.arange(2000), "2,000 covariates"),
        ("cate", "robust regression", {"coefficients": BIG}, np.zeros(200_000), "MB of memory"),
        ("cate", "cate", {"warnings": BIG}, np.zeros(500_000), "warnings is an array"),
        ("cate", "cate spline model", {"steps": BIG}, np.zeros((100_000, 0)), "steps is an array"),
        ("effect-minima", "structural fit", {"terms": BIG}, np.array([[10**9, 0, -1]]), "degree"),
        ("effect-networks-kept", "structural network", {"gain": BIG}, np.zeros((1000, 1, 1)), "do not match"),
    ],
)
def test_the_translation_of_format_1_is_bounded_too(craft, source, record, changes, big, message):
    path = craft(lambda fields: (first(fields, record) or fields).update(changes), npy(big), source)
    assert message in load_within_limit(path)


def test_what_save_packs_most_tightly_still_loads(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "BASE_MEMORY", 100_000)
    result = tc.load(OLD / "causal.tailcause")
    result.diagnostics["extra"] = np.zeros(3_000_000)
    result.save(tmp_path / "saved")
    assert not tc.load(tmp_path / "saved").diagnostics["extra"].any()
