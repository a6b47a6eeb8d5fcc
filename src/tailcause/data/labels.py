"""Value labels: numbers that have names. The names serve where a column is a category, and the numbers elsewhere."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.frames import name_key
from tailcause.data.rows import value_text

_NO_VALUE = re.compile(
    r"(missing|refus|unknown|(don.?t|do not|does not) know|no (answer|response)|not (applicable|asked|stated|"
    r"ascertained|reported|in universe)|inapplicable).*|dk|na|n/a|n\.?i\.?u\b.*"
)
_YES_NO = {"no": 0.0, "yes": 1.0}
LISTED = 8


class Label(str):
    """A level's name, with its code in the file and the number that it means: NaN for an answer such as "Refused"."""

    code: float
    number: float


def label_numbers(dtype: Any) -> Array | None:
    """The number behind each category, if they are labels."""
    if not isinstance(dtype, pd.CategoricalDtype) or not all(isinstance(each, Label) for each in dtype.categories):
        return None
    return np.array([each.number for each in dtype.categories], dtype=float)


def with_labels(codes: pd.Series, labels: Mapping[Any, str], missing: Sequence[str], notes: list[str]) -> pd.Series:
    """An ordered category if most of the values have names. Otherwise, as for an age of "89 or older", the numbers."""
    if not labels or codes.dtype.kind not in "iuf":
        return codes
    codes = codes.mask(codes.isin([code for code, text in labels.items() if {text, value_text(code)} & {*missing}]))
    values = np.unique(codes.dropna())
    names = {code: text for code in values if (text := labels.get(code, "").strip()) not in ("", value_text(code))}
    void = [code for code, text in names.items() if _NO_VALUE.fullmatch(name_key(text))]
    if len(values) == 2 and values[1] - values[0] == 1:
        void = []  # beside "Accepted" alone, "Refused" is the other answer
    real = [code for code in values if code not in void]
    if names:
        listed = [f"{value_text(code)} = {text[:40]}" for code, text in names.items()]
        more = f" and {len(listed) - LISTED:,} more" if len(listed) > LISTED else ""
        blank = f" As a number, {' or '.join(map(value_text, void))} is a blank." if void else ""
        notes.append(f"{codes.name} has the value labels {', '.join(listed[:LISTED])}{more}.{blank}")
    if 2 * (len(names) - len(void)) <= len(real):
        return codes.mask(codes.isin(void))
    numbers = _numbers(real, [names.get(code, value_text(code)) for code in real], codes.name, notes)
    uses = Counter(map(name_key, names.values()))
    levels = []
    for code in values:
        text = names.get(code, value_text(code))
        levels.append(Label(text if uses[name_key(text)] < 2 else f"{text} ({value_text(code)})"))
        levels[-1].code, levels[-1].number = float(code), numbers.get(code, np.nan)
    places = pd.Index(values).get_indexer(codes)
    return pd.Series(pd.Categorical.from_codes(places, pd.Index(levels, dtype=object), ordered=True), name=codes.name)


def _numbers(codes: list[Any], texts: list[str], name: Any, notes: list[str]) -> dict[Any, float]:
    """The codes, unless they only count the labels: labels that are numbers, or a survey's 1 for yes and 2 for no."""
    meant = pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce").tolist()
    if sorted(map(name_key, texts)) == list(_YES_NO) and codes != [0, 1]:
        meant = [_YES_NO[name_key(text)] for text in texts]
        notes.append(f"As a number, {name} is 1 for yes and 0 for no.")
    return dict(zip(codes, map(float, codes if np.isnan(meant).any() else meant), strict=True))
