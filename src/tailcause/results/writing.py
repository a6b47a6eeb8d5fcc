"""Files that appear whole or not at all, and CSV that a spreadsheet will not run."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pandas as pd

from tailcause.errors import InputError

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")


def check_writable(path: str | os.PathLike[str]) -> Path:
    """Where the file would go, after following links."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device. Give a file's name.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {target.parent}. Create it, or choose another.")
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: permission is denied. Choose another place.")
    return target


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Write beside `path`, and take its place only once all is written."""
    target = check_writable(path)
    partial = target.with_name(f".tailcause-{secrets.token_hex(6)}.part")
    try:
        with partial.open("xb") as file:
            if target.exists():
                partial.chmod(target.stat().st_mode)  # a private file stays private
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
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
