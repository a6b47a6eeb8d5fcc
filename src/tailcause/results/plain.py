"""A result's fields as plain JSON values."""

import math
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd

from tailcause.data.rows import value_text


def plain(value: Any) -> Any:
    """Only None, booleans, finite numbers, text, lists and dicts. JSON has no NaN or infinity: they become None."""
    if is_dataclass(value):
        names = [f.name for f in fields(value) if not f.metadata.keys() & {"internal", "unsaved"}]
        if "findings" in names:
            names.insert(names.index("findings"), "warnings")
        return {name: plain(getattr(value, name)) for name in (*getattr(value, "json_properties", ()), *names)}
    if isinstance(value, pd.DataFrame):
        table = value.reset_index() if any(value.index.names) else value
        return plain(table.to_dict("records"))
    if isinstance(value, dict):
        return {value_text(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return (np.where(np.isfinite(value), value, np.array(None)) if value.dtype.kind == "f" else value).tolist()
    if isinstance(value, list | tuple | np.ndarray | pd.Series):
        return [plain(item) for item in value]
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    return value if isinstance(value, int) else value_text(value)
