"""From a path or a stream to a plain file within the limits, and its kind. The content decides, not the name."""

import bz2
import gzip
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np

from tailcause.data.limits import MAX_LINE, check_bytes, check_lines
from tailcause.data.options import nearest, quoted
from tailcause.errors import InputError

PIECE = 1 << 18
IN_MEMORY = 1 << 26
_KINDS = {
    "gzip": b"\x1f\x8b",
    "bzip2": b"BZh[1-9]1AY",
    "xz": b"\xfd7zXZ",
    "workbook": b"PK\x03\x04|\xd0\xcf\x11\xe0",
    "Parquet": b"PAR1[\x00-\x1f]",
    "Arrow": b"ARROW1\x00",
    "Stata": b"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
}
_OPENERS: dict[str, Any] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
_JUDGED_AFTER = {"gzip": 400e6, "zip": 400e6, "bzip2": 50e6, "xz": 150e6}
"""The bytes that each unpacks in a few seconds. From there on, the size of the whole is foreseen from the part."""


def _kind(start: bytes) -> str:
    return next((kind for kind, pattern in _KINDS.items() if re.match(pattern, start)), "text")


def kind_of(file: IO[bytes]) -> str:
    start = file.read(16)
    file.seek(0)
    return _kind(start)


def existing_file(path: str | os.PathLike[str]) -> Path:
    found = Path(path).expanduser()
    if found.is_dir():
        raise InputError(f"{path} is a folder. Give a file.")
    if not found.exists():
        beside = os.listdir(found.parent) if found.parent.is_dir() else []
        raise InputError(f"There is no file {path}.{nearest(found.name, beside)}")
    return found


def pieces(
    file: IO[bytes], name: str, columns: int, share: Callable[[int], float] = lambda size: 1.0
) -> Iterator[tuple[bytes, int]]:
    """Each piece of a file and the lines so far, until a limit is passed.

    `share` gives the part of the whole that so many bytes are, where that is known.
    """
    size, lines, unbroken, kind = 0, 0, 0, None
    while piece := file.read(PIECE):
        piece = piece.encode() if isinstance(piece, str) else piece
        size, kind = size + len(piece), kind or _kind(piece)
        if kind == "text":
            ends = int(np.count_nonzero(np.frombuffer(piece, np.uint8) == 10)) or piece.count(b"\r")
            lines, unbroken = lines + ends, 0 if ends else unbroken + len(piece)
            if unbroken > MAX_LINE:
                raise InputError(f"{name} has a line of over {MAX_LINE / 1e6:g} MB, the limit. Shorten its cells.")
        part = share(size)
        judged = name if part == 1 else f"To judge by its first {part:.0%}, {name}"
        check_bytes(size / part, judged)
        check_lines(lines / part, columns, judged)
        yield piece, lines


@contextmanager
def unpacked(source: str | os.PathLike[str] | IO[bytes], name: str, columns: int) -> Iterator[IO[bytes]]:
    """A file to seek in, after undoing any gzip, bzip2, xz or zip. A large one is unpacked to a temporary file."""
    with ExitStack() as stack:

        def copy(stream: IO[bytes], *share: Callable[[int], float]) -> IO[bytes]:
            whole = stack.enter_context(SpooledTemporaryFile(IN_MEMORY))
            for piece, _ in pieces(stream, name, columns, *share):
                whole.write(piece)
            whole.seek(0)
            return whole

        if isinstance(source, str | os.PathLike):
            file: IO[bytes] = stack.enter_context(existing_file(source).open("rb"))
            file = file if file.seekable() else copy(file)
        else:
            file = copy(source)
        packed = file.seek(0, os.SEEK_END)
        check_bytes(packed, name)
        file.seek(0)
        kind = kind_of(file)
        try:
            if kind in _OPENERS:
                stream = _OPENERS[kind](file)
            else:
                kind, stream = "zip", _zipped_table(file, name) if kind == "workbook" else None
            plain = stream and copy(stream, lambda size: file.tell() / packed if size > _JUDGED_AFTER[kind] else 1)
        except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            raise InputError(f"{name} cannot be unpacked ({error}). Save or copy it again.") from error
        file.seek(0)
        yield plain or file


def _zipped_table(file: IO[bytes], name: str) -> IO[bytes] | None:
    """The one file in a zip. None for a workbook, which is itself a zip unless it is an old one."""
    if file.read(2) != b"PK":
        return None
    archive = zipfile.ZipFile(file)
    check_bytes(sum(member.file_size for member in archive.infolist()), name)
    members = [member for member in archive.namelist() if not re.search(r"^__MACOSX/|/$|(^|/)\.", member)]
    if {"[Content_Types].xml", "mimetype"} & set(members):
        return None
    if len(members) != 1:
        raise InputError(f"{name} holds {len(members):,} files: {quoted(members)}. Unpack it, and give the table.")
    return archive.open(members[0])
