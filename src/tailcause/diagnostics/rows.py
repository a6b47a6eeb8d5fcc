"""The rows that a finding is about."""

from collections.abc import Sequence
from typing import Any

from tailcause._types import Array
from tailcause.data.rows import rows_text, value_text

ROWS_NAMED = 5


def listed(labels: Array) -> dict[str, Any]:
    """The values `rows`, which has the first few labels as text, and `n_rows`, which counts them all."""
    return {"rows": [value_text(label) for label in labels[:ROWS_NAMED]], "n_rows": len(labels)}


def named(rows: Sequence[str], n_rows: int) -> str:
    """For example "rows 1, 2, 3, 4, 5 and 20 more"."""
    return rows_text([*rows, *[""] * (n_rows - len(rows))], len(rows))
