"""Files that appear whole or not at all, and CSV that a spreadsheet will not run."""

import os
import re
import secrets
import stat
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import pandas as pd

from tailcause.errors import InputError

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")
_unfinished: set[Path] = set()
_starting = threading.Lock()


def check_writable(path: str | os.PathLike[str], trial: bool = False) -> Path:
    """Where the file would go, after following links. A `trial` writes a little there, to find a full disk."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    with _named_failure(path):
        with suppress(FileNotFoundError):
            if not stat.S_ISREG(target.stat().st_mode):
                raise InputError(f"Cannot write {path}: it is a folder or a device. Give a file's name.")
        folder = target if os.fspath(path).endswith(("/", os.sep)) else target.parent
        if not folder.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {folder}. Create it, or choose another.")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"Cannot write {path}: permission is denied. Choose another place.")
        if trial:
            with tempfile.TemporaryFile(dir=folder) as file:
                file.write(bytes(4096))
    return target


@contextmanager
def _named_failure(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {str(error.strerror or error).lower()}. Choose another place."
        ) from error


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Write beside `path`, and take its place only once all is written."""
    target = check_writable(path)
    partial = target.with_name(f".tailcause-{secrets.token_hex(6)}.part")
    with _named_failure(path):
        with _starting:
            file = partial.open("xb")
            _unfinished.add(partial)
        try:
            with file:
                if target.exists():
                    partial.chmod(target.stat().st_mode)  # a private file stays private
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
            _unfinished.discard(partial)


def abandon() -> None:
    """Remove the files being written, and let no other start. For a process that is about to end at once."""
    _starting.acquire()
    for partial in list(_unfinished):
        partial.unlink(missing_ok=True)


def _inert(value: Any) -> Any:
    risky = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if risky else value


def write_csv(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    table = table.reset_index(allow_duplicates=True) if any(table.index.names) else table
    table = table.apply(lambda column: column.map(_inert) if column.dtype.kind == "O" else column)
    with atomic(path) as file:
        table.rename(columns=_inert).to_csv(file, index=False, lineterminator="\r\n")
