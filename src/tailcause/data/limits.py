"""The largest inputs accepted. Each is far above real use, and is checked before the memory is asked for."""

from tailcause.errors import InputError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 5_000
MAX_LEVELS = 1_000
MAX_CELLS = 500_000_000
MAX_FILE_BYTES = 4_000_000_000
MAX_LINE = 20_000_000
"""Bytes in one line or cell of a text file."""


def check_size(rows: int, columns: int) -> None:
    """Refuse a table that is too long, too wide or too large. `columns` counts each level of a category."""
    if rows > MAX_ROWS:
        raise InputError(f"The data have {rows:,} rows; the limit is {MAX_ROWS:,}. Use a random sample of the rows.")
    if columns > MAX_COLUMNS:
        raise InputError(
            f"The covariates make {columns:,} columns, counting each level of a category; "
            f"the limit is {MAX_COLUMNS:,}. Use fewer covariates, or merge rare levels."
        )
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"The data have {rows:,} rows and {columns:,} columns, or {rows * columns:,} cells; "
            f"the limit is {MAX_CELLS:,}. Use fewer rows or fewer covariates."
        )


def check_lines(lines: float, columns: int, name: str) -> None:
    """Refuse a text file by its lines, before any is parsed. One of them is the header."""
    most = min(MAX_ROWS, MAX_CELLS // max(columns, 1))
    if lines > most + 1:
        why = "" if most == MAX_ROWS else f" for {columns:,} columns"
        raise InputError(f"{name} has more than {most:,} lines, the limit{why}. Use a random sample of the rows.")


def check_bytes(size: float, name: str) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{name} is larger than the limit of {MAX_FILE_BYTES / 1e9:g} GB (once unpacked, if it is compressed). "
            "Save only the rows and columns that you need."
        )
