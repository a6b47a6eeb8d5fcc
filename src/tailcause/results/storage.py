"""A result as a file: a zip of one JSON document and its arrays as .npy. Nothing in it is code."""

import hashlib
import io
import json
import math
import os
import warnings
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import fields
from datetime import datetime
from importlib import import_module
from tokenize import TokenError
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable

from tailcause import __version__
from tailcause._types import Array
from tailcause.data.limits import MAX_FILE_BYTES, check_bytes
from tailcause.data.unpacking import existing_file
from tailcause.errors import InputError
from tailcause.results import format1
from tailcause.results.base import Result
from tailcause.results.records import RECORDS
from tailcause.results.writing import atomic

FORMAT = 2
DOCUMENT = "tailcause.json"
BASE_MEMORY, MEMORY_PER_BYTE, MAX_MEMORY = 100_000_000, 300, 2 * MAX_FILE_BYTES
"""Loading may take the base, and so much more for each byte of the file, up to the most. `save` packs even a run of
zeros by less than this."""
MAX_DEPTH = 150
MAX_OTHER_KEYS = 1_000
"""In one dict, of keys that are not text. Their hashes can be made to collide, which takes quadratic time."""
_CHUNK = 1 << 20
_NAMES = {f"tailcause.{home}": name for name, home in RECORDS.items()}
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, TokenError, SyntaxError),
    *(RuntimeError, LookupError, TypeError, ValueError, AttributeError, ArithmeticError),
)
_REMEDY = "Copy it again from where it came, or fit and save it again."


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
    """Read back a result that `save` wrote, in this version or an earlier one."""
    with existing_file(path).open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        check_bytes(size, str(path))
        try:
            with zipfile.ZipFile(file) as archive:
                return _Reader(archive, str(path), size).result()
        except InputError:
            raise
        except RecursionError as error:
            raise _too_deep(str(path)) from error
        except _DAMAGE as error:
            raise InputError(
                f"{path} is damaged, or is not a result saved by tailcause ({str(error)[:200]}). {_REMEDY}"
            ) from error


def _too_deep(name: str) -> InputError:
    return InputError(f"{name} is nested over {MAX_DEPTH} levels deep, which no saved result is. {_REMEDY}")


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


