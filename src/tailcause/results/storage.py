"""A result as a file: a zip of one JSON document and its arrays as .npy. Nothing in it is code."""

import hashlib
import io
import json
import math
import os
import warnings
import zipfile
import zlib
from dataclasses import fields
from datetime import datetime
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from tailcause import __version__
from tailcause._types import Array
from tailcause.data.limits import check_bytes
from tailcause.data.unpacking import existing_file
from tailcause.errors import InputError
from tailcause.results.base import Result
from tailcause.results.records import RECORDS
from tailcause.results.writing import atomic

FORMAT = 1
DOCUMENT = "tailcause.json"
_NAMES = {f"tailcause.{home}": name for name, home in RECORDS.items()}
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, LookupError, TypeError, ValueError)


def save(result: Result, path: str | os.PathLike[str]) -> None:
    writer = _Writer()
    document = {"format": FORMAT, "written_by": __version__, "result": writer.encode(result)}
    for loss in writer.losses:
        warnings.warn(f"{path} cannot keep everything: {loss}.", stacklevel=3)
    with atomic(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in {DOCUMENT: json.dumps(document, allow_nan=False).encode(), **writer.arrays}.items():
            # A ZipInfo has a fixed date, so the same result always gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def load(path: str | os.PathLike[str]) -> Any:
    """Read back a result that `save` wrote."""
    with existing_file(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive, str(path))
        except InputError:
            raise
        except (*_DAMAGE, AttributeError) as error:
            raise InputError(
                f"{path} is damaged, or is not a result saved by tailcause ({str(error)[:200]}). "
                "Copy it again from where it came, or fit and save it again."
            ) from error


def _read(archive: zipfile.ZipFile, name: str) -> Result:
    check_bytes(sum(member.file_size for member in archive.infolist()), name)
    document = json.loads(archive.read(DOCUMENT))
    if document["format"] > FORMAT:
        raise InputError(
            f"{name} is in format {document['format']}, written by tailcause {document.get('written_by')}; this is "
            f"tailcause {__version__}, which reads up to format {FORMAT}. Upgrade tailcause."
        )
    result = _decode(document["result"], archive)
    if not isinstance(result, Result):
        raise TypeError("it holds no result")
    return result


class _Writer:
    """Turns a value into JSON, in which every object has a "type", and gathers the arrays that it refers to."""

    def __init__(self) -> None:
        self.arrays: dict[str, bytes] = {}
        self.losses: dict[str, None] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.datetime64 | datetime):
            return {"type": "moment", "value": str(pd.Timestamp(value))}
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"type": "float", "value": str(value)}
        if value is None or value is pd.NA or isinstance(value, int | float | str):
            return None if value is pd.NA else value
        if isinstance(value, list):
            return [self.encode(item) for item in value]
        if isinstance(value, tuple):
            return {"type": "tuple", "items": self.encode(list(value))}
        if isinstance(value, dict):
            return {"type": "dict", "keys": self.encode(list(value)), "items": self.encode(list(value.values()))}
        if isinstance(value, np.ndarray):
            return self._array(value)
        if isinstance(value, pd.DataFrame):
            return self._table(value)
        return self._record(value)

    def _array(self, array: Array) -> dict[str, Any]:
        if array.dtype.hasobject:
            return {"type": "objects", "shape": array.shape, "items": self.encode(array.ravel().tolist())}
        buffer = io.BytesIO()
        np.save(buffer, array, allow_pickle=False)
        name = f"arrays/{hashlib.sha256(buffer.getbuffer()).hexdigest()[:24]}.npy"  # equal arrays are stored once
        self.arrays.setdefault(name, buffer.getvalue())
        return {"type": "array", "file": name}

    def _table(self, table: pd.DataFrame) -> dict[str, Any]:
        return {
            "type": "table",
            "names": self.encode(list(table.columns)),
            "columns": [self._array(column.to_numpy()) for _, column in table.items()],
            "index": self._array(table.index.to_numpy()),
            "index_name": table.index.name,
        }

    def _record(self, record: Any) -> dict[str, Any]:
        kind = f"{type(record).__module__}.{type(record).__qualname__}"
        if kind not in _NAMES:
            raise InputError(f"This result holds a {kind}, which a saved file cannot hold.")
        kept = {}
        for each in fields(record):
            value = getattr(record, each.name)
            if "unsaved" not in each.metadata:
                kept[each.name] = self.encode(value)
            elif value is not None:
                self.losses[each.metadata["unsaved"]] = None
        return {"type": "record", "name": _NAMES[kind], "fields": kept}


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return [_decode(item, archive) for item in value]
    if not isinstance(value, dict):
        return value

    def part(key: str) -> Any:
        return _decode(value[key], archive)

    match value["type"]:
        case "float":
            return float(value["value"])
        case "moment":
            return pd.Timestamp(value["value"])
        case "tuple":
            return tuple(part("items"))
        case "dict":
            return dict(zip(part("keys"), part("items"), strict=True))
        case "array":
            return np.lib.format.read_array(io.BytesIO(archive.read(value["file"])), allow_pickle=False)
        case "objects":
            return np.fromiter(part("items"), dtype=object).reshape(value["shape"])
        case "table":
            index = pd.Index(part("index"), name=value["index_name"])
            return pd.DataFrame(dict(enumerate(part("columns"))), index).set_axis(part("names"), axis=1)
        case "record" if value["name"] in RECORDS:
            module, _, name = RECORDS[value["name"]].rpartition(".")
            given = {key: _decode(item, archive) for key, item in value["fields"].items()}
            return getattr(import_module(f"tailcause.{module}"), name)(**given)
    raise InputError(
        f"{archive.filename} holds a {value.get('name', value['type'])!r}, which tailcause {__version__} does not "
        "know. It may come from a newer version: upgrade tailcause."
    )
