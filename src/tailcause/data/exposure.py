"""The time or size at risk behind each count."""

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.codes import without_codes
from tailcause.data.columns import numbers, refuse_cell
from tailcause.data.rows import Rows


def read_exposure(series: pd.Series, y: Array, rows: Rows, codes: list[str]) -> tuple[Array, list[tuple[str, Array]]]:
    """The values, and the reasons to leave rows out. Notes on codes for a blank are added to `codes`."""
    exposure, notes = without_codes(numbers(series, rows)[0], series.name, rows)
    codes += notes
    if (negative := exposure < 0).any():
        refuse_cell(series, negative, rows, "but an exposure cannot be negative. Give it as it is, not its logarithm.")
    if (impossible := (exposure == 0) & (y > 0)).any():
        refuse_cell(series, impossible, rows, "but that row has events, which need some exposure. Correct it.")
    return exposure, [(f"a blank {series.name}", np.isnan(exposure)), (f"no {series.name} at risk", exposure == 0)]