class _Reader:
    """Turns a file back into values. Each step's memory is counted before it is asked for; time follows memory."""

    def __init__(self, archive: zipfile.ZipFile, name: str, size: int) -> None:
        self.archive, self.name, self.size = archive, name, size
        self.arrays: dict[str, Array] = {}
        self.format, self.spent = FORMAT, 0

    def result(self) -> Result:
        members = self.archive.infolist()
        check_bytes(sum(member.file_size for member in members), self.name)
        # zipfile unpacks the other methods without limit.
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
            raise ValueError("it is not compressed by deflate")
        if sum(member.compress_size for member in members) > self.size:
            raise ValueError("its members overlap")
        document = self._document()
        self.format = document["format"]
        if self.format > FORMAT:
            raise InputError(
                f"{self.name} is in format {self.format}, written by tailcause {document.get('written_by')}; this is "
                f"tailcause {__version__}, which reads up to format {FORMAT}. Upgrade tailcause."
            )
        result = self._decode(document["result"], 0)
        if not isinstance(result, Result):
            raise TypeError("it holds no result")
        return result

    def spend(self, size: int) -> None:
        self.spent += size
        if self.spent > (allowed := min(BASE_MEMORY + MEMORY_PER_BYTE * self.size, MAX_MEMORY)):
            raise InputError(
                f"{self.name} would take over {allowed / 1e6:,.0f} MB of memory to load, which is the limit for a file "
                f"of {self.size:,} bytes. {_REMEDY}"
            )

    def _document(self) -> Any:
        size = self.archive.getinfo(DOCUMENT).file_size
        self.spend(6 * size)  # the bytes, their text, and its strings at up to four bytes to a letter
        with self.archive.open(DOCUMENT) as member:
            text = member.read(size)
        # Each container and each item becomes an object, once parsed and once decoded.
        containers, items = text.count(b"[") + text.count(b"{"), text.count(b",") + text.count(b":")
        self.spend(250 * containers + 80 * items + 3 * size * (not text.isascii()))
        return json.loads(text)

    def _decode(self, value: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise _too_deep(self.name)
        if isinstance(value, list):
            return [self._decode(item, depth + 1) for item in value]
        if not isinstance(value, dict):
            return value

        def part(key: str, kind: type = list) -> Any:
            # An array in a list's place would be copied an item at a time, at every mention.
            if not isinstance(found := self._decode(value[key], depth + 1), kind):
                raise TypeError(f"the {key} of a {value['type']} is a {type(found).__name__}")
            return found

        match value["type"]:
            case "float":
                return float(value["value"])
            case "moment":
                return pd.Timestamp(value["value"][:64])
            case "tuple":
                return tuple(part("items"))
            case "dict":
                if sum(not isinstance(key, str) for key in value["keys"]) > MAX_OTHER_KEYS:
                    raise TypeError("a dict's keys are not text")
                return dict(zip(part("keys"), part("items"), strict=True))
            case "array":
                return self._array(value["file"])
            case "objects":
                self.spend(8 * _cells(value["shape"]))
                return np.fromiter(part("items"), dtype=object).reshape(value["shape"])
            case "table":
                return self._table(part("names"), part("columns"), part("index", np.ndarray), value["index_name"])
            case "record" if value["name"] in RECORDS or (self.format == 1 and value["name"] in format1.PARTS):
                given = {key: self._decode(item, depth + 1) for key, item in value["fields"].items()}
                return self._record(value["name"], given)
        raise InputError(
            f"{self.name} holds a {str(value.get('name', value['type']))[:100]!r}, which tailcause {__version__} does "
            "not know. It may come from a newer version: upgrade tailcause."
        )

    def _array(self, name: str) -> Array:
        """Read once, and read-only, so that every mention can share it."""
        if name not in self.arrays:
            with self.archive.open(name) as member:
                if np.lib.format.read_magic(member) != (1, 0):
                    raise ValueError(f"{name} is not in version 1.0 of .npy")
                shape, fortran, dtype = np.lib.format.read_array_header_1_0(member)
                if dtype.kind not in "biufmMSU":
                    raise TypeError(f"{name} holds {dtype}")
                size = self.archive.getinfo(name).file_size - member.tell()
                if math.prod(shape) * dtype.itemsize != size:
                    raise ValueError(f"{name} has {size:,} bytes for its shape {shape}")
                self.spend(_cells(shape) * max(dtype.itemsize, 1) + 100 * member.tell())  # a header is slow to parse
                content = np.empty(size, dtype=np.uint8)
                for start in range(0, size, _CHUNK):
                    content.data[start : start + _CHUNK] = member.read(_CHUNK)
            content.flags.writeable = False
            self.arrays[name] = np.ndarray(shape, dtype, content, order="F" if fortran else "C")
        return self.arrays[name]

    def _table(self, names: list[Any], columns: list[Array], index: Array, index_name: Any) -> pd.DataFrame:
        if any(column.shape != (len(index),) for column in (index, *columns)) or not all(map(is_hashable, names)):
            raise ValueError("a table's columns do not match its rows")
        # pandas copies each column, and makes an object of each cell of text.
        row = sum(2 * column.itemsize + 80 * (column.dtype.kind in "SU") for column in (index, *columns))
        self.spend(row * len(index) + 5_000 * (1 + len(columns)))
        return pd.DataFrame(dict(enumerate(columns)), pd.Index(index, name=index_name)).set_axis(names, axis=1)

    def _record(self, name: str, given: dict[str, Any]) -> Any:
        if self.format == 1:
            if name in format1.PARTS:
                return given
            given = format1.upgraded(name, given, self.spend)
        module, _, kind = RECORDS[name].rpartition(".")
        return getattr(import_module(f"tailcause.{module}"), kind)(**given)


def _cells(shape: Sequence[int]) -> int:
    """An empty axis counts as one, since a loop over the others would still take its time."""
    if len(shape) > 8 or any(type(length) is not int or length < 0 for length in shape):
        raise ValueError("an array's shape is not a few counts")
    return math.prod(max(length, 1) for length in shape)
