"""From a path or a stream to bytes, and what kind of file they are. The content decides, not the name."""

import bz2
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

from tailcause.data.limits import MAX_FILE_BYTES, check_bytes
from tailcause.data.options import nearest, quoted
from tailcause.errors import InputError

_COMPRESSED: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh[1-9]1AY": bz2.open, b"\xfd7zXZ": lzma.open}
_KINDS = {
    "workbook": b"PK\x03\x04|\xd0\xcf\x11\xe0",
    "Parquet": b"PAR1[\x00-\x1f]",
    "Arrow": b"ARROW1\x00",
    "Stata": b"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
}


def kind_of(raw: bytes) -> str:
    return next((kind for kind, start in _KINDS.items() if re.match(start, raw)), "text")


def existing_file(path: str | os.PathLike[str]) -> Path:
    found = Path(path).expanduser()
    if found.is_dir():
        raise InputError(f"{path} is a folder. Give a file.")
    if not found.exists():
        beside = os.listdir(found.parent) if found.parent.is_dir() else []
        raise InputError(f"There is no file {path}.{nearest(found.name, beside)}")
    return found


def unpacked(source: str | os.PathLike[str] | IO[bytes], name: str) -> bytes:
    """The file's bytes, after undoing any gzip, bzip2, xz or zip."""
    if isinstance(source, str | os.PathLike):
        path = existing_file(source)
        check_bytes(path.stat().st_size, name)
        with path.open("rb") as file:
            raw = _read(file, name)
    else:
        raw = _read(source, name)
    try:
        for start, opener in _COMPRESSED.items():
            if re.match(start, raw):
                return _read(opener(io.BytesIO(raw)), name)
        return _from_zip(raw, name) if raw.startswith(b"PK\x03\x04") else raw
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"{name} cannot be unpacked ({error}). Save or copy it again.") from error


def _read(file: IO[bytes], name: str) -> bytes:
    whole = io.BytesIO()
    while whole.tell() <= MAX_FILE_BYTES and (piece := file.read(1 << 24)):
        whole.write(piece.encode() if isinstance(piece, str) else piece)
    check_bytes(whole.tell(), name)
    return whole.getvalue()


def _from_zip(raw: bytes, name: str) -> bytes:
    archive = zipfile.ZipFile(io.BytesIO(raw))
    check_bytes(sum(member.file_size for member in archive.infolist()), name)
    members = [member for member in archive.namelist() if not re.search(r"^__MACOSX/|/$|(^|/)\.", member)]
    if {"[Content_Types].xml", "mimetype"} & set(members):
        return raw  # a workbook is itself a zip
    if len(members) != 1:
        raise InputError(f"{name} holds {len(members):,} files: {quoted(members)}. Unpack it, and give the table.")
    return archive.read(members[0])
